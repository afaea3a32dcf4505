"""The kernel's task tables as the report shows them: plain sums, largest first."""

import collections
from collections.abc import Sequence
from typing import Any

import pandas as pd

from hostforensics.analysis.measures.kills.tally import Table, Tally, frame
from hostforensics.records.report.kills import Tasks, TasksByCgroup, TasksByName, TasksByUser


def tasks(tables: Sequence[Table], tallies: Sequence[Tally]) -> list[Tasks]:
    """Return the sums of each table, with what its tally says that each name held."""
    if not tables:
        return []
    rows = frame(tables)
    names, users, cgroups = (_sums(rows, column) for column in ("name", "uid", "cgroup"))
    found = []
    for index, (table, tally) in enumerate(zip(tables, tallies, strict=True)):
        held: dict[str, float] = collections.defaultdict(float)
        for family in tally.families:
            held[family.name] += family.ram.best
        by_name = [
            TasksByName(name, count, rss, min(int(held[name]), rss) if name in held else None)
            for name, count, rss in names[index]
        ]
        by_cgroup = [TasksByCgroup(path or None, count, rss) for path, count, rss in cgroups[index]]
        found.append(
            Tasks(
                len(table.rows),
                sum(each.rss_bytes for each in by_name),
                table.complete,
                by_name,
                [TasksByUser(*each) for each in users[index]],
                by_cgroup if table.has_cgroups else None,
            )
        )
    return found


def _sums(rows: pd.DataFrame, column: str) -> dict[int, list[tuple[Any, int, int]]]:
    """Return, for each table, the values of a column with their count and their summed RSS."""
    sums = rows.groupby(["table", column], sort=False)["rss_bytes"].agg(["size", "sum"])
    ordered = sums.sort_values("sum", ascending=False, kind="stable")
    found = collections.defaultdict(list)
    for (table, value), count, rss in ordered.itertuples(name=None):
        found[table].append((value, count, int(rss)))
    return found
