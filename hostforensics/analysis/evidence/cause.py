"""Which kind of memory took the largest share of what ran out?"""

import math
from typing import NamedTuple

from hostforensics.analysis.facts import NoHolderReason
from hostforensics.analysis.measures import buckets
from hostforensics.analysis.measures.bounds import Figure, exceeds
from hostforensics.analysis.measures.kills import victim_choice
from hostforensics.analysis.measures.kills.case import KillCase
from hostforensics.records.oom import Dump
from hostforensics.records.report.kills import Cause

# With this share of RAM for a request to use, there was no shortage.
_SPARE_SHARE = 0.1
# A kernel that kills with this share idle, and more than anything holds, had another reason.
_IDLE_SHARE = 0.2
# Rows lag their counters, so only a share this large can be pages that no task maps.
_UNMAPPED_SHARE = 0.25
# A host has more processes than this, so a shorter table was trimmed by hand.
_FEWEST_ROWS = 5


class Shares(NamedTuple):
    """How the memory that ran out was split. `blind_bytes` is the part of no known kind."""

    kinds: dict[Cause, Figure]
    processes: Figure
    blind_bytes: float
    unmapped_bytes: int


def shares(case: KillCase) -> Shares:
    """Return the kinds of memory at a kill."""
    moment, tally = case.moment, case.tally
    names = buckets.CGROUP_KINDS if moment.is_of_cgroup else buckets.HOST_KINDS
    kinds = {kind: moment.figure(*each) for kind, each in names.items()}
    if "shmem" not in moment.buckets and (mapped := case.logged.sizes.get("shmem-rss")):
        kinds["shmem"] = Figure(mapped, mapped, math.inf)
    processes, blind = moment.figure("anon"), _blind_bytes(case)
    if "anon" not in moment.buckets:
        listed = sum(each.ram.best for each in tally.families) if tally else 0
        largest = max((each.ram.least for each in tally.families), default=0) if tally else 0
        processes, blind = Figure(largest, listed, math.inf), max(blind - listed, 0)
    elif moment.used_bytes and _rest_is_kernel(case):
        kinds["slab"], blind = kinds["slab"].plus(Figure(0, blind, blind)), 0
    unmapped = _unmapped_bytes(case)
    if not moment.is_of_cgroup:
        hidden = kinds["unaccounted"].plus(Figure(0, unmapped, unmapped))
        # Without its line on huge pages, a report shows those as unaccounted too.
        is_named = "hugetlb" in moment.buckets and not case.from_poll
        kinds["unaccounted"] = hidden._replace(
            least=moment.buckets.get("unaccounted", 0) * is_named
        )
        processes = processes.plus(Figure(-unmapped, -unmapped, 0))
    return Shares(kinds, processes, blind, unmapped)


def _blind_bytes(case: KillCase) -> float:
    moment = case.moment
    known = {name: count for name, count in moment.buckets.items() if name != "unaccounted"}
    if case.from_poll and "anon" in known:
        rest = moment.buckets.get("unaccounted", 0) if moment.is_of_cgroup else 0
        return moment.unseen_bytes + max(rest, 0)
    if "unaccounted" in moment.buckets and not moment.is_of_cgroup:
        return 0
    whole = moment.used_bytes or moment.total_bytes
    return math.inf if whole is None else max(whole - sum(known.values()), 0)


def _rest_is_kernel(case: KillCase) -> bool:
    """Where v2's keys have no `kernel`, pipes and the like show only as what is left over."""
    stat = case.logged.dump.cgroup_stat if case.logged.dump and not case.from_poll else {}
    return {"anon", "file", "shmem"} <= stat.keys() and "kernel_other" not in case.moment.buckets


def _unmapped_bytes(case: KillCase) -> int:
    table, anon = case.listed, case.moment.buckets.get("anon", 0)
    if not (table and table.complete and len(table.rows) >= _FEWEST_ROWS):
        return 0
    unmapped = anon - sum(row.own_bytes for row in table.rows)
    return unmapped if case.logged.scope == "global" and unmapped > _UNMAPPED_SHARE * anon else 0


def had_room(case: KillCase) -> bool | None:
    """Say whether the host had memory that a request could have used, if the report shows it."""
    total, spare = case.moment.total_bytes, case.moment.spare_bytes
    return spare >= _SPARE_SHARE * total if total and spare is not None else None


def judge(case: KillCase, split: Shares) -> tuple[Cause, NoHolderReason | None]:
    """Return the cause, and what stands in the way of naming a holder."""
    kill, dump, moment = case.logged, case.logged.dump, case.moment
    if dump and dump.manual and not dump.asked_by and had_room(case) is not False:
        return "manual", None
    if dump and (dump.order or 0) > 0 and _is_fragmented(case, dump):
        return "fragmentation", None
    if kill.scope in ("cpuset", "mempolicy") and had_room(case):
        return "node-limit", None
    kind = max(split.kinds, key=lambda each: split.kinds[each].best)
    largest = max(split.kinds[kind], split.processes, key=lambda each: each.best)
    otherwise: Cause = (
        "cgroup-limit" if kill.killer == "kernel" and kill.scope == "cgroup" else "unknown"
    )
    idle = moment.buckets.get("free", 0) + moment.buckets.get("page_cache", 0)
    idle -= sum(each.bytes for each in moment.pinned)
    if pinned := next((each for each in moment.pinned if each.bytes > largest.best), None):
        return "process" if pinned.pid and not moment.is_of_cgroup else otherwise, None
    # A killer in user space acts at a threshold of its own, long before memory is gone.
    is_kernels_own = kill.killer == "kernel" and not (case.from_poll or (dump and dump.manual))
    if is_kernels_own and idle > max(largest.best, _IDLE_SHARE * (moment.total_bytes or 0)):
        return otherwise, "idle"
    if not exceeds(largest, [Figure.exact(split.blind_bytes)]):
        return otherwise, "unseen"
    if largest is not split.processes:
        return kind, None
    return "cgroup-limit" if moment.is_of_cgroup else _one_or_many(case, split), None


def _is_fragmented(case: KillCase, dump: Dump) -> bool:
    """Say whether a zone that the request could use had pages to spare, and lacked a block."""
    zones = [
        zone
        for zone in dump.zones
        if zone.name != "DMA" and zone.free_blocks and victim_choice.is_allowed(dump, zone)
    ]
    # Cache is room only while reclaim keeps up, and so keeps a zone above its lower watermarks.
    mark, times = ("low", 1) if had_room(case) else ("high", 2)
    return any(
        zone.bytes.get("free", 0) - zone.bytes.get("free_cma", 0)
        > times * zone.bytes.get(mark, math.inf)
        and (had_room(case) or not any(zone.free_blocks[dump.order :]))
        for zone in zones
    ) or bool(had_room(case) and not zones and case.logged.scope == "global")


def _one_or_many(case: KillCase, split: Shares) -> Cause:
    rows = case.tally.table.rows if case.tally else []
    sizes = {row.pid: row.own_bytes + row.gained_bytes for row in rows}
    if case.logged.pid and (own := case.logged.sizes.get("anon-rss")) is not None:
        sizes[case.logged.pid] = own
    whole = split.processes.best + (0 if "anon" in case.moment.buckets else split.blind_bytes)
    # If two processes each exceed half of the whole, they share pages, and neither is the cause.
    if sum(2 * each > whole for each in sizes.values()) == 1:
        return "process"
    is_whole = case.tally is not None and case.tally.table.complete
    return "many-processes" if is_whole or 2 * sum(sizes.values()) > whole else "unknown"
