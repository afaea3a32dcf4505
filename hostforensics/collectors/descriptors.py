"""What processes hold open or mapped. Any of these reads can block, so this runs in a helper.

Nothing that a descriptor points to is opened: opening a pipe or a GPU changes its state. Only
files on a memory file system are examined, because `stat` hangs on a dead NFS or FUSE mount.
"""

import functools
import os
import re
import time

from hostforensics.collectors.source import RUN_AS_ROOT, Source
from hostforensics.collectors.tmpfs import Tmpfs
from hostforensics.parsers import bpf_fdinfo, kernel_tables
from hostforensics.parsers.decoding import decode
from hostforensics.parsers.procfs.pid_status import Status
from hostforensics.records.scan import DescriptorScan, OpenCounts, SharedObject
from hostforensics.util import syscalls

_SMALLEST_BYTES = 256 << 10
_MOST_ROWS = 200
_SHARED_MAPPING = re.compile(
    rb"^([0-9a-f]+)-([0-9a-f]+) ...s \w+ ([0-9a-f]+):([0-9a-f]+) (\d+) +([^\n]*)", re.MULTILINE
)
_UNIX_INODE = re.compile(rb"^\w+: \w+ \w+ \w+ \w+ \w+ +(\d+)", re.MULTILINE)
_NVIDIA = re.compile(r"/dev/nvidia(?:\d+|-uvm|ctl)\b")


class _OutOfTime(Exception):
    pass


def descriptor_folder(source: Source, pid: int, is_zombie: bool = False) -> str:
    """Return the folder of a process's descriptors. A zombie's threads may still hold some."""
    if is_zombie:
        for folder in source.glob(f"/proc/{pid}/task/*/fd"):
            if source.glob(f"{folder}/*"):
                return folder
    return f"/proc/{pid}/fd"


class Walk:
    """One pass over the processes, until all are read or the time is up."""

    def __init__(self, source: Source, tmpfs: Tmpfs, deadline: float) -> None:
        self._source, self._tmpfs, self._deadline = source, tmpfs, deadline
        self._shmem_device = _internal_shmem_device()
        self._has_nvidia = source.exists("/proc/driver/nvidia")
        self._seen_links: set[str] = set()
        self._objects: dict[tuple[int, int], SharedObject] = {}
        self._unix_inodes: dict[str | None, set[bytes]] = {}
        self._descriptors = 0

    def read(self, t: float, processes: dict[int, Status]) -> DescriptorScan:
        """Return what was found, and how much was covered."""
        counts: list[OpenCounts] = []
        done = denied = 0
        for pid, status in processes.items():
            counts.append(OpenCounts(pid))
            try:
                self._read_descriptors(counts[-1], status)
                self._read_mappings(counts[-1], status)
            except _OutOfTime:
                break
            except PermissionError:
                denied += 1
                continue
            except OSError:
                pass  # It has exited.
            done += 1
        if denied:
            why = "permission denied"
            self._source.miss(
                "open files of some processes", why, RUN_AS_ROOT if os.geteuid() else None
            )
        counts.sort(key=_weight, reverse=True)
        objects = sorted(self._objects.values(), key=lambda each: -each.bytes)
        return DescriptorScan(
            t,
            [each for each in counts[:_MOST_ROWS] if each != OpenCounts(each.pid)],
            [each for each in objects[:_MOST_ROWS] if each.bytes >= _SMALLEST_BYTES],
            len(processes), done, denied, self._descriptors,
        )  # fmt: skip

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise _OutOfTime

    def _read_descriptors(self, counts: OpenCounts, status: Status) -> None:
        self._check_time()
        folder = descriptor_folder(self._source, counts.pid, status.state == "Z")
        sockets = []
        try:
            with os.scandir(self._source.path(folder)) as entries:
                for entry in entries:
                    self._descriptors += 1
                    if self._descriptors % 256 == 0:
                        self._check_time()
                    try:
                        target = os.readlink(entry.path)
                        if not target.startswith(("pipe:", "socket:")):
                            self._note_file(counts, f"{folder}/{entry.name}", target)
                        elif target not in self._seen_links:
                            self._seen_links.add(target)
                            if target[0] == "p":
                                counts.pipes += 1
                            else:
                                sockets.append(target[8:-1].encode())
                    except FileNotFoundError:
                        continue
        finally:
            if sockets:
                counts.unix_sockets = len(self._unix_sockets(counts.pid).intersection(sockets))
                counts.other_sockets = len(sockets) - counts.unix_sockets

    def _unix_sockets(self, pid: int) -> set[bytes]:
        namespace = self._source.link(f"/proc/{pid}/ns/net")
        if namespace not in self._unix_inodes:
            table = self._source.read(f"/proc/{pid}/net/unix") or b""
            self._unix_inodes[namespace] = set(_UNIX_INODE.findall(table))
        return self._unix_inodes[namespace]

    def _note_file(self, counts: OpenCounts, link: str, target: str) -> None:
        if device := _NVIDIA.match(target):
            counts.nvidia_devices = sorted({*counts.nvidia_devices, device[0]})
        elif target.startswith(("/dmabuf:", "anon_inode:dmabuf")):
            info = self._fdinfo(link)
            if (key := f"dmabuf:{info.get('ino', link)}") not in self._seen_links:
                self._seen_links.add(key)
                counts.dma_buf_bytes += info.get("size", 0)
        elif target == "anon_inode:bpf-map":
            self._note_bpf_map(counts, link)
        elif target.endswith(" (deleted)") and (
            target.startswith("/memfd:")
            or self._fdinfo(link).get("mnt_id") in self._tmpfs.mount_ids
        ):
            found = os.stat(self._source.path(link))
            self._note_object(counts.pid, found.st_dev, found.st_ino, target, found.st_blocks * 512)

    def _note_bpf_map(self, counts: OpenCounts, link: str) -> None:
        raw = self._raw_fdinfo(link)
        found = bpf_fdinfo.parse(raw, self._possible_cpus, self._source.page_size)
        if (key := f"bpf:{found.id or raw!r}") in self._seen_links:
            return
        self._seen_links.add(key)
        for part in found.parts:
            same = (
                e
                for e in counts.bpf_maps
                if (e.bucket, e.is_at_most) == (part.bucket, part.is_at_most)
            )
            if total := next(same, None):
                total.bytes += part.bytes
            else:
                counts.bpf_maps.append(part)

    @functools.cached_property
    def _possible_cpus(self) -> int:
        listed = re.findall(
            rb"\d{1,5}", self._source.read("/sys/devices/system/cpu/possible") or b""
        )
        return int(listed[-1]) + 1 if listed else 1

    def _raw_fdinfo(self, link: str) -> bytes:
        return self._source.read(link.replace("/fd/", "/fdinfo/")) or b""

    def _fdinfo(self, link: str) -> dict[str, int]:
        return kernel_tables.colon_values(self._raw_fdinfo(link))

    def _read_mappings(self, counts: OpenCounts, status: Status) -> None:
        wants_gpu = self._has_nvidia and not counts.nvidia_devices
        if (status.shmem_bytes or 0) < _SMALLEST_BYTES and not wants_gpu:
            return
        maps = self._source.read(f"/proc/{counts.pid}/maps") or b""
        if wants_gpu:
            counts.nvidia_devices = sorted(set(_NVIDIA.findall(decode(maps))))
        resident: dict[int, int] | None = None
        for start, end, major, minor, inode, raw_name in _SHARED_MAPPING.findall(maps):
            device, name = os.makedev(int(major, 16), int(minor, 16)), os.fsdecode(raw_name)
            on_tmpfs = device in self._tmpfs.devices and name.endswith(" (deleted)")
            wanted = on_tmpfs or device == self._shmem_device or name.startswith("/SYSV")
            if not wanted or (device, int(inode)) in self._objects:
                continue
            self._check_time()
            link = f"/proc/{counts.pid}/map_files/{int(start, 16):x}-{int(end, 16):x}"
            try:
                size = os.stat(self._source.path(link)).st_blocks * 512
            except OSError:
                # Without privilege: the part that this process has touched.
                resident = self._resident(counts.pid) if resident is None else resident
                size = resident.get(int(start, 16), 0)
            self._note_object(counts.pid, device, int(inode), name, size)

    def _resident(self, pid: int) -> dict[int, int]:
        smaps = self._source.read(f"/proc/{pid}/smaps") or b""
        found = re.findall(
            rb"^([0-9a-f]+)-[0-9a-f]+ .*?^Rss: +(\d+)", smaps, re.MULTILINE | re.DOTALL
        )
        return {int(start, 16): int(kib) << 10 for start, kib in found}

    def _note_object(self, pid: int, device: int, inode: int, target: str, size: int) -> None:
        name = decode(os.fsencode(target.removesuffix(" (deleted)")))
        found = SharedObject("deleted", size, pid, device, inode % 2**62, name)
        if device == self._shmem_device or (
            name.startswith("/memfd:") and not self._source.is_live
        ):
            if name.startswith("/memfd:"):
                found.kind, found.name = "memfd", name.removeprefix("/memfd:")
            else:
                found.kind = "sysv" if name.startswith("/SYSV") else "shared-anonymous"
                found.name = None
        elif device not in self._tmpfs.devices:
            found.kind, found.name = "hugetlb", None
        self._objects.setdefault((device, inode), found)


def _weight(counts: OpenCounts) -> tuple[bool, int]:
    buffers = counts.pipes + counts.unix_sockets + counts.other_sockets
    sized = counts.dma_buf_bytes + sum(each.bytes for each in counts.bpf_maps)
    return bool(counts.nvidia_devices), (buffers << 16) + sized


def _internal_shmem_device() -> int | None:
    """Return the hidden mount of memfds, SysV segments and shared anonymous mappings."""
    try:
        fd = syscalls.memfd("probe")
    except OSError:
        return None
    try:
        return os.fstat(fd).st_dev
    finally:
        os.close(fd)
