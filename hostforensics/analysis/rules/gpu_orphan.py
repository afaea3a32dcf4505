"""A process that holds a GPU has lost its parent or its executable, as a leaked one has."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.focus_series import Subject
from hostforensics.analysis.measures.gpu import devices
from hostforensics.analysis.wording import gpu_sentences
from hostforensics.analysis.wording.terms import listing, where
from hostforensics.domain import process_kinds
from hostforensics.records.report.gpus import Gpu, GpuProcess
from hostforensics.util.units import size


class GpuOrphan(Diagnosis):
    """A leaked process that still held a GPU at the end of the recording."""

    ids = ("gpu-orphan", "gpu-deleted-executable")
    rank = Rank.GPU_HOLDER

    device: Gpu
    user: GpuProcess

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        for history, device in devices.summaries(measures):
            still_there = {each.pid for each in history.samples[-1][1].processes or []}
            for each in device.processes or []:
                is_daemon = (each.name or "").startswith(process_kinds.GPU_DAEMONS)
                if (
                    each.pid in still_there
                    and not is_daemon
                    and (each.orphaned or each.deleted_executable)
                ):
                    yield cls(
                        device,
                        each,
                        name=None if each.orphaned else "gpu-deleted-executable",
                    )

    def subject(self) -> Subject:
        return Subject(None, device=self.device.uuid)

    def words(self) -> Words:
        user = self.user
        signs = ["is orphaned"] if user.orphaned else []
        signs += ["runs from a deleted executable"] if user.deleted_executable else []
        amount = f"{size(user.peak_bytes)} of " if user.peak_bytes else ""
        return Words(
            f"{user.name or 'A process'} (pid {user.pid}){where(user.cgroup, user.workload)} holds"
            f" {amount}{gpu_sentences.name(self.device)}, and {listing(signs)}: it is likely"
            " left over from an earlier job.",
            ["A program that was started with nohup, or rebuilt while it runs, looks the same."],
            f"If nothing needs it, end it: `kill {user.pid}`. `hostforensics reap` after each job"
            " prevents this.",
        )
