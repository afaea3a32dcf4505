"""One OOM kill in a step stopped a whole CI runner, since its unit has systemd's default OOMPolicy.

The journal proves it. A kill that the runner's end follows at once makes it likely.
"""

import re
from collections.abc import Iterator
from typing import Literal

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures import program_statements
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.kills import gather
from hostforensics.parsers.log import prefixes
from hostforensics.parsers.programs.ci_runners import RUNNER_UNIT
from hostforensics.records import signals
from hostforensics.records.memory_warnings import MemoryWarning
from hostforensics.records.oom import Stamp
from hostforensics.records.session import JobSignal
from hostforensics.records.statements import Statement

Proof = Literal["journal", "shutdown", "signal", "exit"]

# systemd acts at once, but on a host that thrashes the signal took 11 s to reach the recorder.
_SIGNAL_SECONDS = 30
# The service's wrapper kills a Listener that has not ended 30 s after it was told to.
_EXIT_SECONDS = 40
_RUNNER_PROGRAMS = ("Runner.Listener", "gitlab-runner")
_PROOFS: dict[Proof, str] = {
    "journal": "systemd gives oom-kill as the reason why the unit ended.",
    "shutdown": "The log has an OOM kill, and the runner's message that it was shut down.",
    "signal": "The job was told to stop within seconds of a kill in that unit.",
    "exit": "The runner's own process ended soon after a kill in that unit.",
}


class RunnerStoppedBySystemd(Diagnosis):
    """`unit` is the runner's, where the input names it."""

    ids = ("runner-oom-policy",)
    rank = Rank.NOTE

    proof: Proof
    unit: str | None

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        for statement, _ in program_statements.said(measures):
            if "is_stopped_runner" in statement.figures:
                yield cls("journal", statement.unit)
                return
        shutdown = program_statements.setting(measures, "runner-shutdown")
        for case in gather.cases(measures):
            unit = re.search(RUNNER_UNIT, case.cgroup or "")
            # With the runner itself as the victim, no policy would have kept it.
            if unit and case.logged.killer == "kernel" and case.logged.name not in _RUNNER_PROGRAMS:
                proof = None if case.t is None or case.t < 0 else _after(measures, case.t, unit[0])
                if proof or (shutdown and _follows(shutdown, case.logged.stamp)):
                    yield cls(proof or "shutdown", unit[0])
                    return
        if shutdown and _ends_at_a_kill(program_statements.shown(measures, MemoryWarning)):
            yield cls("shutdown", None)

    def words(self) -> Words:
        did = "stopped" if self.proof == "journal" else "likely stopped"
        unit = self.unit or "UNIT"
        return Words(
            f"systemd {did} the whole CI runner for an OOM kill inside its unit: that is what the"
            " default, OOMPolicy=stop, does.",
            [_PROOFS[self.proof], self.unit and f"The unit is {self.unit}."],
            f"On your own runner, run `sudo systemctl edit {unit}`, put `OOMPolicy=continue` under"
            " `[Service]`, and start it again. Then only the step fails. On a hosted runner, use"
            " `--stop-below 10%`, so that nothing is killed.",
        )


def _after(measures: Measures, t: float, unit: str) -> Proof | None:
    """Return what shows that the runner stopped after a kill at that time."""
    recording = measures.recording
    # A kill that only a counter shows is dated by the poll after it.
    stops = (each for each in recording.all(JobSignal) if each.signal in signals.STOP_ORDERS)
    if any(-1 <= each.t - t <= _SIGNAL_SECONDS for each in stops):
        return "signal"
    for each in measures.processes.by_id.values():
        is_runner = each.name in _RUNNER_PROGRAMS and unit in (each.cgroup or "")
        has_ended = each.end_poll < len(recording.polls)
        if is_runner and has_ended and 0 <= recording.t[each.end_poll] - t <= _EXIT_SECONDS:
            return "exit"
    return None


def _follows(shutdown: Statement, kill: Stamp) -> bool:
    """Say whether a log's clock puts the runner's message just after a kill."""
    line, _ = prefixes.strip(f"{shutdown.logged_at or ''} ")
    seconds = line.stamp.seconds_after(kill)
    return seconds is not None and -1 <= seconds <= _SIGNAL_SECONDS


def _ends_at_a_kill(lines: list[MemoryWarning]) -> bool:
    """Say whether the recorder's lines show a step that ended, or was stopped, just after a kill.

    A step whose process is killed often ends before the signal comes, and prints no more.
    """
    kills = [place for place, line in enumerate(lines) if line.event == "kill"]
    if not kills:
        return False
    kill, *later = lines[kills[-1] :]
    for line in later:
        if line.event == "succeeded" or not 0 <= line.seconds - kill.seconds <= _SIGNAL_SECONDS:
            return False
        if line.event == "told-to-stop":
            break
    return True
