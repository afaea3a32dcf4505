"""Looking at those limits often enough to see a job meet one, and seldom enough to cost little.

A refused program usually ends within milliseconds, and takes its figures with it. So a helper
looks between the polls too: often while the job is changing, and less the longer it is quiet.
"""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from hostforensics.collectors.refusing_limits import process_limits
from hostforensics.collectors.refusing_limits.host_limits import HostLimits
from hostforensics.collectors.refusing_limits.pids import PidsController
from hostforensics.collectors.source import Source
from hostforensics.records.refusals import LimitUse

# One request keeps the helper looking for this long at most. The next poll brings the next one.
WATCH_SECONDS = 5.0
# The gap between looks is this share of the time for which the job has been quiet. Once that is
# longer than the longest gap, the helper looks only after each poll.
_GAP_SHARE, _SHORTEST_GAP_SECONDS, _LONGEST_GAP_SECONDS = 0.1, 0.01, 0.3
# Looking may take this share of one CPU, and may run ahead of that by so many seconds.
_CPU_SHARE, _CREDIT_SECONDS = 0.002, 0.1
# Whatever it costs, a poll brings one look if the last is this old.
_OVERDUE_SECONDS = 0.9
# A look that finds the job closing in on a limit is charged at this share of its cost.
_URGENT_PRICE = 0.05
_URGENT_SHARE = 0.1
# A new record takes a rise by this share of the limit, or a fall by that one.
_RISE_SHARE, _FALL_SHARE = 0.005, 0.05
# Below this share of a limit, only a new peak is worth a record.
_FAR_SHARE = 0.25
_MOST_PIDS = 2000


def request_for(pids: Iterable[int]) -> str:
    """Return what to ask the helper, so that it watches these processes."""
    return ",".join(["watch", *map(str, itertools.islice(pids, _MOST_PIDS))])


class LimitWatch:
    """The recorder makes it and calls `at_end`. The helper calls its own copy."""

    def __init__(self, source: Source, clock: Callable[[], float]) -> None:
        self._source, self._clock = source, clock
        self._controller = PidsController(source)
        self._processes = process_limits.JobProcesses(source, self._controller)
        self._host = HostLimits(source)
        self._cgroups: set[str] = set()
        self._written: dict[object, LimitUse] = {}
        self._peaks: dict[object, int] = {}
        self._credit, self._credited_at, self._changed_at = _CREDIT_SECONDS, 0.0, 0.0
        self._price = self._looked_at = 0.0

    def __call__(self, request: str, t: float) -> Iterator[LimitUse]:
        self._processes.add(t, map(int, request.split(",")[1:]))
        spent, until = time.process_time(), t + WATCH_SECONDS
        if self._wait_for_credit(now := self._clock()) and now - self._looked_at < _OVERDUE_SECONDS:
            return
        while True:
            self._looked_at = now = self._clock()
            found = self.look(now)
            yield from found
            cost, spent = time.process_time() - spent, time.process_time()
            is_urgent = any((each.used or 0) >= _URGENT_SHARE * each.allowed for each in found)
            self._price = cost * (_URGENT_PRICE if is_urgent else 1)
            self._credit = max(self._credit - self._price, 0)
            quiet = _GAP_SHARE * (now - self._changed_at)
            gap = max(quiet, _SHORTEST_GAP_SECONDS, self._wait_for_credit(now))
            if gap > _LONGEST_GAP_SECONDS or now > until or not self._processes.pids:
                return
            time.sleep(gap)

    def look(self, t: float) -> list[LimitUse]:
        """Look once, and return the uses that have changed enough to be recorded."""
        # A cgroup's count of refusals outlasts the process that was refused.
        left = self._cgroups
        has_changed = self._processes.look(t) | self._host.look(t, self._processes.pids)
        self._cgroups = self._processes.cgroups
        nearest: dict[object, LimitUse] = {
            key: replace(last, t=t, used=0, name=None) for key, last in self._written.items()
        }
        for use in itertools.chain(
            self._processes.uses(t),
            self._controller.read(t, left | self._cgroups),
            self._host.uses(t),
        ):
            other = nearest.setdefault(use.key, use)
            if (use.refusals, use.used or 0) > (other.refusals, other.used or 0):
                nearest[use.key] = use
        found = list(filter(self._is_news, nearest.values()))
        for use in found:
            self._written[use.key] = use
            self._peaks[use.key] = max(self._peaks.get(use.key, 0), use.used or 0)
        if has_changed or found:
            self._changed_at = t
        return found

    def at_end(self, t: float, pid: int, cgroups: set[str]) -> list[LimitUse]:
        """Return what can be read of a command that has not been reaped. None of it can block."""
        own = self._controller.cgroup_of(pid)
        return [
            *process_limits.of_ended(self._source, t, pid),
            *self._controller.read(t, cgroups | {own} if own else cgroups),
        ]

    def _wait_for_credit(self, now: float) -> float:
        """Return the seconds until a look like the last one can be afforded."""
        earned, self._credited_at = (now - self._credited_at) * _CPU_SHARE, now
        self._credit = min(self._credit + earned, _CREDIT_SECONDS)
        return max(self._price - self._credit, 0) / _CPU_SHARE

    def _is_news(self, use: LimitUse) -> bool:
        last = self._written.get(use.key)
        if last is None:
            return use.limit != "tmpfs" or (use.used or 0) >= _RISE_SHARE * use.allowed
        now, before = use.used or 0, last.used or 0
        if use.refusals > last.refusals or now >= use.allowed > before:
            return True
        # No process is left under a limit that only a few had.
        if use.limit in ("address-space", "data") and (use.used == 0) != (last.used == 0):
            return True
        if max(now, before) < _FAR_SHARE * use.allowed:
            return now - self._peaks[use.key] >= _RISE_SHARE * use.allowed
        return not -_FALL_SHARE < (now - before) / use.allowed < _RISE_SHARE
