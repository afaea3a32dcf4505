"""One process's size over its whole life, in bounded memory."""

from hostforensics.domain import growth
from hostforensics.records.composition import Inside

# The newer half of the points is never thinned, and spans the time that makes a leak.
STEP_SECONDS, _MOST_POINTS, _MOST_READINGS = 5, 128, 32
# Beside shares of its age, these stretches are tried: the shortest trend, a leak, and an hour.
_SPANS_SECONDS = (30, growth.LASTING_SECONDS, 3600)


class History:
    """One process's size over its life.

    Sizes are anonymous memory and swap. `climb` is the growth that it is in, if any.
    """

    def __init__(self, t: float, first_bytes: int) -> None:
        self._t, self._sizes = [t], [first_bytes]
        self.size = first_bytes
        self.climb: growth.Climb | None = None
        # The readings of its heap, its size at the last, and when one was last asked for.
        self.readings: list[tuple[float, Inside]] = []
        self.size_at_reading = 0
        self.asked_at: float | None = None
        # The reasons of the alerts that it has had.
        self.alerted: set[str] = set()

    @property
    def grew_bytes(self) -> int:
        """How far it is above its first size."""
        return self.size - self._sizes[0]

    def add_point(self, t: float) -> None:
        """Note its present size."""
        self._t.append(t)
        self._sizes.append(self.size)
        if len(self._t) > _MOST_POINTS:
            del self._t[1 : _MOST_POINTS // 2 : 2], self._sizes[1 : _MOST_POINTS // 2 : 2]

    def add_reading(self, t: float, inside: Inside) -> None:
        """Note a reading of its heap."""
        self.readings.append((t, inside))
        self.size_at_reading = self.size
        if len(self.readings) > _MOST_READINGS:
            del self.readings[1:-1:2]

    def judge(self, ram_bytes: int) -> None:
        """Bring `climb` up to the last point."""
        self.climb = None
        if self.size - min(self._sizes) >= growth.LEAST_BYTES:
            found = growth.final_climb(self._t, self._sizes, _SPANS_SECONDS)
            is_long = found and found.seconds >= _SPANS_SECONDS[0]
            if found and is_long:
                is_notable = growth.is_notable(
                    found.gained_bytes, self._sizes[found.first], ram_bytes
                )
                self.climb = found if is_notable else None
