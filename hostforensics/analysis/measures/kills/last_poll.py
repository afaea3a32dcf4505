"""The last poll before a kill, as a stand-in for a report that the kernel's log does not have.

The room that this poll still shows was used up before the kill. Those who were growing, or who
were larger at the next poll, are credited with it as far as that goes. The rest stays unseen.
"""

from typing import Any

import numpy as np

from hostforensics.analysis.measures import buckets, cgroup_usage
from hostforensics.analysis.measures.changes import integer
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.kills import pinned_cache
from hostforensics.analysis.measures.kills.memory_at_kill import MemoryAtKill
from hostforensics.analysis.measures.kills.tally import Row, Table
from hostforensics.analysis.measures.largest_processes import Known
from hostforensics.domain import shortage
from hostforensics.domain.process_kinds import OURS
from hostforensics.parsers.cgroup_path import is_within

# Growth is taken to go on at the pace of this many seconds, and to at most double.
_PACE_SECONDS = 2.0
# A poll takes time, so it can read the counters before a kill and the processes after it.
_STRADDLE_SECONDS = 2.5
# Processes that lose this share of what the counters still show have died in the middle of a poll.
_LOST_SHARE = 0.25


@cached
def ledger(measures: Measures, poll: int, limited: str | None) -> MemoryAtKill:
    """Return the ledger of a cgroup at a poll, or with None that of the host."""
    if limited is not None:
        state = measures.cgroups.at(poll)
        if limited not in state.index:
            return MemoryAtKill()
        limit, row = measures.cgroups.limiting(limited, poll), state.loc[limited]
        return MemoryAtKill(limit[1] if limit else None, cgroup_usage.row_ledger(row))
    host = measures.ledger
    if host.total.empty:
        return MemoryAtKill()
    known = {name: count for name, count in host.at(poll).items() if count is not None}
    return MemoryAtKill(int(host.total[host.near(poll)]), known)


@cached
def room(measures: Measures, poll: int, limited: str | None) -> int | None:
    """Return the RAM that was left under a cgroup's limit, or with None on the host."""
    moment = ledger(measures, poll, limited)
    if not (moment.total_bytes and moment.buckets):
        return None
    pinned = pinned_cache.at(measures, poll, limited)
    if limited is None:
        # MemAvailable leaves out locked pages, but knows nothing of memory.min.
        left = integer(measures.ledger.available[measures.ledger.near(poll)])
        pinned = [each for each in pinned if each.kind != "locked"]
    else:
        left = moment.total_bytes - sum(buckets.held(moment.buckets).values())
    return None if left is None else max(left - sum(each.bytes for each in pinned), 0)


def before_free(measures: Measures, poll: int, limited: str | None) -> int:
    """Return a poll, or the one before it if this one already saw the victim's memory go."""
    t = measures.recording.t
    if poll and _has_lost_its_holder(measures, poll, limited):
        return poll - 1
    if poll == 0 or t[poll] - t[poll - 1] > _STRADDLE_SECONDS:
        return poll
    if poll > 1 and _has_lost_its_holder(measures, poll - 1, limited):
        return poll
    earlier, later = room(measures, poll - 1, limited), room(measures, poll, limited)
    return poll - 1 if earlier is not None and (later is None or later > earlier) else poll


def _has_lost_its_holder(measures: Measures, poll: int, limited: str | None) -> bool:
    """On a host that thrashes, a poll can stall for long between its counters and its processes."""
    earlier, later = (ledger(measures, each, limited).buckets for each in (poll - 1, poll))
    anon, fall = later.get("anon", 0), earlier.get("anon", 0) - later.get("anon", 0)
    # A victim's pages are in no counter while they are freed.
    freeing = min(fall, later.get("unaccounted", 0) - earlier.get("unaccounted", 0))
    if freeing > _LOST_SHARE * earlier.get("anon", 0) > 0:
        return True
    before, now = (
        sum(own for _, own, _ in sizes(measures, each).values()) for each in (poll - 1, poll)
    )
    return min(anon, before) - now > _LOST_SHARE * anon > 0


def _swap(measures: Measures, poll: int, limited: str | None) -> tuple[int, int]:
    """Return the swap that was in use, and how much more could be."""
    info = measures.recording.counters(measures.recording.meminfo, poll)
    left = info.get("SwapFree", 0)
    state = measures.cgroups.at(poll) if limited and info.get("SwapTotal") else None
    if state is None or limited not in state.index:
        return info.get("SwapTotal", 0) - left, left
    row: Any = state.loc[limited]
    used, limit = integer(row["swap_bytes"]) or 0, integer(row["swap_limit_bytes"])
    return used, left if limit is None else min(left, max(limit - used, 0))


def _huge_bytes(measures: Measures, poll: int, limited: str | None) -> int:
    if limited is None:
        return measures.recording.counters(measures.recording.meminfo, poll).get("AnonHugePages", 0)
    return integer(measures.cgroups.series(limited, "anon_thp")[poll]) or 0


@cached
def sizes(measures: Measures, poll: int) -> dict[int, tuple[int, int, int]]:
    """Return each process's RSS, anonymous memory and swap at a poll, by id."""
    usage = measures.processes.usage_at(poll)
    rss, anon, swapped = (
        np.fmax(usage[name].to_numpy(), 0).astype("int64").tolist()
        for name in ("rss_bytes", "anon_bytes", "swap_bytes")
    )
    return dict(zip(usage.index.tolist(), zip(rss, anon, swapped, strict=True), strict=True))


def inherited(measures: Measures, process: Known, poll: int) -> int:
    """Return how much a process can share with its parent. One of another name has exec'd."""
    parent = measures.processes.find(process.first_ppid, process.first_poll)
    # Our helpers are forks that only rename themselves.
    if parent is None or not (parent.name == process.name or {parent.name, process.name} <= OURS):
        return 0
    born, now = sizes(measures, process.first_poll), sizes(measures, max(poll, process.first_poll))
    return min(
        each.get(key, (0, 0, 0))[1]
        for each, key in ((born, parent.id), (born, process.id), (now, process.id))
    )


@cached
def evidence(
    measures: Measures, poll: int, limited: str | None, kill_t: float | None = None
) -> tuple[MemoryAtKill, Table, list[Known]]:
    """Return the ledger and the processes of a poll. With `kill_t`, carry them on to that kill."""
    recording, then = measures.recording, ledger(measures, poll, limited)
    t = recording.t
    after = poll if kill_t is None else min(int(t.searchsorted(kill_t)), len(t) - 1)
    earlier = min(recording.poll_at(t[poll] - _PACE_SECONDS), max(poll - 1, 0))
    ahead = min(((kill_t or t[poll]) - t[poll]) / ((t[poll] - t[earlier]) or 1), 1)
    past, now, later = (sizes(measures, each) for each in (earlier, poll, after))
    known = [
        each
        for each in map(measures.processes.by_id.__getitem__, {**now, **later})
        if limited is None or is_within(each.cgroup or "", limited)
    ]
    rows = []
    for process in known:
        rss, own, swapped = now.get(process.id, (0, 0, 0))
        was, became = (sum(each.get(process.id, (0, 0, 0))[1:]) for each in (past, later))
        shared = inherited(measures, process, poll)
        has_ended = kill_t is not None and process.end_poll <= min(after + 1, len(t) - 1)
        pace = (own + swapped - max(was, shared)) * ahead if has_ended else 0
        gained = max(pace, became - max(own + swapped, shared), 0)
        rows.append(
            Row(
                process.pid, process.name, process.uid or 0, process.cgroup, rss, own, swapped,
                min(shared, own), gained, has_ended,
            )
        )  # fmt: skip
    old, new = (ledger(measures, each, limited).buckets for each in (earlier, after))
    # A victim's pages are in no counter while they are freed, so a later remainder is no sign.
    gains: dict[str, float] = {
        name: max(
            (count - old.get(name, 0)) * ahead,
            0 if name == "unaccounted" else new.get(name, 0) - count,
            0,
        )
        for name, count in buckets.held(then.buckets).items()
    }
    gains["anon"] = sum(row.gained_bytes for row in rows)
    swapped, swap_left = _swap(measures, poll, limited)
    left = room(measures, poll, limited)
    if left is None and limited in measures.cgroups.paths:
        # Its limit is out of view, but its peak shows how far it got.
        peak, used = (
            measures.cgroups.series(limited or "", e) for e in ("peak_bytes", "usage_bytes")
        )
        left = integer(peak[after] - used[poll]) if peak[after] > peak[poll] else 0
    left = 0 if kill_t is None else (left or 0) + swap_left
    share = min(left / (sum(gains.values()) or 1), 1)
    moment = MemoryAtKill(
        then.total_bytes,
        then.buckets,
        is_of_cgroup=limited is not None,
        swapped_bytes=swapped,
        swap_is_full=kill_t is not None
        or swap_left <= shortage.SWAP_LEFT_SHARE * (swapped + swap_left),
        gained_bytes={name: count * share for name, count in gains.items()},
        unseen_bytes=left - sum(gains.values()) * share,
        pinned=pinned_cache.at(measures, poll, limited) if then.buckets else [],
        huge_bytes=_huge_bytes(measures, poll, limited),
    )
    rows = [row._replace(gained_bytes=row.gained_bytes * share) for row in rows]
    return moment, Table(rows, measures.sees_host, has_anon=True, has_cgroups=True), known
