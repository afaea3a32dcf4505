"""Memory file systems in every mount namespace. statvfs can block, so this runs in a helper."""

import os

from hostforensics.collectors.source import RUN_AS_ROOT, Source
from hostforensics.parsers.decoding import decode
from hostforensics.parsers.procfs import meminfo, mountinfo
from hostforensics.records.scan import TmpfsMount, TmpfsScan

_MEMORY_TYPES = ("tmpfs", "devtmpfs", "rootfs")


class Tmpfs:
    """Remembers the other namespaces' mounts, since finding them costs a read per process."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._foreign: list[tuple[str, mountinfo.Mount]] = []
        self.devices: set[int] = set()
        self.mount_ids: set[int] = set()

    def find_namespaces(self, pids: list[int] | None = None) -> None:
        """Look for mount namespaces other than the host's and ours, in these processes or all."""
        seen = {self._source.link(f"/proc/{pid}/ns/mnt") for pid in self._home_pids()}
        self._foreign = []
        for pid in sorted(self._source.pids() if pids is None else pids):
            namespace = self._source.link(f"/proc/{pid}/ns/mnt")
            if namespace and namespace not in seen:
                seen.add(namespace)
                self._foreign += self._mounts_of(str(pid))
        if os.geteuid():
            self._source.miss("tmpfs in other users' mount namespaces", "not root", RUN_AS_ROOT)

    def read(self, t: float) -> TmpfsScan:
        """Return the use of each file system, under the first path that reaches it."""
        home = [each for pid in self._home_pids() for each in self._mounts_of(pid)]
        if not home:
            self._source.need("/proc/self/mountinfo", "tmpfs")
        found: dict[int, TmpfsMount] = {}
        denied: set[int] = set()
        for pid, mount in home + self._foreign:
            if mount.device in found:
                continue
            try:
                if usage := self._measure(pid, mount):
                    usage.pid = None if pid in self._home_pids() else int(pid)
                    found[mount.device] = usage
            except PermissionError:
                denied.add(mount.device)
        if denied - found.keys():
            self._source.miss("some tmpfs mounts", "permission denied", RUN_AS_ROOT)
        self.devices = {mount.device for _, mount in home + self._foreign}
        self.mount_ids = {mount.id for _, mount in home + self._foreign}
        used = [mount for mount in found.values() if mount.used_bytes]
        return TmpfsScan(t, used, meminfo.one(self._source.read("/proc/meminfo"), "Shmem"))

    def _home_pids(self) -> tuple[str, ...]:
        """Under another root, the host's own names for its mounts are those of its pid 1."""
        return ("1", "self") if self._source.root else ("self",)

    def _mounts_of(self, pid: str) -> list[tuple[str, mountinfo.Mount]]:
        mounts = mountinfo.mounts(self._source.read(f"/proc/{pid}/mountinfo") or b"")
        # A bind mount of one file or folder is a poor name for the whole file system.
        mounts.sort(key=lambda mount: mount.root != "/")
        return [(pid, mount) for mount in mounts if mount.fstype in _MEMORY_TYPES]

    def _measure(self, pid: str, mount: mountinfo.Mount) -> TmpfsMount | None:
        denied = None
        for name in (f"/proc/{pid}/root{mount.point}", mount.point):
            try:
                fd = os.open(self._source.path(name), os.O_PATH)
            except OSError as error:
                denied = error if isinstance(error, PermissionError) else denied
                continue
            try:
                # Another mount may cover the path.
                if os.fstat(fd).st_dev == mount.device:
                    usage = os.statvfs(fd)
                    return TmpfsMount(
                        mount.device,
                        decode(os.fsencode(mount.point)),
                        (usage.f_blocks - usage.f_bfree) * usage.f_frsize,
                        usage.f_blocks * usage.f_frsize,
                    )
            finally:
                os.close(fd)
        if denied:
            raise denied
        return None
