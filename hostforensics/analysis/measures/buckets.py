"""The ledger's buckets. docs/accounting.md gives the formula of each."""

from collections.abc import Mapping

from hostforensics.records.report.kills import Cause

# In the order in which a ledger is shown: what is held first, what could be had last.
ORDER = (
    "anon", "shmem", "hugetlb", "slab", "slab_unreclaimable", "page_tables", "kernel_stack",
    "vmalloc", "percpu", "sockets", "zswap", "gpu", "balloon", "kernel_other", "unaccounted",
    "swap_cache", "slab_reclaimable", "page_cache", "free",
)  # fmt: skip
RECLAIMABLE = ("free", "page_cache", "slab_reclaimable", "swap_cache")

# The buckets that make up each kind of memory that can be a cause, on the host and in a cgroup.
_SLAB = ("slab", "slab_unreclaimable", "slab_reclaimable")
_KINDS: dict[Cause, tuple[str, ...]] = {
    "shmem": ("shmem",),
    "hugetlb": ("hugetlb",),
    "page-tables": ("page_tables",),
}
HOST_KINDS: dict[Cause, tuple[str, ...]] = _KINDS | {
    "slab": _SLAB,
    "unaccounted": ("unaccounted", "gpu", "balloon", "vmalloc", "percpu", "zswap", "kernel_other"),
}
CGROUP_KINDS: dict[Cause, tuple[str, ...]] = _KINDS | {
    "slab": (*_SLAB, "kernel_stack", "percpu", "vmalloc", "sockets", "kernel_other"),
}


def of_holder(kind: str, is_in_cgroup: bool) -> tuple[str, ...]:
    """Return the buckets that a holder is made of. Processes are only a part of one."""
    if kind in ("locked", "protected-cache"):
        return ("page_cache",)
    kinds = CGROUP_KINDS if is_in_cgroup else HOST_KINDS
    return next((names for cause, names in kinds.items() if cause == kind), ())


def held(buckets: Mapping[str, int | None]) -> dict[str, int]:
    """Return the buckets that the kernel could not simply take back."""
    return {name: count or 0 for name, count in buckets.items() if name not in RECLAIMABLE}


def reclaimable(buckets: Mapping[str, int | None]) -> int:
    """Return the bytes that are free, or in a cache."""
    return sum(buckets.get(name) or 0 for name in RECLAIMABLE)
