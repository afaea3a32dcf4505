"""How close did each cgroup come to its limit, and what filled it?"""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from hostforensics.analysis.measures import changes
from hostforensics.analysis.measures.buckets import ORDER
from hostforensics.analysis.measures.changes import integer
from hostforensics.analysis.measures.workloads import Workloads
from hostforensics.inputs.process_usage import Places
from hostforensics.inputs.recording import Recording
from hostforensics.parsers import cgroup_stat
from hostforensics.parsers.cgroup_path import is_within, owner
from hostforensics.records.report.memory import Cgroup

_MOST_CGROUPS = 100
# One that came this near its limit is listed, however many larger ones there are.
_LISTED_SHARE = 0.8
# These count the times that a cgroup ran into its hard limit.
LIMIT_EVENTS = ("events_max", "events_failcnt", "events_memsw_failcnt")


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

    def __init__(self, recording: Recording, workloads: Workloads) -> None:
        self._polls, self._workloads = len(recording.polls), workloads
        rows = recording.cgroups
        self._is_alive = rows["alive"].to_numpy()
        usage, file, shmem, slab = (
            rows[name].to_numpy() for name in ("usage_bytes", "file", "shmem", "slab_reclaimable")
        )
        # What the kernel could not take back. Unknown without memory.stat, since cache looks the
        # same.
        cache = np.fmax(file - np.fmax(shmem, 0), 0)
        listed = np.fmax(rows["active_file"].to_numpy() + rows["inactive_file"].to_numpy(), 0)
        locked = np.fmin(cache - listed, np.fmax(rows["unevictable"].to_numpy(), 0)).clip(0)
        held = (usage - cache + locked - np.fmax(slab, 0)).clip(0)
        held[np.isnan(file) & self._is_alive] = np.nan
        swapped = rows["swap_bytes"].to_numpy()
        if recording.host and recording.host.cgroup_version == "v1":
            # It is the difference of two counters, which a growing cgroup moves between the reads.
            swap = recording.meminfo.reindex(index=rows["poll"], columns=["SwapTotal", "SwapFree"])
            on_host = (swap["SwapTotal"] - swap["SwapFree"]).to_numpy()
            swapped = np.where(on_host < swapped, on_host, swapped)
        self.rows = rows.assign(
            swap_bytes=swapped,
            held_bytes=held,
            locked_bytes=locked,
            working_set_bytes=(usage - rows["inactive_file"].to_numpy()).clip(0),
            lowest_limit=np.fmin(rows["limit_bytes"], rows["high_bytes"]),
        )
        keys, paths = pd.factorize(rows["path"])
        self._history = changes.History(keys, len(paths), rows["poll"].to_numpy())
        self._keys = {str(path): key for key, path in enumerate(paths)}
        self._columns: dict[str, Any] = {}
        self._rises: dict[str, dict[int, dict[str, int]]] = {}
        self.paths = set(self._keys)
        self.has_floors = bool((rows["min_bytes"] > 0).any())

    def _column(self, name: str) -> Any:
        """pandas takes longer to pick a few cells than numpy takes for a whole sum."""
        if name not in self._columns:
            self._columns[name] = self.rows[name].to_numpy()
        return self._columns[name]

    def _places(self, path: str | None) -> Places:
        key = self._keys.get(path) if path is not None else None
        return np.arange(0) if key is None else self._history.rows_of(key)

    @functools.cached_property
    def _living(self) -> dict[str, Places]:
        """Each cgroup's rows without those of its removal, in the order of the paths."""
        places = {path: self._places(path) for path in sorted(self.paths)}
        return {path: rows[self._is_alive[rows]] for path, rows in places.items()}

    def rows_of(self, path: str | None) -> pd.DataFrame:
        """Return one cgroup's changes."""
        return self.rows.take(self._places(path))

    def at(self, poll: int) -> pd.DataFrame:
        """Return the cgroups of a poll, by path."""
        rows = self._history.rows_at(poll)
        return self.rows.take(rows[self._is_alive[rows]]).set_index("path")

    def series(self, path: str, column: str) -> changes.Array:
        """Return a column of one cgroup at each poll."""
        rows = self._places(path)
        return changes.held(self._column("poll")[rows], self._column(column)[rows], self._polls)

    def _counts(self, counter: str, path: str) -> changes.Array:
        """Return by how much each living row raised a counter. A new cgroup's starts at zero."""
        rows = self._living[path]
        now = self._column(counter)[rows]
        before = np.append(np.nan, now[:-1])
        before = np.where(np.isnan(before), now * (self._column("poll")[rows] == 0), before)
        return np.maximum(now - before, 0)  # type: ignore[no-any-return]

    def total_rise(self, counters: Iterable[str], path: str) -> int | None:
        """Return by how much some event counters of a cgroup rose in all, if it has any of them."""
        counts = np.concatenate([self._counts(each, path) for each in counters])
        return None if np.isnan(counts).all() else int(np.nansum(counts))

    def rises(self, counter: str) -> dict[int, dict[str, int]]:
        """Return by how much an event counter rose, by poll and by cgroup."""
        if counter not in self._rises:
            found = self._rises[counter] = {}
            rose = (
                (row, path, int(count))
                for path, rows in self._living.items()
                for counts in [self._counts(counter, path)]
                for row, count in zip(rows[counts > 0], counts[counts > 0], strict=True)
            )
            for row, path, count in sorted(rose):
                found.setdefault(int(self._column("poll")[row]), {})[path] = count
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
        rows = self._places(path)
        count = self._column("poll")[rows].searchsorted(poll, "right")
        return integer(self._column(column)[rows[count - 1]]) if count else None

    def _highest(self, column: str, rows: Places) -> int | None:
        return integer(np.fmax.reduce(self._column(column)[rows], initial=np.nan))

    def _own_limit(self, path: str) -> int | None:
        # A limit is often set a moment after the cgroup is made, so the last one counts.
        rows = self._living.get(path)
        return None if rows is None else integer(self._column("limit_bytes")[rows[-1]])

    def limit_at(self, path: str, poll: int | None) -> int | None:
        """Return a cgroup's own limit at a poll, or else the last that it had."""
        then = None if poll is None else self._cell(path, "limit_bytes", poll)
        return then or self._own_limit(path)

    def highest_limit(self, path: str) -> int | None:
        """Return the highest limit that a cgroup had, which is the one that its peak was under."""
        return self._highest("limit_bytes", self._places(path))

    def fullest_poll(self, path: str) -> int:
        """Return the poll at which a cgroup had the most that could not be reclaimed."""
        return int(np.nan_to_num(self.series(path, "held_bytes")).argmax())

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
        peaks = {}
        for path, rows in self._living.items():
            marks = self._column("peak_bytes")[rows]
            marks = marks[~np.isnan(marks)]
            # The kernel's mark may be from before the recording.
            is_ours = len(marks) and (marks.max() > marks[0] or self._column("poll")[rows[0]] > 0)
            peaks[path] = max(
                self._column("usage_bytes")[rows].max(), marks.max() if is_ours else 0
            )
        return pd.Series(peaks, dtype=float).sort_values(ascending=False, kind="stable")

    @functools.cached_property
    def table(self) -> list[Cgroup]:
        """The largest cgroups, and every one that came near its own limit."""
        held = self._column("held_bytes")
        fullness = np.where(np.isnan(held), self._column("usage_bytes"), held)
        found = []
        for rank, (path, peak) in enumerate(
            zip(map(str, self.peaks.index), self.peaks, strict=True)
        ):
            own = self._own_limit(path)
            if rank >= _MOST_CGROUPS and not (own and peak >= _LISTED_SHARE * own):
                continue
            rows = self._living[path]
            fullest = rows[fullness[rows].argmax()]
            row = {name: self._column(name)[fullest] for name in ("usage_bytes", *cgroup_stat.KEYS)}
            above = self.limiting(path)
            limits = [above[1] if above else None, integer(row["inherited_limit"])]
            found.append(
                Cgroup(
                    path=path,
                    peak_bytes=int(peak),
                    limit_bytes=min((each for each in limits if each is not None), default=None),
                    owner=str(owner(path, self._workloads.of(path))),
                    own_limit_bytes=own,
                    usage_bytes=int(row["usage_bytes"]),
                    buckets=dict(row_ledger(row)),
                    swap_bytes=self._highest("swap_bytes", rows),
                    limit_hits=self.total_rise(LIMIT_EVENTS, path),
                    oom_kills=self.total_rise(["events_oom_kill"], path),
                    workload=self._workloads.of(path),
                    working_set_bytes=self._highest("working_set_bytes", rows),
                    unreclaimable_bytes=self._highest("held_bytes", rows),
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
