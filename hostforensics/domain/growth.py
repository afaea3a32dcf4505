"""The shape of a size over time. The report and a live recorder both judge growth by it."""

import bisect
import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from hostforensics.util.units import MIB

# Growth that goes on for this long is a likely leak by itself.
LASTING_SECONDS = 300
# Less than these is an allocator's noise: in bytes, of the host's RAM, and of the starting size.
LEAST_BYTES, _LEAST_OF_RAM, _LEAST_OF_START = 16 * MIB, 0.001, 0.05
_PARTS, _FEWEST_POINTS = 8, 4
# A series that gives back this share of its gain is a sawtooth, and one jump of that share a step.
_SAWTOOTH_FALL, _STEP_JUMP = 0.4, 0.6
# It has levelled off if its last quarter rises at less than this share of its mean pace.
_PLATEAU_PACE = 0.4
# It is steady if it keeps this share of that pace in this share of its parts.
_STEADY_PACE, _STEADY_PARTS = 0.2, 0.75
# What rose this many times as fast before a climb was a start-up, and no part of it.
_START_UP_PACE = 3

Shape = Literal["steady", "step", "plateau", "sawtooth"]


class Climb(NamedTuple):
    """Steady growth from the point `first` of a series to its end."""

    first: int
    seconds: float
    gained_bytes: float

    @property
    def bytes_per_second(self) -> float:
        """Its mean rate."""
        return self.gained_bytes / self.seconds


def is_notable(gained_bytes: float, start_bytes: float, ram_bytes: float) -> bool:
    """Say whether a gain is more than noise."""
    least = LEAST_BYTES, _LEAST_OF_RAM * ram_bytes, _LEAST_OF_START * start_bytes
    return gained_bytes >= max(least)


def shape_of(t: Sequence[float], values: Sequence[float]) -> Shape:
    """Return how a series that ended higher than it began got there."""
    gain = values[-1] - values[0]
    if max(map(operator.sub, itertools.accumulate(values, max), values)) > _SAWTOOTH_FALL * gain:
        return "sawtooth"
    floor, parts = _floor(values), min(_PARTS, len(t) - 1)
    edges = [_at(t, floor, t[0] + (t[-1] - t[0]) * n / parts) for n in range(parts + 1)]
    rises, mean = list(map(operator.sub, edges[1:], edges)), (edges[-1] - edges[0]) / parts
    if max(map(operator.sub, floor[1:], floor)) > _STEP_JUMP * gain or mean <= 0:
        return "step"
    last = rises[-max(parts // 4, 1) :]
    if sum(last) / len(last) < _PLATEAU_PACE * mean:
        return "plateau"
    keeping_pace = sum(each > _STEADY_PACE * mean for each in rises)
    return "steady" if keeping_pace >= _STEADY_PARTS * parts else "step"


def final_climb(
    t: Sequence[float], values: Sequence[float], spans: Iterable[float] = ()
) -> Climb | None:
    """Return the steady growth that a series ends in, whatever start-up or rest came before.

    It has to fill the later half or quarter of the series, or one of `spans`, in seconds.
    """
    if len(t) < _FEWEST_POINTS:
        return None
    age = t[-1] - t[0]
    for span in sorted({age / 2, age / 4, *spans}, reverse=True):
        first = bisect.bisect(t, t[-1] - span) - 1
        is_rising = 0 <= first <= len(t) - _FEWEST_POINTS and values[-1] > values[first]
        if is_rising and t[-1] > t[first] and shape_of(t[first:], values[first:]) == "steady":
            first = _start_of_climb(t, _floor(values), first)
            gain = values[-1] - values[first]
            # One that only regains an earlier size is the last tooth of a saw.
            if max(values[: first + 1]) - values[first] <= _SAWTOOTH_FALL * gain:
                return Climb(first, t[-1] - t[first], gain)
    return None


def _start_of_climb(t: Sequence[float], floor: list[float], first: int) -> int:
    """Go back from a point for as long as the pace was about the same."""
    seconds = t[-1] - t[first]
    pace = (floor[-1] - floor[first]) / seconds
    while first:
        before = max(bisect.bisect(t, t[first] - seconds / _PARTS, hi=first) - 1, 0)
        expected = pace * (t[first] - t[before])
        if not _STEADY_PACE * expected < floor[first] - floor[before] <= _START_UP_PACE * expected:
            break
        first = before
    return first


def _floor(values: Sequence[float]) -> list[float]:
    """Return the lowest value still to come at each point, which a spike does not lift."""
    return list(itertools.accumulate(reversed(values), min))[::-1]


def _at(t: Sequence[float], values: Sequence[float], when: float) -> float:
    after = min(bisect.bisect(t, when), len(t) - 1)
    width = t[after] - t[after - 1]
    share = (when - t[after - 1]) / width if width else 1
    return values[after - 1] + share * (values[after] - values[after - 1])
