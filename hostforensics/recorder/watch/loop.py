"""The watcher's loop: when it looks, and how much CPU time it allows itself."""

import math
import time
from collections.abc import Callable, Iterator

from hostforensics.collectors import address_space
from hostforensics.collectors.source import Source
from hostforensics.recorder.watch.members import Members
from hostforensics.recorder.watch.peak import SAME_PROCESS, Peak
from hostforensics.recorder.watch.ram_files import RamFiles
from hostforensics.recorder.watch.sharing import Sharing
from hostforensics.recorder.watch.steps import Steps
from hostforensics.records.composition import InsideScan
from hostforensics.records.watched_job import JobPeak, JobStep
from hostforensics.util.units import MIB

Message = JobPeak | JobStep | InsideScan

# Three looks fall into a burst of 0.1 s. While the job climbs past its peak they come faster,
# since a process often ends at its largest.
_LOOK_SECONDS, _CLIMBING_SECONDS = 0.03, 0.005
# The looks at a job of very many processes are spread out, to take at most this share of a CPU.
_MOST_DUTY = 0.1
# Faster looks and exact readings are paid from an allowance: this share of a CPU, saved up to so
# many seconds. Looking inside the largest processes has another like it.
_EXTRA_DUTY, _MOST_SAVED_SECONDS = 0.005, 0.25
# Those looks are this far apart at first, and at most.
_INSIDE_SECONDS, _LASTING_SECONDS = 0.25, 20
# An error or a rise below this share of the peak is not worth that cost.
_NOTABLE_SHARE = 0.03
# Mapped files are mostly libraries that all share, so a doubt about them weighs less.
_FILE_WEIGHT = 0.2
_SEND_SECONDS = 0.5
# What outlives the command is its work if it is this young, and holds half of the peak, apart from
# a shell's worth. An older one is a daemon that has done its part. A helper ends within the grace.
_LAUNCHED_SECONDS, _SHELL_BYTES, _GRACE_SECONDS = 3, 4 * MIB, 0.3


class _Allowance:
    """CPU time that builds up slowly, and may be spent at once."""

    def __init__(self) -> None:
        self._seconds, self._at = _MOST_SAVED_SECONDS, 0.0

    def has(self, now: float) -> bool:
        self._seconds = min(self._seconds + _EXTRA_DUTY * (now - self._at), _MOST_SAVED_SECONDS)
        self._at = now
        return self._seconds > 0

    def spend(self, seconds: float) -> None:
        self._seconds -= seconds


class Loop:
    """Times are seconds since the recording began."""

    def __init__(self, clock: Callable[[], float], adopter: int | None) -> None:
        """Made before the job starts, so that it knows which pids and files are older."""
        self._clock, self._source = clock, Source()
        self._members = Members(self._source, adopter)
        self._sharing = Sharing(self._source, self._members)
        self._files = RamFiles(self._source, self._members, adopter)
        self._peak, self._steps = Peak(self._members), Steps(self._source)
        self.fds = self._members.fd, self._files.fd
        self._is_attached, self._has_begun = adopter is None, False
        self._allowance, self._inside_allowance = _Allowance(), _Allowance()
        self._began_at = self._next_send = self._next_inside = 0.0
        self._sent_bytes = 0
        self._is_climbing = False

    def look(self, job_pids: list[int]) -> float:
        """Look at the job, and return how long to wait. `job_pids` are those that a poll found."""
        began, now, members = time.thread_time(), self._clock(), self._members
        self._find(job_pids, now)
        self._sharing.follow()
        held = self._sharing.held()
        tmpfs_bytes = self._files.beside(held.shmem, now)
        unsure = self._sharing.unsure(held)
        cost = time.thread_time() - began
        doubt = unsure.anon + unsure.shmem + _FILE_WEIGHT * unsure.file
        doubt += self._sharing.assumed_bytes() if self._sharing.is_stale else 0
        total, peak = sum(held) + tmpfs_bytes, self._peak.record.peak_bytes
        if self._is_worth_more(now, total + doubt - MIB, max(peak, total)):
            self._sharing.measure()
            held = self._sharing.held()
            tmpfs_bytes, unsure = self._files.beside(held.shmem, now), self._sharing.unsure(held)
            self._allowance.spend(time.thread_time() - began - cost)
        self._steps.follow(members)
        unsure_bytes = unsure.anon + unsure.shmem + self._files.unsure_bytes
        self._peak.see(now, held, tmpfs_bytes, unsure_bytes)
        self._allowance.spend(cost if self._is_climbing else 0)
        pace = sum(max(each.bytes_per_second, 0) for each in members.living.values())
        rise = _LOOK_SECONDS * pace + sum(each.rss for each in members.new if not each.is_fork)
        self._is_climbing = self._is_worth_more(now, total + rise, max(peak, total))
        return _CLIMBING_SECONDS if self._is_climbing else max(_LOOK_SECONDS, cost / _MOST_DUTY)

    def disown(self, pid: int) -> None:
        """Note a new process of our own."""
        self._members.disown(pid)

    def _is_worth_more(self, now: float, possible_bytes: float, known_bytes: int) -> bool:
        return possible_bytes > (1 + _NOTABLE_SHARE) * known_bytes and self._allowance.has(now)

    def _find(self, job_pids: list[int], now: float) -> None:
        members = self._members
        if self._has_begun:
            members.look(now)
            # One that only a poll found has its own mark, but children may have come and gone.
            self._peak.allow_for(
                sum(each.children_touched for each in members.adopt(job_pids, now))
            )
            return
        self._has_begun, self._began_at, first = True, now, members.adopt(job_pids, now)
        members.look(now)
        members.new += [each for each in first if each.pid in members.living]
        for each in first:
            # The mark of a process that was running already is from before our time.
            each.mark_rose = not self._is_attached

    def news(self) -> Iterator[Message]:
        """Yield what is due to be written."""
        now = self._clock()
        if now >= self._next_send:
            self._next_send = now + _SEND_SECONDS
            yield from self._steps.take(is_last=False)
            if self._peak.record.peak_bytes > (1 + _NOTABLE_SHARE) * self._sent_bytes:
                self._sent_bytes = self._peak.record.peak_bytes
                yield self._peak.record
        if now >= self._next_inside and not self._is_climbing and self._inside_allowance.has(now):
            yield from self._look_inside(now)

    def _look_inside(self, now: float) -> Iterator[InsideScan]:
        began, living = time.thread_time(), self._members.living
        # The steps of a build come and go, and what they are made of is of little use.
        age = now - self._began_at
        old_enough = max(_INSIDE_SECONDS, min(age / 4, _LASTING_SECONDS))
        pids = address_space.chosen(
            (pid, each.name, each.rss)
            for pid, each in living.items()
            if now - each.started >= old_enough or self._is_attached
        )
        scan = address_space.scan(self._source, round(now, 3), pids, math.inf)
        for each in scan.processes:
            if each.heap and each.heap.runtime == "node":
                each.heap.limit_bytes = self._steps.node_heaps.get(living[each.pid])
        self._inside_allowance.spend(time.thread_time() - began)
        # A long job changes slowly, so the readings thin out as it goes on.
        self._next_inside = now + max(_INSIDE_SECONDS, min(age / 20, _LASTING_SECONDS))
        if scan.processes:
            yield scan

    def last(self, mark: int, bound: int) -> Iterator[Message]:
        """Yield the closing records. `Peak.final` says what the figures are."""
        self.look([])
        launched = self._launched_work(mark) if bound else None
        if self._is_attached:
            yield from self._look_inside(self._clock())
        step = self._steps.largest()
        seen = step.peak_bytes if step else 0
        yield from self._steps.take(is_last=True)
        if step and step.has_ended and seen < mark <= SAME_PROCESS * seen:
            step.own_bytes, step.peak_bytes = step.own_bytes + mark - seen, mark
            step.t, step.seconds = round(step.t, 3), round(step.seconds, 3)
            yield step
        record = self._peak.final(round(self._clock(), 3), seen, mark, bound)
        record.left_running = launched
        yield record

    def _launched_work(self, mark: int) -> str | None:
        """Return the name of what a command that has ended only started, as `job &` does."""
        ended = self._clock()
        while True:
            young = [
                each
                for each in self._members.living.values()
                if not each.is_adopted and each.started > ended - _LAUNCHED_SECONDS
            ]
            peak = max(self._peak.record.peak_bytes, mark)
            if not young or 2 * sum(each.rss for each in young) < peak - _SHELL_BYTES:
                return None
            if self._clock() > ended + _GRACE_SECONDS:
                return max(young, key=lambda each: each.rss).name
            time.sleep(_LOOK_SECONDS)
            self.look([])
