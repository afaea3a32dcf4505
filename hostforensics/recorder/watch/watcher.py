"""The recorder's side of `hf-watch`, whose reads can wait for a lock of the job's."""

import time
from collections.abc import Callable

from hostforensics.collectors.job.sampler import JobSampler
from hostforensics.collectors.job.tracker import JobTracker
from hostforensics.collectors.refusing_limits.limit_watch import LimitWatch
from hostforensics.collectors.source import Source
from hostforensics.errors import reason
from hostforensics.recorder import channel
from hostforensics.recorder.children import Child, Children
from hostforensics.recorder.options import Options
from hostforensics.recorder.watch import loop, peak
from hostforensics.recorder.watch.size_watch import SizeWatch
from hostforensics.recorder.wrapped_command import Job
from hostforensics.records.measured_tests import TestRun
from hostforensics.records.refusals import LimitUse
from hostforensics.records.stream import Observation
from hostforensics.records.watched_job import JobPeak

_PARTING_SECONDS = 5.0
_SIZE, _LIMITS = "the job's short peaks and steps", "the job's limits"


class Watcher:
    """The recorder's side of `hf-watch`.

    If `hf-watch` does not start, or dies, the polls still measure the job.
    """

    def __init__(
        self,
        options: Options,
        source: Source,
        children: Children,
        job: Job | None,
        clock: Callable[[], float],
        write: Callable[[Observation], None],
    ) -> None:
        self._options, self._source, self._children = options, source, children
        self._job, self._clock, self._write = job, clock, write
        self._child: Child | None = None
        self._channel: channel.Channel[loop.Answer] | None = None
        self._limits: LimitWatch | None = None
        self._is_prepared = self._has_begun = self._has_size = self._takes_polls = False
        self._told: set[int] = set()
        self._task_cgroups: set[str] = set()
        self._peak: JobPeak | None = None
        self._largest_test: TestRun | None = None

    @property
    def fd(self) -> int:
        """The descriptor on which records arrive, or a negative number."""
        return self._channel.fd if self._channel else -1

    def prepare(self) -> None:
        """Start it before the job, which may soon leave no task to spare."""
        self._is_prepared, source, job = True, self._source, self._job
        if job or self._options.pid:
            self._has_size = (native := Source()).is_native
            if not self._has_size:
                why = "/proc is not that of our own pid namespace"
                source.miss(_SIZE, why, "Mount /proc anew.")
            elif not source.is_native:
                source = native
        # A made-up tree has no living process, and so no limits.
        if not (self._has_size or source.is_live):
            return
        self._takes_polls = source is self._source
        cgroups = self._options.job_cgroups if self._takes_polls else []
        sampler = JobSampler(JobTracker(source, self._children.own, bool(job), cgroups))
        self._limits = LimitWatch(sampler) if self._source.is_live else None
        size = SizeWatch(sampler, job.child.pid if job else None) if self._has_size else None
        serve = loop.Loop(self._clock, sampler, size, self._limits).serve
        try:
            self._child, self._channel = channel.start(
                self._children, "hf-watch", serve, loop.Order, loop.Answer
            )
        except OSError as error:
            self._miss(f"its watcher could not be started: {reason(error)}", _SIZE)

    def _miss(self, why: str, *also: str) -> None:
        for what in (*also * self._has_size, *[_LIMITS] * bool(self._limits)):
            self._source.miss(what, why)

    def begin(self, pids: list[int]) -> None:
        """Have it watch these processes, those of the first poll, and all that they start."""
        self._has_begun = True
        if self._channel and self._has_size:
            self._channel.send([[*pids, *sorted(self._told)]])

    def after_poll(self, pids: set[int]) -> None:
        """Pass on the job's processes, since one may join a `--job-cgroup` after its start."""
        if pids and not self._is_prepared:
            self.prepare()
        if self._channel and self._takes_polls:
            if pids - self._told and (self._has_begun or not self._has_size):
                self._channel.send([sorted(pids - self._told)])
            self._told = pids

    def collect(self, seconds: float = 0) -> None:
        """Write what has arrived."""
        for record in self._channel.receive(seconds) if self._channel else ():
            self._write(record)
            if isinstance(record, JobPeak):
                self._peak = record
            elif isinstance(record, LimitUse) and record.cgroup:
                self._task_cgroups.add(record.cgroup)

    def before_reaping(self) -> None:
        """A command that ended too soon for any sample shows its limits until it is reaped."""
        child = self._job and self._job.child
        if self._limits and self._has_size and child and child.status is None and child.has_ended():
            self.collect()
            for record in self._limits.at_end(self._clock(), child.pid, self._task_cgroups):
                self._write(record)

    def finish(self) -> None:
        """End the watch, and write its last records."""
        if not (self._channel and self._child):
            return
        order = loop.Finish()
        if self._job and self._job.child.status is not None:
            order.bound = max(self._job.child.max_rss_bytes, self._children.orphans_rss_bytes)
            order.mark = order.bound if order.bound > self._job.floor_bytes else 0
        self._channel.send([order])
        deadline = time.monotonic() + _PARTING_SECONDS
        while self.fd >= 0 and time.monotonic() < deadline:
            self.collect(deadline - time.monotonic())
        if not self._children.wait_or_kill(self._child, 0 if self.fd >= 0 else 1.0):
            self._miss("its watcher was stuck, or was killed")
        last = self._peak or JobPeak(0, 0)
        largest = order.mark - last.mapped_bytes
        if self._has_size and not last.is_final and largest > last.peak_bytes:
            self._peak = peak.raised(last, largest, None)
            self._peak.t = self._clock()
            self._write(self._peak)

    def note_test(self, test: TestRun) -> None:
        """Tests are sampled more often than the job, so one may show a higher peak."""
        largest = self._largest_test and self._largest_test.peak_bytes
        if (self._job or test.pid in self._told) and (test.peak_bytes or 0) > (largest or 0):
            self._largest_test = test

    def after_tests(self) -> None:
        """Write the peak again, if a test was larger."""
        test, last = self._largest_test, self._peak
        if test and last and (test.peak_bytes or 0) > last.peak_bytes:
            middle = round(test.t + (test.seconds or 0) / 2, 3)
            self._write(peak.raised(last, test.peak_bytes or 0, middle))
