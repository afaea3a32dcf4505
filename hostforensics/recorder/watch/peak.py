"""The job's peak, and a bound on what may have fallen between two samples."""

import heapq
import os
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from hostforensics.collectors.job.process import JobProcess
from hostforensics.collectors.job.sampler import JobSampler
from hostforensics.records.watched_job import JobPeak, JobSample
from hostforensics.util.units import GIB

# A burst of this length is to be measured. One can hide in a longer gap between two samples.
BURST_SECONDS = 0.1
# About as fast as one process can fault memory in.
_FASTEST_BYTES_PER_SECOND = 2 * GIB
_CPUS = os.cpu_count() or 1
_MOST_DOUBTS, _MOST_UNSEEN = 32, 64
# What was last seen within this factor of a later figure is what reached that figure.
SAME_PROCESS = 1.5


class _Doubt(NamedTuple):
    """Processes that ended between two samples: each one's last RSS, and what it may have added."""

    most_bytes: int
    total_bytes: int
    ended: list[tuple[int, int]]

    def given(self, largest_rss_bytes: int) -> int:
        """Return the bound, once it is known that no process was larger than this."""
        added = (min(extra, max(largest_rss_bytes - rss, 0)) for rss, extra in self.ended)
        return min(self.total_bytes + sum(added), self.most_bytes)


class HighestMark(NamedTuple):
    """The highest of the kernel's marks that a sample saw, and its process's size then.

    The mark includes what RSS still lacked of that size, as the process's last mark will.
    """

    rss_bytes: int = 0
    size_bytes: int = 0
    was_mapping_files: bool = False

    def size_at(self, rss_bytes: int) -> int:
        """Return the size of a process that went on to this RSS."""
        unseen = 0 if self.was_mapping_files else max(rss_bytes - self.rss_bytes, 0)
        return self.size_bytes + unseen if rss_bytes else 0


def raised(record: JobPeak, size_bytes: int, t: float | None) -> JobPeak:
    """Return a peak that includes a size which the samples missed, at `t` if that is known."""
    if size_bytes <= record.peak_bytes:
        return record
    most = record.most_bytes and max(record.most_bytes, size_bytes)
    higher = replace(record, peak_bytes=size_bytes, most_bytes=most)
    if size_bytes > SAME_PROCESS * record.peak_bytes or not record.running:
        return replace(higher, peak_t=t, running=[], tmpfs_bytes=0)
    first, *rest = record.running
    first = replace(first, bytes=first.bytes + size_bytes - record.peak_bytes)
    return replace(higher, running=[first, *rest])


class Peak:
    """Tracks the job's peak in `record`, with a bound on what fell between two samples."""

    def __init__(self, sampler: JobSampler) -> None:
        self._sampler = sampler
        self.record, self.highest = JobPeak(0, 0, kernel_bytes=0), HighestMark()
        self._most = self._last_total = self._last_unsure = 0
        self._last_t = 0.0
        self._doubts: list[_Doubt] = []

    def see(
        self,
        now: float,
        total: int,
        unsure_bytes: int,
        describe: Callable[[JobProcess | None, int], JobSample],
    ) -> None:
        """Take in a sample. `describe` adds to it a spike of one process."""
        living, record = self._sampler.living.values(), self.record
        spiker, spike, unseen = None, 0, 0
        for each in living:
            unseen += each.spike + each.swap
            if each.has_changed:
                record.mapped_bytes = max(record.mapped_bytes, each.file - each.locked)
            mark = max(each.mark, each.rss + each.uncounted) if each.mark_rose else 0
            if mark > self.highest.rss_bytes:
                self.highest = HighestMark(mark, each.size + each.spike, each.is_mapping_files)
            if each.spike and not each.is_fork:
                # The others may have been as they are now, or as they were at the sample before.
                rise = min(self._last_total + each.size - each.last_size - total, 0) + each.spike
                spiker, spike = (each, rise) if rise > spike else (spiker, spike)
        if total + spike > record.peak_bytes:
            sample = describe(spiker, spike)
            record.peak_bytes, record.peak_t = sample.size_bytes, sample.t
            record.running, record.tmpfs_bytes = sample.running, sample.tmpfs_bytes
            record.t, record.kernel_bytes = sample.t, sample.kernel_bytes
        self._most = max(self._most, total + unseen)
        self._doubt_the_ended(now - self._last_t)
        self._last_t, self._last_total, self._last_unsure = now, total, unsure_bytes

    def see_no_change(self, now: float) -> None:
        """Take in a sample that is the same as the last."""
        if now - self._last_t > BURST_SECONDS:
            self._doubt_the_ended(now - self._last_t)
        self._last_t = now

    def allow_for(self, unseen_bytes: int) -> None:
        """Note that this much may have been held besides, before the sample that is under way."""
        if unseen_bytes:
            held = sum(each.size for each in self._sampler.new) + self._last_total
            self._most = max(self._most, held + unseen_bytes)

    def _doubt_the_ended(self, gap: float) -> None:
        gone = self._sampler.gone
        if gone:
            # An exited process can no longer be measured, so its unmeasured share joins the bound.
            self._most = max(self._most, self._last_total + self._last_unsure)
        ended = [(each.rss, int(max(each.bytes_per_second, 0) * gap)) for each in gone]
        most = self._last_total + sum(extra for _, extra in ended)
        if gap > BURST_SECONDS and self._last_t:
            # A burst could have grown, unseen, for the rest of this gap.
            each_bytes = int(_FASTEST_BYTES_PER_SECOND * (gap - BURST_SECONDS))
            ended += [(0, 0)] * min(self._sampler.tracker.unseen, _MOST_UNSEEN)
            ended = [(rss, extra + each_bytes) for rss, extra in ended]
            most += each_bytes * min(len(ended), _CPUS)
        if most > max(self._most, self.record.peak_bytes):
            heapq.heappush(self._doubts, _Doubt(most, self._last_total, ended))
            if len(self._doubts) > _MOST_DOUBTS:
                heapq.heappop(self._doubts)

    def final(self, now: float, mark: int, bound: int) -> JobPeak:
        """Return the peak, given what the kernel kept of the processes that have been waited for.

        The largest of them reached an RSS of `mark`, and none passed `bound`. Zero is unknown.
        """
        record, largest = self.record, self.highest.size_at(mark)
        missed = max(largest - self.highest.size_bytes, 0)
        ended = [each.given(bound) if bound else each.most_bytes for each in self._doubts]
        most = max(
            self._most, record.peak_bytes + missed, self._last_total + self._last_unsure, *ended
        )
        record.t, record.is_final = now, True
        record.most_bytes = None if self._sampler.has_missed else max(most, largest)
        return raised(record, largest, None)
