"""The process of `--pid` ended, and no OOM kill of its own did that.

Its state just before gives the verdict: a limit that was all but reached is the likely reason.
Its exit status is known only from Linux 6.15 on.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import limits_met
from hostforensics.analysis.evidence import strain as strains
from hostforensics.analysis.evidence.nothing_ran_out import claim_of_silence
from hostforensics.analysis.facts import Strain
from hostforensics.analysis.measures import job_ending, process_parts
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.largest_processes import Known
from hostforensics.analysis.measures.refusing_limits import Approach
from hostforensics.analysis.signs import UNKNOWN, Claim, Event, Sign
from hostforensics.analysis.wording import headline, limit_sentences, strain_sentences
from hostforensics.records import signals
from hostforensics.records.report.job import Command
from hostforensics.records.session import End
from hostforensics.util.units import duration


class ProcessEnded(Diagnosis):
    """`strain` or `refusing` is the limit that it had reached."""

    ids = ("process-ended",)
    rank = Rank.JOB_END
    needs = ("recording",)

    process: Known
    end: End
    command: Command
    strain: Strain | None = None
    refusing: Approach | None = None

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        end, command = job_ending.attached_end(measures), job_ending.command(measures)
        process = measures.processes.job_root
        if not (end and command and process) or command.killed_by == "oom":
            return
        found = cls(process, end, command, severity="info", is_news=True)
        if end.exit_status != 0:
            found.refusing = limits_met.reached(limits_met.around(measures, end.t))
            found.strain = None if found.refusing else strains.at_job_end(measures, True)
            found.sign = found._sign(measures)
            found.severity = "warning" if found.sign.pool or end.exit_status else "info"
        yield found

    def _sign(self, measures: Measures) -> Sign:
        if self.refusing:
            claim = limits_met.LimitHit(self.refusing, "likely").claim
            return Sign(Event.REFUSED, claim, limits_met.pool(measures, self.refusing.use))
        if self.strain:
            return Sign(Event.ENDED, Claim(self.strain.claim.ran_out, "likely"), self.strain.pool)
        number = (self.end.exit_status or 0) - signals.STATUS_BASE
        # One large request can pass a heap's cap between two readings.
        has_heap = self.process in process_parts.heaps(measures)
        was_sent = number in (signals.SIGKILL, *signals.STOP_ORDERS)
        is_open = number in signals.MAY_BE_MEMORY or (has_heap and not was_sent)
        is_open |= claim_of_silence(measures) == UNKNOWN
        return Sign(Event.ENDED, UNKNOWN if is_open else Claim("nothing", "likely"))

    def words(self) -> Words:
        status, after = self.end.exit_status, duration(self.end.t)
        how = "ended" if status is None else f"exited with status {status}"
        if (number := (status or 0) - signals.STATUS_BASE) > 0:
            how = f"was ended by {signals.name(number)}"
        title = (
            f"{self.process.name} (pid {self.process.pid}) {how} after {after} of the recording."
        )
        advice = ""
        if self.refusing:
            use = self.refusing.use
            title += f" It likely met {limit_sentences.name(use)}: {limit_sentences.figures(use)}."
        elif self.strain:
            title += f" Memory is the likely reason, since {strain_sentences.clause(self.strain)}."
        elif self.sign:
            title += " No limit was seen to be reached just before."
            advice = "Give its log to `hostforensics report`, beside this recording."
        unknown = "Its exit status is not known, so it may have finished." * (status is None)
        return Words(f"{title} {headline.outcome(self.command)}", [unknown], advice)
