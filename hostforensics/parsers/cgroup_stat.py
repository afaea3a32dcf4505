"""memory.stat of either cgroup version, and of either kind of OOM report, in one vocabulary."""

from collections.abc import Mapping

KEYS = (
    "anon", "file", "shmem", "kernel", "slab_reclaimable", "slab_unreclaimable", "kernel_stack",
    "pagetables", "sec_pagetables", "percpu", "vmalloc", "zswap", "sock", "hugetlb",
    "inherited_limit", "inactive_file", "active_file", "unevictable", "anon_thp",
)  # fmt: skip


def normalise(stat: Mapping[str, int]) -> dict[str, int]:
    """Return the bytes of a whole subtree under v2's names. What is not there is left out."""
    found = with_v2_names(stat)
    return {key: found[key] for key in KEYS if key in found}


def with_v2_names(stat: Mapping[str, int]) -> Mapping[str, int]:
    """Like `normalise`, but other keys may remain, so a modern file needs no copy."""
    if "anon" in stat:
        if "slab" in stat and "slab_unreclaimable" not in stat:
            return {**stat, "slab_unreclaimable": stat["slab"] - stat.get("slab_reclaimable", 0)}
        return stat

    def subtree(key: str) -> int | None:
        return stat.get(f"total_{key}", stat.get(key))

    cache, shmem = subtree("cache"), subtree("shmem")
    active, inactive = subtree("active_file"), subtree("inactive_file")
    if shmem is None and cache is not None and active is not None and inactive is not None:
        # Cache that is on no file list, and is not locked, is shared memory.
        shmem = max(cache - active - inactive - (subtree("unevictable") or 0), 0)
    values = {
        "anon": subtree("rss"),
        "file": cache,
        "shmem": shmem,
        "inactive_file": inactive,
        "active_file": active,
        "unevictable": subtree("unevictable"),
        "anon_thp": subtree("rss_huge"),
        "kernel": stat.get("kmem_usage"),
        "inherited_limit": stat.get("hierarchical_memory_limit"),
    }
    return {key: value for key, value in values.items() if value is not None}


def working_set(usage_bytes: int, stat: Mapping[str, int]) -> int | None:
    """Return a cgroup's use less its inactive cache, which is what the kubelet goes by."""
    inactive = normalise(stat).get("inactive_file")
    return None if inactive is None else max(usage_bytes - inactive, 0)


def locked_cache(stat: Mapping[str, int]) -> int:
    """Return the file pages that are on neither file list, since mlock or ramfs pins them."""
    listed = stat.get("shmem", 0) + stat.get("active_file", 0) + stat.get("inactive_file", 0)
    return max(min(stat.get("file", 0) - listed, stat.get("unevictable", 0)), 0)


def unreclaimable(usage_bytes: int, stat: Mapping[str, int]) -> int | None:
    """Return a cgroup's use less all that the kernel can drop."""
    found = normalise(stat)
    if "file" not in found:
        return None
    cache = max(found["file"] - found.get("shmem", 0), 0) + found.get("slab_reclaimable", 0)
    return max(usage_bytes - cache + locked_cache(found), 0)
