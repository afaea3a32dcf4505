"""The job's largest processes, each with its subject."""

import heapq
import itertools
import os
from typing import NamedTuple

from msgspec.structs import replace

from hostforensics.collectors.source import Source
from hostforensics.parsers import arguments as parse
from hostforensics.parsers.decoding import decode
from hostforensics.privacy import command
from hostforensics.recorder.watch.members import Member, Members
from hostforensics.records.watched_job import JobStep
from hostforensics.util.units import MIB

_MOST_STEPS = 64
# The arguments of a process that stays smaller are never read. Shells and `make` are smaller.
_NAMED_FROM_BYTES = 6 * MIB
# A step that goes on is written again each time that it has grown by this factor.
_NOTABLE_GROWTH = 1.2


class _Subject(NamedTuple):
    """A subject that is not yet known to be harmless, with its command and that one's folder."""

    name: str
    words: list[str]
    folder: str
    judged_at_bytes: int


class Steps:
    """A process that runs another program becomes another step."""

    def __init__(self, source: Source) -> None:
        self._source, self._ids = source, itertools.count()
        self._open: dict[Member, JobStep] = {}
        # The program of each open step whose arguments were read, and its limit if it is Node.
        self._programs: dict[Member, str | None] = {}
        self.node_heaps: dict[Member, int | None] = {}
        self._doubtful: dict[Member, _Subject] = {}
        self._written: dict[int, int] = {}
        self._largest: list[tuple[int, int, JobStep]] = []
        self._due: list[JobStep] = []

    def follow(self, members: Members) -> None:
        """Take in the last look."""
        for member in members.gone:
            self._close(member)
        for member in members.living.values():
            if member.is_copy or not member.rss:
                continue
            step = self._open.get(member)
            if step and step.name != member.name and self._runs_other_program(member):
                self._close(member)
                step = None
            if step is None:
                step = JobStep(member.started, next(self._ids), member.pid, member.name, 0, 0)
                self._open[member] = step
            step.seconds, step.is_parent = member.seen - step.t, member.is_parent
            step.own_bytes = max(step.own_bytes, member.anon - member.inherited + member.swap)
            if member.rss != member.last_rss or member.mark_rose or not step.peak_bytes:
                self._resize(step, member)

    def _resize(self, step: JobStep, member: Member) -> None:
        step.name = member.name
        step.peak_bytes = max(step.peak_bytes, member.rss, member.mark if member.mark_rose else 0)
        step.reserved_bytes = max(step.reserved_bytes, member.reserved)
        step.threads = max(step.threads, member.threads - 1)
        if member not in self._programs and step.peak_bytes >= _NAMED_FROM_BYTES:
            raw = self._source.read(f"/proc/{member.pid}/cmdline") or b""
            arguments = decode(raw).rstrip("\0").split("\0")
            step.threads_asked = parse.threads_asked(arguments)
            if name := parse.subject(arguments):
                folder = self._source.link(f"/proc/{member.pid}/cwd")
                words = [*arguments, *parse.implied_files(arguments, name)]
                self._doubtful[member] = _Subject(name, words, folder or "", 0)
            options = [os.environ.get("NODE_OPTIONS", ""), *arguments]
            self.node_heaps[member] = parse.node_heap_bytes(options)
            if raw:  # There are none in the middle of an exec.
                self._programs[member] = self._program(member)
        subject = self._doubtful.get(member)
        if subject and step.peak_bytes > _NOTABLE_GROWTH * subject.judged_at_bytes:
            self._judge(step, member, subject)

    def _judge(self, step: JobStep, member: Member, subject: _Subject) -> None:
        """Give a step its subject if that may stay. A linker's output exists only later."""
        places = [(subject.folder, f"/proc/{member.pid}/root"), (subject.folder, ""), ("", "")]
        # The last is the job's first folder, for a script that has left the one that it is in.
        if any(command.keeps_name(subject.words, subject.name, *each) for each in places):
            step.subject = subject.name
            del self._doubtful[member]
        else:
            self._doubtful[member] = subject._replace(judged_at_bytes=step.peak_bytes)

    def _program(self, member: Member) -> str | None:
        return self._source.link(f"/proc/{member.pid}/exe")

    def _runs_other_program(self, member: Member) -> bool:
        """A process can also just rename itself."""
        return self._program(member) not in (self._programs.get(member), None)

    def _close(self, member: Member) -> None:
        self._programs.pop(member, None)
        self.node_heaps.pop(member, None)
        if step := self._open.pop(member, None):
            if subject := self._doubtful.get(member):
                self._judge(step, member, subject)
                self._doubtful.pop(member, None)
            step.has_ended = True
            heapq.heappush(self._largest, (step.peak_bytes, step.id, step))
            dropped = heapq.heappop(self._largest)[2] if len(self._largest) > _MOST_STEPS else None
            if self._written.pop(step.id, None) or dropped is not step:
                self._due.append(step)

    def largest(self) -> JobStep | None:
        """Return the largest step so far."""
        steps = [*self._open.values(), *(step for _, _, step in self._largest)]
        return max(steps, key=lambda step: step.peak_bytes, default=None)

    def take(self, is_last: bool) -> list[JobStep]:
        """Return the steps that are worth writing now."""
        due, self._due = self._due, []
        for step in heapq.nlargest(_MOST_STEPS, self._open.values(), lambda each: each.peak_bytes):
            if is_last or step.peak_bytes > _NOTABLE_GROWTH * self._written.get(step.id, MIB):
                self._written[step.id] = step.peak_bytes
                due.append(step)
        return [replace(each, t=round(each.t, 3), seconds=round(each.seconds, 3)) for each in due]
