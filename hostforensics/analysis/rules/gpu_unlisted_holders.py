"""A process has /dev/nvidia* open though NVML does not list it, and so can block a reset."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.gpu import devices
from hostforensics.analysis.measures.largest_processes import Known
from hostforensics.analysis.wording import gpu_sentences
from hostforensics.analysis.wording.terms import lines_at_most, listing, where
from hostforensics.domain import process_kinds
from hostforensics.records.report.gpus import Gpu
from hostforensics.records.scan import DescriptorScan
from hostforensics.util.units import size


class GpuUnlistedHolders(Diagnosis):
    """Each process comes with the devices that it has open. `dead` are listed pids that ended."""

    ids = ("gpu-unlisted-holders",)
    rank = Rank.GPU_HOLDER

    holders: list[tuple[Known, list[str]]]
    dead: list[tuple[Gpu, devices.User]]

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        scan = measures.recording.last(DescriptorScan)
        lists = [
            device.processes for each in devices.histories(measures) for _, device in each.samples
        ]
        users = [user for each in lists for user in each or []]
        if scan is None or not lists or None in lists or not all(user.local for user in users):
            return
        listed, poll = {user.pid for user in users}, measures.recording.poll_at(scan.t)
        holders = [
            (process, counts.nvidia_devices)
            for counts in scan.counts
            if counts.nvidia_devices
            and counts.pid not in listed
            and (process := measures.processes.find(counts.pid, poll))
            and not process.name.startswith(process_kinds.GPU_DAEMONS)
        ]
        dead = [
            (device, user)
            for history, device in devices.summaries(measures)
            for user in devices.dead_users(measures, history)
        ]
        dead.sort(key=lambda each: -(each[1].bytes or 0))
        # A monitor may hold only the control device. A child of a CUDA program holds more.
        heirs = [each for each in holders if each[1] != ["/dev/nvidiactl"]]
        if dead and heirs:
            yield cls(heirs, dead)
        elif holders:
            yield cls(holders, [], severity="info")

    def words(self) -> Words:
        count = len(self.holders)
        evidence = [
            f"{each.name} (pid {each.pid}){where(each.cgroup, each.workload)} has"
            f" {listing(names)} open."
            for each, names in self.holders
        ]
        evidence = lines_at_most(evidence, 10)
        if self.dead:
            first = self.holders[0][0]
            heir = f"{first.name} (pid {first.pid})" if count == 1 else f"one of {count} processes"
            kept, *more = (
                f"{size(user.bytes) if user.bytes else 'Memory'} of {gpu_sentences.name(device)} is"
                f" still listed under pid {user.pid}, which has ended"
                for device, user in self.dead
            )
            return Words(
                f"{kept}: {heir} likely keeps it, as a forked child does.",
                [*evidence, *lines_at_most((f"{each}." for each in more), 4)],
                "The memory is freed when the last child ends. If nothing needs "
                + (f"it, end it: `kill {first.pid}`." if count == 1 else "them, end them.")
                + " `hostforensics reap` after each job prevents this.",
            )
        return Words(
            (
                f"{count} processes hold /dev/nvidia* open, though NVML does not list them."
                if count > 1
                else "A process holds /dev/nvidia* open, though NVML does not list it."
            ),
            evidence,
            "Such a holder need not own memory, but it blocks a reset, and a forked child keeps its"
            " dead parent's memory.",
        )
