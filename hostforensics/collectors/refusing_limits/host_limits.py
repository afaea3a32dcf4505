"""The limits that the job shares with its host: strict overcommit, and the size of each tmpfs."""

from collections.abc import Iterator

from hostforensics.collectors.source import Source
from hostforensics.collectors.tmpfs import Tmpfs
from hostforensics.parsers.procfs import meminfo
from hostforensics.records.refusals import LimitUse
from hostforensics.records.scan import TmpfsMount

_STRICT_OVERCOMMIT = 2
# Finding and measuring the mounts is the costly part, so it waits for Shmem to move this far.
_SHMEM_MOVE_BYTES = 256 << 10


class HostLimits:
    """Polls and scans record these too, but a job can fill one and die between two of them."""

    def __init__(self, source: Source) -> None:
        self._source, self._tmpfs = source, Tmpfs(source)
        self._is_strict = source.number("/proc/sys/vm/overcommit_memory") == _STRICT_OVERCOMMIT
        self._meminfo: bytes | None = None
        self._shmem_bytes: int | None = None
        self._mounts: list[TmpfsMount] = []

    def read(self, t: float, job_pids: list[int]) -> bool:
        """Read the counters and the mounts that the job sees, and say whether Shmem has moved."""
        self._meminfo = self._source.read("/proc/meminfo")
        shmem = meminfo.one(self._meminfo, "Shmem") or 0
        if self._shmem_bytes is not None and abs(shmem - self._shmem_bytes) < _SHMEM_MOVE_BYTES:
            return False
        self._shmem_bytes = shmem
        self._tmpfs.find_namespaces(job_pids)
        self._mounts = self._tmpfs.read(t).mounts
        return True

    def uses(self, t: float) -> Iterator[LimitUse]:
        """Yield what was in use at the last reading."""
        if self._is_strict and (allowed := meminfo.one(self._meminfo, "CommitLimit")):
            yield LimitUse(t, "commit", allowed, meminfo.one(self._meminfo, "Committed_AS"))
        for mount in self._mounts:
            if mount.size_bytes:
                yield LimitUse(t, "tmpfs", mount.size_bytes, mount.used_bytes, mount=mount.path)
