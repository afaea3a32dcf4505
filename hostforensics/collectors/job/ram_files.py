"""The files that the job keeps in RAM, on a tmpfs or as memfds. They are in no process's RSS.

No counter says whose they are. A mount's growth is the job's if one of its processes had a file
open there, or if they mapped or wrote as much meanwhile.
"""

import contextlib
import os
from collections.abc import Iterator

from hostforensics.collectors.job.sampler import JobSampler
from hostforensics.parsers.procfs import meminfo, mountinfo, pid_io
from hostforensics.util.units import MIB

_NOTABLE_BYTES = MIB
# What the job wrote longer ago than this explains no growth.
_RECENT_SECONDS = 1.0
_MOST_DESCRIPTORS = 2000


class RamFiles:
    """Looks closer only when the host's Shmem has moved."""

    def __init__(self, sampler: JobSampler, adopter: int | None) -> None:
        self._source, self._sampler, self._adopter = sampler.source, sampler, adopter
        mounts = mountinfo.mounts(self._source.read("/proc/self/mountinfo") or b"")
        self._points = {each.device: each.point for each in mounts if each.fstype == "tmpfs"}
        self._used = dict(self._use())
        self._own = dict.fromkeys(self._points, 0)
        self._first_shmem = meminfo.one(self._source.read("/proc/meminfo"), "Shmem") or 0
        self._shmem = self._first_shmem
        self._written, self._written_at = self._bytes_written(), 0.0
        self._mapped = self._memfds = 0
        # Growth that came as a process of the job came or went, and that nothing else ties to it.
        self.unsure_bytes = 0

    def beside(self, mapped: int, now: float) -> int:
        """Return the bytes in files, beyond the shared memory that the job has mapped."""
        shmem = meminfo.one(self._source.reread("/proc/meminfo"), "Shmem") or 0
        if abs(shmem - self._shmem) >= _NOTABLE_BYTES:
            self._shmem = shmem
            self._attribute(mapped - self._mapped)
            self._mapped = mapped
        elif now - self._written_at > _RECENT_SECONDS:
            self._written, self._written_at = self._bytes_written(), now
        files = sum(self._own.values()) + self._memfds
        # The mapped memory may be those very files. The host's growth shows how much is not.
        return max(files, min(files + mapped, shmem - self._first_shmem), mapped) - mapped

    def _attribute(self, newly_mapped: int) -> None:
        devices, self._memfds = self._open_files()
        used, written = dict(self._use()), self._bytes_written()
        explained = max(written - self._written, 0) + max(newly_mapped, 0)
        is_changing = self._sampler.new or self._sampler.gone or self._sampler.tracker.unseen
        for device, count in used.items():
            grown = count - self._used.get(device, count)
            if grown < 0:
                self.unsure_bytes = max(self.unsure_bytes + grown, 0)
            if grown < 0 or device in devices or 2 * explained >= grown:
                self._own[device] = max(self._own[device] + grown, 0)
            elif is_changing:
                self.unsure_bytes += grown
        self._used, self._written = used, written

    def _use(self) -> Iterator[tuple[int, int]]:
        for device, point in self._points.items():
            with contextlib.suppress(OSError):
                if os.stat(point).st_dev == device:
                    usage = os.statvfs(point)
                    yield device, (usage.f_blocks - usage.f_bfree) * usage.f_frsize

    def _bytes_written(self) -> int:
        """A process's count takes in those of the children that it has waited for."""
        pids = [*self._sampler.living, *filter(None, [self._adopter])]
        return sum(pid_io.written_bytes(self._source.read(f"/proc/{pid}/io")) for pid in pids)

    def _open_files(self) -> tuple[set[int], int]:
        """Return the mounts on which the job has large files open, and their memfds' size."""
        devices, memfds = set[int](), dict[int, int]()
        for path, target in self._descriptors():
            is_memfd = target.startswith("/memfd:")
            # Asking another file system about a file could block.
            if is_memfd or target.startswith(tuple(map(os.fsdecode, self._points.values()))):
                with contextlib.suppress(OSError):
                    file = os.stat(path)
                    if is_memfd:
                        memfds[file.st_ino] = file.st_blocks * 512
                    elif file.st_blocks * 512 >= _NOTABLE_BYTES:
                        devices.add(file.st_dev)
        return devices, sum(memfds.values())

    def _descriptors(self) -> Iterator[tuple[str, str]]:
        left = _MOST_DESCRIPTORS
        for pid in self._sampler.living:
            with contextlib.suppress(OSError):
                for name in os.listdir(f"/proc/{pid}/fd")[:left]:
                    left -= 1
                    path = f"/proc/{pid}/fd/{name}"
                    yield path, self._source.link(path) or ""
