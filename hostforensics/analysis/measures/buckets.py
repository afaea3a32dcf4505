"""The ledger's buckets. docs/accounting.md gives the formula of each."""

from collections.abc import Mapping

# In the order in which a ledger is shown: what is held first, what could be had last.
ORDER = (
    "anon", "shmem", "hugetlb", "slab", "slab_unreclaimable", "page_tables", "kernel_stack",
    "vmalloc", "percpu", "sockets", "zswap", "gpu", "balloon", "kernel_other", "unaccounted",
    "swap_cache", "slab_reclaimable", "page_cache", "free",
)  # fmt: skip
RECLAIMABLE = ("free", "page_cache", "slab_reclaimable", "swap_cache")


def held(buckets: Mapping[str, int | None]) -> dict[str, int]:
    """Return the buckets that the kernel could not simply take back."""
    return {name: count or 0 for name, count in buckets.items() if name not in RECLAIMABLE}


def reclaimable(buckets: Mapping[str, int | None]) -> int:
    """Return the bytes that are free, or in a cache."""
    return sum(buckets.get(name) or 0 for name in RECLAIMABLE)
