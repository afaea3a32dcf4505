"""A process died of SIGKILL, or a runner vanished, and the text does not prove why."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import failures
from hostforensics.analysis.evidence.failures import Judged
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.signs import Event, Sign
from hostforensics.analysis.wording import failure_sentences, remedies

_CLUES = {
    None: "The text does not show why: it may be the host's memory, a container's limit, a time-out"
    " or a cancellation.",
    "host-short": "The machine had almost no memory available, so most likely that is why.",
    "warned": "The recorder's lines show that memory had run out, so most likely that is why.",
    "other-message": "Another message in the text tells of the kill.",
}
_HOW_TO_TELL = (
    "To find out why, look for a kill in the kernel's log on that host"
    f" (`{failure_sentences.KERNELS_LOG}`), see `docker inspect` or `kubectl describe pod` for a"
    f" container, or record the next run: `{remedies.RECORD_JOB}`."
)


class Sigkill(Diagnosis):
    """`count` is how many different messages of this kind the text has."""

    ids = ("sigkill",)
    rank = Rank.REFUSAL
    most = 2

    failure: Judged
    count: int

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        said = sorted(failures.by_kind(measures, "killed"), key=lambda e: e[0].printout.is_generic)
        for failure, count in said:
            yield cls(failure, count, sign=Sign(Event.ENDED, failure.claim))

    def words(self) -> Words:
        statement, printout, _, clue, _ = self.failure
        words = failure_sentences.of(statement, printout, self.count)
        if printout.shown_by and clue is None:
            return failure_sentences.extended(words, then=f"`{printout.shown_by}` says why.")
        then = "" if clue in ("other-message", "warned") else _HOW_TO_TELL
        return failure_sentences.extended(words, _CLUES[clue], then=then)
