"""The command was not found, or could not be run, so nothing was measured."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.signs import Claim, Event, Sign
from hostforensics.records.session import JobEnd, JobStart

_NOT_FOUND_STATUS = 127


class JobNotStarted(Diagnosis):
    """`program` is the command's first word, as far as that may be stored."""

    ids = ("job-not-started",)
    rank = Rank.JOB_END
    needs = ("command",)

    program: str
    exit_status: int

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        start, end = measures.recording.last(JobStart), measures.recording.last(JobEnd)
        if start and end and end.did_not_start:
            program, claim = next(iter(start.command), ""), Claim("nothing", "measured")
            yield cls(program, end.exit_status, severity="critical", sign=Sign(Event.ENDED, claim))

    def words(self) -> Words:
        why, advice = "could not be run", "Check that it is a program, and that you may execute it."
        if self.exit_status == _NOT_FOUND_STATUS:
            why, advice = "was not found", "Check its spelling, and that its folder is in PATH."
        if self.program.isdecimal():
            advice = (
                f"To record a running process, use `hostforensics collect --pid {self.program}`."
            )
        return Words(
            f"The command did not start: {self.program or 'its program'} {why}.",
            [f"Its exit status is {self.exit_status}, as a shell's would be."],
            advice,
        )
