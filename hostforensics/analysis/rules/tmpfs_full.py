"""A tmpfs such as /dev/shm filled up. A write then fails, or a mapping gives SIGBUS."""

import collections
import math
import signal
from collections.abc import Iterable, Iterator

from hostforensics.analysis.diagnosis import Claim, Diagnosis, Rank, Words
from hostforensics.analysis.measures import job
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording import (
    settings,
)
from hostforensics.records.scan import TmpfsMount, TmpfsScan
from hostforensics.records.session import JobEnd
from hostforensics.units import size

# Its last pages go between two scans.
_FULL_SHARE = 0.95
# After a SIGBUS, a mount that had come this far is the likely reason.
_SUSPECT_SHARE = 0.5
# One that was full from the start is no news, so it has to have grown by this share.
_GROWN_SHARE = 0.1


class TmpfsFull(Diagnosis):
    """`cgroup` is the job's, and says which platform sets the size."""

    ids = ("tmpfs-full",)
    rank = Rank.REFUSAL
    needs = ("recording",)
    most = 2

    mount: TmpfsMount
    is_sigbus: bool
    cgroup: str | None

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        recording, end = measures.recording, measures.recording.last(JobEnd)
        is_sigbus = bool(end and end.exit_status == 128 + signal.SIGBUS)
        seen = collections.defaultdict(list)
        for scan in recording.all(TmpfsScan):
            for mount in scan.mounts:
                seen[mount.device, mount.path].append((mount.used_bytes, scan.t, mount))
        home = next((each.cgroup for each in reversed(measures.processes.of_job)), None)
        for samples in seen.values():
            used, t, mount = max(samples, key=lambda each: each[:2])
            has_grown = used - min(each[0] for each in samples) >= _GROWN_SHARE * mount.size_bytes
            is_full = used >= _FULL_SHARE * mount.size_bytes > 0
            if not (
                has_grown
                and (is_full or (is_sigbus and used >= _SUSPECT_SHARE * mount.size_bytes > 0))
            ):
                continue
            # A scan is due only when Shmem moves, so a full mount stays so until the next one.
            until = min((each[1] for each in samples if each[1] > t), default=math.inf)
            failed_then = end and end.exit_status and until >= end.t - job.WITH_THE_JOB_SECONDS
            is_proven = is_full and (is_sigbus or not end)
            claim = (
                Claim("shm", "measured" if is_proven else "likely")
                if failed_then or not end
                else None
            )
            yield cls(
                mount,
                is_sigbus,
                home,
                claim=claim,
                weight=used / mount.size_bytes,
                is_next_door=bool(end and end.exit_status and not claim),
            )

    def words(self) -> Words:
        mount = self.mount
        cgroup = self.cgroup if mount.path == "/dev/shm" else None
        return Words(
            f"The tmpfs at {mount.path} filled up: it held {size(mount.used_bytes)} of its"
            f" {size(mount.size_bytes)}.",
            [
                "A tmpfs has a size of its own, however much RAM is free.",
                (
                    "The command ended of SIGBUS, which a write through a mapping gives on a full"
                    " tmpfs."
                    if self.is_sigbus
                    else None
                ),
            ],
            f"Make it larger ({settings.of('shm', cgroup, 2 * mount.size_bytes)}), or keep less"
            " in it.",
        )

    def parts(self) -> Iterable[tuple[float, float]]:
        return [(self.mount.used_bytes, self.mount.size_bytes)]
