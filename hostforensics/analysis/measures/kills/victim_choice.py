"""The figures behind a kill: what the failed request could have had, and how the victim scored."""

import re
from typing import NamedTuple

from hostforensics.analysis.measures.kills.case import KillCase
from hostforensics.records.oom import Dump, TaskRow, Zone
from hostforensics.util.units import MIB

# Counters move while the table is printed, so a near tie is a tie.
_TIE = 1.02
# Free memory above both of these, and twice the reserves, is more than reserves explain.
_PLENTY_BYTES = 64 * MIB
# Reclaim wakes at 1.25 times a zone's `min` watermark, and rests at 1.5 times.
_LOW_ZONE = 1.5


class Zones(NamedTuple):
    """Free memory at a failed request. `blocks` counts the free blocks that were large enough."""

    wanted_bytes: int | None
    free_bytes: int
    reserved_bytes: int
    blocks: int | None
    # If far more was free than reserves explain: the zones that were low.
    low: list[Zone] | None


class Choice(NamedTuple):
    """The victim's points beside those of the largest task, if that was another one."""

    victim_bytes: int
    victim_adj: int | None
    is_under_half: bool
    larger: TaskRow | None

    @property
    def is_by_adjustment(self) -> bool:
        """Whether oom_score_adj explains why the larger task lived."""
        other = self.larger and self.larger.oom_score_adj
        return isinstance(other, int) and self.victim_adj is not None and self.victim_adj > other


def is_allowed(dump: Dump, zone: Zone) -> bool:
    """Say whether a request could use a zone. Allowed nodes are listed as `0,2-3`."""
    spans = re.findall(r"(\d{1,9})(?:-(\d{1,9}))?", dump.allowed_nodes or "")
    if dump.scope == "global" or not spans or zone.node is None:
        return True
    return any(int(first) <= zone.node <= int(last or first) for first, last in spans)


def zones(case: KillCase) -> Zones | None:
    """Return what Mem-Info shows of the zones."""
    dump, page = case.dump, case.page_bytes
    known = (
        [z for z in dump.zones if {"free", "min"} <= z.bytes.keys() and is_allowed(dump, z)]
        if dump
        else []
    )
    if not (dump and known):
        return None
    order = max(dump.order or 0, 0)
    free = sum(zone.bytes["free"] for zone in known)
    kept = sum(
        min(
            zone.bytes["free"],
            zone.bytes["min"]
            + max(zone.reserve_pages, default=0) * page
            + zone.bytes.get("free_cma", 0),
        )
        for zone in known
    )
    usable = [zone for zone in known if zone.name != "DMA" or len(known) == 1]
    listed = [zone for zone in usable if zone.free_blocks] if order else []
    low = [zone for zone in usable if zone.bytes["free"] < _LOW_ZONE * zone.bytes["min"]]
    return Zones(
        None if dump.order is None else page << order,
        free,
        kept,
        sum(sum(zone.free_blocks[order:]) for zone in listed) if listed else None,
        low if free - kept > max(kept, _PLENTY_BYTES) else None,
    )


def of(case: KillCase) -> Choice | None:
    """Return the victim's place in the task table, counting swap and page tables."""
    kill, page = case.logged, case.page_bytes
    rows = case.dump.rows if case.dump else []
    victim = next((row for row in rows if kill.pid in (row.pid, row.tgid)), None)
    if victim is None:
        return None

    def points(row: TaskRow) -> int:
        tables = row.page_table_bytes or (row.page_table_pages or 0) * page
        return (row.rss_pages + (row.swap_pages or 0)) * page + tables

    largest, own = max(rows, key=points), points(victim)
    return Choice(
        own,
        victim.oom_score_adj if kill.oom_score_adj is None else kill.oom_score_adj,
        2 * own < (case.moment.total_bytes or 0),
        largest if points(largest) > _TIE * own else None,
    )
