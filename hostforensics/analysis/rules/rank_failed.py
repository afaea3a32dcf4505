"""A rank of a job failed, or timed out on another, and the text does not show the first cause."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import failures
from hostforensics.analysis.evidence.judgement import ClassifiedFailure
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.signs import UNKNOWN, Event, Sign
from hostforensics.analysis.wording import failure_sentences


class RankFailed(Diagnosis):
    """Beside any message that does tell of a cause, it is an echo and is left out."""

    ids = ("rank-failed",)
    rank = Rank.REFUSAL
    most = 1

    failure: ClassifiedFailure

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        for failure, _ in failures.by_kind(measures, "symptom"):
            yield cls(failure, sign=Sign(Event.ENDED, UNKNOWN))

    def words(self) -> Words:
        return failure_sentences.of(self.failure.statement, self.failure.printout)
