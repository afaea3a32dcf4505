"""The loop that polls, listens and writes, until there is a reason to stop."""

import gc
import math
import os
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from hostforensics.bundle.spool import SUFFIX, SpoolWriter, Storage
from hostforensics.collectors import host as host_facts
from hostforensics.collectors import host_counters
from hostforensics.collectors.job.tracker import JobTracker
from hostforensics.collectors.kmsg import Kmsg
from hostforensics.collectors.source import Source
from hostforensics.collectors.system_log import SystemLog
from hostforensics.errors import reason
from hostforensics.parsers import registry, xid
from hostforensics.parsers.decoding import decode
from hostforensics.recorder import console, host_load, protect
from hostforensics.recorder.attached_exit import AttachedExit
from hostforensics.recorder.channel import wait_for_any
from hostforensics.recorder.children import Children
from hostforensics.recorder.helper_schedule import Helpers
from hostforensics.recorder.live_line import LiveLine
from hostforensics.recorder.names_to_hide import privacy_of
from hostforensics.recorder.options import Options
from hostforensics.recorder.pace import Pace
from hostforensics.recorder.poller import Poller
from hostforensics.recorder.run_tagging import Marks
from hostforensics.recorder.shortage.verdict_so_far import VerdictSoFar
from hostforensics.recorder.signals import STOPPING, Signals
from hostforensics.recorder.termination_message import LastPoll
from hostforensics.recorder.wall_clock import WallClock
from hostforensics.recorder.watch.budget_check import BudgetCheck
from hostforensics.recorder.watch.watcher import Watcher
from hostforensics.recorder.wrapped_command import Job
from hostforensics.records.base import Missing
from hostforensics.records.measured_tests import TestRun
from hostforensics.records.oom import Line, Stamp
from hostforensics.records.session import ClockStep, End, Host, JobSignal, JobStart, KernelLine
from hostforensics.records.stream import Observation
from hostforensics.util import syscalls
from hostforensics.version import __version__

# What only some options need is imported only for them, to start sooner and hold less.
if TYPE_CHECKING:
    from hostforensics.recorder.flight.keeper import Keeper
    from hostforensics.recorder.growth.alerts import GrowthWatch
    from hostforensics.recorder.job_output.follower import Follower
    from hostforensics.recorder.metrics.textfile import Textfile
    from hostforensics.recorder.shortage.stop_below import StopBelow
    from hostforensics.recorder.why.profiler import Profiler

_CLOSE_SECONDS, _FOLLOWER_SECONDS = 30, 10
_PRIVILEGE = "Run collect as root, or with CAP_IPC_LOCK and CAP_SYS_RESOURCE."


def _text(argument: str) -> str:
    return decode(os.fsencode(argument))


class Recorder:
    """One recording, from its first poll until its spool is complete."""

    def __init__(
        self,
        options: Options,
        storage: Storage,
        job: Job | None,
        children: Children,
        signals: Signals,
        marks: Marks,
        follower: "Follower | None",
        budget: BudgetCheck | None,
        attached: Sequence[int] = (),
        keeper: "Keeper | None" = None,
        stopper: "StopBelow | None" = None,
        profiler: "Profiler | None" = None,
    ) -> None:
        self._options, self._storage, self._job = options, storage, job
        self._children, self._signals, self._marks = children, signals, marks
        self._follower, self._attached, self._keeper = follower, attached, keeper
        self._profiler = profiler
        self._stop_requested = self._warned_of_disk = False
        self._source = source = Source(options.root)
        self._tracker = JobTracker(source, children.own, bool(job), options.job_cgroups)
        self._tracker.pids.update(attached)
        self._attached_exit = AttachedExit(options.pid) if options.pid else None
        self._poller = Poller(self._tracker, protect.descriptors_to_hold())
        self._poller.processes.hidden_pid = job.child.pid if job else None
        tree = self._poller.tree
        host = Host(0, 0, options.interval, source.page_size, recorder_version=__version__)
        host_facts.describe(source, host)
        host.label = options.label and _text(options.label)
        host.job_cgroups = list(map(_text, options.job_cgroups))
        host.follows_tests, host.is_profiled = options.tests, options.why
        has_own_name = storage.path != f"{options.output}{SUFFIX}"
        host.is_rotated = has_own_name and job is not None and os.getpid() == 1
        host.cgroup_version = tree.version if tree else None
        host.max_bundle_bytes, host.keep_bytes = (
            options.max_size,
            options.keep_size if keeper else None,
        )
        self._privacy = privacy_of(source, self._poller.processes.job_pids, options.private)
        # This clock goes on through a suspend, which then shows as a gap.
        self._origin = time.clock_gettime(time.CLOCK_BOOTTIME)
        host.started_unix_seconds, host.monotonic_seconds = time.time(), time.monotonic()
        self._host, self._last_poll_t = host, 0.0
        self._wall_clock = WallClock(host.started_unix_seconds, self._now)
        self._kmsg = Kmsg(source, host.monotonic_seconds)
        log = SystemLog(source, host, self._kmsg.problem if self._kmsg.fd is None else None)
        self._helpers = Helpers(
            options, source, host, children, log, tree and tree.folder, self._now
        )
        self._watcher = Watcher(options, source, children, job, self._now, self._write)
        self._pace = Pace(options.interval, adaptive=options.count is None)
        self._spool = SpoolWriter(storage, self._request_stop)
        self._listeners: list[
            Keeper | BudgetCheck | GrowthWatch | Textfile | LastPoll | LiveLine
        ] = []
        self._listeners += filter(None, (keeper, budget))
        if options.termination_log:
            self._listeners.append(LastPoll(options.termination_log, storage.path))
        if not job and os.isatty(2):
            self._listeners.append(LiveLine())
        self._growth: GrowthWatch | None = None
        if keeper or options.textfile or options.on_incident:
            from hostforensics.recorder.growth import alerts

            self._growth = alerts.GrowthWatch(options, source, children, keeper)
            self._listeners.append(self._growth)
        if options.textfile and self._growth:
            from hostforensics.recorder.metrics import textfile

            failures, growing = lambda: self._spool.failures, self._growth.growing
            self._listeners.append(textfile.Textfile(options.textfile, children, failures, growing))
        self._stopper, self._so_far, self._warner = stopper, VerdictSoFar(children), None
        if options.warn or stopper:
            from hostforensics.recorder.shortage.warner import Warner

            self._warner = Warner(source, options.warn)
        self._meter = host_load.Meter(source)

    def run(self, on_first_poll: Callable[[], None]) -> None:
        """Record until the end. Whatever goes wrong, what was written stays in the spool."""
        ending = End(0, "error")
        try:
            self._begin(on_first_poll)
            while (found := self._step()) is None:
                pass
            self._watcher.finish()
            if found.reason != "done" or self._options.count is None:
                self._poll(last=True)
            if self._follower:
                self._follower.finish(self._write, self._origin, _FOLLOWER_SECONDS)
                self._watcher.after_tests()
            if self._profiler:
                self._profiler.finish(self._write)
            self._helpers.finish(self._write, self._last_poll_t)
            if self._options.host_state:
                self._write(
                    self._meter.after(
                        self._now(), found.reason == "job" and not self._options.job_cgroups
                    )
                )
            self._read_kernel_log()
            self._write_missing()
            ending = found
        finally:
            if self._profiler:
                self._profiler.close(is_job_over=False)
            self._so_far.close()
            self._marks.close()
            ending.t = self._now()
            self._write(ending)
            if not self._spool.close(_CLOSE_SECONDS):
                console.warn("the disk is not answering; the last polls may be missing")
            self._warn_of_disk()
            for listener in self._listeners:
                listener.close()
            console.wait_for_background()

    def _now(self) -> float:
        return round(time.clock_gettime(time.CLOCK_BOOTTIME) - self._origin, 3)

    def _request_stop(self) -> None:
        self._stop_requested = True
        self._signals.wake()

    def _write(self, record: Observation) -> None:
        if isinstance(record, TestRun):
            self._watcher.note_test(record)
        if allowed := self._privacy.filter(record):
            self._spool.append(allowed)
            for listener in self._listeners:
                listener.see(allowed)
            if self._warner:
                self._warner.see(allowed)
                # They are made from records that the privacy policy has already passed.
                for warning in self._warner.take_warnings():
                    self._spool.append(warning)

    def _write_missing(self) -> None:
        for missing in self._source.take_missing():
            self._write(missing)

    def _begin(self, on_first_poll: Callable[[], None]) -> None:
        # Objects that exist now are never visited again, so helpers keep sharing their pages.
        gc.freeze()
        syscalls.release_free_memory()
        # A later fork would keep its own copy of all that the polls go on to change.
        self._helpers.start()
        if self._job or self._options.pid:
            self._watcher.prepare()
        if self._profiler:
            self._profiler.prepare(self._now)
        self._write(self._host)  # And again with each full poll, so that no one copy is vital.
        self._poll()
        self._read_kernel_log()
        if self._options.host_state:
            self._write(host_load.before(self._options.host_state))
        if denied := protect.protect():
            text = f"the recorder may not {' or '.join(denied)}"
            if not self._options.looks_back:  # Three polls wait for no shortage.
                console.say_in_background(
                    f"warning: {text}, so it can stall or be killed in a shortage"
                )
                console.wait_for_background()
            self._write(Missing(0, "polls during a severe shortage", text, _PRIVILEGE))
        budget = self._options.fail_above
        if self._job:
            if self._follower:
                self._follower.wait_until_ready()
            command = list(map(_text, self._job.command))
            self._write(JobStart(self._now(), command, self._job.child.pid, budget_bytes=budget))
            self._job.start()
            self._poller.processes.hidden_pid = None
            if self._stopper:
                self._stopper.start(self._signals.wake)
            self._watch([self._job.child.pid])
            self._pace.hurry()
        elif self._options.pid:
            self._write(JobStart(self._now(), [], self._options.pid, True, budget))
            self._watch(list(self._attached))
        safe = self._spool.sync()
        if self._options.detach:
            safe.wait()
            if self._spool.error:
                raise self._spool.error
        on_first_poll()

    def _watch(self, pids: list[int]) -> None:
        self._watcher.begin(pids)
        if self._profiler:
            self._profiler.begin(pids)

    def _step(self) -> End | None:
        """Wait for the next thing to do, and do it. Return the ending once there is one."""
        options, pace = self._options, self._pace
        if options.count is not None and self._poller.count >= options.count:
            return End(0, "done")
        if options.pid and options.pid not in self._tracker.pids:
            return End(0, "job", self._attached_exit.status() if self._attached_exit else None)
        waiting = self._helpers.waiting()
        fds = [self._signals.wake_fd, self._watcher.fd, *(helper.answers for helper in waiting)]
        if self._kmsg.can_wake and self._kmsg.fd is not None:
            fds.append(self._kmsg.fd)
        if self._follower:
            fds.append(self._follower.fd)
        if self._profiler:
            fds.append(self._profiler.fd)
        due = pace.next_poll, pace.next_sample, self._so_far.due, options.duration or math.inf
        seconds = min(due) - self._now()
        ready = wait_for_any(fds, min([seconds, *(helper.seconds_left() for helper in waiting)]))
        if self._kmsg.fd in ready:
            self._read_kernel_log()
        followed = self._follower.collect(self._origin) if self._follower else []
        self._watcher.collect()
        tables = self._profiler.collect() if self._profiler else []
        for record in (*followed, *tables, *self._helpers.collect()):
            self._write(record)
            if isinstance(record, KernelLine):
                self._react_to(record)
        if self._signals.wake_fd in ready and (ending := self._on_wake()):
            return ending
        now = self._now()
        if now >= (options.duration or math.inf):
            return End(0, "done")
        if now >= self._so_far.due:
            self._so_far.print(self._storage.path)
        if pace.next_sample <= now < pace.next_poll:
            pace.sampled(now, host_counters.available_bytes(self._source))
        if now >= pace.next_poll:
            self._poll()
            self._read_kernel_log()
        return None

    def _on_wake(self) -> End | None:
        received = self._signals.take()
        if self._warner and self._options.warn and any(each in STOPPING for each in received):
            self._warner.told_to_stop(self._now())
            self._so_far.ask(self._now())
        if self._stopper and self._stopper.is_waiting_for_poll:
            self._poll()
            self._write(self._stopper.record(self._now()))
        self._watcher.before_reaping()
        self._children.reap()
        if self._job:
            for number in received:
                self._write(JobSignal(self._now(), number))
            if ending := self._job.ending(self._now()):
                self._write(ending)
                if self._stopper:
                    self._stopper.finish()
                return End(0, "job")
        elif received:
            return End(0, "signal")
        return End(0, "finish") if self._stop_requested else None

    def _poll(self, last: bool = False) -> None:
        poller, t = self._poller, self._now()
        if self._keeper:
            self._keeper.turn(self._spool, t)
        poll = poller.poll(t, self._spool.needs_full_poll, last)
        if poll.full:
            self._write(self._host)
        self._write(poll)
        self._write_missing()
        self._marks.note(poll.processes)
        self._last_poll_t = poll.t
        if poller.saw_kill:
            self._spool.sync()
        if (offset := self._wall_clock.step()) is not None:
            self._write(ClockStep(poll.t, offset))
        self._pace.polled(poll, self._now(), poller.closing_in_on_limit)
        self._helpers.after_poll(poll, poller.anon_bytes, poller.saw_kill)
        if self._growth and not (self._job or self._options.pid):
            self._helpers.read_heaps(poll.t, self._growth.heaps_to_read)
        if self._job or self._options.job_cgroups or self._options.pid:
            self._watcher.after_poll(poller.processes.job_pids())
        self._warn_of_disk()

    def _read_kernel_log(self) -> None:
        for line in self._kmsg.read(self._now()):
            self._write(line)
            self._react_to(line)

    def _react_to(self, line: KernelLine) -> None:
        if line.t < 0 or not ("Killed process" in line.text or "NVRM" in line.text):
            return
        if fact := registry.recognise(Line(line.text, Stamp())):
            self._spool.sync()
            self._pace.hurry()
            if xid.may_need_reset(fact.kind, fact.fields, line.text):
                self._helpers.let_go_of_gpus()

    def _warn_of_disk(self) -> None:
        if self._spool.error and not self._warned_of_disk:
            self._warned_of_disk = True
            # This loop must not wait for the disk, so it cannot check what the file still holds.
            console.say_in_background(
                f"warning: cannot write {self._storage.path}: {reason(self._spool.error)}."
                " Recording resumes if the disk does"
            )
