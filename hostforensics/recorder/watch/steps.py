"""The job's largest processes, each with its subject."""

import heapq
import itertools
import math
from typing import NamedTuple

from msgspec.structs import replace

from hostforensics.collectors.job.process import JobProcess
from hostforensics.collectors.job.sampler import JobSampler
from hostforensics.parsers import arguments as parse
from hostforensics.parsers.decoding import decode
from hostforensics.privacy import command
from hostforensics.records.watched_job import JobStep
from hostforensics.util.units import MIB

_MOST_STEPS = 64
# The arguments of a process that stays smaller are never read. Shells and `make` are smaller.
_NAMED_FROM_BYTES = 6 * MIB
# A step that goes on is written again each time that it has grown by this factor.
_NOTABLE_GROWTH, _LIKE_SIZE = 1.2, 1.02


class _Subject(NamedTuple):
    """A subject that is not yet known to be harmless, with its command and that one's folder."""

    name: str
    words: list[str]
    folder: str
    judged_at_bytes: int


def _inherited_bytes(process: JobProcess) -> int:
    """Return what a fork shares with its parent at first. An older one may have copied some."""
    if not (process.is_fork and process.parent):
        return 0
    return process.inherited if process.is_adopted else min(process.anon, process.parent.anon)


class Steps:
    """A process that runs another program becomes another step."""

    def __init__(self) -> None:
        self._ids = itertools.count()
        self._open: dict[JobProcess, JobStep] = {}
        # The program of each open step whose arguments were read, and its limit if it is Node.
        # A program that sets its title overwrites them later.
        self._programs: dict[JobProcess, str | None] = {}
        self.node_heaps: dict[JobProcess, int | None] = {}
        self._doubtful: dict[JobProcess, _Subject] = {}
        self._written: dict[int, int] = {}
        self._largest: list[tuple[int, int, JobStep]] = []
        self._due: list[JobStep] = []

    def follow(self, sampler: JobSampler) -> None:
        """Take in the last sample."""
        for process in sampler.gone:
            self._close(process)
        for process in sampler.living.values():
            if process.is_copy or not process.rss:
                continue
            step = self._open.get(process)
            if step and step.name != process.name and self._runs_other_program(process):
                self._close(process)
                step = None
            if step is None:
                step = JobStep(process.started, next(self._ids), process.pid, process.name, 0, 0)
                step.inherited_bytes = _inherited_bytes(process)
                self._open[process] = step
            step.seconds, step.is_parent = process.seen - step.t, process.is_parent
            step.own_bytes = max(step.own_bytes, process.private + process.kernel + process.swap)
            if process.has_changed or not step.peak_bytes:
                self._resize(step, process)

    def _resize(self, step: JobStep, process: JobProcess) -> None:
        step.name = process.name
        step.peak_bytes = max(
            step.peak_bytes, process.rss, process.mark if process.mark_rose else 0
        )
        step.size_bytes = max(step.size_bytes or 0, process.size + process.spike)
        step.reserved_bytes = max(step.reserved_bytes, process.status.data_bytes or 0)
        step.threads = max(step.threads, process.threads - 1)
        if process not in self._programs and step.peak_bytes >= _NAMED_FROM_BYTES:
            raw = process.read("cmdline") or b""
            arguments = decode(raw).rstrip("\0").split("\0")
            step.threads_asked = parse.threads_asked(arguments)
            if name := parse.subject(arguments):
                folder = process.link("cwd")
                words = [*arguments, *parse.implied_files(arguments, name)]
                self._doubtful[process] = _Subject(name, words, folder or "", 0)
            self.node_heaps[process] = parse.node_heap_bytes(arguments)
            if raw:  # There are none in the middle of an exec.
                self._programs[process] = process.link("exe")
        subject = self._doubtful.get(process)
        if subject and step.peak_bytes > _NOTABLE_GROWTH * subject.judged_at_bytes:
            self._judge(step, process, subject)

    def _judge(self, step: JobStep, process: JobProcess, subject: _Subject) -> None:
        """Give a step its subject if that may stay. A linker's output exists only later."""
        places = [(subject.folder, f"/proc/{process.pid}/root"), (subject.folder, ""), ("", "")]
        # The last is the job's first folder, for a script that has left the one that it is in.
        if any(command.keeps_name(subject.words, subject.name, *each) for each in places):
            step.subject = subject.name
            del self._doubtful[process]
        else:
            self._doubtful[process] = subject._replace(judged_at_bytes=step.peak_bytes)

    def _runs_other_program(self, process: JobProcess) -> bool:
        """A process can also just rename itself."""
        return process.link("exe") not in (self._programs.get(process), None)

    def _close(self, process: JobProcess) -> None:
        self._programs.pop(process, None)
        self.node_heaps.pop(process, None)
        if step := self._open.pop(process, None):
            if subject := self._doubtful.get(process):
                self._judge(step, process, subject)
                self._doubtful.pop(process, None)
            step.has_ended, step.seconds = True, process.seen - step.t
            # Among steps of like size the earliest stay, so that a loop's are not all written.
            rank = round(math.log(step.size_bytes or 1, _LIKE_SIZE))
            heapq.heappush(self._largest, (rank, -step.id, step))
            dropped = heapq.heappop(self._largest)[2] if len(self._largest) > _MOST_STEPS else None
            if self._written.pop(step.id, None) or dropped is not step:
                self._due.append(step)

    def largest_by_rss(self) -> JobStep | None:
        """Return the step that the kernel's highest mark may belong to."""
        steps = [*self._open.values(), *(step for _, _, step in self._largest)]
        return max(steps, key=lambda step: step.peak_bytes, default=None)

    def take(self, is_last: bool) -> list[JobStep]:
        """Return the steps that are worth writing now."""
        due, self._due = self._due, []
        for step in heapq.nlargest(
            _MOST_STEPS, self._open.values(), lambda each: each.size_bytes or 0
        ):
            if is_last or step.peak_bytes > _NOTABLE_GROWTH * self._written.get(step.id, MIB):
                self._written[step.id] = step.peak_bytes
                due.append(step)
        return [replace(each, t=round(each.t, 3), seconds=round(each.seconds, 3)) for each in due]
