"""Whether the host, or a cgroup, is heading for its limit."""

import collections
from typing import NamedTuple

from hostforensics.domain import shortage
from hostforensics.records.memory_warnings import Headroom, HeldMemory

# The shares of the limit that are left. Below the first, a steady fall is worth a warning. Below
# the second, staying there is.
_NEAR_SHARE, _LOW_SHARE = 0.15, 0.05
# Reclaiming cache that is read once takes under the first share of the time. Near the limit there
# is little such cache, and the second is already a sign.
_STALLED_PERCENT, _STALLED_PERCENT_WHEN_NEAR = 50, 20
# A fall is steady if it went on in each of two such spans, which a short burst does not. The long
# one is for a job that grows in steps.
_SPANS_SECONDS = (1.0, 5.0)
# And it matters if it would take all that is left within this time.
_HORIZON_SECONDS = 60
# A kill or a signal is told with the tightest sample of this long before it. The last one may
# already show the victim's memory as free.
_JUST_BEFORE_SECONDS = 3.0
# Room has to last this long to end a shortage, so that a job which swings gives few lines.
_RECOVERY_SECONDS = 5.0


class LimitSample(NamedTuple):
    """One limit at one poll."""

    t: float
    room: Headroom
    largest: list[HeldMemory]
    falling_bytes_per_second: int

    @property
    def is_tight(self) -> bool:
        """Whether so little was left that a kill can have been for this limit."""
        return self.room.is_below(shortage.ROOMY_SHARE)


class Trend:
    """The recent samples at one limit."""

    def __init__(self) -> None:
        self._samples: collections.deque[LimitSample] = collections.deque()

    def add(self, t: float, room: Headroom, largest: list[HeldMemory]) -> LimitSample:
        """Take in the next sample, and return it."""
        samples, falling = self._samples, 0.0
        # Swap that stops counting when it begins to thrash is no fall.
        if (
            samples
            and not room.is_swap_thrashing
            and t > (before := self._at(t - _SPANS_SECONDS[0])).t
        ):
            falling = (before.room.left_bytes - room.left_bytes) / (t - before.t)
        samples.append(LimitSample(t, room, largest, max(int(falling), 0)))
        while len(samples) > 3 and t - samples[1].t >= 2 * _SPANS_SECONDS[-1]:
            samples.popleft()
        return samples[-1]

    @property
    def now(self) -> LimitSample:
        """The latest sample."""
        return self._samples[-1]

    def _at(self, t: float) -> LimitSample:
        """Return the last sample at about that time or before it, or else the first one."""
        return next(
            (each for each in reversed(self._samples) if each.t <= t + 0.05), self._samples[0]
        )

    def is_running_out(self) -> bool:
        """Say whether it is time to warn."""
        if len(self._samples) < 2 or not (now := self.now).is_tight:
            return False
        before = self._samples[-2]
        stalled = _STALLED_PERCENT_WHEN_NEAR if now.room.is_below(_NEAR_SHARE) else _STALLED_PERCENT
        if now.room.stalled_percent >= stalled or now.room.is_swap_thrashing:
            return True
        if now.room.is_below(_LOW_SHARE) and before.room.is_below(_LOW_SHARE):
            return True
        is_falling = now.room.left_bytes < before.room.left_bytes
        return (
            now.room.is_below(_NEAR_SHARE) and is_falling and any(map(self._fell, _SPANS_SECONDS))
        )

    def _fell(self, span: float) -> bool:
        now = self.now
        middle = self._at(now.t - span)
        first = self._at(middle.t - span)
        if not first.t < middle.t < now.t:
            return False
        earlier = (first.room.left_bytes - middle.room.left_bytes) / (middle.t - first.t)
        later = (middle.room.left_bytes - now.room.left_bytes) / (now.t - middle.t)
        is_steady = min(earlier, later) > max(earlier, later) / 4
        return is_steady and now.room.left_bytes < later * _HORIZON_SECONDS

    def has_recovered(self) -> bool:
        """Say whether there has been room for a while."""
        since = self._at(self.now.t - _RECOVERY_SECONDS).t
        return not any(each.is_tight for each in self._samples if each.t >= since)

    def just_before(self) -> LimitSample:
        """Return the tightest of the last few samples."""
        since = self._at(self.now.t - _JUST_BEFORE_SECONDS).t
        recent = (each for each in reversed(self._samples) if each.t >= since)
        return min(recent, key=lambda each: each.room.left_bytes)
