"""Memory that the kernel and its drivers report outside meminfo.

Files in debugfs are read by name and never by pattern: reading some of them starts reclaim.
"""

import os
import re

from hostforensics.collectors.source import Source
from hostforensics.parsers import counters, kernel_tables
from hostforensics.parsers.procfs import modules, vmallocinfo
from hostforensics.records.scan import HugePagePool, KernelScan, VmallocCaller

_DEBUG = "/sys/kernel/debug"
_ZFS = "/proc/spl/kstat/zfs"
_GTT = "/sys/class/drm/card*/device/mem_info_gtt_used"
_MOST_ROWS, _MOST_MODULES = 12, 40
_MOST_SEGMENTS = 200


def read(source: Source, t: float, cgroup_folder: str | None) -> KernelScan:
    """Return what each source that exists on this host reports."""
    page = source.page_size
    slabinfo = source.need("/proc/slabinfo", "slab caches", "Use a kernel with CONFIG_SLUB_DEBUG.")
    sockstat = source.read("/proc/net/sockstat") or source.read("/proc/1/net/sockstat")
    if sockstat is None:
        source.need("/proc/net/sockstat", "TCP and UDP buffers")
    segments = kernel_tables.sysv_segments(source.read("/proc/sysvipc/shm") or b"")
    segments.sort(key=lambda segment: -segment.rss_bytes)
    gauges = {
        **kernel_tables.sockstat(sockstat or b"", page),
        **kernel_tables.zfs(
            *(source.read(f"{_ZFS}/{name}") or b"" for name in ("arcstats", "abdstats"))
        ),
        **_debugfs(source),
        "gtt": sum(source.number(name) or 0 for name in source.glob(_GTT)),
    }
    nvidia = kernel_tables.colon_values(source.read("/proc/driver/nvidia/params") or b"")
    return KernelScan(
        t,
        gauges={name: size for name, size in gauges.items() if size},
        slabs=kernel_tables.slabinfo(slabinfo or b"", page)[:_MOST_ROWS],
        huge_pages=_huge_pages(source),
        segments=[segment for segment in segments[:_MOST_SEGMENTS] if segment.rss_bytes],
        allocation_bytes=kernel_tables.allocinfo(source.read("/proc/allocinfo") or b"", _MOST_ROWS),
        dying_cgroups=_dying_cgroups(source, cgroup_folder),
        vmalloc=_vmalloc(source),
        out_of_tree_modules=modules.out_of_tree(source.read("/proc/modules") or b"")[
            :_MOST_MODULES
        ],
        has_nvidia_pools=bool(nvidia.get("EnableSystemMemoryPools")),
    )


def _vmalloc(source: Source) -> list[VmallocCaller]:
    raw = (
        source.need("/proc/vmallocinfo", "vmalloc by caller")
        if source.exists("/proc/vmallocinfo")
        else None
    )
    callers = vmallocinfo.callers(raw or b"", source.page_size)
    return [each for place, each in enumerate(callers) if place < _MOST_ROWS or each.is_bpf_map]


def _debugfs(source: Source) -> dict[str, int]:
    if not source.glob(f"{_DEBUG}/*"):
        source.miss(
            "dma-buf, TTM pools and some balloons",
            "debugfs is not mounted, or not readable",
            f"Run collect as root, with debugfs mounted on {_DEBUG}.",
        )
        return {}

    def find(name: str, pattern: bytes, scale: int = 1) -> int:
        match = re.search(pattern, source.read(f"{_DEBUG}/{name}") or b"", re.MULTILINE)
        return int(match[1]) * scale if match else 0

    page = source.page_size
    gauges = {
        "zswap": find("zswap/pool_total_size", rb"(\d{1,18})"),
        "dma_buf": find("dma_buf/bufinfo", rb"^Total \d+ objects, (\d{1,18}) bytes"),
        "ttm_pool": kernel_tables.ttm_pool(source.read(f"{_DEBUG}/ttm/page_pool") or b"", page),
        "nvmap": find("nvmap/iovmm/clients", rb"^total\s+(\d{1,12})K", 1024),
        "hyperv_balloon": find("hv-balloon", rb"^pages_ballooned\s*: *(\d{1,12})", page),
    }
    # Reading this file switches on the driver's statistics, so only where nothing else counts.
    vmstat = counters.pairs(source.read("/proc/vmstat") or b"")
    if not vmstat.get("balloon_inflate"):
        gauges["vmware_balloon"] = find("vmmemctl", rb"^current\s*: *(\d{1,12})", page)
    return gauges


def _huge_pages(source: Source) -> list[HugePagePool]:
    pools = []
    for folder in source.glob("/sys/kernel/mm/hugepages/hugepages-*kB"):
        total, free, promised = (
            source.number(f"{folder}/{name}_hugepages") or 0 for name in ("nr", "free", "resv")
        )
        if total and (kib := re.search(r"(\d+)kB$", folder)):
            pools.append(HugePagePool(int(kib[1]) << 10, total, free, promised))
    return pools


def _dying_cgroups(source: Source, folder: str | None) -> int | None:
    """Return the cgroups that were removed and still have pages charged to them."""
    if folder is None:
        return None
    stat = counters.pairs(source.read(f"{folder}/cgroup.stat") or b"")
    if stat:
        return stat.get("nr_dying_subsys_memory", stat.get("nr_dying_descendants"))
    known = re.search(rb"^memory\s+\d+\s+(\d+)", source.read("/proc/cgroups") or b"", re.MULTILINE)
    if known and source.exists(f"{folder}/release_agent"):
        return max(int(known[1]) - sum(1 for _ in os.walk(source.path(folder))), 0)
    return None
