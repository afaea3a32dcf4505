"""The memory that ran out, at the moment of a kill: from Mem-Info, or from the cgroup's block."""

import dataclasses
import math
from typing import Literal, NamedTuple

from hostforensics.analysis.measures import cgroup_usage
from hostforensics.analysis.measures.bounds import Figure
from hostforensics.analysis.measures.buckets import ORDER
from hostforensics.domain import shortage
from hostforensics.parsers import cgroup_stat
from hostforensics.records.oom import Counter, Dump, LoggedKill

_PAGE_SIZES = (4 << 10, 8 << 10, 16 << 10, 32 << 10, 64 << 10, 256 << 10)
# A list of zones that has less than this share of the free pages is cut.
_WHOLE_ZONES_SHARE = 0.8
# Counters lag, so the RAM can be as little as this share of what they add up to.
_COUNTED_SHARE = 0.97


class Pinned(NamedTuple):
    """Page cache that the kernel may not reclaim, with the process or the cgroup that pins it."""

    kind: Literal["locked", "protected-cache"]
    bytes: int
    name: str | None = None
    cgroup: str | None = None
    pid: int | None = None


@dataclasses.dataclass
class MemoryAtKill:
    """The memory of the host or of a cgroup at a kill, by bucket.

    `buckets` has `unaccounted` only where all the others, and the total, are known.
    """

    total_bytes: int | None = None
    buckets: dict[str, int] = dataclasses.field(default_factory=dict)
    # File and shared pages that some process maps, and so shows in its RSS.
    mapped_bytes: int | None = None
    # The free pages and the cache that reclaim could have had.
    spare_bytes: int | None = None
    is_of_cgroup: bool = False
    # A cgroup's use. It is above `total_bytes` if the limit has just been lowered.
    used_bytes: int | None = None
    swapped_bytes: int | None = None
    # Whether swap had run out too, so that what is in it counts toward its holder.
    swap_is_full: bool | None = None
    # These are for a moment that a poll stands in for: how much each bucket is taken to have
    # grown between that poll and the kill, and the growth that nobody is known to have made.
    gained_bytes: dict[str, float] | None = None
    unseen_bytes: float = 0
    # Parts of `page_cache`, and the part of `anon` that is in transparent huge pages.
    pinned: list[Pinned] = dataclasses.field(default_factory=list)
    huge_bytes: int = 0

    def figure(self, *names: str) -> Figure:
        """Return the sum of some buckets at the kill."""
        count = sum(self.buckets.get(name, 0) for name in names)
        if self.gained_bytes is None:
            return Figure.exact(count)
        count += int(sum(self.gained_bytes.get(name, 0) for name in names))
        return Figure(0, count, math.inf)


def page_size(kill: LoggedKill, dump: Dump) -> int | None:
    """Return the page size that a report shows, by the best evidence that it has."""
    candidates: list[float] = [dump.smallest_block_bytes or 0]
    if mapped := kill.sizes.get("total-vm"):
        own = (row for row in dump.rows if kill.pid in (row.pid, row.tgid) and row.total_vm_pages)
        candidates += [mapped / row.total_vm_pages for row in own]
    for key in ("active_anon", "inactive_anon"):
        if dump.pages.get(key):
            candidates.append(_per_node(dump, key) / dump.pages[key])
    fitting = (size for each in candidates for size in _PAGE_SIZES if abs(each - size) < size / 10)
    return next(fitting, None)


def of(dump: Dump, page: int) -> MemoryAtKill:
    """Return the ledger that a report holds."""
    return _of_cgroup(dump) if dump.scope == "cgroup" else _of_host(dump, page)


def full_counter(dump: Dump) -> tuple[str, Counter] | None:
    """Return the cgroup's counter that is nearest its limit. Swap alone never causes a kill."""
    limited = [
        (counter.usage_bytes / counter.limit_bytes + 0.01 * (name == "memory"), name, counter)
        for name, counter in dump.counters.items()
        if counter.limit_bytes and name != "swap"
    ]
    return max(limited)[1:] if limited else None


def _per_node(dump: Dump, key: str) -> int:
    """A figure is on the node's line in some kernels, and on the zones' in others."""
    nodes = sum(values.get(key, 0) for values in dump.node_bytes.values())
    return nodes or sum(zone.bytes.get(key, 0) for zone in dump.zones)


def _of_cgroup(dump: Dump) -> MemoryAtKill:
    memory, full = dump.counters.get("memory"), full_counter(dump)
    moment = MemoryAtKill(
        (memory and memory.limit_bytes) or (full[1].limit_bytes if full else None)
    )
    moment.is_of_cgroup, moment.used_bytes = True, memory.usage_bytes if memory else None
    stat = cgroup_stat.normalise(dump.cgroup_stat)
    if "kmem" in dump.counters and dump.counters["kmem"].usage_bytes:
        stat.setdefault("kernel", dump.counters["kmem"].usage_bytes)
    moment.buckets = cgroup_usage.ledger(memory.usage_bytes if memory else 0, stat)
    if not moment.buckets and "kernel" in stat:
        moment.buckets = {"kernel_other": stat["kernel"]}
    if memory is None or "file" not in stat:
        moment.buckets.pop("unaccounted", None)
    if locked := cgroup_stat.locked_cache(stat):
        moment.pinned = [Pinned("locked", locked)]
    moment.huge_bytes = stat.get("anon_thp", 0)
    keys = ("file_mapped", "total_mapped_file", "mapped_file")
    moment.mapped_bytes = next((dump.cgroup_stat[k] for k in keys if k in dump.cgroup_stat), None)
    if "shmem" not in stat:
        # What looks like cache may all be shared memory.
        moment.buckets.pop("page_cache", None)
    swap, both = dump.counters.get("swap"), dump.counters.get("memory+swap")
    if swap or (both and memory):
        used, limit = swap or both or Counter(0, None)
        moment.swapped_bytes = max(used - (memory.usage_bytes if both and memory else 0), 0)
        # With no limit of its own, a cgroup that swaps is killed only once the host's swap is full.
        moment.swap_is_full = limit is None or used >= (1 - shortage.SWAP_LEFT_SHARE) * limit
    return moment


def _of_host(dump: Dump, page: int) -> MemoryAtKill:
    pages = dump.pages

    def get(*keys: str) -> int | None:
        return sum(pages.get(key, 0) for key in keys) * page if keys[0] in pages else None

    anon_lists = get("active_anon", "inactive_anon", "isolated_anon", "unevictable")
    file_lists = get("active_file", "inactive_file", "isolated_file")
    all_lists = get("active", "inactive")
    if anon_lists is not None and file_lists is not None:
        all_lists = anon_lists + file_lists
    shmem, cached = get("shmem"), get("page_cache")
    anon = cache = None
    if all_lists is not None and cached is not None and (shmem is not None or not anon_lists):
        # The count of cached pages includes shared memory and the swap cache.
        cached = min(max(cached - (get("swap_cache") or 0), shmem or 0), all_lists)
        anon, cache = all_lists - cached, max(cached - (shmem or 0), 0)
    elif anon_lists is not None and (shmem is not None or "slab" in pages):
        anon, cache = max(anon_lists - (shmem or 0), 0), file_lists
    free = get("free", "free_pcp")
    found = {
        "anon": anon,
        "shmem": shmem,
        "page_cache": cache,
        "free": free,
        "slab": get("slab"),
        "slab_reclaimable": get("slab_reclaimable"),
        "slab_unreclaimable": get("slab_unreclaimable"),
        "page_tables": get("pagetables", "sec_pagetables"),
        "kernel_stack": _per_node(dump, "kernel_stack") or None,
        "hugetlb": dump.hugetlb_bytes,
        "gpu": _per_node(dump, "gpu_active") + _per_node(dump, "gpu_reclaim") or None,
    }
    counted = sum(filter(None, found.values()))
    total = _usable_ram(dump, page, counted)
    has_slab = "slab" in pages or "slab_unreclaimable" in pages
    if total and has_slab and None not in (anon, cache, free):
        found["unaccounted"] = total - counted
    buckets = {name: value for name in ORDER if (value := found.get(name)) is not None}
    moment = MemoryAtKill(total, buckets, get("mapped"))
    moment.huge_bytes = _per_node(dump, "anon_thp")
    lists = {"file": cache, "active_file": file_lists, "unevictable": get("unevictable")}
    if locked := cgroup_stat.locked_cache({key: count or 0 for key, count in lists.items()}):
        moment.pinned = [Pinned("locked", locked)]
    if free is not None and (cached := cache if file_lists is None else file_lists) is not None:
        # Reclaim has to wait for a dirty page, and a request may not take the zones' reserves.
        reserved = sum(zone.bytes.get("min", 0) for zone in dump.zones)
        reserved += get("free_cma") or 0
        unwritten = get("dirty", "writeback") or 0
        moment.spare_bytes = max(free - reserved, 0) + max(cached - unwritten, 0)
    if {"total", "free"} <= dump.swap_bytes.keys():
        size, left = dump.swap_bytes["total"], dump.swap_bytes["free"]
        moment.swapped_bytes = size - left
        moment.swap_is_full = left <= shortage.SWAP_LEFT_SHARE * size
    return moment


def _usable_ram(dump: Dump, page: int, counted: int) -> int | None:
    """A total below what was counted comes from a cut list of zones, or from a wrapped counter."""
    pages, candidates = dump.pages, []
    if "ram" in pages and "reserved" in pages:
        candidates.append((pages["ram"] - pages["reserved"]) * page)
    free_in_zones = sum(zone.bytes.get("free", 0) for zone in dump.zones)
    if free_in_zones >= _WHOLE_ZONES_SHARE * pages.get("free", 0) * page:
        candidates.append(sum(zone.bytes.get("managed", 0) for zone in dump.zones))
    candidates.append(pages.get("ram", 0) * page)
    return next(
        (total for total in candidates if total > _COUNTED_SHARE * counted and total > 0), None
    )
