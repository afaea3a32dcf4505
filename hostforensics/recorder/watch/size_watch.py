"""What `hf-watch` makes of each sample: the job's peak, its steps, and its size over time."""

import functools
import math
import os
import time
from collections.abc import Callable, Iterator

from hostforensics.collectors import address_space
from hostforensics.collectors.job import size
from hostforensics.collectors.job.process import JobProcess
from hostforensics.collectors.job.ram_files import RamFiles
from hostforensics.collectors.job.sampler import JobSampler
from hostforensics.domain import heaps
from hostforensics.recorder.watch import series
from hostforensics.recorder.watch.peak import SAME_PROCESS, Peak
from hostforensics.recorder.watch.steps import Steps
from hostforensics.records.composition import InsideScan
from hostforensics.records.watched_job import JobPeak, JobSample, JobStep
from hostforensics.util.token_bucket import TokenBucket
from hostforensics.util.units import MIB

SizeRecord = JobPeak | JobSample | JobStep | InsideScan

# Three samples fall into a burst of 0.1 s. While the job climbs past its peak they come faster,
# since a process often ends at its largest.
_SAMPLE_SECONDS, _CLIMBING_SECONDS = 0.032, 0.005
# Faster samples and exact shares may take this share of a CPU, and so many seconds at once.
# Looking inside the largest processes may take the same.
_EXTRA_CPU = 0.005, 0.25
# Those scans are this far apart at first and at most, and in between by a share of the job's age.
_INSIDE_SECONDS, _LASTING_SECONDS, _GAP_SHARE, _HEAP_GAP_SHARE = 0.25, 20, 1 / 8, 1 / 20
# The last reading of a heap that fills decides whether the process died of it.
_FILLING_HEAP_SECONDS = 1
# An error or a rise below this share of the size is not worth that cost.
_NOTABLE_SHARE = 0.03
_SEND_SECONDS = 0.5
# What outlives the command is its work if it is this young, and holds half of the peak, apart from
# a shell's worth. An older one is a daemon that has done its part. A helper ends within the grace.
_LAUNCHED_SECONDS, _SHELL_BYTES, _GRACE_SECONDS = 3, 4 * MIB, 0.3


class SizeWatch:
    """Derives the job's peak, steps and series from its samples.

    Times are seconds since the recording began.
    """

    def __init__(self, sampler: JobSampler, command_pid: int | None) -> None:
        """Make it in the recorder, before the job starts. With `--pid` there is no command."""
        self._sampler, self._meter = sampler, size.SizeMeter(sampler)
        self._files = RamFiles(sampler, os.getpid() if command_pid else None)
        self._command_pid = command_pid
        self._peak, self._steps, self._series = Peak(sampler), Steps(), series.Series()
        self._cpu, self._inside_cpu = TokenBucket(*_EXTRA_CPU), TokenBucket(*_EXTRA_CPU)
        self._held, self._tmpfs_bytes, self._was_same = size.Size(), 0, False
        self._began_at: float | None = None
        self._next_send = self._next_inside = 0.0
        self._sent_bytes, self._is_climbing = 0, False

    def follow(self, now: float, began_cpu: float) -> float:
        """Take in the sample that began at this CPU time, and return when the next is wanted."""
        sampler, meter, peak = self._sampler, self._meter, self._peak.record.peak_bytes
        if sampler.new or self._began_at is None:
            self._note_adopted(now)
        has_changed = meter.follow()
        held = size.size_of(sampler.living.values()) if has_changed else self._held
        tmpfs_bytes = self._files.beside(held.shmem, now)
        is_same = not has_changed and tmpfs_bytes == self._tmpfs_bytes
        # The first sample without a change still counts, and so does the first of each stretch.
        if is_same and self._was_same and self._series.has_sample:
            self._peak.see_no_change(now)
            return now + _SAMPLE_SECONDS
        cost, total = time.thread_time() - began_cpu, sum(held) + tmpfs_bytes
        possible = total + meter.doubt_bytes(held) - MIB
        # Below the peak only the chart gains, so half of the CPU time is kept back.
        kept_back = 0 if possible > peak else self._cpu.capacity / 2
        if possible > (1 + _NOTABLE_SHARE) * total and self._cpu.balance(now) > kept_back:
            meter.read_shares()
            held = size.size_of(sampler.living.values())
            tmpfs_bytes = self._files.beside(held.shmem, now)
            total = sum(held) + tmpfs_bytes
            self._cpu.spend(now, time.thread_time() - began_cpu - cost)
        self._held, self._tmpfs_bytes = held, tmpfs_bytes
        # Where only CPU time was lacking, the next sample tries again.
        self._was_same = is_same and possible <= (1 + _NOTABLE_SHARE) * total
        describe = functools.partial(self._describe, now, held, tmpfs_bytes)
        self._steps.follow(sampler)
        self._peak.see(now, total, meter.unsure_bytes(held) + self._files.unsure_bytes, describe)
        self._series.see(total, describe)
        self._cpu.spend(now, cost if self._is_climbing else 0)
        pace = sum(max(each.bytes_per_second, 0) for each in sampler.living.values())
        rise = _SAMPLE_SECONDS * pace + sum(each.rss for each in sampler.new if not each.is_fork)
        self._is_climbing = total + rise > (1 + _NOTABLE_SHARE) * max(peak, total)
        self._is_climbing &= self._cpu.balance(now) > 0
        return now + (_CLIMBING_SECONDS if self._is_climbing else _SAMPLE_SECONDS)

    def _note_adopted(self, now: float) -> None:
        adopted = [each for each in self._sampler.new if each.is_adopted]
        if self._began_at is not None:
            # One that only a poll found has its own mark, but children may have come and gone.
            self._peak.allow_for(sum(each.children_touched for each in adopted))
            return
        self._began_at = now
        for each in adopted:
            each.is_adopted = each.pid != self._command_pid
            if each.is_adopted:  # Its mark is from before our time.
                each.mark_rose, each.spike = False, 0

    def _describe(
        self,
        now: float,
        held: size.Size,
        tmpfs_bytes: int,
        spiker: JobProcess | None = None,
        spike: int = 0,
    ) -> JobSample:
        shares = size.shares(self._sampler.living.values(), held)
        if spiker:
            shares[spiker] += spike
        total = sum(held) + tmpfs_bytes + spike
        return JobSample(round(now, 3), total, series.by_name(shares), tmpfs_bytes, held.kernel)

    def news(self, now: float) -> Iterator[SizeRecord]:
        """Yield what is due to be written."""
        yield from self._series.take(now, now - (self._began_at or 0))
        if now >= self._next_send:
            self._next_send = now + _SEND_SECONDS
            yield from self._steps.take(is_last=False)
            if self._peak.record.peak_bytes > (1 + _NOTABLE_SHARE) * self._sent_bytes:
                self._sent_bytes = self._peak.record.peak_bytes
                yield self._peak.record
        if now >= max(self._next_inside, self._inside_cpu.ready_at) and not self._is_climbing:
            yield from self._scan_inside(now)

    def _scan_inside(self, now: float) -> Iterator[InsideScan]:
        began, living = time.thread_time(), self._sampler.living
        # The steps of a build come and go, and what they are made of is of little use.
        age = now - (self._began_at or 0)
        old_enough = max(_INSIDE_SECONDS, min(age / 4, _LASTING_SECONDS))
        pids = address_space.chosen(
            (pid, each.name, each.rss)
            for pid, each in living.items()
            if now - each.started >= old_enough or not self._command_pid
        )
        scan = address_space.scan(self._sampler.source, round(now, 3), pids, math.inf)
        for each in scan.processes:
            if each.heap and each.heap.runtime == "node":
                given = self._steps.node_heaps.get(living[each.pid])
                each.heap.limit_bytes = given or each.heap.limit_bytes
        self._inside_cpu.spend(now, time.thread_time() - began)
        # A long job changes slowly, so the scans thin out. Only they show a heap, so it gets more.
        has_heap = any(each.heap for each in scan.processes)
        gap = age * (_HEAP_GAP_SHARE if has_heap else _GAP_SHARE)
        if any(map(heaps.is_filling, scan.processes)):
            gap = min(gap, _FILLING_HEAP_SECONDS)
        self._next_inside = now + max(_INSIDE_SECONDS, min(gap, _LASTING_SECONDS))
        if scan.processes:
            yield scan

    def last(self, sample: Callable[[], float], mark: int, bound: int) -> Iterator[SizeRecord]:
        """Yield the closing records. `sample` takes one more, and `Peak.final` has the figures."""
        yield from self._series.take(0, 0, is_last=True)
        now, highest = sample(), self._peak.highest
        launched = self._launched_work(sample, now, highest.size_at(mark)) if bound else None
        yield from self._series.take(0, 0, is_last=True)
        if not self._command_pid:
            yield from self._scan_inside(now)
        yield from self._steps.take(is_last=True)
        step = self._steps.largest_by_rss()
        if step and step.has_ended and step.peak_bytes < mark <= SAME_PROCESS * step.peak_bytes:
            unseen = max(highest.size_at(mark) - highest.size_bytes, 0)
            step.own_bytes, step.size_bytes = (
                step.own_bytes + unseen,
                (step.size_bytes or 0) + unseen,
            )
            step.t, step.seconds, step.peak_bytes = round(step.t, 3), round(step.seconds, 3), mark
            yield step
        record = self._peak.final(round(now, 3), mark, bound)
        record.left_running = launched
        yield record

    def _launched_work(self, sample: Callable[[], float], ended: float, largest: int) -> str | None:
        """Return the name of what a command that has ended only started, as `job &` does."""
        now = ended
        while True:
            young = [
                each
                for each in self._sampler.living.values()
                if not each.is_adopted and each.started > ended - _LAUNCHED_SECONDS
            ]
            peak = max(self._peak.record.peak_bytes, largest)
            if not young or 2 * sum(each.size for each in young) < peak - _SHELL_BYTES:
                return None
            if now > ended + _GRACE_SECONDS:
                return max(young, key=lambda each: each.rss).name
            time.sleep(_SAMPLE_SECONDS)
            now = sample()
