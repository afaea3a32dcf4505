"""Who fills the RAM of a host or a cgroup: each holder with its size, its history and its need."""

import collections

from msgspec.structs import replace

from hostforensics.analysis.culprit import GREW_SHARE
from hostforensics.analysis.evidence import cause as causes
from hostforensics.analysis.evidence import holder as holders
from hostforensics.analysis.evidence import workers
from hostforensics.analysis.measures import (
    coverage,
    job_steps,
    leaks,
    ledger_at_poll,
    process_parts,
    sar_history,
)
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.kills import gather
from hostforensics.analysis.measures.kills.case import KillCase
from hostforensics.analysis.measures.kills.tally import Family, Row
from hostforensics.analysis.measures.largest_processes import Known
from hostforensics.analysis.measures.leaks import Leak
from hostforensics.analysis.pools import Share, Unmet
from hostforensics.domain import growth, process_kinds
from hostforensics.parsers.cgroup_path import is_within
from hostforensics.records.oom import UNNAMED
from hostforensics.records.report.kills import Holder

# Beyond the largest few, families are too small to matter, and their history is not looked at.
_MOST_FAMILIES = 24
# A kind of memory with less than this share of the pool is not listed.
_LEAST_SHARE = 0.02
# Growth counts from this long before, or from halfway through a longer recording. What grew
# earlier and then stayed has since become the host's usual state.
RECENT_SECONDS = 60
# A process that is this many times its next namesake, and this share of them all, stands alone.
OUTLIER_FACTOR, _OUTLIER_SHARE = 2, 1 / 3
# A program is back at an earlier peak from this share of it.
_SAME_PEAK = 0.85
# Rows that add up to this many times their family share more than libraries.
_ESTIMATED_FACTOR = 1.3
# A fork that still shares this much of its parent's pages was made to save them.
_STILL_SHARED = 0.1
# A request counts once this share of it is still untouched. Allocators always keep a little.
UNTOUCHED_SHARE = 0.15


def of(measures: Measures, case: KillCase, holder: Holder | None) -> tuple[list[Share], float]:
    """Return the largest shares, and what may be out of view. `holder` is the largest, if known."""
    split, tally = causes.shares(case), case.tally
    whole = case.moment.total_bytes or 0
    others = holders.in_no_row(measures, case)
    others += [
        holders.of_kind(measures, case, kind, figure, "likely")
        for kind, figure in split.kinds.items()
        if figure.best > _LEAST_SHARE * whole
    ]
    found = [_of_kind(measures, case, each) for each in others]
    # Where rows are RSS, the locker's row has the locked pages again.
    lockers = {e.name for e in others if e.kind == "locked" and tally and not tally.table.has_anon}
    families = [e for e in (tally.families if tally else []) if e.name not in (UNNAMED, *lockers)]
    families.sort(key=lambda each: -holders.held(case, each).best)
    found += _of_families(measures, case, families[:_MOST_FAMILIES])
    for each in found:
        if holder and (each.holder.kind, each.holder.name) == (holder.kind, holder.name):
            each.holder = holder if each.holder.count == holder.count else each.holder
            break
    found.sort(key=lambda each: -each.bytes)
    _add_sampled_leak(measures, case, found)
    unseen = max(split.blind_bytes, holders.unlisted_bytes(measures, case, split))
    unseen = 0 if holder else unseen
    is_rising = any(each.grew_bytes >= GREW_SHARE * whole for each in found[1:])
    if is_rising and coverage.is_damaged(measures.recording):
        # The polls that are lost may have shown that a smaller one leaked, or took the lead.
        unseen = max(unseen, found[0].bytes)
    return [each for each in found if each.bytes], unseen


def _add_sampled_leak(measures: Measures, case: KillCase, shares: list[Share]) -> None:
    """sysstat has no processes, but a lasting climb is the largest one's if no other fits it."""
    sampled = sar_history.before(measures, case.logged.stamp) if case.poll is None else None
    rise = sampled.rise if sampled else None
    if not (rise and shares and rise.bucket in ("anon", sar_history.IN_USE)):
        return
    top, gained = shares[0], rise.gained_bytes
    name, others = top.holder.name or "", sum(each.bytes for each in shares[1:])
    is_its_size = top.bytes / 2 <= gained <= top.bytes / _SAME_PEAK and 2 * others < gained
    is_one = top.holder.count == 1 and not process_kinds.is_compiler(name)
    if is_its_size and is_one and rise.seconds >= growth.LASTING_SECONDS:
        top.leak = Leak("sampled", int(rise.bytes_per_second), rise.seconds, top.holder.pid)
        top.steady_bytes = max(top.bytes - gained, 0)


def _baseline(measures: Measures, case: KillCase) -> int | None:
    """Return the poll from which growth counts, if an earlier one saw the same memory."""
    if not (case.poll and measures.recording.timed):
        return None
    t = measures.recording.t[case.poll]
    return measures.recording.poll_at(min(t - RECENT_SECONDS, t / 2))


def _limited(measures: Measures, case: KillCase) -> str | None:
    limited = case.logged.limited_cgroup
    return limited if limited in measures.cgroups.paths else None


def _of_kind(measures: Measures, case: KillCase, holder: Holder) -> Share:
    share = Share(holder, _steady_kind(measures, case, holder))
    if holder.kind == "unaccounted":
        share.searched = holders.memory_before(measures, case)
    share.swapped_bytes = case.moment.swapped_bytes
    if holder.kind == "shmem" and holder.name:
        share.shmem = holders.largest_shmem(measures, case, holder)
    elif holder.kind == "hugetlb" and case.from_poll and case.poll is not None:
        share.unused_huge_pages = ledger_at_poll.unused_huge_pages(measures, case.poll)
    elif holder.kind == "hugetlb" and (dump := case.logged.dump):
        pools = dump.huge_pools.items()
        share.unused_huge_pages = {page: e.free_bytes for page, e in pools if e.total_bytes}
    least = _LEAST_SHARE * (case.moment.total_bytes or 0)
    share.unused_huge_pages = {k: v * (v > least) for k, v in share.unused_huge_pages.items()}
    return share


def _steady_kind(measures: Measures, case: KillCase, holder: Holder) -> int | None:
    if (poll := _baseline(measures, case)) is None:
        return None
    then = gather.at_poll(measures, poll, _limited(measures, case))
    if then.moment.is_of_cgroup != case.moment.is_of_cgroup or not then.moment.buckets:
        return None
    figure = next((v for k, v in causes.shares(then).kinds.items() if k == holder.kind), None)
    same = holders.in_no_row(measures, then)
    sizes = [e.bytes for e in same if (e.kind, e.cgroup) == (holder.kind, holder.cgroup)]
    return int(figure.best) if figure else max(sizes, default=0)


def _of_families(measures: Measures, case: KillCase, families: list[Family]) -> list[Share]:
    poll, limited = _baseline(measures, case), _limited(measures, case)
    known = collections.defaultdict(list)
    for process in measures.processes.by_id.values() if case.poll is not None else ():
        if is_within(process.cgroup or limited or "/", limited or "/"):
            known[process.name].append(process)
    members = [
        [e for e in known[each.name] if _is_same_place(measures, each.cgroup, e.cgroup)]
        for each in families
    ]
    found = [Share(holders.of_family(measures, case, each, "likely")) for each in families]
    passed: list[tuple[int, int]] = []
    # A smaller family can be no culprit, so its need is not looked into.
    least = GREW_SHARE * (case.moment.total_bytes or 0)
    for share, family, same in zip(found, families, members, strict=True):
        # The kernel's table also lists those that a container's polls cannot see.
        if poll is not None and (same or measures.sees_host):
            share.steady_bytes = _steady(measures, case, poll, family)
            if share.bytes < least:
                continue
            summed = sum(row.own_bytes + row.swap_bytes for row in family.rows)
            values = leaks.sizes(measures, same)[: (case.poll or 0) + 1]
            then = leaks.last_peak(values, _SAME_PEAK * summed)
            if then is not None and not _was_killed(measures, case, family):
                share.steady_bytes = share.bytes
                passed.append((then, share.bytes))
    shares = []
    for share, family, same in zip(found, families, members, strict=True):
        if share.bytes < least:
            shares.append(share)
            continue
        if poll is not None and share.grew_bytes >= least / 2:
            above = (then for then, count in passed if 2 * count >= share.grew_bytes)
            share.leak = leaks.of(measures, same, case.poll or 0, max(above, default=None))
        if share is found[0] and not share.leak and _filled_swap(case, share, family):
            share.leak = Leak("swap")
        shares += _unequal(measures, case, share, family) or [
            _with_need(measures, case, share, family, same)
        ]
    return shares


def _is_same_place(measures: Measures, one: str | None, other: str | None) -> bool:
    """The log has the host's paths, which are not those of a container's polls."""
    return one == other or None in (one, other) or not measures.sees_host


def _filled_swap(case: KillCase, share: Share, family: Family) -> bool:
    """Say whether most of a grower went to swap. An idle process goes there too, and is no leak."""
    swapped = family.swap_bytes + sum(row.gained_bytes for row in family.rows if row.swap_bytes)
    has_grown = share.grew_bytes > (share.steady_bytes or 0)
    if share.steady_bytes is None:
        has_grown = case.logged.name == family.name
    # A linker fills its memory once, and a virtual machine's is the guest's.
    has_grown &= not (process_kinds.is_compiler(family.name) or family.name.startswith("qemu"))
    return bool(case.moment.swap_is_full and has_grown and swapped > family.ram.best)


def _was_killed(measures: Measures, case: KillCase, family: Family) -> bool:
    earlier = (
        e for e in gather.cases(measures) if e.poll is not None and e.poll < (case.poll or 0)
    )
    return any(each.logged.name == family.name for each in earlier)


def _steady(measures: Measures, case: KillCase, poll: int, family: Family) -> int:
    """Return what a family held at the baseline, counted as its rows now are."""
    then = gather.at_poll(measures, poll, _limited(measures, case)).tally
    same = [
        each
        for each in (then.families if then else [])
        if each.name == family.name and _is_same_place(measures, family.cgroup, each.cgroup)
    ]
    count = sum(each.ram.best + each.swap_bytes for each in same)
    if case.tally and not case.tally.table.has_anon:
        count += max((row.rss_bytes - row.own_bytes for e in same for row in e.rows), default=0)
    return int(count)


def _unequal(measures: Measures, case: KillCase, share: Share, family: Family) -> list[Share]:
    """Return namesakes one by one if one of them stands out, and otherwise nothing."""
    rows = sorted(family.rows, key=lambda row: -_size(row))
    if (share.holder.count or 0) < 2 or (share.leak and not share.leak.pid):
        return []
    top = next((row for row in rows if share.leak and row.pid == share.leak.pid), rows[0])
    if not share.leak:
        parallel = job_steps.parallel(measures) if share.holder.in_job else None
        least = max(OUTLIER_FACTOR * _size(rows[1]), _OUTLIER_SHARE * sum(map(_size, rows)))
        if _size(top) < least or (parallel and parallel.name == family.name):
            return []
    rest = (share.bytes - min(_size(top), share.bytes)) / (sum(map(_size, rows)) - _size(top) or 1)
    found = []
    for row in (top, *[each for each in rows if each is not top][:_MOST_FAMILIES]):
        count = int(min(_size(row), share.bytes) if row is top else rest * _size(row))
        one = replace(share.holder, kind="process", bytes=count, count=1, pid=row.pid)
        one.swap_bytes = None
        found.append(Share(one, None if share.steady_bytes is None else count))
    if share.steady_bytes is not None:
        found[0].steady_bytes = max(found[0].bytes - share.grew_bytes, 0)
    found[0].leak = share.leak
    return found


def _size(row: Row) -> int:
    return row.own_bytes + row.swap_bytes + int(row.gained_bytes)


def _with_need(
    measures: Measures, case: KillCase, share: Share, family: Family, known: list[Known]
) -> Share:
    share.is_estimated = family.summed_bytes > _ESTIMATED_FACTOR * family.ram.best
    share.workers = workers.of(measures, case, family, known) if share.holder.count else None
    if not share.workers:
        share.unmet = _copies(family, share) or _asked(measures, case, family)
    return share


def _copies(family: Family, share: Share) -> Unmet | None:
    """A fork that saves shares its parent's pages, and each that the parent writes is copied."""
    sizes = sorted((row.own_bytes for row in family.rows), reverse=True)
    if share.holder.count != 2 or sizes[1] * OUTLIER_FACTOR < sizes[0]:
        return None
    shared = sum(sizes) - share.holder.bytes
    is_fork = any(2 * (row.inherited_bytes or 0) > sizes[0] for row in family.rows)
    return Unmet("copies", shared) if is_fork or shared >= _STILL_SHARED * sizes[0] else None


def _asked(measures: Measures, case: KillCase, family: Family) -> Unmet | None:
    """Only the watch on a job sees its requests. A runtime's heap is no request, but a cap."""
    if any(each.name == family.name for each in process_parts.heaps(measures)):
        return None
    steps = [each for each in job_steps.largest(measures) if each.name == family.name]
    step = next((e for e in steps if e.pid == case.logged.pid or len(steps) == 1), None)
    if step is None or family.swap_bytes:
        return None
    asked = job_steps.asked_for(measures, step)
    untouched = asked - max(step.own_bytes, int(family.ram.best))
    return Unmet("asked", untouched) if untouched >= UNTOUCHED_SHARE * asked > 0 else None
