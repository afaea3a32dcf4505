"""Part of the recording was lost on its disk, or the recorder was too held up to take it."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures import coverage
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording import not_measured
from hostforensics.analysis.wording.terms import lines_at_most, sentence
from hostforensics.records.report.timeline import Gap
from hostforensics.records.session import Damage
from hostforensics.util.units import duration, plural


class DamagedSpool(Diagnosis):
    """Gaps in the recording. With nothing lost, the gaps are polls that came late."""

    ids = ("damaged-spool", "gaps")
    rank = Rank.RECORDING
    needs = ("recording",)

    lost_polls: int
    lost_bytes: int
    gaps: list[Gap]

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        recording = measures.recording
        polls, gaps = coverage.lost_polls(recording), coverage.gaps(recording)
        lost_bytes = sum(each.lost_bytes for each in recording.all(Damage))
        if polls or lost_bytes or gaps:
            yield cls(
                polls,
                lost_bytes,
                gaps,
                name=None if polls or lost_bytes else "gaps",
                severity="warning" if polls else "info",
            )

    def words(self) -> Words:
        spans = [
            f"No polls from {gap.start_seconds:.1f} s to {gap.end_seconds:.1f} s."
            for gap in self.gaps
        ]
        spans = lines_at_most(spans, 5)
        if self.id == "gaps":
            longest = max(gap.end_seconds - gap.start_seconds for gap in self.gaps)
            return Words(
                f"The recording has {plural(len(self.gaps), 'gap')}, the longest of"
                f" {duration(longest)}.",
                spans,
                "The recorder was starved or stopped, or the host was suspended. As root it locks"
                " itself in RAM.",
            )
        lost = (
            plural(self.lost_polls, "poll")
            if self.lost_polls
            else "a little of its end or of its other records"
        )
        return Words(
            f"Part of the recording is damaged: it has lost {lost}.",
            [sentence(not_measured.damage(self.lost_bytes)), *spans],
            "What is shown was read back whole. Treat the missing stretch as unknown.",
        )
