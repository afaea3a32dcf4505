"""The wall clock was set during the recording, so its times differ from those of other logs."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording.terms import lines_at_most
from hostforensics.records.session import ClockStep


class ClockWasSet(Diagnosis):
    """`steps` are as the recorder noted them."""

    ids = ("clock-step",)
    rank = Rank.RECORDING
    needs = ("recording",)

    steps: list[ClockStep]

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        if steps := measures.recording.all(ClockStep):
            yield cls(steps, severity="info")

    def words(self) -> Words:
        steps = (
            f"At {step.t:.1f} s it came to differ by {step.offset_seconds:+.1f} s."
            for step in self.steps
        )
        return Words(
            "The wall clock was set during the recording.",
            lines_at_most(steps, 5),
            "Times here count on from the start, so allow for that when comparing with other logs.",
        )
