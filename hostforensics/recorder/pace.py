"""When the next poll is due: on a fixed grid, and sooner while memory is running out."""

import math

from hostforensics.records.poll import Poll
from hostforensics.util.token_bucket import TokenBucket
from hostforensics.util.units import MIB

_FAST_SECONDS = 0.2
_FALL_BYTES, _FALL_SHARE = 32 * MIB, 0.05
_STALL_SHARE = 0.1
# MemAvailable is sampled twice between polls. Waking costs 5% of a poll at 1,000 processes.
_SAMPLE_SHARE = 0.4
# However urgent things are, polls take no more than about this share of the time.
_DUTY = 0.2


class Pace:
    """Schedules the polls.

    All times are seconds since the start. A late poll is not made up for: the gap stays.
    """

    def __init__(self, interval: float, adaptive: bool) -> None:
        self._interval = interval
        self._adaptive = adaptive and interval > _FAST_SECONDS
        self._last: Poll | None = None
        self._stalled = 0.0
        self._cpu, self._earliest = TokenBucket(_DUTY), 0.0
        self.next_poll = 0.0
        # When to read MemAvailable alone, to see whether the next poll can wait.
        self.next_sample = math.inf

    def polled(self, poll: Poll, now: float, closing_in_on_limit: bool) -> None:
        """Plan from a poll that ended at `now`."""
        stalled = self._stalled_since_last(poll)
        rising = stalled > max(_STALL_SHARE, 1.2 * self._stalled)
        self._last, self._stalled = poll, stalled
        self.next_poll = (math.floor(now / self._interval) + 1) * self._interval
        self._cpu.spend(poll.t, now - poll.t)
        self._earliest = max(poll.t + _FAST_SECONDS, self._cpu.ready_at)
        if self._adaptive:
            self.next_sample = self._earliest
        if rising or closing_in_on_limit:
            self.hurry()

    def sampled(self, now: float, available_bytes: int | None) -> None:
        """Plan from a reading between polls."""
        self.next_sample = now + max(_FAST_SECONDS, self._interval * _SAMPLE_SHARE)
        before = self._last.meminfo.get("MemAvailable") if self._last else None
        fall = before - available_bytes if before and available_bytes is not None else 0
        if fall >= max(_FALL_BYTES, _FALL_SHARE * (before or 0)):
            self.hurry()

    def hurry(self) -> None:
        """Bring the next poll forward as far as is affordable."""
        if self._adaptive:
            self.next_poll = min(self.next_poll, self._earliest)

    def _stalled_since_last(self, poll: Poll) -> float:
        last = self._last
        if not last or poll.t <= last.t:
            return 0.0
        waited = poll.pressure.get("memory_some", 0) - last.pressure.get("memory_some", 0)
        return waited / 1e6 / (poll.t - last.t)
