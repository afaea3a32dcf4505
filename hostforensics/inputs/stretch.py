"""A recording, cut to a moment or a stretch. The analysis then sees nothing else of it."""

import collections
import dataclasses
from collections.abc import Iterator
from typing import cast

import pandas as pd
from msgspec.structs import replace

from hostforensics.bundle import lasting_records
from hostforensics.inputs import stretch_of_job
from hostforensics.inputs.recording import Recording
from hostforensics.records.base import Missing, Record
from hostforensics.records.composition import InsideScan
from hostforensics.records.gate import HostState, LoadAfter
from hostforensics.records.gpu import GpuPoll, VgpuPoll
from hostforensics.records.history import LookedBack, PreviousBoot, SarSample
from hostforensics.records.oom import Log, Stamp
from hostforensics.records.profiles import Profile
from hostforensics.records.report.source import Stretch
from hostforensics.records.session import Altered, End, Host, Thinned
from hostforensics.records.stream import Observation, ScanRecord
from hostforensics.records.workload import WorkloadNames

# These are about the whole recording, whenever they were written.
_TIMELESS = (Host, Missing, Thinned, Altered, WorkloadNames)
# These are about the time before the recording, or after it.
_OUTSIDE = (HostState, LoadAfter, LookedBack, PreviousBoot, SarSample)


def cut(whole: Recording, stretch: Stretch) -> Recording:
    """Return the polls from the last one at or before the start, and what happened among them."""
    first, last = whole.polls_at([stretch.start_seconds, stretch.end_seconds])
    rows = slice(first, last + 1)
    polls = whole.polls[rows].reset_index(drop=True)
    polls["n"] -= polls["n"][0]
    polls.loc[0, "skipped"] = 0
    alive = whole.processes.query("first_poll <= @last and end_poll > @first").copy()
    for column in ("first_poll", "end_poll"):
        alive[column] = (alive[column] - first).clip(0, len(polls))
    part = dataclasses.replace(
        whole,
        polls=polls,
        meminfo=whole.meminfo[rows].reset_index(drop=True),
        vmstat=whole.vmstat[rows].reset_index(drop=True),
        processes=alive,
        usage_changes=whole.usage_changes.between(first, last, alive.index),
        cgroups=_cgroups(whole.cgroups, first, last),
        swap=whole.swap[rows],
        compressed=whole.compressed[rows],
        records=collections.defaultdict(list),
        log=_log(whole.log, min(float(whole.t[first]), stretch.start_seconds), stretch.end_seconds),
        other_log=None,
        is_live=False,
        stretch=stretch,
    )
    for record in (*_records(whole, stretch, first, last), *stretch_of_job.records(whole, part)):
        part.records[type(record)].append(record)
    return part


def _cgroups(changes: pd.DataFrame, first: int, last: int) -> pd.DataFrame:
    before = changes[changes["poll"] <= first].drop_duplicates("path", keep="last")
    later = changes[changes["poll"].between(first + 1, last)]
    found = pd.concat([before[before["alive"]], later], ignore_index=True)
    found["poll"] = (found["poll"] - first).clip(0)
    return found


def _log(log: Log, start: float, end: float) -> Log:
    def is_inside(stamp: Stamp) -> bool:
        return stamp.t is not None and start <= stamp.t <= end

    return Log(
        [each for each in log.kills if is_inside(each.stamp)],
        [each for each in log.unfinished if is_inside(each.stamp)],
        [each for each in log.events if is_inside(each.stamp)],
    )


def _records(whole: Recording, stretch: Stretch, first: int, last: int) -> Iterator[Record]:
    start, end = min(float(whole.t[first]), stretch.start_seconds), stretch.end_seconds
    # What a helper reads for a poll comes a moment after it.
    next_poll = float(whole.t[last + 1]) if last + 1 < len(whole.t) else float("inf")
    for kind, records in whole.records.items():
        if issubclass(kind, _TIMELESS):
            yield from records
        elif kind is Profile:
            # It sums all that was allocated since it began.
            yield from (
                each for each in whole.all(Profile) if start <= (each.since or 0) and each.t <= end
            )
        elif not issubclass(kind, (*_OUTSIDE, *stretch_of_job.KINDS)):
            is_read_for_poll = issubclass(kind, ScanRecord | GpuPoll | VgpuPoll)
            stood = lasting_records.Standing()
            for each in records:
                # Growth inside a process is counted from its first reading, however old that is.
                if each.t < start and (kind is not InsideScan or stretch.is_moment):
                    stood.see(cast(Observation, each))
            yield from (
                each if is_read_for_poll else replace(each, t=start) for each in stood.records()
            )
            yield from (
                each
                for each in records
                if start <= each.t and (each.t < next_poll if is_read_for_poll else each.t <= end)
            )
    ending = whole.last(End)
    # A recording that ended abruptly did so in a stretch that reaches its last poll.
    if (ending and ending.t > end) or (not ending and (whole.is_live or next_poll < float("inf"))):
        yield End(end, "cut")
