"""Stopping what was decided on: SIGTERM to all, then SIGKILL, until a new look finds nothing."""

import dataclasses
import os
import signal
import time
from typing import Literal

from hostforensics.collectors.source import Source
from hostforensics.errors import reason
from hostforensics.gate import decide, survey
from hostforensics.gate.decide import Decision, Rules
from hostforensics.gate.folders import Folders
from hostforensics.gate.survey import Seen
from hostforensics.parsers import run_identity
from hostforensics.recorder import console, run_tagging
from hostforensics.records.gate import Entry, Handled, Outcome
from hostforensics.util import syscalls
from hostforensics.util.atomic_files import read_text
from hostforensics.util.units import plural

_KILL_SECONDS = 10.0
_PAUSE_SECONDS = 0.05
# A process that forks and exits can slip through one look, so an unsettled look is repeated.
_CLEAN_LOOKS = 4
_MOST_LINES = 200
_OUTCOMES: dict[str, Outcome] = {"leave": "left alone", "spare": "spared", "stop": "would stop"}


@dataclasses.dataclass
class Job:
    """How the job's processes are known, and how they are treated."""

    name: str | None
    globs: list[str]
    pid_file: str | None
    dry_run: bool
    grace_seconds: float


class Sweep:
    """`problems` are faults that make the result unsure."""

    def __init__(self, job: Job, mode: Literal["precheck", "reap"]) -> None:
        self._job, self._source = job, Source()
        self._folders, self._stuck = Folders(job.globs), list[int]()
        self.problems: list[str] = []
        self.is_pid_file_bad = False
        self._results: dict[tuple[int, int], tuple[Decision, Outcome, str]] = {}
        self._signalled: dict[tuple[int, int], int] = {}
        self.processes: dict[int, Seen] = {}
        self._rules = Rules(
            mode,
            job.name,
            self._read_pid_file(),
            os.getpid(),
            os.geteuid(),
            run_tagging.boot_id(self._source),
            run_tagging.pid_namespace(self._source),
            run_identity.tokens(os.environ.get(run_identity.VARIABLE, "")),
        )

    def _read_pid_file(self) -> list[Entry]:
        path = self._job.pid_file
        try:
            entries, bad = run_identity.entries(read_text(path)) if path else ([], [])
        except FileNotFoundError:
            return []
        except OSError as error:
            entries, bad, why = [], [], reason(error)
        else:
            why = "it has no valid record" if bad and not entries else ""
        if why:
            self.is_pid_file_bad = True
            self.problems.append(f"the pid file cannot be used: {why}")
        elif bad:
            console.warn(
                f"{path}: skipped {plural(len(bad), 'bad line')}, the first is line {bad[0]}"
            )
        return entries

    def look(self) -> survey.Survey:
        """Return the processes as they are now."""
        found = survey.survey(self._source, self._folders, self._stuck)
        self.processes = found.processes
        return found

    def run(self) -> list[Handled]:
        """Sweep, and print and return what became of each process of the job."""
        if not self._source.is_native:
            self.problems.append(
                "/proc belongs to another pid namespace, so no pid in it can be trusted; mount"
                " our own"
            )
        elif self._job.name or self._job.globs or self._rules.entries:
            self._rounds()
            self._note_blind_spots()
        for decision, outcome, why in list(self._results.values())[:_MOST_LINES]:
            places = dict(decision.process.places)
            signs = ", ".join(
                f"{sign} {places[sign]}" if sign in places else sign for sign in decision.matched_by
            )
            console.result(
                f"{outcome}: pid {decision.process.pid} ({decision.process.name}): {why}; matched"
                f" by {signs}"
            )
        if len(self._results) > _MOST_LINES:
            console.result(f"and {len(self._results) - _MOST_LINES:,} more")
        return [
            Handled(each.process.pid, each.process.name, each.matched_by, outcome, why)
            for each, outcome, why in self._results.values()
        ]

    def _rounds(self) -> None:
        kill_at, clean = time.monotonic() + self._job.grace_seconds, 0
        while True:
            found = self.look()
            targets = self._note(decide.decide(found.processes, self._rules))
            now = time.monotonic()
            clean = 0 if targets else clean + 1
            is_done = not targets and (
                clean >= _CLEAN_LOOKS or (found.is_settled and (clean > 1 or not self._signalled))
            )
            if is_done or self._job.dry_run:
                return
            if targets and now > kill_at + _KILL_SECONDS:
                for each in targets:
                    self._results[_key(each.process)] = (
                        each,
                        "survived",
                        f"it was still there after SIGKILL, in state {each.process.state}",
                    )
                return
            self._rules = self._rules._replace(
                proven_groups=self._rules.proven_groups
                | {
                    each.process.group
                    for each in targets
                    if {"group", "token", "pid file"} & set(each.matched_by)
                },
                condemned=self._rules.condemned | {_key(each.process) for each in targets},
            )
            # The youngest first: it is the one that may be about to fork and go.
            sent = [
                self._signal(each, signal.SIGKILL if now >= kill_at else signal.SIGTERM)
                for each in reversed(targets)
            ]
            if targets and not any(sent):
                time.sleep(_PAUSE_SECONDS)

    def _note(self, decisions: list[Decision]) -> list[Decision]:
        """Record a round's decisions, and return those that still need a signal."""
        # What was only left alone or spared, and has ended by itself since, is no concern.
        self._results = {key: each for key, each in self._results.items() if key in self._signalled}
        for each in decisions:
            self._results.setdefault(
                _key(each.process), (each, _OUTCOMES[each.action], each.reason)
            )
            if each.action != "stop":
                self._results[_key(each.process)] = each, _OUTCOMES[each.action], each.reason
        return [
            each
            for each in decisions
            if each.action == "stop" and self._results[_key(each.process)][1] != "survived"
        ]

    def _signal(self, decision: Decision, number: int) -> bool:
        key = _key(decision.process)
        if self._signalled.get(key) == number:
            return False
        self._signalled[key] = number
        refusal = send(self._source, decision.process, number)
        first = self._results[key][0]
        self._results[key] = (
            (first, "survived", refusal) if refusal else (first, "stopped", first.reason)
        )
        return True

    def _note_blind_spots(self) -> None:
        if self._stuck:
            console.warn(
                f"could not look at pid {', '.join(map(str, self._stuck))}: reading its files"
                " blocks"
            )
        if hidden := sum(not each.is_readable for each in self.processes.values()):
            console.warn(
                f"may not look at the folders or the environment of {plural(hidden, 'process')},"
                " which can match only by the pid file"
            )
        if 1 not in self.processes and 1 not in self._stuck:
            console.warn("/proc hides other users' processes")


def _key(process: Seen) -> tuple[int, int]:
    return process.pid, process.start_ticks


def send(source: Source, process: Seen, number: int) -> str | None:
    """Signal exactly this process, if it still lives.

    Return the reason if that was not possible.
    """
    try:
        fd = syscalls.pidfd(process.pid)
    except ProcessLookupError:
        return None
    except OSError as error:
        return f"it was not signalled, because pidfd is not available here ({reason(error)})"
    try:
        # The descriptor is tied to whoever had the pid when it was opened, so check after that.
        now = survey.look(source, process.pid)
        if now is None or now.start_ticks != process.start_ticks:
            return None
        if why := decide.forbidden(now, os.geteuid()):
            return why
        syscalls.send_signal(fd, number)
        if now.state == "T" and number == signal.SIGTERM:
            syscalls.send_signal(fd, signal.SIGCONT)
    except ProcessLookupError:
        pass
    except OSError as error:
        return f"it could not be signalled ({reason(error)})"
    finally:
        os.close(fd)
    return None
