"""A table of processes, tallied into families whose shared pages count once."""

import collections
import math
from collections.abc import Callable, Hashable
from typing import NamedTuple, TypeVar

from hostforensics.analysis.measures.bounds import Figure
from hostforensics.analysis.measures.kills.memory_at_kill import Moment
from hostforensics.domain import process_kinds
from hostforensics.records.report.kills import Tasks, TasksByCgroup, TasksByName, TasksByUser

# Libraries and counters that lag make the rows exceed their pool by up to this share of it.
_SLACK_SHARE = 0.15
# Our helpers are forks of the recorder. Together they hold up to this many times the largest.
_OURS_TOGETHER = 2
_K = TypeVar("_K", bound=Hashable)


class Row(NamedTuple):
    """A process at a kill. `own_bytes` is its anonymous memory where known, and else its RSS."""

    pid: int
    name: str
    uid: int
    cgroup: str | None
    rss_bytes: int
    own_bytes: int
    swap_bytes: int = 0
    # The most that it can still share with the namesake that forked it, where anything shows that.
    inherited_bytes: int | None = None
    # For a poll's row: its likely growth up to the kill, and whether it ended then.
    gained_bytes: float = 0
    has_ended: bool = False


class Table(NamedTuple):
    """`has_anon` says that `own_bytes` leaves out file and shared pages."""

    rows: list[Row]
    complete: bool
    has_anon: bool
    has_cgroups: bool


class Family(NamedTuple):
    """The rows of one name in one cgroup. `ram` counts a shared page once."""

    name: str
    cgroup: str | None
    rows: list[Row]
    ram: Figure

    @property
    def summed_bytes(self) -> int:
        """The plain sum of its rows."""
        return sum(row.own_bytes for row in self.rows)

    @property
    def swap_bytes(self) -> int:
        """Its pages in swap. Forked processes share those as they share the rest."""
        swapped = [row.swap_bytes for row in self.rows]
        return int(max(sum(swapped) * self.ram.best / (self.summed_bytes or math.inf), *swapped))


class Tally(NamedTuple):
    """`unlisted_bytes` is the part of the pool that no row shows. It is infinite if unknown."""

    table: Table
    families: list[Family]
    unlisted_bytes: float
    # Where several ways to share the pages out fit, each family's bytes by a second one.
    other_split: list[float] | None


def tally(table: Table, moment: Moment) -> Tally:
    """Return a table's families, each within what the ledger of that moment allows."""
    anon = moment.buckets.get("anon")
    whole = moment.used_bytes or moment.total_bytes
    pool = whole if anon is None else anon
    if anon is not None and not table.has_anon:
        pool = anon + (moment.mapped_bytes or 0)
        pool = min(pool, whole or pool)
    groups = _families(table.rows)
    sums = [sum(row.own_bytes for row in rows) for rows in groups.values()]
    excess = max(sum(sums) - pool, 0) if pool is not None else 0
    shared, other = _shared_pages(list(groups.values()), excess, pool or 0)
    families = []
    for ((name, cgroup), rows), summed, off in zip(groups.items(), sums, shared, strict=True):
        most = min(summed, math.inf if pool is None else pool)
        largest = max(row.own_bytes for row in rows)
        # A process that is larger than the pool has pages that are charged to another cgroup.
        least = min(largest, most) if largest <= (1 + _SLACK_SHARE) * most else 0
        if table.complete and anon is not None:
            least = max(least, min(summed - max(sum(sums) - anon, 0), most))
        best = min(summed - off, most)
        if name == process_kinds.RECORDER:
            best = min(best, max(least, _OURS_TOGETHER * largest))
        families.append(Family(name, cgroup, rows, Figure(least, best, most)))
    # Rows that are missing may make up for any pages that those in view share.
    listed = sum(each.ram.best for each in families)
    unlisted = math.inf if pool is None else max((pool if anon is None else anon) - listed, 0)
    split = other and [summed - off for summed, off in zip(sums, other, strict=True)]
    return Tally(table, families, unlisted, split)


def _families(rows: list[Row]) -> dict[tuple[str, str | None], list[Row]]:
    homes = {
        name: {row.cgroup for row in same} - {None}
        for name, same in _grouped(rows, lambda row: row.name).items()
    }

    def family(row: Row) -> tuple[str, str | None]:
        if row.name in process_kinds.OURS:
            return process_kinds.RECORDER, row.cgroup
        # A row that no poll saw goes with its namesakes, if they are all in one cgroup.
        is_homeless = row.cgroup is None and len(homes[row.name]) == 1
        return row.name, next(iter(homes[row.name])) if is_homeless else row.cgroup

    return _grouped(rows, family)


def _shared_pages(
    families: list[list[Row]], excess: float, pool: int
) -> tuple[list[float], list[float] | None]:
    """Return how much of the excess over the pool is each family's, and a second guess if in doubt.

    What processes are known to have inherited comes first. Then, since workers tend to share
    nearly all or nearly nothing, the family whose repeats come nearest to the rest takes it.
    """
    if not excess:
        return [0] * len(families), None
    repeats = [sum(own) - max(own) for rows in families for own in [[r.own_bytes for r in rows]]]
    inherited = [min(_inherited(rows), most) for rows, most in zip(families, repeats, strict=True)]
    shared = _spread(excess, inherited)
    room = [most - off for most, off in zip(repeats, shared, strict=True)]
    excess -= sum(shared)
    evenly = [off + more for off, more in zip(shared, _spread(excess, room), strict=True)]
    is_clear = True
    while excess > _SLACK_SHARE * pool and 2 * max(room) > _SLACK_SHARE * pool:
        index = min(range(len(room)), key=lambda each: (not room[each], abs(room[each] - excess)))
        taken = min(room[index], excess)
        is_clear &= room[index] - taken <= _SLACK_SHARE * pool
        shared[index], excess, room[index] = shared[index] + taken, excess - taken, 0
    shared = [off + more for off, more in zip(shared, _spread(excess, room), strict=True)]
    return shared, None if is_clear else evenly


def _inherited(rows: list[Row]) -> float:
    """The rows that no poll saw are taken to be like those that one did."""
    known = [row.inherited_bytes for row in rows if row.inherited_bytes is not None]
    return sum(known) * len(rows) / len(known) if known else 0


def _spread(count: float, weights: list[float]) -> list[float]:
    share = min(count / (sum(weights) or 1), 1)
    return [each * share for each in weights]


def _grouped(rows: list[Row], key: Callable[[Row], _K]) -> dict[_K, list[Row]]:
    found = collections.defaultdict(list)
    for row in rows:
        found[key(row)].append(row)
    return found


def tasks(table: Table, found: Tally) -> Tasks:
    """Return a table as the report shows it: its plain sums, largest first."""

    def sums(key: Callable[[Row], _K]) -> list[tuple[_K, int, int]]:
        groups = _grouped(table.rows, key).items()
        summed = [(name, len(rows), sum(row.rss_bytes for row in rows)) for name, rows in groups]
        return sorted(summed, key=lambda each: -each[2])

    held: dict[str, float] = collections.defaultdict(float)
    for family in found.families:
        held[family.name] += family.ram.best
    return Tasks(
        len(table.rows),
        sum(row.rss_bytes for row in table.rows),
        table.complete,
        [
            TasksByName(*each, int(held[each[0]]) if each[0] in held else None)
            for each in sums(lambda row: row.name)
        ],
        [TasksByUser(*each) for each in sums(lambda row: row.uid)],
        [TasksByCgroup(*e) for e in sums(lambda row: row.cgroup)] if table.has_cgroups else None,
    )
