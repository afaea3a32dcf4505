"""The report's terms, and small pieces of its sentences."""

import math
from typing import Any, NamedTuple

import pandas as pd

from hostforensics.parsers.cgroup_path import owner
from hostforensics.units import MIB, percent, size


class Term(NamedTuple):
    """A name for people, and what it means."""

    label: str
    meaning: str


# In the order in which a ledger is shown: what is held first, what could be had last.
BUCKETS = {
    "anon": Term("processes", "heaps and stacks"),
    "shmem": Term("shared memory", "tmpfs files, memfds and shared segments"),
    "hugetlb": Term("huge pages", "set aside, whether used or not"),
    "slab": Term("slab", "kernel objects, some of them freeable"),
    "slab_unreclaimable": Term("unreclaimable slab", "kernel objects in use"),
    "page_tables": Term("page tables", "the maps of processes' addresses"),
    "kernel_stack": Term("kernel stacks", "one for each thread"),
    "vmalloc": Term("vmalloc", "large buffers of drivers and modules"),
    "percpu": Term("per-CPU", "kernel data, much of it for cgroups"),
    "sockets": Term("sockets", "TCP and UDP buffers"),
    "zswap": Term("zswap", "compressed pages on their way to swap"),
    "gpu": Term("GPU", "RAM that a graphics driver holds"),
    "balloon": Term("balloon", "taken back by the hypervisor"),
    "kernel_other": Term("other kernel memory", "pipes, buffers and the like"),
    "unaccounted": Term("unaccounted", "in use, but in no counter"),
    "swap_cache": Term("swap cache", "pages that are in swap too"),
    "slab_reclaimable": Term("reclaimable slab", "kernel caches, freed on demand"),
    "page_cache": Term("page cache", "file contents, freed on demand"),
    "free": Term("free", "not in use"),
}
RECLAIMABLE = ("free", "page_cache", "slab_reclaimable", "swap_cache")
HOLDERS = {
    "zram": "zram's compressed swap",
    "zswap": "the zswap pool",
    "sockets": "TCP and UDP buffers",
    "pipes": "pipe buffers",
    "unix_sockets": "Unix socket buffers",
    "cgroup_kernel": "kernel pages charged to a cgroup",
    "zfs_arc": "the ZFS ARC",
    "balloon": "the hypervisor's balloon",
    "dma_buf": "dma-buf buffers",
    "gtt": "amdgpu's GTT",
    "ttm_pool": "the TTM page pool",
    "nvmap": "Jetson's nvmap",
    "gpu_unified": "GPU allocations in unified memory",
    "pinned": "pinned pages",
    "orphaned_pages": "pages that nothing maps",
}


def where(cgroup: str | None, word: str = "in") -> str:
    """Return ` in container 0123456789ab`, or nothing for the root or an unknown cgroup."""
    return f" {word} {owner(cgroup)}" if cgroup not in (None, "/") and cgroup else ""


def share(part: float, whole: float, of: str = "RAM") -> str:
    """Return `1.2 GiB (30% of RAM)`."""
    return f"{size(part)} ({percent(part, whole)} of {of})"


def listing(items: list[str]) -> str:
    """Return `a, b and c`."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def sentence(text: str) -> str:
    """Return our own words with a capital and a full stop. Not for text that starts with a name."""
    return text[:1].upper() + text[1:] + ("" if text.endswith(".") else ".")


def setting(count: float, round_up: bool = False) -> str:
    """Return a size as limits are written, such as `540M` or `12G`, to two digits."""
    mib = max(count / MIB, 1)
    value, unit = (mib / 1024, "G") if mib >= 10240 else (mib, "M")
    step = 10 ** max(int(math.log10(value)) - 1, 0)
    return f"{(math.ceil if round_up else math.floor)(value / step) * step}{unit}"


def integer(value: Any) -> int | None:
    """Return a frame's cell as an int, or None for NaN."""
    return None if value is None or value is pd.NA or value != value else int(value)


def text(value: Any) -> str | None:
    """Return a frame's cell as a string, or None for NaN."""
    return value if isinstance(value, str) else None
