"""A program asked for more memory than any machine has. That is a bug, and no shortage."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import failures
from hostforensics.analysis.evidence.judgement import ClassifiedFailure
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.signs import Event, Sign
from hostforensics.analysis.wording import failure_sentences
from hostforensics.records.base import LARGEST_COUNT
from hostforensics.util.units import size

_WHERE_FROM = {
    "git": "git reads sizes such as http.postBuffer as 32-bit numbers, so unset any over 2 GiB.",
    "numpy": "Check the array's shape: broadcasting or a join may have multiplied two lengths.",
    "pytorch": "Check the tensor's shape: broadcasting may have multiplied two lengths.",
}


class ImpossibleRequest(Diagnosis):
    """Any program's message can have such a size."""

    ids = ("impossible-request",)
    rank = Rank.REFUSAL
    most = 1

    failure: ClassifiedFailure

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        for failure in failures.judged(measures):
            if failure.clue == "impossible" and failures.stands(measures, failure):
                yield cls(failure, sign=Sign(Event.REFUSED, failure.claim))

    def words(self) -> Words:
        statement, printout = self.failure.statement, self.failure.printout
        count, negative = (statement.figures.get(f"{e}_bytes") for e in ("requested", "negative"))
        asked = f"{size(count)}{' or more' * (count == LARGEST_COUNT)}"
        who = statement.name or ("git" if printout.reporter == "git" else "The program")
        return Words(
            f"{who} asked for {size(2**64) if negative else asked} at once, which no machine has."
            " That is a wrong size, a bug, and no shortage of memory.",
            [
                *failure_sentences.whereabouts(statement),
                f"That is {size(-negative)} taken as an unsigned number, so a length overflowed."
                if negative
                else "Such a size comes from an overflow, a corrupt input or a wrong shape.",
            ],
            _WHERE_FROM.get(printout.reporter, "Find where that size is computed.")
            + " More memory or a higher limit does not help.",
        )
