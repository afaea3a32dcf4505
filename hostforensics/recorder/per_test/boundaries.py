"""From a runner's events and from samples of memory, to a record for each test."""

import dataclasses
import itertools
import math

from msgspec.structs import replace

from hostforensics.collectors.job.process import JobProcess
from hostforensics.parsers.runners import Event
from hostforensics.recorder.per_test.runner_processes import RunnerProcesses
from hostforensics.records.measured_tests import TestRun, Unmeasured
from hostforensics.util.units import MIB

# Its boundaries reach us with a delay of this order, so a shorter test cannot be told apart.
SHORTEST_SECONDS = 0.01
_THREADS_SECONDS = 0.05
_FIRST_NOTE_SECONDS, _NOTE_SECONDS = 0.2, 2.0
# These run one test at a time in a process, and a verdict without a name may be a test's own print.
_SERIAL = ("libtest", "gtest")
_LONGEST_NAME = 1000
_MOST_OPEN, _MOST_WAITING = 5000, 8


@dataclasses.dataclass(eq=False)
class _Test:
    record: TestRun
    root: JobProcess | None
    start: int = 0
    peak: int = 0
    seen_at: float = 0.0
    note_at: float = 0.0
    unmeasured: Unmeasured | None = None
    # False while it is paused, or over though its verdict has yet to come.
    is_active: bool = True
    # The test before it, if memory was moving when their boundary was read.
    blurred_with: TestRun | None = None
    # pytest-xdist names the worker only at a test's end, so it is measured in each candidate.
    rivals: "list[_Test]" = dataclasses.field(default_factory=list)


class TestMeter:
    """Makes a record of each test from a runner's events and samples of memory.

    Times are seconds of the recording. Finished records gather in `records`.
    """

    def __init__(self, processes: RunnerProcesses) -> None:
        self.processes, self._ids = processes, itertools.count()
        self.records: list[TestRun] = []
        self._open: dict[tuple[str | None, str], _Test] = {}
        # The latest test of a runner whose verdicts have no names, until the next one starts.
        self._latest: _Test | None = None
        self._roots: dict[tuple[str, str | None], JobProcess | None] = {}
        self._held: dict[JobProcess, int] = {}
        self._of_own_process: dict[JobProcess, _Test] = {}
        self._last_closed: dict[int | None, TestRun] = {}
        self._with_test: set[JobProcess] = set()
        self._threads: set[str] = set()
        self._is_threaded = False
        self._threads_due = self._sought_at = self._boundary_at = -math.inf

    @property
    def is_busy(self) -> bool:
        """Whether samples are wanted often."""
        return bool(self._open) or any(
            "nextest" in each.name for each in self.processes.living.values()
        )

    def _root(self, runner: str, suite: str | None, now: float) -> JobProcess | None:
        root = self._roots.get((runner, suite))
        is_gone = root is None or self.processes.size_bytes(root) is None
        # A replayed or buffered log names thousands of tests whose process is long gone.
        if is_gone and (
            root or (runner, suite) not in self._roots or now - self._sought_at > SHORTEST_SECONDS
        ):
            root = self._roots[runner, suite] = self.processes.find(runner, suite)
            self._sought_at = now
            if runner == "libtest" and root:
                self._is_threaded = self.processes.runs_in_threads(root)
        return root

    def _settled_bytes(self, root: JobProcess) -> int | None:
        """By the time that a boundary is read the next test has begun, so look just before too."""
        now = self.processes.size_bytes(root)
        return now and min(now, self._held.get(root, now))

    def handle(self, event: Event, now: float) -> None:
        """Take an event that has just been read."""
        if now != self._boundary_at:
            self._boundary_at = now
            self.processes.sample({each.root for each in self._active() if each.root})
            for each in self._active():
                self._take_spike(each)
        is_nextest = any("nextest" in each.name for each in self.processes.living.values())
        name = (event.name or "")[:_LONGEST_NAME]
        if is_nextest and event.runner == "libtest":
            return  # It is the output of a test that has a process of its own.
        if event.kind == "start" and len(self._open) < _MOST_OPEN:
            self._start(event, name, now)
        elif event.kind == "end":
            self._end(event, name, now)
        elif event.kind == "all-over":
            for over in [
                each for each in self._open.values() if each.record.runner == event.runner
            ]:
                if over.record.outcome == "running":
                    over.record.outcome = "unknown"  # Its verdict had a form that we do not know.
                self._close(over, now)
        elif event.kind == "summary":
            self._close_latest(event.runner, now, is_over=event.runner == "libtest")
            self._threads = set()
            if event.runner == "libtest":
                self._root("libtest", None, now)
        elif test := self._open.get((event.suite, name)):
            self._rest(test, now)
            if event.kind == "resume" and not test.is_active and test.record.end_bytes is None:
                self._begin(test, now)
            elif event.kind == "pause":
                test.record.end_bytes = None

    def _start(self, event: Event, name: str, now: float) -> None:
        if event.runner == "pytest" and self._goes_on(name):
            return
        self._close_latest(event.runner, now, is_over=event.runner in _SERIAL)
        if again := self._open.get((event.suite, name)):
            self._close(again, now)
        root = self._root(event.runner, event.suite, now)
        suite = event.suite or (
            self.processes.suite(root)
            if root and event.runner in ("libtest", "gtest", "go")
            else None
        )
        test = _Test(
            TestRun(
                now,
                next(self._ids),
                name,
                event.runner,
                "running",
                suite=suite,
                pid=root.pid if root else None,
            ),
            root,
        )
        # Go gives the verdicts of subtests only after their parent's.
        for other in self._open.values() if event.runner == "go" and "/" in name else ():
            if other.root is root and other.record.name.startswith(name.rpartition("/")[0] + "/"):
                self._rest(other, now)
        if event.runner == "pytest" and (workers := self._free_workers(root)):
            trials = [_Test(replace(test.record, pid=each.pid), each) for each in workers]
            for each in trials:
                self._begin(each, now, is_alone=True)
            test, trials[0].rivals = trials[0], trials[1:]
        else:
            self._begin(test, now)
        # With several threads, libtest prints each line only when its test is over.
        if event.runner == "libtest" and self._is_threaded:
            test.unmeasured = "overlapped"
        self._open[event.suite, name] = self._latest = test

    def _free_workers(self, pytest: JobProcess | None) -> list[JobProcess]:
        """Return the workers of pytest-xdist that are not known to be running a test."""
        workers = [each for each in self.processes.xdist_workers(pytest) if each.is_alive]
        busy = {each.root for each in self._open.values() if not each.rivals}
        return [each for each in workers if each not in busy] or workers

    def _settle_worker(self, test: _Test, number: int) -> None:
        """Keep the figures from the worker that ran a test, which ran no other meanwhile."""
        workers = self.processes.xdist_workers(self._roots.get(("pytest", None)))
        worker = workers[number] if number < len(workers) else None
        self._latest = None  # It may be one of the trials that are dropped here.
        for key, other in list(self._open.items()):
            trials = [other, *other.rivals]
            kept = [each for each in trials if (each.root is worker) == (other is test)]
            if kept:
                self._open[key], kept[0].rivals = kept[0], kept[1:]
            elif other is test:
                test.unmeasured, test.rivals = "no-process", []

    def _goes_on(self, name: str) -> bool:
        """pytest repeats a test's name for each of its subtests, and for the verdict after them."""
        test = self._open.get((None, name))
        if test is None or test.record.outcome != "running":
            return False
        self._latest = test
        return test.root is None or self.processes.size_bytes(test.root) is not None

    def _begin(self, test: _Test, now: float, is_alone: bool = False) -> None:
        start = self._settled_bytes(test.root) if test.root else None
        test.record.t = test.seen_at = now
        test.is_active, test.note_at = True, now + _FIRST_NOTE_SECONDS
        if test.root is None or start is None:
            test.unmeasured = "no-process"
            return
        test.start = test.peak = start
        before = self._last_closed.get(test.root.pid)
        is_moving = self._held.get(test.root) != self.processes.size_bytes(test.root)
        test.blurred_with = before if is_moving else None
        for other in () if is_alone else self._open.values():
            if (
                other is not test
                and other.is_active
                and other.root is test.root
                and not test.record.name.startswith(other.record.name + "/")
            ):
                test.unmeasured = other.unmeasured = "overlapped"

    def _rest(self, test: _Test, now: float) -> None:
        """Stop measuring a test, and take its last figures."""
        if test.is_active:
            test.is_active = False
            end = self._settled_bytes(test.root) if test.root else None
            test.record.end_bytes = end
            test.record.seconds = round(
                (now if end or not test.root else test.seen_at) - test.record.t, 4
            )

    def _take_spike(self, test: _Test) -> None:
        """The kernel's mark shows a peak that is over. A rising one may be the next test's."""
        if test.root and test.root.spike > MIB and (held := self.processes.size_bytes(test.root)):
            test.peak = max(test.peak, held + test.root.spike)

    def _end(self, event: Event, name: str, now: float) -> None:
        if event.name is None:
            if self._latest and self._latest.record.runner == event.runner:
                self._latest.record.outcome = event.outcome
                if event.runner == "custom":
                    self._close(self._latest, now)
            return
        if event.worker is not None and (test := self._open.get((None, name))):
            self._settle_worker(test, event.worker)
        test = self._open.get((event.suite, name))
        if event.runner == "nextest":
            test = self._of_nextest(event, name)
        if test is None:
            record = TestRun(
                max(now - (event.seconds or 0), 0),
                next(self._ids),
                name,
                event.runner,
                event.outcome,
                event.seconds,
                event.suite,
            )
            self.records.append(
                replace(
                    record,
                    unmeasured="too-short"
                    if (event.seconds or 0) < 10 * SHORTEST_SECONDS
                    else "no-process",
                )
            )
            return
        test.record.outcome = event.outcome
        self._close(test, now, event.seconds)

    def _of_nextest(self, event: Event, name: str) -> _Test | None:
        named = [each for each in self._of_own_process.values() if each.record.name == name]
        binary = (event.suite or "").rpartition("/")[2].rpartition("::")[2].replace("-", "_")
        test = min(named, key=lambda each: each.record.suite != binary, default=None)
        if test:
            test.record.suite = event.suite
        return test

    def _close_latest(self, runner: str, now: float, is_over: bool) -> None:
        test = self._latest
        if test and test.record.runner == runner and (is_over or test.record.outcome != "running"):
            self._close(test, now)

    def _close(self, test: _Test, now: float, stated_seconds: float | None = None) -> None:
        self._rest(test, now)
        self._open = {key: each for key, each in self._open.items() if each is not test}
        self._of_own_process = {
            key: each for key, each in self._of_own_process.items() if each is not test
        }
        self._latest = None if self._latest is test else self._latest
        record, seconds = test.record, test.record.seconds or 0
        if test.rivals:
            test.unmeasured, record.pid = "no-process", None
        if record.outcome == "running":
            record.outcome = "killed" if test.root and record.end_bytes is None else "unknown"
        if record.runner == "libtest" and test.unmeasured == "overlapped":
            record.seconds = None
        elif seconds < SHORTEST_SECONDS and record.outcome != "killed":
            test.unmeasured = "too-short"
        # The runner's own figure gives away output that was held back.
        if (
            stated_seconds is not None
            and stated_seconds > 2 * seconds + 0.1
            and test.unmeasured != "overlapped"
            and record.runner != "nextest"
        ):
            test.unmeasured = "no-process"
        if stated_seconds and test.unmeasured:
            record.seconds = stated_seconds
        self._sharpen_start(test)
        self.records.append(self._measured(test))
        if test.root and test.root.is_alive and record.runner != "nextest":
            self._last_closed[record.pid] = self.records[-1]

    def _sharpen_start(self, test: _Test) -> None:
        """Lower a start that exceeds the previous start and this end: it caught a spike."""
        before, end = test.blurred_with, test.record.end_bytes
        if before and before.start_bytes and end and not test.unmeasured:
            level = max(before.start_bytes, end)
            if level < test.start:
                test.start = level
                # A later record of the same id replaces the earlier one.
                self.records.append(
                    replace(before, end_bytes=min(before.end_bytes or level, level))
                )

    @staticmethod
    def _measured(test: _Test) -> TestRun:
        if unmeasured := test.unmeasured or ("no-process" if test.rivals else None):
            return replace(test.record, end_bytes=None, unmeasured=unmeasured)
        return replace(test.record, start_bytes=test.start, peak_bytes=test.peak)

    def _active(self) -> list[_Test]:
        tests = (*self._open.values(), *self._of_own_process.values())
        return [each for test in tests if test.is_active for each in (test, *test.rivals)]

    def sample(self, now: float) -> None:
        """Measure every test that is running."""
        processes = self.processes
        if not processes.is_due():
            return
        processes.sample()
        self._find_nextest_tests(now)
        tests = self._active()
        roots = {each.root for each in tests}.union(self._roots.values())
        roots.update(processes.xdist_workers(self._roots.get(("pytest", None))))
        if tests:
            processes.read_shares()
        else:  # A process's first test needs a sample from before its start, too.
            roots.update(processes.possible_runners()[-_MOST_WAITING:])
        self._held = {root: held for root in roots if root and (held := processes.size_bytes(root))}
        for test in tests:
            if test.root and (held := self._held.get(test.root)):
                test.peak, test.seen_at = max(test.peak, held + test.root.spike), now
        for test in (*self._open.values(), *self._of_own_process.values()):
            if test.is_active and test.root in self._held and now >= test.note_at:
                test.note_at, seconds = now + _NOTE_SECONDS, round(now - test.record.t, 4)
                self.records.append(replace(self._measured(test), seconds=seconds))
        root = self._roots.get(("libtest", None))
        if self._is_threaded and root and root in self._held and now >= self._threads_due:
            self._threads_due, self._threads = now + _THREADS_SECONDS, processes.thread_names(root)

    def _find_nextest_tests(self, now: float) -> None:
        """Each has a process of its own, so it starts from nothing."""
        self._with_test = {each for each in self._with_test if each.is_alive}
        for process in self.processes.living.values():
            if process not in self._with_test and (name := self.processes.nextest_name(process)):
                self._with_test.add(process)
                record = TestRun(now, next(self._ids), name, "nextest", "running", pid=process.pid)
                record.suite = self.processes.suite(process)
                test = _Test(record, process, seen_at=now, note_at=now + _FIRST_NOTE_SECONDS)
                self._of_own_process[process] = test

    def distrust(self) -> None:
        """The output was held up, so the boundaries of the tests that are open came too late."""
        for test in (each for open_ in self._open.values() for each in (open_, *open_.rivals)):
            test.unmeasured = test.unmeasured or "no-process"

    def finish(self, now: float) -> None:
        """Close all that is open.

        Of libtest's parallel tests, only the threads' names are known.
        """
        self.processes.sample()
        for test in [*self._open.values(), *self._of_own_process.values()]:
            self._close(test, now)
        root = self._roots.get(("libtest", None))
        if root and self._is_threaded and self.processes.size_bytes(root) is None:
            for name in sorted(self._threads):
                cut = "…" if len(name) == 15 else ""
                self.records.append(
                    TestRun(
                        now,
                        next(self._ids),
                        name + cut,
                        "libtest",
                        "killed",
                        pid=root.pid,
                        unmeasured="overlapped",
                    )
                )
