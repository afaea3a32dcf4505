"""Which kind of memory ran out, and who held the most of it?"""

import collections
from typing import NamedTuple

from hostforensics.analysis.kills.case import Case
from hostforensics.analysis.kills.tally import Family
from hostforensics.records.oom import UNNAMED
from hostforensics.records.report import Cause, Certainty, Holder
from hostforensics.units import size

# Below this share of the total, more RSS than RAM is only shared libraries.
_LIBRARIES_SHARE = 0.15
# With this share of RAM free or in cache, there was no shortage.
_SPARE_SHARE = 0.1
# A process with this share of its family is named alone.
_ALONE_SHARE = 0.85
# A host has more processes than this, so a shorter table was trimmed by hand.
_FEWEST_ROWS = 5

_HOST_KINDS: dict[Cause, tuple[str, ...]] = {
    "shmem": ("shmem",),
    "slab": ("slab", "slab_unreclaimable", "slab_reclaimable"),
    "hugetlb": ("hugetlb",),
    "page-tables": ("page_tables",),
    "unaccounted": ("unaccounted", "gpu", "balloon", "vmalloc", "percpu", "zswap", "kernel_other"),
}
_CGROUP_KINDS: dict[Cause, tuple[str, ...]] = {
    "shmem": ("shmem",),
    "slab": (*_HOST_KINDS["slab"], "kernel_stack", "percpu", "vmalloc", "sockets", "kernel_other"),
    "hugetlb": ("hugetlb",),
    "page-tables": ("page_tables",),
}


class Judgement(NamedTuple):
    """`notes` are the doubts and corrections that a reader should know of."""

    cause: Cause
    holder: Holder | None
    notes: list[str]


def judge(case: Case) -> Judgement:
    """Return the cause and the holder, or as much of them as the evidence gives."""
    kill, dump, moment = case.logged, case.logged.dump, case.moment
    if dump and dump.manual:
        return Judgement("manual", None, [])
    if kill.scope == "cgroup" and kill.killer == "kernel":
        return _in_cgroup(case)
    total, spare = moment.total_bytes, moment.spare_bytes
    has_room = bool(total and spare is not None and spare >= _SPARE_SHARE * total)
    if dump and (dump.order or 0) > 0 and (has_room or _is_above_watermarks(case)):
        return Judgement("fragmentation", None, [])
    if kill.scope in ("cpuset", "mempolicy") and (has_room or not total):
        holder, notes = _largest_processes(case)
        return Judgement("node-limit" if has_room else "unknown", holder, notes)
    return _on_host(case)


def _is_above_watermarks(case: Case) -> bool:
    """Say whether a zone had pages to spare, but no block of the wanted order."""
    dump = case.logged.dump
    return bool(
        dump
        and any(
            zone.name != "DMA"
            and zone.free_blocks
            and not any(zone.free_blocks[dump.order :])
            and zone.bytes.get("free", 0) - zone.bytes.get("free_cma", 0)
            > 2 * zone.bytes.get("high", 2**62)
            for zone in dump.zones
        )
    )


def _kinds(case: Case, kinds: dict[Cause, tuple[str, ...]]) -> dict[Cause, int]:
    buckets = case.moment.buckets
    return {kind: sum(buckets.get(name, 0) for name in names) for kind, names in kinds.items()}


def _certainty(case: Case) -> Certainty:
    return "likely" if case.from_poll else "measured"


def _in_cgroup(case: Case) -> Judgement:
    moment, dump = case.moment, case.logged.dump
    kinds, certainty = _kinds(case, _CGROUP_KINDS), _certainty(case)
    limit, rest = moment.total_bytes, moment.buckets.get("unaccounted", 0)
    # Where v2's keys have no `kernel`, pipes and the like show only as what is left over.
    if (
        dump
        and "anon" in dump.cgroup_stat
        and "kernel_other" not in moment.buckets
        and limit
        and 2 * rest > limit
    ):
        kinds["slab"], certainty = kinds["slab"] + rest, "likely"
    kinds["shmem"] = kinds["shmem"] or case.logged.sizes.get("shmem-rss", 0)
    kind = max(kinds, key=lambda each: kinds[each])
    rival = moment.buckets.get("anon")
    # A cut block shows only a part of the use, and then a kind has to fill half of the limit.
    if limit and (rival is None or 2 * rest > limit):
        rival = limit // 2
    if rival is not None and kinds[kind] > max(rival, moment.buckets.get("page_cache", 0)):
        return Judgement(
            kind, Holder(kind, None, case.logged.limited_cgroup, kinds[kind], certainty), []
        )
    holder, notes = _largest_processes(case)
    if holder and holder.cgroup is None and (case.logged.cgroup == case.logged.limited_cgroup):
        holder.cgroup = case.logged.limited_cgroup
    return Judgement("cgroup-limit", holder, notes)


def _on_host(case: Case) -> Judgement:
    moment, tally, kill = case.moment, case.tally, case.logged
    total, anon = moment.total_bytes, moment.buckets.get("anon")
    holder, notes = _largest_processes(case)
    if (
        "host-total" in kill.sizes
        and anon is None
        and 2 * kill.sizes.get("rss", 0) > kill.sizes["host-total"]
    ):
        return Judgement(
            "process",
            Holder("process", kill.name, None, kill.sizes["rss"], "likely", 1, kill.pid),
            [],
        )
    if anon is None or not total:
        if holder:
            holder.certainty = "likely"
            notes.append(
                "Without a whole Mem-Info, memory that no row shows may have been larger still."
            )
        return Judgement("unknown", holder, notes)
    kinds, certainty = _kinds(case, _HOST_KINDS), _certainty(case)
    if (
        tally
        and tally.table.complete
        and not case.from_poll
        and len(tally.table.rows) >= _FEWEST_ROWS
    ):
        unmapped = anon - sum(row.own_bytes for row in tally.table.rows)
        if unmapped > anon / 4 and kill.scope == "global":
            notes.append(f"{size(unmapped)} of anonymous pages belong to no task in the table.")
            anon, kinds["unaccounted"] = anon - unmapped, kinds["unaccounted"] + unmapped
    kind = max(kinds, key=lambda each: kinds[each])
    if (
        kind == "unaccounted"
        and kinds[kind] - moment.buckets.get("unaccounted", 0) > kinds[kind] / 2
    ):
        certainty = "likely"
    largest = max(anon, kinds[kind])
    unused = moment.buckets.get("free", 0) + moment.buckets.get("page_cache", 0)
    # A killer in user space acts at a threshold of its own, long before memory is gone.
    if kill.killer == "kernel" and unused > largest and unused > 2 * _SPARE_SHARE * total:
        when = "At the last poll before it" if case.from_poll else "In the report"
        return Judgement(
            "unknown", None, [f"{when}, {size(unused)} was free or cache, more than anything held."]
        )
    if "unaccounted" not in moment.buckets and 2 * largest < total:
        return Judgement(
            "unknown", None, ["Mem-Info is cut, so the largest kind of memory may be missing."]
        )
    if kinds[kind] > anon:
        return Judgement(kind, Holder(kind, None, None, kinds[kind], certainty), notes)
    return Judgement(_one_or_many(case, anon), holder, notes)


def _one_or_many(case: Case, anon: int) -> Cause:
    rows = case.tally.table.rows if case.tally else []
    sizes = {row.pid: row.own_bytes for row in rows}
    if case.logged.pid and (own := case.logged.sizes.get("anon-rss")) is not None:
        sizes[case.logged.pid] = own
    # Two rows that each show over half must share it.
    over_half = sum(2 * each > anon for each in sizes.values())
    if over_half == 1:
        return "process"
    is_whole = case.tally is not None and case.tally.table.complete
    return "many-processes" if is_whole or 2 * sum(sizes.values()) > anon else "unknown"


def _largest_processes(case: Case) -> tuple[Holder | None, list[str]]:
    """Return the family that held the most, once shared pages are counted only once."""
    kill, tally, anon = case.logged, case.tally, case.moment.buckets.get("anon")
    victim = kill.sizes.get("anon-rss", 0)
    whole = anon if anon is not None else case.moment.total_bytes
    alone = (
        Holder("process", kill.name, kill.cgroup, victim, "measured", 1, kill.pid)
        if whole and 2 * victim > whole
        else None
    )
    if not tally or not tally.families:
        return alone, []
    pool = whole
    if anon is not None and not tally.table.has_anon:
        pool = anon + (case.moment.mapped_bytes or 0)
    families, notes = _without_sharing(tally.families, pool)
    top = max(families, key=lambda family: family.own_bytes)
    if top.name == UNNAMED:
        return alone, notes
    plain = next(each for each in tally.families if each[:2] == top[:2])
    # It is certain if it leads even when all the sharing is its own.
    shared = sum(each.own_bytes for each in tally.families) - (pool or 0)
    rival = max((each.own_bytes for each in tally.families if each is not plain), default=0)
    certainty = (
        _certainty(case)
        if max(plain.own_bytes - shared, plain.largest_bytes) >= rival or not notes
        else "likely"
    )
    if pool is None and top.size > 1:
        certainty = "likely"
    if not tally.table.complete:
        unseen = None if pool is None else pool - sum(family.own_bytes for family in families)
        # The missing rows could all be one family.
        if unseen is None or unseen > top.own_bytes or victim > top.own_bytes:
            return alone, notes
        certainty = "likely"
    # RSS includes libraries that are charged elsewhere.
    most = min(filter(None, [pool, case.moment.total_bytes]), default=2**62)
    by_cgroup: collections.Counter[str | None] = collections.Counter()
    for family in families:
        by_cgroup[family.cgroup] += family.own_bytes
    path, held = by_cgroup.most_common(1)[0]
    if tally.table.has_cgroups and path not in (None, "/") and held > 1.2 * by_cgroup[top.cgroup]:
        inside = [family for family in families if family.cgroup == path]
        name = max(inside, key=lambda family: family.own_bytes).name
        return (
            Holder(
                "cgroup", name, path, min(held, most), certainty, sum(each.size for each in inside)
            ),
            notes,
        )
    if plain.largest_bytes < _ALONE_SHARE * plain.own_bytes:
        return (
            Holder(
                "processes", top.name, top.cgroup, min(top.own_bytes, most), certainty, top.size
            ),
            notes,
        )
    pid = next(
        row.pid
        for row in tally.table.rows
        if (row.name, row.own_bytes) == (top.name, top.largest_bytes)
    )
    return (
        Holder("process", top.name, top.cgroup, min(top.largest_bytes, most), certainty, 1, pid),
        notes,
    )


def _without_sharing(families: list[Family], pool: int | None) -> tuple[list[Family], list[str]]:
    """Take the RSS that exceeds the real pages from the families that can have shared it."""
    excess = sum(family.own_bytes for family in families) - (pool or 0)
    if pool is None or excess <= 0:
        return families, []
    # A family holds at least what its largest member shows.
    room = {i: f.own_bytes - f.largest_bytes for i, f in enumerate(families) if f.size > 1}
    families, notes = list(families), list[str]()
    while room and excess > _LIBRARIES_SHARE * pool and len(notes) < 3:
        index = min(room, key=lambda each: abs(room[each] - excess))
        family, shared = families[index], min(room.pop(index), excess)
        if shared < _LIBRARIES_SHARE * pool / 2:
            break
        families[index], excess = (
            family._replace(own_bytes=family.own_bytes - shared),
            excess - shared,
        )
        notes.append(
            f"The {family.size} rows of {family.name} add up to {size(family.own_bytes)}, but there"
            " were not that many pages: they share some, and likely held about"
            f" {size(family.own_bytes - shared)}."
        )
    share = min(excess / (sum(room.values()) or 1), 1)
    for index, each in room.items():
        families[index] = families[index]._replace(
            own_bytes=families[index].own_bytes - int(each * share)
        )
    return families, notes
