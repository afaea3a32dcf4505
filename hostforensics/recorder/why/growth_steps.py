"""When a process has grown by enough to be worth another table."""

from hostforensics.util.units import MIB

# A step is this share of the size, and at least these bytes.
_STEP_SHARE, _STEP_BYTES = 0.2, 8 * MIB
_LEAP_FACTOR, _LEAP_BYTES = 1.4, 28 * MIB
# A slow leak on a large base would take too long for that. After this share of the process's age,
# and at least so many seconds, this much will do.
_WAIT_SHARE, _WAIT_SECONDS, _SLOW_STEP_BYTES = 1 / 8, 1.0, 4 * MIB


def is_leap(before: int, size: int) -> bool:
    """Say whether a size has grown so much that its table should not wait."""
    return size >= _LEAP_FACTOR * before + _LEAP_BYTES


def step_bytes(size: int) -> float:
    """Return the growth that is worth a table at once."""
    return max(_STEP_SHARE * size, _STEP_BYTES)


class GrowthSteps:
    """Decides when a process has grown enough for another table.

    `size` is that at the last table.
    """

    def __init__(self, now: float, size: int = 0) -> None:
        self._began, self._taken_at, self.size = now, now, size

    def is_due(self, now: float, size: int) -> bool:
        """Say whether it has grown by a step."""
        step = _SLOW_STEP_BYTES if self.has_waited(now) else step_bytes(self.size)
        return size >= self.size + step

    def has_waited(self, now: float) -> bool:
        """Say whether the last table is old."""
        return now - self._taken_at >= max(_WAIT_SHARE * (now - self._began), _WAIT_SECONDS)

    def taken(self, now: float, size: int) -> None:
        """Note a table."""
        self._taken_at, self.size = now, max(size, self.size)
