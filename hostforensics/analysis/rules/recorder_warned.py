"""A saved log has the recorder's own warnings, which name the holder when no bundle got out.

A warning shows that memory was running out, and not that the job died of it, so the verdict is only
likely unless the line quotes the kernel. A shortage that passed is only a note.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, RefusalWeight, Words
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.rules.shared import failures, logged_warnings
from hostforensics.analysis.rules.shared.logged_warnings import Warned
from hostforensics.analysis.wording import warning_sentences


class RecorderWarned(Diagnosis):
    """Its facts are the line that tells it best, and the holder."""

    ids = ("recorder-warned",)
    rank = Rank.REFUSAL

    warned: Warned

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        if (warned := logged_warnings.of(measures)) is None:
            return
        claim = warned.claim
        if claim and warned.line.event in ("kill", "stop-below"):
            yield cls(warned, claim=claim, severity="critical", weight=claim.certainty is not None)
        elif claim and claim.ran_out != "nothing":
            yield cls(warned, claim=claim, weight=RefusalWeight.RECORDER_SAW_SHORTAGE)
        elif failures.look_alikes(measures) or not claim:
            yield cls(warned, severity="info", is_news=not failures.look_alikes(measures))
        else:
            yield cls(warned, claim=claim, weight=RefusalWeight.RECORDER_SAW_ROOM)

    def words(self) -> Words:
        return warning_sentences.of(*self.warned)
