"""The highest of the looks at the job, and a bound on what fell between them."""

import collections
import heapq
import os
from typing import NamedTuple

from hostforensics.recorder.watch import sharing
from hostforensics.recorder.watch.members import Member, Members
from hostforensics.recorder.watch.sharing import Held
from hostforensics.records.watched_job import WORKER_SHARE, JobPeak, Running
from hostforensics.util.units import GIB

# A burst of this length is to be measured. One can hide in a longer gap between two looks.
BURST_SECONDS = 0.1
# About as fast as one process can fault memory in.
_FASTEST_BYTES_PER_SECOND = 2 * GIB
_CPUS = os.cpu_count() or 1
_MOST_DOUBTS, _MOST_UNSEEN, _MOST_NAMES = 32, 64, 10
# A step that was last seen within this factor of the kernel's mark is the one that set it.
SAME_PROCESS = 1.5


class _Doubt(NamedTuple):
    """Processes that ended between two looks: the last size of each, and what it may have added."""

    most_bytes: int
    total_bytes: int
    ended: list[tuple[int, int]]

    def given(self, largest_bytes: int) -> int:
        """Return the bound, once it is known that no process was larger than this."""
        added = (min(extra, max(largest_bytes - rss, 0)) for rss, extra in self.ended)
        return min(self.total_bytes + sum(added), self.most_bytes)


class Peak:
    """`record` is the peak so far."""

    def __init__(self, members: Members) -> None:
        self._members = members
        self.record = JobPeak(0, 0)
        self._most = self._last_total = self._last_unsure = 0
        self._last_t = 0.0
        self._doubts: list[_Doubt] = []

    def see(self, now: float, held: Held, tmpfs_bytes: int, unsure_bytes: int) -> None:
        """Take in a look. `unsure_bytes` may have been held besides."""
        total, living = sum(held) + tmpfs_bytes, self._members.living.values()
        # The kernel's mark shows how far a process rose between two looks.
        spikes = {
            each: min(each.mark - each.rss, self._last_total + each.mark - each.last_rss - total)
            for each in living
            if each.mark_rose and each.mark > each.rss and not each.is_fork
        }
        spiker = max(spikes, key=spikes.__getitem__, default=None)
        spike = max(spikes[spiker], 0) if spiker else 0
        if total + spike > self.record.peak_bytes:
            parts = sharing.shares(living, held)
            if spiker:
                parts[spiker] += spike
            self.record = JobPeak(
                now, total + spike, None, round(now, 3), _running(parts), held.file, tmpfs_bytes
            )
        unseen = sum(each.mark - each.rss for each in living if each.mark_rose)
        self._most = max(self._most, total + unseen + sum(each.swap for each in living))
        self._doubt_the_ended(now - self._last_t, total)
        self._last_t, self._last_total, self._last_unsure = now, total, unsure_bytes

    def allow_for(self, unseen_bytes: int) -> None:
        """Note that this much may have been held besides, before the look that is under way."""
        if unseen_bytes:
            held = sum(each.rss for each in self._members.new) + self._last_total
            self._most = max(self._most, held + unseen_bytes)

    def _doubt_the_ended(self, gap: float, total: int) -> None:
        gone = self._members.gone
        if gone:
            # Only now is it too late to find out.
            self._most = max(self._most, self._last_total + self._last_unsure)
        ended = [(each.rss, int(max(each.bytes_per_second, 0) * gap)) for each in gone]
        most = self._last_total + sum(extra for _, extra in ended)
        if gap > BURST_SECONDS and self._last_t:
            # What was held for a burst's length had the rest of the gap in which to grow.
            each_bytes = int(_FASTEST_BYTES_PER_SECOND * (gap - BURST_SECONDS))
            ended += [(0, 0)] * min(self._members.unseen, _MOST_UNSEEN)
            ended = [(rss, extra + each_bytes) for rss, extra in ended]
            most += each_bytes * min(len(ended), _CPUS)
        if most > max(self._most, self.record.peak_bytes):
            heapq.heappush(self._doubts, _Doubt(most, self._last_total, ended))
            if len(self._doubts) > _MOST_DOUBTS:
                heapq.heappop(self._doubts)

    def final(self, now: float, largest_seen: int, mark: int, bound: int) -> JobPeak:
        """Return the peak, given what the kernel kept of the processes that have been waited for.

        The largest of them reached `mark`, and none passed `bound`. Each is zero if unknown.
        """
        record, missed = self.record, max(mark - largest_seen, 0)
        ended = [each.given(bound) if bound else each.most_bytes for each in self._doubts]
        most = max(
            self._most, record.peak_bytes + missed, self._last_total + self._last_unsure, *ended
        )
        if mark > record.peak_bytes:
            if mark <= SAME_PROCESS * largest_seen and record.running:
                record.running[0].bytes += mark - record.peak_bytes
                record.peak_bytes = mark
            else:
                record = JobPeak(now, mark)
        record.t, record.is_final = now, True
        record.most_bytes = None if self._members.has_missed else max(most, mark)
        return record


def _running(parts: dict[Member, int]) -> list[Running]:
    by_name = collections.defaultdict(list)
    for member in parts:
        by_name[member.name].append(member)
    found = []
    for name, members in by_name.items():
        own = [max(each.anon - each.inherited, 0) for each in members if not each.is_parent]
        own = [each for each in own if each >= WORKER_SHARE * max(own)]
        found.append(
            Running(name, len(members), sum(map(parts.__getitem__, members)), len(own), sum(own))
        )
    return heapq.nlargest(_MOST_NAMES, found, lambda each: each.bytes)
