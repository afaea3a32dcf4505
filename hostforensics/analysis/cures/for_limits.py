"""Cures for the limits that refuse: a heap, a tmpfs, a ulimit, tasks, a GPU or a budget."""

from hostforensics.analysis.cure import Plan
from hostforensics.analysis.cures import needed_limit
from hostforensics.analysis.evidence import heap_room
from hostforensics.analysis.pools import Pool
from hostforensics.analysis.signs import Event, Sign


def plans(sign: Sign, pool: Pool) -> list[Plan]:
    """Return the cures for a sign at such a pool, best first."""
    if pool.is_fixed:
        return [Plan("free", pool)]
    if pool.kind == "budget":
        return _within_budget(pool)
    is_heap = pool.kind == "heap"
    found = (
        _of_heap(sign, pool, pool.outer)
        if is_heap and pool.outer
        else [needed_limit.first_try(pool)]
    )
    return [*(Plan("fix-leak", pool, each) for each in pool.shares if each.leak), *found]


def _within_budget(pool: Pool) -> list[Plan]:
    for share in pool.shares:
        fewer = range(1, share.workers.workers) if share.workers else ()
        fit = [n for n in fewer if share.workers and share.workers.peak_with(n) <= (pool.size or 0)]
        if fit:
            return [Plan("fewer-workers", pool, share, basis="peers", workers=fit[-1])]
    return [Plan("free", pool)]


def _of_heap(sign: Sign, heap: Pool, outer: Pool) -> list[Plan]:
    if sign.event != Event.REFUSED and heap.size and outer.size:
        # No heap was full: their limits only add up to more than their container's.
        enough = needed_limit.rounded(heap.size / heap_room.HEAP_SHARE)
        return [
            Plan("cap", heap, size=int(heap_room.HEAP_SHARE * outer.size), basis="heaps"),
            Plan("raise", outer, size=enough, basis="heaps"),
        ]
    larger = needed_limit.first_try(heap)
    if heap_room.is_full(heap):
        larger.exceeds_outer = True
        return [needed_limit.first_try(outer), larger]
    if larger.size and heap.size:
        most = needed_limit.rounded(heap.size + heap_room.usable_bytes(heap), up=False)
        larger.size = min(larger.size, most)
    return [larger]
