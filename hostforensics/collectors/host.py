"""The facts that are read once per recording."""

import gzip
import os
import re
import zlib

from hostforensics.collectors import platform
from hostforensics.collectors.source import Source
from hostforensics.parsers.decoding import decode
from hostforensics.parsers.procfs import mountinfo, stat
from hostforensics.records.session import Emulation, Host, PageTracer, View

_SETTINGS = (
    "vm/overcommit_memory", "vm/overcommit_ratio", "vm/overcommit_kbytes", "vm/panic_on_oom",
    "vm/oom_kill_allocating_task", "vm/oom_dump_tasks", "vm/min_free_kbytes", "vm/swappiness",
    "vm/vfs_cache_pressure", "net/core/wmem_default", "fs/pipe-max-size",
)  # fmt: skip
_HUGE_PAGES = "/sys/kernel/mm/transparent_hugepage/enabled"
_TRACERS: dict[PageTracer, bytes] = {
    "allocation-profiling": b"\nCONFIG_MEM_ALLOC_PROFILING=y",
    "page-owner": b"\nCONFIG_PAGE_OWNER=y",
}


def describe(source: Source, host: Host) -> None:
    """Fill in what the host says of itself. Its name is never read."""
    host.kernel = _text(source, "/proc/sys/kernel/osrelease")
    host.boot_id = _text(source, "/proc/sys/kernel/random/boot_id")
    host.cpus = stat.cpus(source.read("/proc/stat"))
    for name in _SETTINGS:
        if value := _text(source, f"/proc/sys/{name}"):
            host.settings[name.replace("/", ".")] = value
    if chosen := re.search(r"\[(\w+)\]", _text(source, _HUGE_PAGES) or ""):
        host.settings["transparent_hugepage"] = chosen[1]
    mounts = mountinfo.mounts(source.read("/proc/self/mountinfo") or b"")
    host.view = _view(source, mounts)
    host.emulation = _emulation(source, mounts, host.kernel or "")
    host.platform = None if source.root else platform.find(source, os.environ)
    if config := _configuration(source, host.kernel):
        host.vmap_stack = b"\nCONFIG_VMAP_STACK=y" in config
        host.page_tracers = [name for name, line in _TRACERS.items() if line in config]
    host.balloon_inside_total = _balloon_inside_total(source)


def _text(source: Source, name: str) -> str | None:
    return decode(source.read(name) or b"").strip() or None


def _view(source: Source, mounts: list[mountinfo.Mount]) -> View | None:
    """Kernel threads belong to the first pid namespace, so seeing them means seeing everything."""
    second = source.status(2)
    if second and second.name == "kthreadd" and second.ppid == 0:
        return "host"
    proc = [mount for mount in mounts if mount.point == source.path("/proc")]
    if proc and any(re.match(r"hidepid=(?!0|off)", option) for option in proc[-1].options):
        return (
            "container" if source.read("/proc/1/status") and not os.geteuid() else "own-processes"
        )
    return "container" if source.is_live else None


def _emulation(source: Source, mounts: list[mountinfo.Mount], kernel: str) -> Emulation | None:
    meminfo = source.path("/proc/meminfo")
    for mount in mounts:
        if mount.fstype == "fuse.lxcfs" and (
            mount.point == meminfo or (mount.point == "/proc/meminfo" and not source.is_live)
        ):
            return "lxcfs"
    if b"\nSwapCache:" in (source.read("/proc/meminfo") or b""):
        return "gVisor"
    # WSL2, which is a real kernel, spells it in lower case.
    version = kernel + (_text(source, "/proc/version") or "")
    return "WSL1" if "-Microsoft" in version else None


def _configuration(source: Source, kernel: str | None) -> bytes | None:
    for name in (f"/boot/config-{kernel}", f"/lib/modules/{kernel}/config"):
        if config := source.read(name):
            return config
    try:
        return gzip.decompress(source.read("/proc/config.gz") or b"")
    except (OSError, EOFError, zlib.error):
        return None


def _balloon_inside_total(source: Source) -> bool | None:
    """VMware's balloon stays inside MemTotal; virtio's does only with deflate-on-OOM."""
    if source.exists("/sys/module/vmw_balloon"):
        return True
    for name in source.glob("/sys/bus/virtio/devices/*/device"):
        if _text(source, name) == "0x0005":
            features = _text(source, name.removesuffix("device") + "features")
            return features[2:3] == "1" if features else None
    if source.exists("/sys/devices/system/xen_memory/xen_memory0"):
        return False
    return None
