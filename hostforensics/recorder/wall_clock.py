"""Notices when the wall clock is set during a recording."""

import time
from collections.abc import Callable

# NTP corrects a smaller error gradually, and logs are dated to the second.
_LEAST_STEP_SECONDS = 1


class WallClock:
    """Detects steps of the wall clock.

    `now` gives the seconds since the recording began, by a clock that nobody sets.
    """

    def __init__(self, started_unix_seconds: float, now: Callable[[], float]) -> None:
        self._started, self._now, self._offset = started_unix_seconds, now, 0.0

    def step(self) -> float | None:
        """Return the wall clock's offset in seconds, if it has been set since the last call."""
        before, wall, after = self._now(), time.time(), self._now()
        offset = wall - self._started - after
        # A host that thrashes can stall us between the two clocks, which is no step of either.
        if abs(offset - self._offset) <= _LEAST_STEP_SECONDS + after - before:
            return None
        self._offset = offset
        return round(offset, 3)
