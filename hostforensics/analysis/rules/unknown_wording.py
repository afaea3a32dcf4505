"""A line speaks of failed memory or of SIGKILL, in a wording that is not known."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import elimination, failures
from hostforensics.analysis.evidence.judgement import ClassifiedFailure
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording import candidate_sentences, failure_sentences, remedies

_RECORD = f"To see which limit it meets, record a run: `{remedies.RECORD_JOB}`."
_IN_PROSE = (
    "That may be only a person's words, so they do not show which limit it was.",
    f"Paste the program's own last lines, and its exit status. {_RECORD}",
)
# By a figure that the line's own words gave.
_WORDS = {
    "is_on_gpu": (
        "It names a GPU, so most likely that device was full.",
        "Use a smaller batch or model, and see what else holds the device with `nvidia-smi`.",
    ),
    "is_at_a_cap": (
        "It names a limit, which is the program's own or that of its container or platform.",
        f"Look for that limit in the program's options and its platform's settings. {_RECORD}",
    ),
}


class UnknownWording(Diagnosis):
    """Any message in a known wording comes before it."""

    ids = ("unknown-wording",)
    rank = Rank.REFUSAL
    most = 1

    failure: ClassifiedFailure
    count: int

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        for failure, count in failures.by_kind(measures, "undeclared"):
            severity, sign = failures.sign(measures, failure)
            yield cls(failure, count, severity=severity, sign=sign)

    def words(self) -> Words:
        statement, printout, *_, candidates = self.failure
        words = failure_sentences.of(statement, printout, self.count)
        own = (each for figure, each in _WORDS.items() if figure in statement.figures)
        if shown := elimination.shown(candidates):
            title, advice = candidate_sentences.of_shown(shown)
        elif printout.kind == "undeclared-kill":
            title, advice = failure_sentences.of_unexplained_kill(candidates)
        elif statement.is_bare:
            title, advice = _IN_PROSE
        elif found := next(own, None):
            title, advice = found
        else:
            title, advice = candidate_sentences.of_open(candidates)
            title += " It may also be a cap of the program's own."
            advice += " Look for a limit on memory in its options too."
        words = candidate_sentences.with_evidence(words, candidates)
        return failure_sentences.extended(words, title, then=advice)
