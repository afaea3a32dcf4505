"""Which process runs a test, and how much do it and its children hold? Compilers never count."""

import contextlib
import dataclasses
import os
import re
import time

from hostforensics.collectors.source import Source
from hostforensics.domain import process_kinds
from hostforensics.parsers import counters, process
from hostforensics.parsers.cgroup_path import matches_glob
from hostforensics.parsers.decoding import decode

_LOOK_SECONDS = 0.01
# Looking for new processes takes no more than this share of the time.
_LOOK_SHARE = 0.03
_FORKED_WITHOUT_EXEC = 0x40
_LAUNCHERS = re.compile(
    r"(?:ba|da|z|a)?sh|g?make|ninja|c(?:make|test)|meson|bazel|cargo.*|rustup|go|test2json|vet|tee|cat"
    r"|timeout|env|nice|time|sudo|xargs|stdbuf|docker.*|podman|kubectl|sleep|hf-.*|hostforensics"
)
_COMMANDS = {
    "pytest": re.compile(r"(?:^|[/\0])py\.?test(?:-3)?(?:/__main__\.py)?\0|\0-mpytest\0"),
    "libtest": re.compile(r"^[^\0]*-[0-9a-f]{16}\0"),
    "go": re.compile(r"^[^\0]*\.test\0"),
}
_EXACT = re.compile(r"\0--exact\0([^\0]+)")


@dataclasses.dataclass(eq=False)
class Member:
    """A process that may be a test's."""

    pid: int
    parent: "Member | None"
    fd: int
    name: str = ""
    command: str = ""
    # A fork starts with its parent's pages, which are not its own.
    inherited_bytes: int | None = None
    is_alive: bool = True
    has_test: bool = False
    children: "list[Member]" = dataclasses.field(default_factory=list)

    @property
    def suite(self) -> str:
        """The name of its binary, without the hash that cargo adds."""
        return re.sub(
            r"-[0-9a-f]{16}$|\.test$", "", os.path.basename(self.command.partition("\0")[0])
        )

    @property
    def nextest_name(self) -> str | None:
        """The one test that nextest started it for."""
        match = (
            _EXACT.search(self.command) if self.parent and "nextest" in self.parent.name else None
        )
        return match[1] if match else None


class Family:
    """The job's processes. Without a job, any process that writes to the log stands for it."""

    def __init__(self, recorder: int | None, job_cgroups: list[str], log: str | None) -> None:
        self._recorder, self._job_cgroups, self._log = recorder, job_cgroups, log
        self._source = Source()
        self.members: dict[int, Member] = {}
        self._others: set[int] = set()
        self._newest: int | None = None
        self._due = self._adoption_due = self._unsettled_until = 0.0

    def look(self, at_once: bool = False) -> None:
        """Take in new processes, and the new names of those that may have called exec."""
        start = time.monotonic()
        if start < self._due and not at_once:
            return
        newest = (counters.loadavg(self._source.read("/proc/loadavg") or b"") or (0, None))[1]
        if newest != self._newest or newest is None:
            self._newest, self._unsettled_until = newest, start + 0.2
            listed = set(self._source.pids())
            self._others &= listed
            for pid in sorted(listed - self._others - self.members.keys()):
                self._admit(pid)
        if at_once or start < self._unsettled_until:
            for member in list(self.members.values()):
                self._refresh(member)
        self._due = start + max(_LOOK_SECONDS, (time.monotonic() - start) / _LOOK_SHARE)

    def _stat(self, pid: int) -> tuple[str, list[bytes]]:
        head, _, tail = (self._source.read(f"/proc/{pid}/stat") or b"").rpartition(b")")
        return decode(head.partition(b"(")[2]), tail.split()

    def _admit(self, pid: int, is_adopted: bool = False) -> None:
        fields = self._stat(pid)[1]
        ppid = int(fields[1]) if fields else 0
        parent = self.members.get(ppid)
        cgroup = self._job_cgroups and process.memory_cgroup(
            self._source.read(f"/proc/{pid}/cgroup") or b""
        )
        self._others.add(pid)
        if (
            is_adopted
            or parent
            or ppid == self._recorder
            or (cgroup and matches_glob(self._job_cgroups, cgroup))
        ):
            with contextlib.suppress(OSError):
                member = Member(pid, parent, os.open(f"/proc/{pid}/statm", os.O_RDONLY))
                self.members[pid] = member
                self._others.discard(pid)
                if parent:
                    parent.children.append(member)
                self._refresh(member)

    def _refresh(self, member: Member) -> None:
        name, fields = self._stat(member.pid)
        if not fields or (fields[0] == b"Z" and int(fields[17]) <= 1):
            self._forget(member)
            return
        is_fork = bool(int(fields[6]) & _FORKED_WITHOUT_EXEC)
        if (
            name != member.name
            or not member.command
            or is_fork != (member.inherited_bytes is not None)
        ):
            member.name, member.command = (
                name,
                decode(self._source.read(f"/proc/{member.pid}/cmdline") or b""),
            )
        if not is_fork:
            member.inherited_bytes = None
        elif member.inherited_bytes is None:
            member.inherited_bytes = min(
                self._read(each)[1] for each in (member, member.parent or member)
            )

    def _forget(self, member: Member) -> None:
        if self.members.pop(member.pid, None):
            member.is_alive = False
            os.close(member.fd)
            if member.parent:
                # Its orphans stay in the family.
                member.parent.children = [
                    each for each in member.parent.children if each is not member
                ] + member.children
                for child in member.children:
                    child.parent = member.parent

    def _read(self, member: Member) -> tuple[int, int]:
        """Return its RSS and its anonymous memory."""
        try:
            fields = os.pread(member.fd, 128, 0).split() if member.is_alive else [b"0"] * 3
        except OSError:
            return 0, 0
        return int(fields[1]) * self._source.page_size, (
            int(fields[1]) - int(fields[2])
        ) * self._source.page_size

    def held_bytes(self, root: Member) -> int | None:
        """Return the RSS of a test process and its children, or None once it has ended."""
        total, pending = self._read(root)[0], list(root.children)
        if not total:
            return None
        while pending:
            member = pending.pop()
            if not process_kinds.is_compiler(member.name):
                rss, anon = self._read(member)
                total += (
                    rss if member.inherited_bytes is None else max(anon - member.inherited_bytes, 0)
                )
                pending += member.children
        return total

    def mark_bytes(self, root: Member) -> int:
        """Return the kernel's high-water mark of a process's RSS, over its whole life."""
        match = re.search(rb"VmHWM:\s*(\d+)", self._source.read(f"/proc/{root.pid}/status") or b"")
        return int(match[1]) << 10 if match else 0

    def runs_in_threads(self, root: Member) -> bool:
        """Say whether a libtest binary runs several tests at once, by the rule that it uses."""
        if not _COMMANDS["libtest"].search(root.command):
            return False
        option = re.search(r"\0--test-threads[=\0](\d+)", root.command)
        if option:
            return option[1] != "1"
        environment = b"\0" + (self._source.read(f"/proc/{root.pid}/environ") or b"")
        variable = re.search(rb"\0RUST_TEST_THREADS=(\d+)", environment)
        return variable[1] != b"1" if variable else len(os.sched_getaffinity(0)) > 1

    def thread_names(self, root: Member) -> set[str]:
        """Return the names of its other threads, which libtest takes from the tests."""
        names = (
            self._source.read(name) for name in self._source.glob(f"/proc/{root.pid}/task/*/comm")
        )
        return {decode(name).rstrip("\n") for name in names if name} - {root.name}

    def find(self, runner: str, suite: str | None) -> Member | None:
        """Return the one process that a runner's tests run in, or None if that is not clear."""
        self.look(at_once=True)
        found = self._candidates(runner, suite)
        if self._recorder is None or (not found and self._job_cgroups):
            self._adopt(runner)
            found = self._candidates(runner, suite)
        if len(found) > 1:
            outputs = (
                {self._log}
                if self._log
                else {
                    self._source.link(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd")
                }
            )
            found = [
                each for each in found if self._source.link(f"/proc/{each.pid}/fd/1") in outputs
            ]
        return found[0] if len(found) == 1 else None

    def workers(self) -> list[Member]:
        """Return the processes that could run tests, oldest first."""
        return [
            each
            for each in self.members.values()
            if each.inherited_bytes is None
            and not (_LAUNCHERS.fullmatch(each.name) or process_kinds.is_compiler(each.name))
        ]

    def expect_tests(self) -> None:
        """Output has come. Without a job, look for its writer now: at a test it would be late."""
        start = time.monotonic()
        if self._recorder is None and start >= self._adoption_due and not self.workers():
            self.look(at_once=True)
            self._adopt("custom")
            self._adoption_due = start + (time.monotonic() - start) / _LOOK_SHARE

    def _candidates(self, runner: str, suite: str | None) -> list[Member]:
        workers = self.workers()
        known = [
            each
            for each in workers
            if runner in _COMMANDS and _COMMANDS[runner].search(each.command)
        ]
        if runner == "go":
            workers = known = [
                each for each in known if not suite or each.suite == suite.rpartition("/")[2]
            ] or known[: len(known) == 1]
        chosen = set(known or workers)
        # A script that runs its tests itself is all that there is.
        if not chosen and runner == "custom":
            chosen = {
                each
                for each in self.members.values()
                if each.name.endswith("sh") and each.inherited_bytes is None
            }
        return [each for each in chosen if not _has_ancestor(each, chosen)]

    def _adopt(self, runner: str) -> None:
        for pid in sorted(self._others):
            command = (
                decode(self._source.read(f"/proc/{pid}/cmdline") or b"")
                if runner in _COMMANDS and self._recorder is None
                else ""
            )
            writes_log = (
                self._log is not None and self._source.link(f"/proc/{pid}/fd/1") == self._log
            )
            self._admit(
                pid, is_adopted=writes_log or bool(command and _COMMANDS[runner].search(command))
            )


def _has_ancestor(member: Member, among: set[Member]) -> bool:
    parent = member.parent
    return parent is not None and (parent in among or _has_ancestor(parent, among))
