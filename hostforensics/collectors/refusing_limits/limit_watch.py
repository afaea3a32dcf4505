"""Sample ulimits, pids.max, commit and tmpfs use between polls.

A refused program usually ends within milliseconds, and takes its figures with it. So they are read
often while the job is changing, and less often the longer it is quiet.
"""

import itertools
import math
import time

from msgspec.structs import replace

from hostforensics.collectors.job.sampler import JobSampler
from hostforensics.collectors.refusing_limits import process_limits
from hostforensics.collectors.refusing_limits.host_limits import HostLimits
from hostforensics.collectors.refusing_limits.pids import PidsController
from hostforensics.records.refusals import LimitUse
from hostforensics.util.token_bucket import TokenBucket

# The gap between readings is this share of the time for which the job has been quiet. The longest
# gap holds whatever a reading costs.
_GAP_SHARE, _SHORTEST_GAP_SECONDS, _LONGEST_GAP_SECONDS = 0.1, 0.01, 1.0
# The readings may take this share of one CPU, and so many seconds at once.
_CPU = 0.001, 0.1
# A reading that finds the job closing in on a limit is charged at this share of its cost.
_URGENT_PRICE = 0.05
_URGENT_SHARE = 0.1
# A new record takes a rise by this share of the limit, or a fall by that one.
_RISE_SHARE, _FALL_SHARE = 0.005, 0.05
# Below this share of a limit, only a new peak is worth a record.
_FAR_SHARE = 0.25


class LimitWatch:
    """Make it before the job starts. `due` is when it wants the next sample."""

    def __init__(self, sampler: JobSampler) -> None:
        self._sampler, self._source, self.due = sampler, sampler.source, 0.0
        self._controller = PidsController(self._source)
        self._processes = process_limits.ProcessLimits(sampler)
        self._host = HostLimits(self._source)
        self._written: dict[object, LimitUse] = {}
        self._peaks: dict[object, int] = {}
        self._cpu, self._changed_at, self._read_at = TokenBucket(*_CPU), 0.0, -math.inf

    def follow(self, t: float, sample_cost: float = 0) -> list[LimitUse]:
        """Take in a sample, and return the uses that have changed enough to be recorded."""
        if t < self.due and not (self._sampler.has_changed and t >= self._cpu.ready_at):
            self._changed_at = t if self._sampler.has_changed else self._changed_at
            return []
        began, found = time.thread_time(), []
        if self._processes.has_changed():
            self._changed_at = t
        if t >= min(self.due, self._next_reading()):
            found, self._read_at = self._read(t), t
            is_urgent = any((each.used or 0) >= _URGENT_SHARE * each.allowed for each in found)
            cost = time.thread_time() - began + sample_cost
            self._cpu.spend(t, cost * (_URGENT_PRICE if is_urgent else 1))
        is_over = not self._sampler.living and self._read_at == t
        self.due = math.inf if is_over else self._next_reading()
        return found

    def is_short_of_cpu(self) -> bool:
        """Say whether its next reading has to wait for CPU time, and so is not worth a wake-up."""
        return self.due <= self._cpu.ready_at

    def _next_reading(self) -> float:
        gap = max(_GAP_SHARE * (self._read_at - self._changed_at), _SHORTEST_GAP_SECONDS)
        affordable = max(self._read_at + gap, self._cpu.ready_at)
        return min(affordable, self._read_at + _LONGEST_GAP_SECONDS)

    def _read(self, t: float) -> list[LimitUse]:
        # A cgroup's count of refusals outlasts the process that was refused.
        left, of_processes = self._processes.cgroups, self._processes.uses(t)
        has_changed = self._host.read(t, list(self._sampler.living))
        nearest: dict[object, LimitUse] = {
            key: replace(last, t=t, used=0, name=None) for key, last in self._written.items()
        }
        for use in itertools.chain(
            of_processes,
            self._controller.read(t, left | self._processes.cgroups),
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
