"""The ledger's formulas: disjoint buckets that sum to MemTotal. docs/accounting.md explains them.

They use arithmetic alone, so that they serve the recorder's integers and the analysis's columns.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from hostforensics.records.session import Host

# An integer, or an array of them with one for each poll.
Bytes = Any
# The lines without which a bucket is unknown rather than zero.
NEEDED_LINES = {
    "free": "MemFree", "anon": "AnonPages", "page_cache": "Cached", "slab": "Slab",
    "slab_unreclaimable": "Slab", "page_tables": "PageTables",
}  # fmt: skip
# Every kernel prints this after the lines that the ledger cannot do without.
LAST_COMMON_LINE = "VmallocUsed"


class Account(NamedTuple):
    """The ledger of one meminfo.

    `orphaned` is the pages on an LRU list that nothing maps. They are inside the remainder.
    """

    buckets: dict[str, Bytes]
    available: Bytes
    orphaned: Bytes


def _positive(count: Bytes) -> Bytes:
    return count * (count > 0)


def _least(one: Bytes, other: Bytes) -> Bytes:
    return one - _positive(one - other)


def _either(condition: Any, one: Bytes, other: Bytes) -> Bytes:
    return other + (one - other) * condition


def account(
    lines: Mapping[str, Bytes],
    has: Callable[[str], Any],
    per_cpu_free: Bytes,
    huge_pools: Bytes,
    host: Host | None,
) -> Account:
    """Return the ledger of meminfo's lines. `huge_pools` stands in for a missing Hugetlb line."""
    total = lines["MemTotal"]

    def get(*keys: str) -> Bytes:
        return sum((lines[key] for key in keys if key in lines), total * 0)

    unmapped = get("Active", "Inactive", "Unevictable") - get("AnonPages", "Cached", "Buffers")
    unmapped = _positive(unmapped) * (has("AnonPages") & has("Cached"))
    stacks = get("KernelStack", "ShadowCallStack")
    # Before Linux 4.4 VmallocUsed is address space, which a non-zero VmallocChunk gives away.
    vmalloc = get("VmallocUsed") * (has("VmallocChunk") & (get("VmallocChunk") == 0))
    stacks_inside = vmalloc >= stacks if not host or host.vmap_stack is None else host.vmap_stack
    is_split = "SReclaimable" in lines
    buckets = {
        "free": get("MemFree") + per_cpu_free,
        "anon": get("AnonPages"),
        "shmem": get("Shmem"),
        "page_cache": _positive(get("Cached", "Buffers") - get("Shmem")),
        "swap_cache": _least(unmapped, get("SwapCached")),
        "slab_unreclaimable" if is_split else "slab": get("Slab") - get("SReclaimable"),
        **({"slab_reclaimable": get("SReclaimable")} if is_split else {}),
        "kernel_stack": stacks,
        "page_tables": get("PageTables", "SecPageTables", "Quicklists"),
        "vmalloc": _positive(vmalloc - stacks * stacks_inside),
        "percpu": get("Percpu"),
        "hugetlb": _either(has("Hugetlb"), get("Hugetlb"), huge_pools),
        "zswap": get("Zswap"),
        "gpu": get("GPUActive", "GPUReclaim"),
        "kernel_other": _positive(get("KReclaimable") - get("SReclaimable"))
        + get("HardwareCorrupted", "Bounce", "WritebackTmp"),
    }
    rest = total - sum(buckets.values())
    inside = host.balloon_inside_total if host else None
    fits = get("Balloon") <= rest + total // 200
    buckets["balloon"] = get("Balloon") * (fits if inside is None else inside)
    buckets["unaccounted"] = rest - buckets["balloon"]
    estimate = buckets["free"] + buckets["page_cache"] + get("SReclaimable")
    # Pages on the per-CPU lists are free, though MemAvailable leaves them out.
    available = _either(has("MemAvailable"), get("MemAvailable") + per_cpu_free, estimate)
    return Account(buckets, _least(available, total), unmapped - buckets["swap_cache"])
