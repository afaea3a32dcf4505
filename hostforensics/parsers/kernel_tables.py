"""The kernel's tables of memory outside meminfo: slab, sockets, SysV, ZFS and allocation sites."""

import collections
import re

from hostforensics.parsers.decoding import decode
from hostforensics.records.scan import Segment, SlabCache

_SLAB = re.compile(
    rb"^(\S+) +(\d{1,15}) +\d+ +\d+ +\d+ +(\d{1,6}) *:.*slabdata +\d+ +(\d{1,12})", re.MULTILINE
)
_SOCKSTAT = re.compile(rb"^(TCP|UDP):.* mem (\d{1,12})", re.MULTILINE)
_KSTAT = re.compile(rb"^(\w+) +\d +(\d{1,18})$", re.MULTILINE)
_ALLOCATION = re.compile(rb"^ *(\d{1,18}) +\d+ (\S+:\d+ (?:\[\S+\] )?func:\S+)", re.MULTILINE)
_TTM_TOTAL = re.compile(rb"^total(?: node\d+)?\s*: *(\d{1,12})", re.MULTILINE)
_COLON_VALUE = re.compile(rb"^([\w -]+?) *:\s*(\d{1,18})", re.MULTILINE)


def slabinfo(raw: bytes, page_size: int) -> list[SlabCache]:
    """Return the caches, largest first, each with the pages that it occupies."""
    caches = [
        SlabCache(decode(name), int(slabs) * int(pages) * page_size, int(objects))
        for name, objects, pages, slabs in _SLAB.findall(raw)
    ]
    return sorted(caches, key=lambda cache: -cache.bytes)


def sockstat(raw: bytes, page_size: int) -> dict[str, int]:
    """Return the bytes in `tcp` and `udp` buffers, for all network namespaces and IPv6 too."""
    return {name.decode().lower(): int(pages) * page_size for name, pages in _SOCKSTAT.findall(raw)}


def zfs(arcstats: bytes, abdstats: bytes) -> dict[str, int]:
    """Return the size of the ARC, and of the part of it that is in neither slab nor vmalloc."""
    arc, abd = (
        {key: int(value) for key, value in _KSTAT.findall(raw)} for raw in (arcstats, abdstats)
    )
    scatter = abd.get(b"scatter_data_size", 0) + abd.get(b"scatter_chunk_waste", 0)
    return {"zfs_arc": arc.get(b"size", 0), "zfs_scatter": scatter}


def shrinkable_arc(arcstats: bytes) -> int:
    """Return the part of the ARC that ZFS gives back when memory is short."""
    arc = {key: int(value) for key, value in _KSTAT.findall(arcstats)}
    return max(arc.get(b"size", 0) - arc.get(b"c_min", 0), 0)


def ttm_pool(raw: bytes, page_size: int) -> int:
    """Return the bytes in TTM's page pool. Recent kernels print one total for each NUMA node."""
    return sum(map(int, _TTM_TOTAL.findall(raw))) * page_size


def colon_values(raw: bytes) -> dict[str, int]:
    """Return the first number of each `key: value` line, as debugfs and fdinfo print them."""
    return {key.decode(): int(value) for key, value in _COLON_VALUE.findall(raw)}


def allocinfo(raw: bytes, most: int) -> dict[str, int]:
    """Return the bytes of the largest allocation sites."""
    sites: collections.Counter[str] = collections.Counter()
    for size, site in _ALLOCATION.findall(raw):
        sites[decode(site)] += int(size)
    return {site: size for site, size in sites.most_common(most) if size}


def sysv_segments(raw: bytes) -> list[Segment]:
    """Return the segments of /proc/sysvipc/shm. Old kernels, which print no `rss`, give none."""
    head, *rows = raw.split(b"\n")
    segments = []
    for row in rows:
        fields = dict(zip(head.split(), row.split(), strict=False))
        values = [fields.get(key, b"") for key in (b"shmid", b"rss", b"nattch", b"cpid", b"uid")]
        if all(value.isdigit() and len(value) < 19 for value in values):
            segments.append(Segment(*map(int, values)))
    return segments
