"""Tables of processes, tallied into families whose shared pages count once.

pandas groups all the tables of an input at once, since a log can hold thousands.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from hostforensics.analysis.measures.bounds import Figure
from hostforensics.analysis.measures.kills.memory_at_kill import MemoryAtKill
from hostforensics.domain import process_kinds, shared_pages
from hostforensics.domain.shared_pages import SLACK_SHARE, FamilySum

# Our helpers are forks of the recorder. Together they hold up to this many times the largest.
_OURS_TOGETHER = 2
# A damaged table's figures can overflow an int64. A float64 is exact up to 8 PiB.
_SIZES = dict.fromkeys(("rss_bytes", "own_bytes", "swap_bytes", "inherited_bytes"), "float64")


class Row(NamedTuple):
    """A process at a kill. `own_bytes` is its anonymous memory where known, and else its RSS."""

    pid: int
    name: str
    uid: int
    cgroup: str | None
    rss_bytes: int
    own_bytes: int
    swap_bytes: int = 0
    # The most of `own_bytes` that it can share with its namesakes, where anything shows that.
    inherited_bytes: int | None = None
    # For a poll's row: its likely growth up to the kill, and whether it ended then.
    gained_bytes: float = 0
    has_ended: bool = False


class Table(NamedTuple):
    """A table of processes. `has_anon` says that `own_bytes` leaves out file and shared pages."""

    rows: list[Row]
    complete: bool
    has_anon: bool
    has_cgroups: bool


class Family(NamedTuple):
    """The rows of one name in one cgroup.

    `ram` and `swap_bytes` count a shared page once, and `summed_bytes` is the rows' plain sum.
    """

    name: str
    cgroup: str | None
    rows: list[Row]
    ram: Figure
    summed_bytes: int
    swap_bytes: int


class _Sums(NamedTuple):
    """A family before its shared pages are fitted."""

    name: str
    cgroup: str | None
    rows: list[Row]
    ram: FamilySum
    swapped: int
    most_swapped: int


class Tally(NamedTuple):
    """A table's rows grouped into families, whose shared pages count once.

    `unlisted_bytes` is the part of the pool that no row shows. It is infinite if unknown.
    """

    table: Table
    families: list[Family]
    unlisted_bytes: float
    # Where several ways to share the pages out fit, each family's bytes by a second one.
    other_split: list[float] | None


def frame(tables: Sequence[Table]) -> pd.DataFrame:
    """Return the rows of all tables. `table` is a table's index, and an unknown cgroup is empty."""
    rows = pd.DataFrame(
        [(index, *row) for index, table in enumerate(tables) for row in table.rows],
        columns=["table", *Row._fields],
        dtype=object,
    )
    return rows.astype(_SIZES | {"table": "int64"}).fillna({"cgroup": ""})


def tally(tables: Sequence[Table], moments: Sequence[MemoryAtKill]) -> list[Tally]:
    """Return each table's families, within what the ledger of its moment allows."""
    return list(map(_fit, tables, _families(tables), moments))


def _families(tables: Sequence[Table]) -> list[list[_Sums]]:
    found: list[list[_Sums]] = [[] for _ in tables]
    if not (listed := [row for table in tables for row in table.rows]):
        return found
    rows = frame(tables)
    is_ours, is_homeless = rows["name"].isin(process_kinds.OURS), rows["cgroup"] == ""
    if is_homeless.any() and not is_homeless.all():
        # A row that no poll saw goes with its namesakes, if they are all in one cgroup.
        homes = rows["cgroup"].mask(is_homeless).groupby([rows["table"], rows["name"]])
        has_one = is_homeless & ~is_ours & (homes.transform("nunique") == 1)
        rows["cgroup"] = rows["cgroup"].mask(has_one, homes.transform("first"))
    rows["name"] = rows["name"].mask(is_ours, process_kinds.RECORDER)
    groups = rows.groupby(["table", "name", "cgroup"], sort=False)
    own, swap = groups["own_bytes"], groups["swap_bytes"]
    # The rows that no poll saw are taken to have inherited as much as those that one did.
    inherited = groups["inherited_bytes"].mean().fillna(0) * groups.size()
    members: list[list[Row]] = [[] for _ in range(groups.ngroups)]
    for number, row in zip(groups.ngroup().tolist(), listed, strict=True):
        members[number].append(row)
    keys: list[Any] = inherited.index.tolist()
    for (table, name, cgroup), same, summed, largest, shared, swapped, most in zip(
        keys, members, own.sum(), own.max(), inherited, swap.sum(), swap.max(), strict=True
    ):
        if name == process_kinds.RECORDER:
            shared = max(shared, summed - _OURS_TOGETHER * largest)
        sizes = FamilySum(int(summed), int(largest), shared), int(swapped), int(most)
        found[table].append(_Sums(name, cgroup or None, same, *sizes))
    return found


def _fit(table: Table, groups: list[_Sums], moment: MemoryAtKill) -> Tally:
    anon = moment.buckets.get("anon")
    whole = moment.used_bytes or moment.total_bytes
    pool = whole if anon is None else anon
    if anon is not None and not table.has_anon:
        pool = anon + (moment.mapped_bytes or 0)
        pool = min(pool, whole or pool)
    sums = [each.ram for each in groups]
    total = sum(each.summed for each in sums)
    fitted, other_split = shared_pages.fit(sums, total if pool is None else pool)
    families = []
    for group, size in zip(groups, fitted, strict=True):
        name, cgroup, rows, (summed, largest, _), *_ = group
        most = min(summed, math.inf if pool is None else pool)
        # A process that is larger than the pool has pages that are charged to another cgroup.
        least = min(largest, most) if largest <= (1 + SLACK_SHARE) * most else 0
        if table.complete and anon is not None:
            least = max(least, min(summed - max(total - anon, 0), most))
        best = min(size, most)
        if name == process_kinds.RECORDER:
            best = min(best, max(least, _OURS_TOGETHER * largest))
        # Forked processes share their pages in swap as they share the rest.
        swapped = max(int(group.swapped * best / (summed or math.inf)), group.most_swapped)
        families.append(Family(name, cgroup, rows, Figure(least, best, most), summed, swapped))
    # Rows that are missing may make up for any pages that those in view share.
    listed = sum(each.ram.best for each in families)
    unlisted = math.inf if pool is None else max((pool if anon is None else anon) - listed, 0)
    return Tally(table, families, unlisted, other_split)
