"""The loop of `hf-why`. It follows the job's processes, and takes a table as each one grows."""

import concurrent.futures
import dataclasses
import functools
import heapq
import os
import time
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import msgspec

from hostforensics.collectors import address_space
from hostforensics.collectors.job.process import JobProcess
from hostforensics.collectors.job.sampler import JobSampler
from hostforensics.recorder.channel import Channel
from hostforensics.recorder.why import gaps, jvm, preloaded, python_stacks, tools
from hostforensics.recorder.why.growth_steps import GrowthSteps, is_leap
from hostforensics.records.base import Missing
from hostforensics.records.profiles import Profile
from hostforensics.util.token_bucket import TokenBucket
from hostforensics.util.units import MIB

# A list names processes of the job.
Order = list[int] | Literal["finish"]
Answer = Profile | Missing
# The longest that the last tables may take, once the job has ended.
PARTING_SECONDS = 30

_SAMPLE_SECONDS, _FILES_SECONDS = 0.02, 0.2
# A process is profiled from this size, and a fork once it has grown by the second.
_LEAST_BYTES, _LEAST_FORK_BYTES = 28 * MIB, 6 * MIB
# A JVM that has just started has about this size, with nothing in its heap.
_JVM_BYTES = 48 * MIB
# Tools may run for this share of the time, and ahead of it by so many seconds.
_TOOL_SHARE, _TOOL_CREDIT_SECONDS = 0.1, 1.5
# A capture is read at the end anyway, and sooner only in case the recorder dies too.
_CAPTURE_WEIGHT = 3
# Of the processes that have ended and are still to be read, the largest are kept.
_MOST_ENDED = 16
# Captures that could not be read in time go too.
_MOST_FILES = 2
# jcmd may still be printing a table this long after its JVM has ended.
_PRINTING_SECONDS = 1
_MOST_FAILURES = 3
_ERRORS = (tools.ToolFailed, OSError, msgspec.DecodeError)


@dataclasses.dataclass(eq=False)
class _Followed:
    """A process with its profiler. `peak` is its largest size."""

    process: JobProcess
    steps: GrowthSteps
    least: int
    was_fork: bool
    peak: int = 0
    is_looked_into: bool = False
    files: list[preloaded.File] = dataclasses.field(default_factory=list)
    java: jvm.Jvm | None = None
    bursts: python_stacks.Bursts | None = None
    failures: int = 0
    has_table: bool = False
    # Its last table has been asked for.
    is_done: bool = False

    @property
    def is_urgent(self) -> bool:
        """A capture can be read after a kill, but a JVM has to be asked before."""
        if not (self.java and self.java.is_attachable and self.failures < _MOST_FAILURES):
            return False
        return self.java.has_heap_leapt or is_leap(self.steps.size, self.peak)

    @property
    def has_capture(self) -> bool:
        return any(each.python for each in self.files)


class _Task(NamedTuple):
    """A tool that is running. `spent` are the files of which it takes the last tables."""

    of: _Followed
    began: float
    work: concurrent.futures.Future[list[Profile]]
    spent: list[preloaded.File]


class Loop:
    """One slow tool runs at a time, in a thread, so that no process goes unseen meanwhile."""

    def __init__(self, clock: Callable[[], float], sampler: JobSampler, folder: str | None) -> None:
        """`folder` has the preloads' files. With `--pid` there is none."""
        self._clock, self._sampler, self._folder = clock, sampler, folder
        self._followed: dict[int, _Followed] = {}
        self._ended: list[_Followed] = []
        self._time = TokenBucket(_TOOL_SHARE, _TOOL_CREDIT_SECONDS)
        self._stack_time = TokenBucket(_TOOL_SHARE, 2 * _TOOL_CREDIT_SECONDS)
        self._task: _Task | None = None
        self._files_due = 0.0
        # The preloads give Unix times.
        self._origin = time.time() - clock()

    def serve(self, channel: Channel[Order]) -> None:
        """Follow the job from the first order until the last."""
        self._sampler.source.take_missing()  # The recorder writes those from before the fork.
        self._thread = concurrent.futures.ThreadPoolExecutor(1)
        orders = channel.receive(None)
        while channel.fd >= 0 and "finish" not in orders:
            pids = [pid for each in orders if isinstance(each, list) for pid in each]
            channel.send(self._step(pids, is_last=False), wait=True)
            orders = channel.receive(_SAMPLE_SECONDS)
        deadline = time.monotonic() + PARTING_SECONDS
        channel.send(self._step([], is_last=True), wait=True)
        while self._task and channel.fd >= 0 and time.monotonic() < deadline:
            concurrent.futures.wait([self._task.work], _FILES_SECONDS)
            channel.send(self._step([], is_last=True), wait=True)
        if self._task:
            channel.send([gaps.unfinished(self._clock())], wait=True)
        tools.kill_all()

    def _step(self, pids: list[int], is_last: bool) -> Iterator[Answer]:
        now, sampler = self._clock(), self._sampler
        sampler.sample(now, pids)
        if now >= self._files_due or sampler.gone or is_last:
            self._files_due = now + _FILES_SECONDS
            self._open_files()
            yield from self._node_tables()
        self._ended += [self._followed.pop(each.pid) for each in sampler.gone]
        for each in (*self._ended, *(self._followed.values() if is_last else ())):
            if each.java and not (each.java.is_attachable or each.has_table):
                sampler.source.miss(*gaps.failed("jcmd", jvm.NOT_ATTACHABLE))
        self._follow_new(now)
        for each in self._followed.values():
            each.peak = max(each.peak, each.process.size + each.process.swap)
            if not each.is_looked_into and each.peak >= each.least:
                self._look_into(each, now)
            if each.java:
                each.java.read_counters(now)
            if each.bursts and not is_last:
                yield from self._stack(each, each.bursts, now)
        if self._task and self._task.work.done():
            yield from self._collect(self._task, now)
        if self._task and self._task.of.java and not self._task.of.process.is_alive:
            self._give_up(self._task, now)
        self._drop_ended()
        is_urgent = any(each.is_urgent for each in self._followed.values())
        if not self._task and (is_last or is_urgent or self._time.balance(now) > 0):
            self._start_next(now, is_last)
        yield from sampler.source.take_missing()

    def _follow_new(self, now: float) -> None:
        """A fork that runs a program of its own begins anew."""
        for pid, process in self._sampler.living.items():
            known = self._followed.get(pid)
            if known and known.was_fork and process.has_changed:
                process.read_faults()
            if known is None or known.was_fork != process.is_fork:
                inherited = process.size if process.is_fork and not process.is_adopted else 0
                least = inherited + _LEAST_FORK_BYTES if inherited else _LEAST_BYTES
                self._followed[pid] = _Followed(
                    process, GrowthSteps(now, inherited), least, process.is_fork
                )
                self._followed[pid].files = known.files if known else []

    def _open_files(self) -> None:
        every = (*self._followed.values(), *self._ended)
        known = {file.path for each in every for file in each.files}
        for file in preloaded.new_files(self._folder, known) if self._folder else ():
            if each := self._followed.get(file.pid):
                each.files.append(file)
            elif os.path.exists(f"/proc/{file.pid}"):
                os.close(file.fd)  # It began after the last sample.
            else:
                file.close()

    def _node_tables(self) -> Iterator[Profile]:
        for each in self._followed.values():
            for file in each.files:
                yield from () if file.python else file.read(self._origin)

    def _drop_ended(self) -> None:
        """Of a process that has ended, only a capture can still be read."""
        for each in self._followed.values():
            while len(each.files) > _MOST_FILES and not (self._task and self._task.of is each):
                each.files.pop(0).close()
        wanted = [e for e in self._ended if e.has_capture and e.peak >= e.least and not e.is_done]
        kept = heapq.nlargest(_MOST_ENDED, wanted, lambda each: each.peak - each.least)
        for each in list(self._ended):
            if each not in kept and not (self._task and self._task.of is each):
                self._ended.remove(each)
                for file in each.files:
                    file.close()

    def _look_into(self, each: _Followed, now: float) -> None:
        source, process = self._sampler.source, each.process
        each.is_looked_into = True
        self._open_files()
        if each.has_capture:
            return
        if (inside := address_space.read(source, process.pid)) is None:
            if process.read_statm():
                source.miss(*gaps.UNREADABLE)
        elif inside.heap and inside.heap.runtime == "jvm":
            each.java = jvm.Jvm(source, process, now)
            if self._folder:
                each.steps.taken(now, _JVM_BYTES)
        elif inside.heap and not each.files:
            source.miss(*gaps.node_without_preload(is_attached=not self._folder))
        elif inside.language == "python":
            source.miss(*gaps.without_memray(self._folder))
            each.bursts = python_stacks.Bursts(process, source.page_size)

    def _stack(
        self, each: _Followed, bursts: python_stacks.Bursts, now: float
    ) -> Iterator[Profile]:
        if not (
            bursts.is_due(now)
            and each.failures < _MOST_FAILURES
            and self._stack_time.balance(now) > 0
        ):
            return
        try:
            if not (py_spy := python_stacks.find_py_spy()):
                raise tools.ToolStuck("py-spy is not installed")
            if bursts.sample(py_spy):
                each.has_table, process, tool = True, each.process, tools.largest_bytes()
                since = round(process.started, 3)
                yield Profile(
                    self._clock(),
                    process.pid,
                    "python",
                    "py-spy",
                    since,
                    *bursts.table(),
                    tool_bytes=tool,
                )
        except _ERRORS as error:
            self._failed(each, "py-spy", error)
        self._stack_time.spend(now, self._clock() - now)

    def _start_next(self, now: float, is_last: bool) -> None:
        """A process that has ended can grow no more, so it waits for those that live."""
        due = [each for each in self._followed.values() if self._is_due(each, now, is_last)]
        for each in sorted(due or self._ended, key=lambda each: each.steps.size - each.peak):
            if not (tools.has_room() or (is_last and not self._followed)):
                if (each.java or is_last) and not each.has_table:
                    self._sampler.source.miss(*gaps.NO_ROOM)
                return
            each.steps.taken(now, each.peak)
            each.is_done = is_last or not each.process.is_alive
            try:
                if each.java:
                    work = functools.partial(self._histogram, each.java.jcmd(now), each.process)
                else:
                    work = functools.partial(self._captures, list(each.files))
            except _ERRORS as error:
                self._failed(each, "jcmd", error)
                continue
            self._task = _Task(each, now, self._thread.submit(work), each.files[:-1])
            return

    def _is_due(self, each: _Followed, now: float, is_last: bool) -> bool:
        has_given_up = each.failures >= _MOST_FAILURES and not (is_last and each.has_capture)
        if not (each.java or each.has_capture) or has_given_up or each.is_done:
            return False
        # A capture that a new one has followed takes room until it has been read.
        is_due = len(each.files) > 1 or (is_last and each.peak >= each.least)
        has_grown = each.peak >= each.least and each.steps.is_due(now, each.peak)
        if not (java := each.java):
            return is_due or has_grown
        has_grown = java.has_heap_grown(now) or (has_grown and not java.was_garbage)
        return java.is_attachable and (is_due or has_grown or each.is_urgent)

    def _histogram(self, jcmd: str, process: JobProcess) -> list[Profile]:
        table = jvm.histogram(jcmd, process.pid)
        is_older = process.is_adopted and not self._folder
        since, tool = None if is_older else round(process.started, 3), tools.largest_bytes()
        return [
            Profile(
                self._clock(), process.pid, "jvm", "class-histogram", since, *table, tool_bytes=tool
            )
        ]

    def _captures(self, files: list[preloaded.File]) -> list[Profile]:
        return [profile for each in files if each.python for profile in each.read(self._origin)]

    def _collect(self, task: _Task, now: float) -> Iterator[Profile]:
        each, self._task = task.of, None
        self._time.spend(task.began, (now - task.began) * (1 if each.java else _CAPTURE_WEIGHT))
        try:
            yield from (tables := task.work.result())
            if each.java:
                each.java.note_table(tables[0].total_bytes)
            each.has_table, each.failures = True, 0
        except _ERRORS as error:
            self._failed(each, "jcmd" if each.java else "memray", error)
        for file in task.spent:
            each.files.remove(file)
            file.close()

    def _give_up(self, task: _Task, now: float) -> None:
        """A JVM that has ended can give no table, so nothing waits for its jcmd."""
        if now - task.of.process.seen > _PRINTING_SECONDS:
            tools.kill_all()
            if not task.of.has_table:
                self._sampler.source.miss(
                    *gaps.failed("jcmd", "jcmd had not answered when the JVM ended")
                )

    def _failed(self, each: _Followed, tool: gaps.Tool, error: Exception) -> None:
        """A tool fails too if its process ends meanwhile, which is no news."""
        is_hopeless = isinstance(error, tools.ToolStuck)
        each.failures += _MOST_FAILURES if is_hopeless else 1
        is_alive = bool(each.process.read_statm())
        # A capture is read once more at the end.
        if each.is_done if tool == "memray" else is_hopeless or (is_alive and not each.has_table):
            why = (
                str(error)
                if isinstance(error, tools.ToolFailed)
                else f"{tool}'s output could not be read"
            )
            self._sampler.source.miss(*gaps.failed(tool, why))
