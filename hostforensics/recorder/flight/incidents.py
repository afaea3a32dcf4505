"""What counts as an incident, and when its bundle is due. All times are the run's."""

import collections
import dataclasses
import math

from hostforensics.records.poll import Poll

_BEFORE_SECONDS, _AFTER_SECONDS, _APART_SECONDS = 600, 120, 600
# A first bundle comes early, in case the host does not last.
_EARLY_SECONDS, _LONGEST_SECONDS = 10, 3600
_RETRY_SECONDS = 60
# A bundle is named after one of these only if nothing worse follows at once.
_WITHOUT_HARM = ("pressure", "leak")
_STALL_SHARE, _STALL_SECONDS = 0.2, 30


@dataclasses.dataclass
class Incident:
    """Triggers that are close together share one bundle, which is sealed again as they go on."""

    reason: str
    first: float
    last: float
    start: float
    due: float
    bundle: str | None = None


class Incidents:
    """A short `keep` shortens every span in proportion."""

    def __init__(self, keep: float) -> None:
        self._before, self._apart = min(_BEFORE_SECONDS, keep), min(_APART_SECONDS, keep)
        self._after = min(_AFTER_SECONDS, keep / 4)
        self._stalls: collections.deque[tuple[float, int]] = collections.deque()
        self._open: list[Incident] = []

    def trigger(self, t: float, reason: str, since: float = math.inf) -> None:
        """Note a kill, a fault, pressure, or a leak that has gone on `since` an earlier time."""
        start = max(min(t - self._before, since), 0)
        latest = self._open[-1] if self._open else None
        early = t + min(_EARLY_SECONDS, self._after)
        if latest and t - latest.last <= self._apart and t - latest.first <= _LONGEST_SECONDS:
            latest.last = max(latest.last, t)
            if latest.bundle is None and latest.reason in _WITHOUT_HARM and reason != "leak":
                latest.reason = reason
            latest.start = min(latest.start, start)
            latest.due = early if latest.due == math.inf else latest.due
        else:
            self._open.append(Incident(reason, t, t, start, early))

    def polled(self, poll: Poll) -> None:
        """Trigger when all work has waited for memory for a good part of half a minute."""
        if (stalled := poll.pressure.get("memory_full")) is None:
            return
        stalls = self._stalls
        stalls.append((poll.t, stalled))
        while len(stalls) > 1 and poll.t - stalls[1][0] >= _STALL_SECONDS:
            stalls.popleft()
        seconds = max(poll.t - stalls[0][0], _STALL_SECONDS)
        if (stalled - stalls[0][1]) / 1e6 >= _STALL_SHARE * seconds:
            self.trigger(poll.t, "pressure")

    def due(self, t: float) -> Incident | None:
        """Return an incident whose bundle should be sealed now."""
        self._open = [
            each for each in self._open if each.due < math.inf or t - each.last <= self._apart
        ]
        return next((each for each in self._open if t >= each.due), None)

    def unsealed(self) -> list[Incident]:
        """Return those whose bundles lack something."""
        return [each for each in self._open if each.due < math.inf]

    def is_over(self, incident: Incident, t: float) -> bool:
        """Say whether the time after its last trigger has been recorded."""
        return t >= incident.last + self._after

    def sealing(self, incident: Incident, t: float) -> None:
        """Note that its bundle is being sealed, and plan the next time."""
        incident.due = math.inf if self.is_over(incident, t) else incident.last + self._after

    def failed(self, incident: Incident, t: float) -> None:
        """Try again later, for as long as its start can still be there."""
        if t - incident.first <= _LONGEST_SECONDS:
            incident.due = t + _RETRY_SECONDS

    def needed_from(self) -> float:
        """Return the earliest time that a bundle may still need."""
        return min((each.start for each in self._open), default=math.inf)
