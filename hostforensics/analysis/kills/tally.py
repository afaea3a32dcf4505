"""Task tables, tallied. All of a report's tables go through pandas together."""

import collections
from typing import Any, NamedTuple

import pandas as pd

from hostforensics.analysis.changes import text
from hostforensics.records.report import Tasks, TasksByCgroup, TasksByName, TasksByUser


class Row(NamedTuple):
    """A process at a kill. `own_bytes` is its anonymous memory where known, and else its RSS."""

    pid: int
    name: str
    uid: int
    cgroup: str | None
    rss_bytes: int
    own_bytes: int


class Table(NamedTuple):
    """`has_anon` says that `own_bytes` leaves out file and shared pages."""

    rows: list[Row]
    complete: bool
    has_anon: bool
    has_cgroups: bool


class Family(NamedTuple):
    """The rows of one name in one cgroup."""

    name: str
    cgroup: str | None
    size: int
    own_bytes: int
    largest_bytes: int


class Tally(NamedTuple):
    """A table, its plain sums, and its families, largest first."""

    table: Table
    tasks: Tasks
    families: list[Family]


def tally(tables: list[Table]) -> list[Tally]:
    """Return the tally of each table."""
    frame = pd.DataFrame([row for table in tables for row in table.rows], columns=list(Row._fields))
    frame["table"] = pd.Series(range(len(tables))).repeat([len(t.rows) for t in tables]).to_numpy()
    # Floats hold any real size exactly, and a forged one cannot overflow them.
    frame = frame.astype({"rss_bytes": float, "own_bytes": float, "cgroup": object})
    # A row that the recording never saw goes with its namesakes, if they are all in one cgroup.
    namesakes = frame.groupby(["table", "name"], sort=False)["cgroup"]
    sole = namesakes.transform("first").where(namesakes.transform("nunique") == 1)
    frame["family_cgroup"] = frame["cgroup"].where(frame["cgroup"].notna(), sole)
    by_name, by_user = _sums(frame, ["name"], "rss_bytes"), _sums(frame, ["uid"], "rss_bytes")
    by_cgroup = _sums(frame, ["cgroup"], "rss_bytes")
    families = _sums(frame, ["name", "family_cgroup"], "own_bytes")
    found = []
    for index, table in enumerate(tables):
        cgroups = [TasksByCgroup(text(path), n, int(rss)) for path, n, rss, _ in by_cgroup[index]]
        tasks = Tasks(
            len(table.rows),
            sum(row.rss_bytes for row in table.rows),
            table.complete,
            [TasksByName(name, n, int(rss)) for name, n, rss, _ in by_name[index]],
            [TasksByUser(uid, n, int(rss)) for uid, n, rss, _ in by_user[index]],
            cgroups if table.has_cgroups else None,
        )
        groups = [
            Family(name, text(path), n, int(own), int(top))
            for name, path, n, own, top in families[index]
        ]
        found.append(Tally(table, tasks, groups))
    return found


def _sums(frame: pd.DataFrame, keys: list[str], column: str) -> dict[int, list[Any]]:
    """Return, for each table, its groups as (keys, count, sum, largest), by falling sum."""
    grouped = frame.groupby(["table", *keys], sort=False, dropna=False)[column]
    sums = grouped.agg(["size", "sum", "max"]).sort_values("sum", ascending=False, kind="stable")
    found = collections.defaultdict(list)
    for table, *group in zip(
        *(values.tolist() for _, values in sums.reset_index().items()), strict=True
    ):
        found[table].append(group)
    return found
