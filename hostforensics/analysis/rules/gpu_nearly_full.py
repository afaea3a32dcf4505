"""A GPU, or a MIG instance of it, was nearly full. Servers such as vLLM fill one on purpose."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import UNKNOWN, Claim, Diagnosis, Rank, Words
from hostforensics.analysis.measures import job_ending
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.focus_series import Subject
from hostforensics.analysis.measures.gpu import devices
from hostforensics.analysis.rules.shared import notable_sizes
from hostforensics.analysis.wording import gpu_sentences, remedies
from hostforensics.analysis.wording.terms import lines_at_most, share
from hostforensics.records.refusals import OutputRead
from hostforensics.records.report.gpus import Gpu
from hostforensics.util.units import size


class GpuNearlyFull(Diagnosis):
    """`instance` is None for the whole device. `dead_pids` are listed, but have ended."""

    ids = ("gpu-nearly-full",)
    rank = Rank.GPU

    device: Gpu
    instance: int | None
    used_bytes: int
    total_bytes: int
    users: list[devices.User]
    dead_pids: set[int]

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        command = job_ending.command(measures)
        # A job that runs out of GPU memory says so. If its output was read, other rules judge that.
        was_read = measures.recording.last(OutputRead) is not None
        claim = UNKNOWN if was_read else Claim("gpu", "likely")
        for history, device in devices.summaries(measures):
            poll, then = history.fullest
            parts = [(None, then.used_bytes, (then.total_bytes or 0) - (then.reserved_bytes or 0))]
            for instance, used, total in [
                *parts,
                *((e.id, e.used_bytes, e.total_bytes or 0) for e in then.mig),
            ]:
                if used and used >= notable_sizes.FULL_GPU_SHARE * total > 0:
                    users = devices.users(measures, poll, then, instance)
                    failed_on_it = (
                        command
                        and command.exit_status
                        and any(e.process and e.process.in_job for e in users)
                    )
                    yield cls(
                        device,
                        instance,
                        used,
                        total,
                        users,
                        {each.pid for each in devices.dead_users(measures, history)},
                        claim=claim if failed_on_it else None,
                        weight=1,
                    )

    def _held(self, user: devices.User) -> str:
        if user.process or user.pid not in self.dead_pids:
            return gpu_sentences.held(user)
        amount = size(user.bytes) if user.bytes else "Memory"
        return f"{amount} was listed under pid {user.pid}, which has ended."

    def subject(self) -> Subject:
        return Subject(None, device=self.device.uuid)

    def words(self) -> Words:
        name, top = gpu_sentences.name(self.device), next(iter(self.users), None)
        name = name if self.instance is None else f"MIG instance {self.instance} of {name}"
        title = (
            f"{name} was nearly full: {share(self.used_bytes, self.total_bytes, 'its memory')} was"
            " in use."
        )
        advice = (
            "Unless the holder reserves the device on purpose, stop it or lower its batch size"
            " before more work starts here."
        )
        if top and top.pid in self.dead_pids:
            advice += " To find what keeps its memory, run `sudo fuser -v /dev/nvidia*`."
        elif top and not top.process:
            advice += f" To name it, run `{remedies.RECORD}` outside any container."
        return Words(
            f"{title} {self._held(top)}" if top and top.bytes else title,
            lines_at_most(map(self._held, self.users), 5) or ["The driver names no holder."],
            advice,
        )
