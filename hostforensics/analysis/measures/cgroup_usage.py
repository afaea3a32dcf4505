"""How close did each cgroup come to its limit, and what filled it?"""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from hostforensics.analysis.measures import changes
from hostforensics.analysis.measures.buckets import ORDER
from hostforensics.analysis.measures.changes import integer
from hostforensics.inputs.recording import Recording
from hostforensics.parsers import cgroup_stat
from hostforensics.parsers.cgroup_path import is_within, owner
from hostforensics.records import report

_MOST_CGROUPS = 100
# One that came this near its limit is listed, however many larger ones there are.
_LISTED_SHARE = 0.8


def ledger(usage_bytes: int, stat: Mapping[str, int]) -> dict[str, int]:
    """Return disjoint buckets that sum to a cgroup's use, from its normalised memory.stat."""
    if "anon" not in stat:
        return {}
    get = stat.get
    kernel = {
        "slab_reclaimable": get("slab_reclaimable"),
        "slab_unreclaimable": get("slab_unreclaimable"),
        "kernel_stack": get("kernel_stack"),
        "page_tables": (
            get("pagetables", 0) + get("sec_pagetables", 0) if "pagetables" in stat else None
        ),
        "percpu": get("percpu"),
        "vmalloc": get("vmalloc"),
        "zswap": get("zswap"),
    }
    found = {
        "anon": stat["anon"],
        "shmem": get("shmem"),
        "page_cache": max(stat["file"] - get("shmem", 0), 0) if "file" in stat else None,
        "sockets": get("sock"),
        "hugetlb": get("hugetlb") or None,
        **kernel,
        # What the sub-keys leave over. On v1, which has none, that is all kernel memory.
        "kernel_other": (
            max(stat["kernel"] - sum(filter(None, kernel.values())), 0)
            if "kernel" in stat
            else None
        ),
    }
    found["unaccounted"] = usage_bytes - sum(filter(None, found.values()))
    return {name: value for name in ORDER if (value := found.get(name)) is not None}


def row_ledger(row: Any) -> dict[str, int]:
    """Return the ledger of a row of `Recording.cgroups`."""
    stat = {key: value for key in cgroup_stat.KEYS if (value := integer(row[key])) is not None}
    return ledger(int(row["usage_bytes"]), stat)


def ancestors(path: str) -> list[str]:
    """Return a path and those above it."""
    parts = path.rstrip("/").split("/")
    return ["/".join(parts[:depth]) or "/" for depth in range(len(parts), 0, -1)]


def innermost(paths: Any) -> list[str]:
    """Return the paths that have none of the others below them."""
    above = {ancestor for path in paths for ancestor in ancestors(path)[1:] if ancestor != path}
    return [path for path in paths if path not in above]


class Cgroups:
    """Questions about a recording's cgroups. A cgroup includes its descendants."""

    def __init__(self, recording: Recording) -> None:
        self._polls = len(recording.polls)
        rows = recording.cgroups
        cache = (rows["file"] - rows["shmem"].fillna(0)).clip(lower=0).fillna(0)
        # What the kernel could not take back. Unknown without memory.stat, since cache looks the
        # same.
        held = (rows["usage_bytes"] - cache - rows["slab_reclaimable"].fillna(0)).clip(lower=0)
        self.rows = rows.assign(
            held_bytes=held.where(rows["file"].notna() | ~rows["alive"]),
            lowest_limit=np.fmin(rows["limit_bytes"], rows["high_bytes"]),
        )
        self._living = self.rows[self.rows["alive"]]
        self._history = changes.History(self.rows, "path")
        self._places: dict[Any, Any] = self.rows.groupby("path").indices
        self._row_polls = self.rows["poll"].to_numpy()
        self._rises: dict[str, dict[int, dict[str, int]]] = {}
        self.paths = set(map(str, self._places))

    def rows_of(self, path: str | None) -> pd.DataFrame:
        """Return one cgroup's changes."""
        return self.rows.take(self._places.get(path, []))

    def at(self, poll: int) -> pd.DataFrame:
        """Return the cgroups of a poll, by path."""
        state = self._history.at(poll)
        return state[state["alive"]]

    def series(self, path: str, column: str) -> changes.Array:
        """Return a column of one cgroup at each poll."""
        rows = self.rows_of(path)
        return changes.held(rows, rows[column], self._polls)

    @functools.cached_property
    def counts(self) -> pd.DataFrame:
        """By how much each row raised each event counter. A new cgroup's counters start at zero."""
        rows = self._living
        events = rows[[name for name in rows.columns if name.startswith("events_")]]
        before = events.groupby(rows["path"]).shift()
        before = before.fillna(events.mul(rows["poll"] == 0, axis=0))
        return (events - before).clip(lower=0).assign(path=rows["path"], poll=rows["poll"])

    def rises(self, counter: str) -> dict[int, dict[str, int]]:
        """Return by how much an event counter rose, by poll and by cgroup."""
        if counter not in self._rises:
            found = self._rises[counter] = {}
            counts = self.counts[self.counts[counter] > 0]
            for poll, path, count in counts[["poll", "path", counter]].itertuples(index=False):
                found.setdefault(poll, {})[path] = int(count)
        return self._rises[counter]

    def rose(self, counter: str, first_poll: int, last_poll: int) -> set[str]:
        """Return the cgroups in which an event counter rose at one of these polls."""
        rises = self.rises(counter)
        return {path for poll in range(first_poll, last_poll + 1) for path in rises.get(poll, ())}

    def own_rise(self, counter: str, path: str, first_poll: int, last_poll: int) -> int:
        """Return the rise of a v2 counter that a cgroup's living children do not account for."""
        polls = [self.rises(counter).get(poll, {}) for poll in range(first_poll, last_poll + 1)]
        return sum(
            count if each == path else -count * (ancestors(each)[1:2] == [path])
            for counts in polls
            for each, count in counts.items()
        )

    @functools.cached_property
    def removals(self) -> dict[Any, list[str]]:
        """The cgroups that each poll was the first to miss."""
        return self.rows[~self.rows["alive"]].groupby("poll")["path"].agg(list).to_dict()

    def had_kill(self, path: str | None, first_poll: int, last_poll: int) -> bool | None:
        """Say whether a cgroup counted an OOM kill then. One that was removed cannot say no."""
        if path in self.rose("events_oom_kill", first_poll, last_poll):
            return True
        return None if self._cell(path, "events_oom_kill", last_poll) is None else False

    def _cell(self, path: str | None, column: str, poll: int) -> int | None:
        places = self._places.get(path, [])
        count = int(np.searchsorted(self._row_polls[places], poll, side="right"))
        return integer(self.rows[column].iloc[places[count - 1]]) if count else None

    @functools.cached_property
    def _own_limits(self) -> dict[Any, float]:
        # A limit is often set a moment after the cgroup is made, so the last one counts.
        last = self._living.drop_duplicates("path", keep="last").set_index("path")
        return last["limit_bytes"].dropna().to_dict()

    def limit_at(self, path: str, poll: int | None) -> int | None:
        """Return a cgroup's own limit at a poll, or else the last that it had."""
        then = None if poll is None else self._cell(path, "limit_bytes", poll)
        return then or integer(self._own_limits.get(path))

    def highest_limit(self, path: str) -> int | None:
        """Return the highest limit that a cgroup had, which is the one that its peak was under."""
        return integer(self.rows_of(path)["limit_bytes"].max())

    def largest_ledger(self, path: str) -> dict[str, int]:
        """Return a cgroup's ledger at the poll with its highest use, cache included."""
        return row_ledger(self.rows_of(path).nlargest(1, "usage_bytes").iloc[0])

    def limiting(self, path: str, poll: int | None = None) -> tuple[str, int] | None:
        """Return the cgroup with the lowest limit on or above a path, and that limit."""
        limits = [(each, limit) for each in ancestors(path) if (limit := self.limit_at(each, poll))]
        return min(limits, key=lambda each: each[1], default=None)

    @functools.cached_property
    def peaks(self) -> "pd.Series[float]":
        """Each cgroup's peak, largest first."""
        grouped = self._living.groupby("path")
        marks = grouped["peak_bytes"].max()
        # The kernel's mark may be from before the recording.
        is_ours = (marks > grouped["peak_bytes"].first()) | (grouped["poll"].first() > 0)
        peaks = pd.Series(np.fmax(grouped["usage_bytes"].max(), marks.where(is_ours)))
        return peaks.sort_values(ascending=False, kind="stable")

    @functools.cached_property
    def table(self) -> list[report.Cgroup]:
        """The largest cgroups, and every one that came near its own limit."""
        if self._living.empty:
            return []
        rows = self._living
        fullest = rows["held_bytes"].fillna(rows["usage_bytes"]).groupby(rows["path"]).idxmax()
        counts = self.counts.drop(columns="poll").groupby("path").sum(min_count=1)
        swap = rows.groupby("path")["swap_bytes"].max()
        found = []
        for rank, (path, peak) in enumerate(
            zip(map(str, self.peaks.index), self.peaks, strict=True)
        ):
            own = integer(self._own_limits.get(path))
            if rank >= _MOST_CGROUPS and not (own and peak >= _LISTED_SHARE * own):
                continue
            row: Any = rows.loc[fullest[path]]
            counted: Any = counts.loc[path]
            above = self.limiting(path)
            limits = [above[1] if above else None, integer(row["inherited_limit"])]
            hits = counted[["events_max", "events_failcnt", "events_memsw_failcnt"]].sum(
                min_count=1
            )
            found.append(
                report.Cgroup(
                    path=path,
                    peak_bytes=int(peak),
                    limit_bytes=min((each for each in limits if each is not None), default=None),
                    owner=str(owner(path)),
                    own_limit_bytes=own,
                    usage_bytes=int(row["usage_bytes"]),
                    buckets=dict(row_ledger(row)),
                    swap_bytes=integer(swap[path]),
                    limit_hits=integer(hits),
                    oom_kills=integer(counted["events_oom_kill"]),
                )
            )
        return found

    def owners(self, most: int) -> list[str]:
        """Return the largest cgroups that are disjoint: containers and units, not their parents."""
        chosen: list[str] = []
        paths = [str(path) for path in self.peaks.index]
        leaves = set(innermost(paths))
        for path in paths:
            is_owner = path in leaves or owner(path).kind in ("container", "Slurm job", "machine")
            if is_owner and not any(is_within(path, p) or is_within(p, path) for p in chosen):
                chosen.append(path)
            if len(chosen) == most:
                break
        return chosen
