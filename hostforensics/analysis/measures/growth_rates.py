"""What grew, how fast, and when does memory run out at that rate? Caches are not looked at."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from hostforensics.analysis.measures.buckets import RECLAIMABLE
from hostforensics.analysis.measures.changes import Array, integer
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.kills import gather
from hostforensics.records.report.memory import Growth
from hostforensics.util.units import MIB

_PARTS = 8
_FEWEST_POLLS = 3
_CANDIDATES = 8
# Less than these is an allocator's noise: in bytes, of the host's RAM, and of the starting size.
_LEAST_BYTES, _LEAST_OF_RAM, _LEAST_OF_START = 16 * MIB, 0.001, 0.05
# A series that gives back this share of its gain is a sawtooth, and one jump of that share a step.
_SAWTOOTH_FALL, _STEP_JUMP = 0.4, 0.6
# It has levelled off if its last quarter rises at less than this share of its mean pace.
_PLATEAU_PACE = 0.4
# It is steady if it keeps this share of that pace in this share of its parts.
_STEADY_PACE, _STEADY_PARTS = 0.2, 0.75

Shape = Literal["steady", "step", "plateau", "sawtooth"]


def shape_of(t: Array, values: Array) -> Shape:
    """Return how a series that ended higher than it began got there."""
    gain = values[-1] - values[0]
    falls = np.maximum.accumulate(values) - values
    if falls.max() > _SAWTOOTH_FALL * gain:
        return "sawtooth"
    edges = np.linspace(t[0], t[-1], min(_PARTS, len(t) - 1) + 1)
    # The lowest value still to come, which a spike does not lift.
    floor = np.minimum.accumulate(values[::-1])[::-1]
    rises = np.diff(np.interp(edges, t, floor))
    mean = rises.mean()
    if np.diff(floor).max() > _STEP_JUMP * gain or mean <= 0:
        return "step"
    if rises[-max(len(rises) // 4, 1) :].mean() < _PLATEAU_PACE * mean:
        return "plateau"
    return "steady" if (rises > _STEADY_PACE * mean).mean() >= _STEADY_PARTS else "step"


class _Candidate(NamedTuple):
    kind: Literal["bucket", "process", "cgroup"]
    name: str
    values: Array
    pid: int | None = None
    cgroup: str | None = None


def until(measures: Measures) -> int:
    """Return the last poll that counts. A kill ends the growth that led up to it."""
    polls = (case.poll for case in gather.cases(measures) if case.poll)
    return min(polls, default=len(measures.recording.polls) - 1)


@cached
def table(measures: Measures) -> list[Growth]:
    """Return what grew, the most first."""
    recording, ledger, last_poll = measures.recording, measures.ledger, until(measures)
    if last_poll < 1 or ledger.total.empty:
        return []
    near = ledger.near(last_poll)
    least = max(_LEAST_BYTES, _LEAST_OF_RAM * ledger.total[near])
    found = []
    for candidate in _candidates(measures, last_poll):
        values = candidate.values[: last_poll + 1]
        known = ~np.isnan(values)
        t, values = recording.t[: last_poll + 1][known], values[known]
        if (
            len(values) < 2
            or t[-1] <= t[0]
            or (gain := values[-1] - values[0]) < max(least, _LEAST_OF_START * values[0])
        ):
            continue
        shape = shape_of(t, values) if len(values) >= _FEWEST_POLLS else "step"
        growth = Growth(candidate.kind, candidate.name, shape, int(gain), candidate.pid)
        growth.workload = measures.workloads.of(growth.name) if growth.kind == "cgroup" else None
        if (
            shape == "steady"
            and recording.timed
            and (rate := np.polyfit(t - t[0], values, 1)[0]) >= 1
        ):
            growth.bytes_per_second = int(rate)
            room = _room(measures, candidate.cgroup, near)
            growth.seconds_until_full = None if room is None else int(room / rate)
        found.append(growth)
    return sorted(found, key=lambda growth: -growth.grew_bytes)


def _candidates(measures: Measures, last_poll: int) -> Iterator[_Candidate]:
    for name, values in measures.ledger.series.items():
        if name not in RECLAIMABLE:
            yield _Candidate("bucket", name, values)
    now = measures.processes.usage_at(last_poll)
    start = measures.processes.first("anon_bytes").reindex(now.index)
    for key in (
        (now["anon_bytes"] + now["swap_bytes"].fillna(0) - start).nlargest(_CANDIDATES).index
    ):
        process = measures.processes.by_id[key]
        values = measures.processes.summed([key], "anon_bytes") + measures.processes.summed(
            [key], "swap_bytes"
        )
        values[: process.first_poll] = np.nan
        yield _Candidate("process", process.name, values, process.pid, process.cgroup)
    for path in measures.cgroups.owners(2 * _CANDIDATES):
        yield _Candidate("cgroup", path, measures.cgroups.series(path, "held_bytes"), cgroup=path)


def _room(measures: Measures, cgroup: str | None, poll: int) -> int | None:
    """Return what is left of the host, or of the limit over a cgroup if that is less."""
    rooms = [integer(measures.ledger.available[poll])]
    if cgroup and (limit := measures.cgroups.limiting(cgroup)):
        held = integer(measures.cgroups.series(limit[0], "held_bytes")[poll])
        rooms.append(None if held is None else max(limit[1] - held, 0))
    return min((room for room in rooms if room is not None), default=None)
