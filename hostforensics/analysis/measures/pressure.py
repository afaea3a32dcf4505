"""How long did work wait for memory, on the host and in each cgroup that was at a limit?"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hostforensics.analysis.measures.changes import Array, integer
from hostforensics.analysis.measures.core import Measures, cached

# Reclaim alone takes a few per cent of a busy task's time. A stretch above this is a stall.
_HEAVY_SHARE = 0.1
# Reclaim frees pages in batches, so a cgroup at its limit is read a little below it.
_AT_LIMIT_SHARE = 0.9
# Pages reclaimed for the host's own need. Those for a cgroup's limit are not in vmstat.
RECLAIM = "pgsteal_(?:direct|kswapd).*"
_LIMIT_EVENTS = ["events_max", "events_failcnt", "events_memsw_failcnt"]


class Stall(NamedTuple):
    """The stretches in which work stalled. Figures that the kernel does not give are None."""

    stalled_seconds: float | None
    # The length of those stretches, and the last poll in them.
    seconds: float
    last_poll: int
    # Cache that was dropped and read again, and pages that came back from swap.
    refaulted_bytes: int | None
    swapped_in_bytes: int | None


class HostStall(NamedTuple):
    """`reclaimed_bytes` counts reclaim for the host's own need, and none for a cgroup's limit."""

    stall: Stall
    reclaimed_bytes: int | None
    least_available_bytes: int | None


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


def _page_size(measures: Measures) -> int:
    return measures.recording.host.page_size if measures.recording.host else 4096


def _rise(frame: pd.DataFrame, pattern: str, where: Any, unit: int = 1) -> int | None:
    """Return by how much the counters that match a pattern rose at some rows."""
    counters = frame.filter(regex=f"^(?:{pattern})$").dropna(axis=1, how="all")
    if counters.empty:
        return None
    return int(counters.ffill().diff().clip(lower=0).sum(axis=1).to_numpy()[where].sum()) * unit


def host_bytes(measures: Measures, pattern: str) -> int | None:
    """Return by how many bytes some of vmstat's counts of pages rose in the whole recording."""
    return _rise(measures.recording.vmstat, pattern, slice(None), _page_size(measures))


def had_direct_reclaim(measures: Measures, first: int, last: int) -> bool | None:
    """Say whether a request had to wait for the host's own reclaim between two polls."""
    counts = _direct_reclaims(measures)
    return None if np.isnan(counts[[first, last]]).any() else bool(counts[last] > counts[first])


@cached
def _direct_reclaims(measures: Measures) -> Array:
    counters = measures.recording.vmstat.filter(regex="^allocstall")
    return counters.sum(axis=1, min_count=1).to_numpy(dtype=float)


def _heavy(t: Array, microseconds: "pd.Series[float]") -> tuple[Array, Array]:
    """Return the seconds stalled before each sample and the time since the last, where heavy."""
    stalled = microseconds.diff().clip(lower=0).fillna(0).to_numpy() / 1e6
    spans = np.diff(t, prepend=t[0])
    is_heavy = stalled > _HEAVY_SHARE * spans
    return stalled * is_heavy, spans * is_heavy


@cached
def of_host(measures: Measures) -> HostStall | None:
    """Return the stretches in which all running tasks stalled. Without PSI, that of all polls."""
    recording, page = measures.recording, _page_size(measures)
    if len(recording.polls) < 2 or not recording.is_recorded:
        return None
    stalled = None
    spans: Array = np.diff(recording.t, prepend=recording.t[0])
    if "memory_full" in recording.polls:
        stalled, spans = _heavy(recording.t, recording.polls["memory_full"])
    if not (heavy := spans > 0).any():
        return None
    stall = Stall(
        None if stalled is None else float(stalled.sum()),
        float(spans.sum()),
        int(np.flatnonzero(heavy)[-1]),
        _rise(recording.vmstat, "workingset_refault(?:_file)?", heavy, page),
        _rise(recording.vmstat, "pswpin|zswpin", heavy, page),
    )
    available = measures.ledger.available.reindex(np.flatnonzero(heavy)).min()
    reclaimed = _rise(recording.vmstat, RECLAIM, heavy, page)
    return HostStall(stall, reclaimed, integer(available))


def of_cgroup(measures: Measures, path: str, polls: Any = None) -> Stall:
    """Return a cgroup's stalls at some polls, or at all. v1 has none, so the host's stand in."""
    recording, page = measures.recording, _page_size(measures)
    polls = np.ones(len(recording.t), dtype=bool) if polls is None else polls
    rows = measures.cgroups.rows_of(path).query("alive")
    at = rows["poll"].to_numpy()
    # A row is written only when the cgroup changes, and covers the time since the row before.
    counted = polls[at] | polls[np.maximum(at - 1, 0)]
    stalled: Any = None
    spans, last = np.diff(recording.t, prepend=recording.t[0]) * polls, np.arange(len(polls))
    if rows["stalled_microseconds"].notna().any():
        stalled, spans = (
            each * counted for each in _heavy(recording.t[at], rows["stalled_microseconds"])
        )
        last = at
    elif "memory_full" in recording.polls:
        stalled, spans = (e * polls for e in _heavy(recording.t, recording.polls["memory_full"]))
    return Stall(
        None if stalled is None else float(stalled.sum()),
        float(spans.sum()),
        int(last[spans > 0][-1]) if spans.any() else int(np.flatnonzero(polls)[-1]),
        _rise(rows, "workingset_refault(?:_file)?", counted, page),
        _rise(rows, "workingset_refault_anon", counted, page),
    )


@cached
def at_limits(measures: Measures) -> list[AtLimit]:
    """Return each cgroup that some poll found at a limit of its own."""
    cgroups = measures.cgroups
    lowest = np.fmin(cgroups.rows["limit_bytes"], cgroups.rows["high_bytes"])
    full = cgroups.rows.assign(lowest=lowest)[
        cgroups.rows["usage_bytes"] >= _AT_LIMIT_SHARE * lowest
    ]
    found = []
    for name, rows in full[full["lowest"] > 0].groupby("path", sort=False):
        path, last = str(name), rows.iloc[-1]
        limit, is_high = int(last["lowest"]), bool(last["high_bytes"] == last["lowest"])
        polls = cgroups.series(path, "usage_bytes") >= _AT_LIMIT_SHARE * limit
        counts = cgroups.counts.loc[cgroups.rows_of(path).query("alive").index]
        swap = cgroups.rows_of(path)["swap_bytes"].dropna()
        found.append(
            AtLimit(
                path,
                limit,
                is_high,
                of_cgroup(measures, path, polls),
                integer(
                    counts[["events_high"] if is_high else _LIMIT_EVENTS].stack().sum(min_count=1)
                ),
                integer(rows["held_bytes"].max()),
                int(rows["poll"].iloc[int(rows["held_bytes"].fillna(0).argmax())]),
                int((swap - swap.cummin()).max()) if len(swap) else 0,
            )
        )
    return found
