"""Which of the job's processes runs a test, and what do it and its children hold?"""

import collections
import os
import re
import time
from collections.abc import Container, Iterable

from hostforensics.collectors.job import size
from hostforensics.collectors.job.process import JobProcess
from hostforensics.collectors.job.sampler import JobSampler, living_ancestor
from hostforensics.domain import process_kinds
from hostforensics.parsers.decoding import decode
from hostforensics.util.token_bucket import TokenBucket
from hostforensics.util.units import MIB

# The shares of a CPU for the samples, for the exact shares of forks, and for searching /proc.
# A short test needs its shares at once, so those may take so many seconds in a row.
_SAMPLE_CPU, _SHARES_CPU, _SEARCH_CPU = 0.1, (0.03, 0.25), 0.03
# The exact shares are read if they could add this share of the job's size, and a MiB.
_NOTABLE_SHARE = 0.03
_LAUNCHERS = re.compile(
    r"(?:ba|da|z|a)?sh|g?make|ninja|c(?:make|test)|meson|bazel|cargo.*|rustup|go|test2json|vet|tee|cat"
    r"|timeout|env|nice|time|sudo|xargs|stdbuf|docker.*|podman|kubectl|sleep"
)
_COMMANDS = {
    "pytest": re.compile(r"(?:^|[/\0])py\.?test(?:-3)?(?:/__main__\.py)?\0|\0-mpytest\0"),
    "libtest": re.compile(r"^[^\0]*-[0-9a-f]{16}\0"),
    "go": re.compile(r"^[^\0]*\.test\0"),
}
_EXACT = re.compile(r"\0--exact\0([^\0]+)")
# How execnet starts a worker of pytest-xdist, and the title that the worker may then take.
_XDIST_WORKER = re.compile(
    r"\0import sys;exec\(eval\(sys\.stdin\.readline\(\)\)\)\0|^\[pytest-xdist"
)


class RunnerProcesses:
    """Finds and measures the processes that run tests.

    Without a command, any process that writes to the log stands for the job.
    """

    def __init__(self, sampler: JobSampler, has_command: bool, log: str | None) -> None:
        self._sampler, self._source, self.living = sampler, sampler.source, sampler.living
        self._has_command, self._log, self._meter = has_command, log, size.SizeMeter(sampler)
        self._cpu, self._search_cpu = TokenBucket(_SAMPLE_CPU), TokenBucket(_SEARCH_CPU)
        self._shares_cpu = TokenBucket(*_SHARES_CPU)
        # Each one's command line, with the name and the state that it had when that was read.
        self._commands: dict[JobProcess, tuple[str, bool, str]] = {}
        self._children: dict[JobProcess | None, list[JobProcess]] = {}
        # The workers of each pytest, in the order of their ids. One that crashed keeps its place.
        self._xdist: dict[JobProcess | None, list[JobProcess]] = {}

    def is_due(self) -> bool:
        """Say whether another sample can be afforded."""
        return time.monotonic() >= self._cpu.ready_at

    def sample(self, roots: Container[JobProcess] = (), named: Iterable[int] = ()) -> None:
        """Read the job's processes, and the `roots` in full."""
        now, began, sampler = time.monotonic(), time.thread_time(), self._sampler
        sampler.sample(now, named, roots)
        self._meter.follow()
        for each in sampler.gone:
            self._commands.pop(each, None)
            self._xdist.pop(each, None)
        if sampler.new or sampler.gone:
            self._children = collections.defaultdict(list)
            for each in self.living.values():
                self._children[living_ancestor(each)].append(each)
        for each in self.living.values():
            if each.has_changed and not each.is_fork:
                self.command(each)
        self._cpu.spend(now, time.thread_time() - began)

    def read_shares(self) -> None:
        """Read what forks share, if that matters and can be afforded."""
        now, began, held = time.monotonic(), time.thread_time(), size.size_of(self.living.values())
        is_notable = self._meter.doubt_bytes(held) > _NOTABLE_SHARE * sum(held) + MIB
        if is_notable and now >= self._shares_cpu.ready_at:
            self._meter.read_shares()
            self._shares_cpu.spend(now, time.thread_time() - began)

    def size_bytes(self, root: JobProcess) -> int | None:
        """Return the size of a process and its descendants, or None once it has ended.

        Compilers never count.
        """
        family = [root]
        for each in family:
            children = self._children.get(each, ())
            family += [child for child in children if not process_kinds.is_compiler(child.name)]
        return sum(size.size_of(family)) if root.is_alive else None

    def command(self, process: JobProcess) -> str:
        """Return a process's arguments, each followed by a NUL."""
        name, was_fork, command = self._commands.get(process, ("", True, ""))
        if process.is_alive and not (
            command and (name, was_fork) == (process.name, process.is_fork)
        ):
            command = decode(process.read("cmdline") or b"")
            self._commands[process] = process.name, process.is_fork, command
            if not process.is_fork and _XDIST_WORKER.search(command):
                known = self._xdist.setdefault(process.parent, [])
                known += [process] * (process not in known)
        return command

    def xdist_workers(self, pytest: JobProcess | None) -> list[JobProcess]:
        """Return the workers gw0, gw1 and so on, which pytest-xdist starts one after another."""
        return self._xdist.get(pytest, []) if pytest else []

    def suite(self, process: JobProcess) -> str:
        """Return the name of its binary, without the hash that cargo adds."""
        program = os.path.basename(self.command(process).partition("\0")[0])
        return re.sub(r"-[0-9a-f]{16}$|\.test$", "", program)

    def nextest_name(self, process: JobProcess) -> str | None:
        """Return the one test that nextest started a process for."""
        is_of_nextest = process.parent and "nextest" in process.parent.name and not process.is_fork
        match = _EXACT.search(self.command(process)) if is_of_nextest else None
        return match[1] if match else None

    def runs_in_threads(self, root: JobProcess) -> bool:
        """Say whether a libtest binary runs several tests at once, by the rule that it uses."""
        if not _COMMANDS["libtest"].search(command := self.command(root)):
            return False
        if option := re.search(r"\0--test-threads[=\0](\d+)", command):
            return option[1] != "1"
        variable = re.search(rb"\0RUST_TEST_THREADS=(\d+)", b"\0" + (root.read("environ") or b""))
        return variable[1] != b"1" if variable else len(os.sched_getaffinity(0)) > 1

    def thread_names(self, root: JobProcess) -> set[str]:
        """Return the names of its other threads, which libtest takes from the tests."""
        names = map(self._source.read, self._source.glob(f"/proc/{root.pid}/task/*/comm"))
        return {decode(name).rstrip("\n") for name in names if name} - {root.name}

    def find(self, runner: str, suite: str | None) -> JobProcess | None:
        """Return the one process that a runner's tests run in, or None if that is not clear."""
        found = self._candidates(runner, suite)
        if not self._has_command or (not found and self._sampler.tracker.has_cgroups):
            self._search(runner)
            found = self._candidates(runner, suite)
        if len(found) > 1:
            own = (self._source.link(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd"))
            outputs = {self._log} if self._log else set(own)
            found = [each for each in found if each.link("fd/1") in outputs]
        return found[0] if len(found) == 1 else None

    def possible_runners(self) -> list[JobProcess]:
        """Return the processes that could run tests, oldest first."""
        return [
            each
            for each in self.living.values()
            if not (each.is_fork or _LAUNCHERS.fullmatch(each.name))
            and not process_kinds.is_compiler(each.name)
        ]

    def expect_tests(self) -> None:
        """Output has come. Without a command, find its writer now: at a test it would be late."""
        start = time.monotonic()
        if not (self._has_command or start < self._search_cpu.ready_at or self.possible_runners()):
            self._search("custom")
            self._search_cpu.spend(start, time.monotonic() - start)

    def _candidates(self, runner: str, suite: str | None) -> list[JobProcess]:
        possible, pattern = self.possible_runners(), _COMMANDS.get(runner)
        known = [each for each in possible if pattern and pattern.search(self.command(each))]
        if runner == "go":
            possible = known = [
                each for each in known if not suite or self.suite(each) == suite.rpartition("/")[2]
            ] or known[: len(known) == 1]
        chosen = set(known or possible)
        # A script that runs its tests itself is all that there is.
        if not chosen and runner == "custom":
            chosen = {e for e in self.living.values() if e.name.endswith("sh") and not e.is_fork}
        return [each for each in chosen if not _has_ancestor(each, chosen)]

    def _search(self, runner: str) -> None:
        """Look through all of /proc for the runner, and for what runs in the job's cgroups."""
        tracker, pattern = self._sampler.tracker, not self._has_command and _COMMANDS.get(runner)
        for pid in set(self._source.pids()) - self.living.keys():
            writes_log = self._log and self._source.link(f"/proc/{pid}/fd/1") == self._log
            command = decode(self._source.read(f"/proc/{pid}/cmdline") or b"") if pattern else ""
            is_runner = writes_log or (pattern and pattern.search(command))
            if is_runner and (status := self._source.status(pid)):
                tracker.pids.update(() if tracker.is_ours(pid, status) else [pid])
        if tracker.pids - self.living.keys() or tracker.has_cgroups:
            self.sample(named=tracker.scan())


def _has_ancestor(process: JobProcess, among: set[JobProcess]) -> bool:
    parent = process.parent
    return parent is not None and (parent in among or _has_ancestor(parent, among))
