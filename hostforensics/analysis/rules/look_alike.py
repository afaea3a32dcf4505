"""The text shows a cause that passes for a memory death: a probe, a deadline, a full disk."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import echoes, failures
from hostforensics.analysis.measures import program_statements
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.signs import Claim, Event, Sign
from hostforensics.analysis.wording import failure_sentences


class LookAlike(Diagnosis):
    """Any sign of a real shortage comes before it."""

    ids = ("not-memory",)
    rank = Rank.NOTE
    most = 2

    said: program_statements.ParsedMessage

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        judged = failures.judged(measures)
        has_failure = any(each.printout.is_known or not each.statement.is_bare for each in judged)
        firsts = {each.printout.kind: each for each in reversed(echoes.look_alikes(measures))}
        for said in sorted(
            firsts.values(), key=lambda e: e.printout.is_generic + e.printout.is_likely
        ):
            printout = said.printout
            # A full /dev/shm is reported in the same words as a full disk.
            if not (printout.is_generic and has_failure):
                claim = Claim(
                    "nothing",
                    "likely" if printout.is_likely or said.statement.is_bare else "measured",
                )
                yield cls(said, sign=Sign(Event.HAD_ROOM, claim))

    def words(self) -> Words:
        return failure_sentences.of(*self.said)
