"""A process died of SIGKILL, or a runner vanished, and the text does not prove why."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import elimination, failures
from hostforensics.analysis.evidence.judgement import ClassifiedFailure
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.signs import Event, Sign
from hostforensics.analysis.wording import candidate_sentences, failure_sentences

_CLUES = {
    "warned": "The recorder's lines show that memory had run out, so most likely that is why.",
    "other-message": "Another message in the text tells of the kill.",
}


class Sigkill(Diagnosis):
    """`count` is how many different messages of this kind the text has."""

    ids = ("sigkill",)
    rank = Rank.REFUSAL
    most = 2

    failure: ClassifiedFailure
    count: int

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        said = sorted(failures.by_kind(measures, "killed"), key=lambda e: e[0].printout.is_generic)
        for failure, count in said:
            sign = Sign(Event.ENDED, failure.claim)
            if not failure.clue and failure.claim.ran_out == "cgroup":
                _, sign = failures.sign(measures, failure)
            yield cls(failure, count, sign=sign)

    def words(self) -> Words:
        statement, printout, _, clue, _, candidates = self.failure
        words = failure_sentences.of(statement, printout, self.count)
        if clue:
            return failure_sentences.extended(words, _CLUES[clue])
        words = candidate_sentences.with_evidence(words, candidates)
        if shown := elimination.shown(candidates):
            title, advice = candidate_sentences.of_shown(shown)
            proof = (
                f"The kernel's log on that host would prove it: `{failure_sentences.KERNELS_LOG}`."
            )
            return failure_sentences.extended(
                words, f"{title} Most likely that is why.", first=advice, then=proof
            )
        if printout.shown_by:
            return failure_sentences.extended(words, then=f"`{printout.shown_by}` says why.")
        title, advice = failure_sentences.of_unexplained_kill(candidates)
        return failure_sentences.extended(words, title, then=advice)
