"""How close did each cgroup come to its limit, and what filled it?"""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from hostforensics.analysis import changes
from hostforensics.analysis.changes import integer
from hostforensics.analysis.words import BUCKETS
from hostforensics.inputs.recording import Recording
from hostforensics.parsers import cgroup_stat
from hostforensics.parsers.cgroup_path import is_within, owner
from hostforensics.records import report

_MOST_CGROUPS = 100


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
    return {name: value for name in BUCKETS if (value := found.get(name)) is not None}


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
        self.rows = rows.assign(held_bytes=held.where(rows["file"].notna() | ~rows["alive"]))
        self._living = self.rows[self.rows["alive"]]

    def at(self, poll: int) -> pd.DataFrame:
        """Return the cgroups of a poll, by path."""
        state = changes.state_at(self.rows, "path", poll)
        return state[state["alive"]]

    def series(self, path: str, column: str) -> changes.Array:
        """Return a column of one cgroup at each poll."""
        rows = self.rows[self.rows["path"] == path]
        return changes.held(rows, rows[column], self._polls)

    @functools.cached_property
    def counts(self) -> pd.DataFrame:
        """By how much each row raised each event counter. A new cgroup's counters start at zero."""
        rows = self._living
        events = rows[[name for name in rows.columns if name.startswith("events_")]]
        before = events.groupby(rows["path"]).shift()
        before = before.fillna(events.mul(rows["poll"] == 0, axis=0))
        return (events - before).clip(lower=0).assign(path=rows["path"], poll=rows["poll"])

    def rose(self, counter: str, first_poll: int, last_poll: int) -> list[str]:
        """Return the cgroups in which an event counter rose at one of these polls."""
        counts = self.counts[self.counts[counter] > 0]
        return list(dict.fromkeys(counts["path"][counts["poll"].between(first_poll, last_poll)]))

    def had_kill(self, path: str | None, first_poll: int, last_poll: int) -> bool | None:
        """Say whether a cgroup counted an OOM kill then. One that was removed cannot say no."""
        if path in self.rose("events_oom_kill", first_poll, last_poll):
            return True
        rows = self.rows[(self.rows["path"] == path) & (self.rows["poll"] <= last_poll)]
        return False if len(rows) and pd.notna(rows["events_oom_kill"].iloc[-1]) else None

    @functools.cached_property
    def _own_limits(self) -> dict[Any, float]:
        # A limit is often set a moment after the cgroup is made, so the last one counts.
        last = self._living.drop_duplicates("path", keep="last").set_index("path")
        return last["limit_bytes"].dropna().to_dict()

    def limiting(self, path: str) -> tuple[str, int] | None:
        """Return the cgroup with the lowest limit on or above a path, and that limit."""
        limits = [(self._own_limits[p], p) for p in ancestors(path) if p in self._own_limits]
        lowest = min(limits, key=lambda each: each[0], default=None)
        return (lowest[1], int(lowest[0])) if lowest else None

    @functools.cached_property
    def peaks(self) -> "pd.Series[float]":
        """Each cgroup's peak, largest first."""
        grouped = self._living.groupby("path")
        marks = grouped["peak_bytes"].max()
        # The kernel's mark may be from before the recording.
        is_ours = (marks > grouped["peak_bytes"].first()) | (grouped["poll"].first() > 0)
        peaks = pd.Series(np.fmax(grouped["usage_bytes"].max(), marks.where(is_ours)))
        return peaks.sort_values(ascending=False, kind="stable")

    def table(self) -> list[report.Cgroup]:
        """Return the largest cgroups, and every one that came near its own limit."""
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
            if rank >= _MOST_CGROUPS and not (own and peak >= 0.8 * own):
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
