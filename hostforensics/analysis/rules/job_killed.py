"""A signal or a time-out ended the command, and no OOM kill of its own did.

If a limit was holding the job up or was all but reached at that moment, that limit is the verdict:
a watchdog in user space kills with a plain SIGKILL, and a throttled job runs into its time-out.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import strain as strains
from hostforensics.analysis.evidence.nothing_ran_out import claim_of_silence
from hostforensics.analysis.facts import Strain
from hostforensics.analysis.measures import job_ending, job_peak
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.focus_series import Subject
from hostforensics.analysis.measures.job_ending import Alibi
from hostforensics.analysis.signs import UNKNOWN, Claim, Event, Sign
from hostforensics.analysis.wording import strain_sentences
from hostforensics.records import signals
from hostforensics.records.report.job import Command
from hostforensics.records.session import JobSignal
from hostforensics.util.units import duration

_SENT = (None, signals.SIGKILL, signals.SIGTERM)
_ALIBIS: dict[Alibi | None, str] = {
    "host-count": "The kernel's count of OOM kills did not rise.",
    "cgroup-count": "Its cgroup's count of OOM kills did not rise.",
    "log": "The kernel logged no OOM kill.",
    "other-victims": "An OOM kill happened at about that time, but its victim was not the job's.",
    None: "Neither a count of OOM kills nor the kernel's log rules out an OOM kill.",
}


class JobKilled(Diagnosis):
    """`asked` is a signal that the recorder got too."""

    ids = ("job-killed", "job-timed-out", "job-stopped")
    rank = Rank.JOB_END
    needs = ("command",)

    command: Command
    asked: JobSignal | None
    alibi: Alibi | None
    strain: Strain | None

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        command, asked = job_ending.command(measures), job_ending.told_to_stop(measures)
        if command is None or command.killed_by not in ("signal", "none"):
            return
        name = (
            "job-timed-out" if job_ending.timed_out(measures) else "job-stopped" if asked else None
        )
        if not (name or command.signal or command.exit_status == signals.KILLED_STATUS):
            return
        was_sent = bool(name) or command.signal in _SENT
        alibi = job_ending.oom_alibi(measures)
        strain = strains.at_job_end(measures, by_stranger=not name) if was_sent else None
        claim = Claim(strain.claim.ran_out, "likely") if strain else claim_of_silence(measures)
        peak, is_sigkill = job_peak.of(measures), command.exit_status == signals.KILLED_STATUS
        is_open = is_sigkill and not name and (not alibi or peak.client or peak.container)
        if not strain and (is_open or command.signal in signals.MAY_BE_MEMORY):
            claim = UNKNOWN
        elif not was_sent and claim.certainty:
            claim = Claim("nothing", "likely")  # A program can crash on a request that was refused.
        sign = Sign(Event.ENDED, claim, strain.pool if strain else None)
        yield cls(command, asked, alibi, strain, name=name, sign=sign)

    def subject(self) -> Subject | None:
        return self.strain.subject if self.strain else None

    def words(self) -> Words:
        command, after = self.command, duration(self.command.duration_seconds or 0)
        evidence, advice = None, "See the command's own output for the reason."
        if self.id == "job-timed-out":
            ending = f"was stopped by its time-out after {after},"
            evidence = f"It ran under timeout(1), and ended with status {command.exit_status}."
            advice = "Raise the time-out, or find what hangs."
        elif self.id == "job-stopped" and self.asked:
            ending = (
                f"was told to stop ({signals.name(self.asked.signal)}) after {after}, as a"
                " time-out or a cancellation does;"
            )
            evidence = f"The recorder got that signal too, at {self.asked.t:.1f} s."
            advice = "Unless somebody cancelled it, look at the time limit of whatever started it."
        else:
            ending = "exited with status 137, as it does when a child is killed by SIGKILL;"
            if command.signal:
                ending = f"was killed by {signals.name(command.signal)} after {after},"
            if command.signal in _SENT:
                advice = (
                    "Look for who sent it: a time-out, a supervisor, a container's runtime, or a"
                    " killer in user space such as earlyoom."
                )
        is_cleared = self.alibi or command.exit_status != signals.KILLED_STATUS
        title = (
            f"The command {ending}"
            f" {'not by the OOM killer' if is_cleared else 'whether by the OOM killer is unknown'}."
        )
        if self.strain:
            title += (
                " Memory is the likely reason all the same, since"
                f" {strain_sentences.clause(self.strain)}."
            )
        return Words(
            title, [evidence, _ALIBIS[self.alibi] if self.alibi or not is_cleared else None], advice
        )
