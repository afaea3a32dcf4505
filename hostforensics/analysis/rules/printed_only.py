"""The job printed a message about memory, and then succeeded or went on, as a test may."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import job_messages
from hostforensics.analysis.measures import job_output, program_statements
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording import failure_sentences

_NO_SHORTAGE = ("not-memory", "killed", "symptom")


class PrintedOnly(Diagnosis):
    """`seconds` is the time of its last print."""

    ids = ("printed-only",)
    rank = Rank.NOTE
    needs = ("recording",)
    most = 3

    said: program_statements.ParsedMessage
    seconds: float
    has_succeeded: bool

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        for said in {
            each.printout.kind: each for each in program_statements.said(measures)
        }.values():
            prints = job_output.prints_of(measures, said.printout.kind)
            if prints and said.printout.is_known and said.printout.outcome not in _NO_SHORTAGE:
                bearing = job_messages.bearing(measures, said.printout)
                if bearing in ("survived", "went-on"):
                    yield cls(said, prints[-1].t, bearing == "survived", severity="info")

    def words(self) -> Words:
        said = failure_sentences.of(*self.said)
        then = "the job or its test succeeded" if self.has_succeeded else "the job went on"
        return Words(
            f"The job printed a message about memory at {self.seconds:.1f} s, but {then}.",
            [f"Taken at its word, it would mean: {said.title}"],
            f"Ignore it if a test prints it on purpose. Otherwise: {said.advice}"
            if said.advice
            else "Ignore it if a test prints it on purpose.",
        )
