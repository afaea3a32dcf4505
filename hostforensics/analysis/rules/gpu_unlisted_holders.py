"""A process has /dev/nvidia* open though NVML does not list it, and so can block a reset."""

from collections.abc import Iterator

from hostforensics import kinds
from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.gpu import devices
from hostforensics.analysis.measures.processes import Known
from hostforensics.analysis.wording.terms import listing, where
from hostforensics.records.scan import DescriptorScan


class GpuUnlistedHolders(Diagnosis):
    """Each process comes with the devices that it has open."""

    ids = ("gpu-unlisted-holders",)
    rank = Rank.GPU

    holders: list[tuple[Known, list[str]]]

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
            and not process.name.startswith(kinds.GPU_DAEMONS)
        ]
        if holders:
            yield cls(holders, severity="info", weight=-1)

    def words(self) -> Words:
        count = len(self.holders)
        return Words(
            (
                f"{count} processes hold /dev/nvidia* open, though NVML does not list them."
                if count > 1
                else "A process holds /dev/nvidia* open, though NVML does not list it."
            ),
            [
                f"{each.name} (pid {each.pid}){where(each.cgroup)} has {listing(names)} open."
                for each, names in self.holders[:10]
            ],
            "Such a holder need not own memory, but it blocks a reset, and a forked child keeps its"
            " dead parent's memory.",
        )
