"""How long did work wait for memory, on the host and in each cgroup that was at a limit?"""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hostforensics.analysis.measures.cgroup_usage import LIMIT_EVENTS
from hostforensics.analysis.measures.changes import Array, integer
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.domain import shortage

# Reclaim alone takes a few per cent of a busy task's time. A stretch above this is a stall.
_HEAVY_SHARE = 0.1
# Pages reclaimed for the host's own need. Those for a cgroup's limit are not in vmstat.
RECLAIM = "pgsteal_(?:direct|kswapd).*"
# Stalls that are further apart than this are separate spells, and do not add up.
_CALM_SECONDS = 10
_MINUTE = 60
_REFAULTS, _SWAP_INS = "workingset_refault(?:_file)?", "pswpin|zswpin"


class Stall(NamedTuple):
    """The worst spell in which work stalled. Figures that the kernel does not give are None."""

    stalled_seconds: float | None
    # The length of that spell, and its last poll.
    seconds: float
    last_poll: int
    # Cache that was dropped and read again, and pages that came back from swap.
    refaulted_bytes: int | None
    swapped_in_bytes: int | None
    # It is the host's, and stands in for that of a cgroup which has no PSI of its own.
    is_hosts: bool = False

    @property
    def returned_bytes(self) -> int:
        """All the pages that are known to have come back."""
        return (self.refaulted_bytes or 0) + (self.swapped_in_bytes or 0)


class HostStall(NamedTuple):
    """The time for which work waited for the host's RAM.

    `reclaimed_bytes` counts reclaim for the host's own need, and none for a cgroup's limit.
    """

    stall: Stall
    reclaimed_bytes: int | None
    least_available_bytes: int | None
    tightest_poll: int


class AtLimit(NamedTuple):
    """A cgroup during the polls at which it was at its `memory.max` or `memory.high`."""

    path: str
    limit_bytes: int
    is_high: bool
    stall: Stall
    # The times that it ran into the limit.
    hits: int | None
    held_bytes: int | None
    fullest_poll: int
    swapped_out_bytes: int


def _rise(frame: pd.DataFrame, pattern: str, where: Any, unit: int = 1) -> int | None:
    """Return by how much the counters that match a pattern rose at some rows."""
    rises = []
    for name in filter(re.compile(pattern).fullmatch, frame.columns):
        values = frame[name].to_numpy()
        if len(known := np.flatnonzero(~np.isnan(values))):
            steps = np.zeros(len(values))
            steps[known[1:]] = np.diff(values[known]).clip(0)
            rises.append(steps[where].sum())
    return int(sum(rises)) * unit if rises else None


def host_bytes(measures: Measures, pattern: str) -> int | None:
    """Return by how many bytes some of vmstat's counts of pages rose in the whole recording."""
    return _rise(measures.recording.vmstat, pattern, slice(None), measures.recording.page_size)


def had_direct_reclaim(measures: Measures, first: int, last: int) -> bool | None:
    """Say whether a request had to wait for the host's own reclaim between two polls."""
    counts = _direct_reclaims(measures)
    return None if np.isnan(counts[[first, last]]).any() else bool(counts[last] > counts[first])


@cached
def _direct_reclaims(measures: Measures) -> Array:
    counters = measures.recording.vmstat.filter(regex="^allocstall")
    return counters.sum(axis=1, min_count=1).to_numpy(dtype=float)


def _worst(t: Array, polls: Any, microseconds: Any, frame: pd.DataFrame) -> tuple[Any, Array]:
    """Return the seconds stalled before each sample, and those since the last, in the worst spell.

    Both are zero outside it. Without PSI, it is the minute in which the most pages came back.
    """
    spans = np.diff(t, prepend=t[0]) * polls
    if microseconds is None:
        counts = frame.filter(regex=f"^(?:{_REFAULTS}|{_SWAP_INS})$").sum(axis=1).to_numpy()
        returned = np.cumsum(np.diff(counts, prepend=counts[0]).clip(0) * polls)
        starts = np.minimum(np.searchsorted(t, t - _MINUTE), np.arange(len(t)) - 1).clip(0)
        last = int((returned - returned[starts]).argmax())
        return None, spans * (t > t[starts[last]]) * (t <= t[last])
    stalled = microseconds.diff().clip(lower=0).fillna(0).to_numpy() / 1e6 * polls
    heavy = np.flatnonzero(stalled > _HEAVY_SHARE * spans)
    chosen = np.zeros(len(t), dtype=bool)
    if len(heavy):
        calm = t[heavy] - spans[heavy] - np.roll(t[heavy], 1)
        spells = np.cumsum(calm > _CALM_SECONDS)
        chosen[heavy[spells == np.bincount(spells, stalled[heavy]).argmax()]] = True
    return stalled * chosen, spans * chosen


@cached
def of_host(measures: Measures) -> HostStall | None:
    """Return the worst spell in which all running tasks stalled."""
    recording, page = measures.recording, measures.recording.page_size
    if len(recording.polls) < 2 or not recording.is_recorded:
        return None
    stalled, spans = _worst(recording.t, True, recording.polls.get("memory_full"), recording.vmstat)
    if not (heavy := spans > 0).any():
        return None
    stall = Stall(
        None if stalled is None else float(stalled.sum()),
        float(spans.sum()),
        int(np.flatnonzero(heavy)[-1]),
        _rise(recording.vmstat, _REFAULTS, heavy, page),
        _rise(recording.vmstat, _SWAP_INS, heavy, page),
    )
    available = measures.ledger.available.reindex(np.flatnonzero(heavy))
    reclaimed = _rise(recording.vmstat, RECLAIM, heavy, page)
    tightest = int(available.index[int(available.fillna(np.inf).argmin())])
    return HostStall(stall, reclaimed, integer(available.min()), tightest)


def of_cgroup(measures: Measures, path: str, polls: Any = None) -> Stall:
    """Return a cgroup's stalls at some polls, or at all. v1 has none, so the host's stand in."""
    recording, page = measures.recording, measures.recording.page_size
    polls = np.ones(len(recording.t), dtype=bool) if polls is None else polls
    rows = measures.cgroups.rows_of(path)
    rows = rows[rows["alive"]]
    at = rows["poll"].to_numpy()
    # A row is written only when the cgroup changes, and covers the time since the row before.
    counted = polls[at] | polls[np.maximum(at - 1, 0)]
    last = at
    if rows["stalled_microseconds"].notna().any():
        stalled, spans = _worst(recording.t[at], counted, rows["stalled_microseconds"], rows)
    elif "memory_full" in recording.polls:
        stalled, spans = _worst(recording.t, polls, recording.polls["memory_full"], rows)
        last = np.arange(len(polls))
    else:
        stalled, spans = _worst(
            recording.t[at],
            counted,
            None,
            rows.rename(columns={"workingset_refault_anon": "pswpin"}),
        )
        counted = spans > 0
    return Stall(
        None if stalled is None else float(stalled.sum()),
        float(spans.sum()),
        int(last[spans > 0][-1]) if spans.any() else int(np.flatnonzero(polls)[-1]),
        _rise(rows, _REFAULTS, counted, page),
        _rise(rows, "workingset_refault_anon", counted, page),
        is_hosts=stalled is not None and last is not at,
    )


@cached
def at_limits(measures: Measures) -> list[AtLimit]:
    """Return each cgroup that some poll found at a limit of its own."""
    cgroups = measures.cgroups
    lowest = cgroups.rows["lowest_limit"]
    full = cgroups.rows[
        (cgroups.rows["usage_bytes"] >= shortage.AT_LIMIT_SHARE * lowest) & (lowest > 0)
    ]
    found = []
    # A limit can change, so each that a cgroup had is taken apart.
    for _, rows in full.groupby(["path", "lowest_limit"], sort=False):
        last = rows.iloc[-1]
        path, limit = str(last["path"]), int(last["lowest_limit"])
        is_high = bool(last["high_bytes"] == limit)
        polls = cgroups.series(path, "usage_bytes") >= shortage.AT_LIMIT_SHARE * limit
        polls &= cgroups.series(path, "lowest_limit") == limit
        swap = cgroups.rows_of(path)["swap_bytes"].dropna()
        found.append(
            AtLimit(
                path,
                limit,
                is_high,
                of_cgroup(measures, path, polls),
                cgroups.total_rise(["events_high"] if is_high else LIMIT_EVENTS, path),
                integer(rows["held_bytes"].max()),
                int(rows["poll"].iloc[int(rows["held_bytes"].fillna(0).argmax())]),
                int((swap - swap.cummin()).max()) if len(swap) else 0,
            )
        )
    return found
