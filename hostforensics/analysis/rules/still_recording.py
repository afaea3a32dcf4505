"""The spool was read while its recorder was still writing it."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures.core import Measures
from hostforensics.util.units import plural


class StillRecording(Diagnosis):
    """`polls` counts those so far."""

    ids = ("still-recording",)
    rank = Rank.RECORDING
    needs = ("recording",)

    polls: int

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        if measures.recording.is_live:
            yield cls(len(measures.recording.polls), severity="info")

    def words(self) -> Words:
        evidence = [f"It holds {plural(self.polls, 'poll')} so far."]
        return Words(
            "The recorder is still running.",
            evidence,
            "Seal the bundle with `hostforensics finish`.",
        )
