"""A ready-made report inside the bundle fails its checksum, so somebody may have changed it."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording.terms import (
    listing,
)
from hostforensics.records.session import Altered


class AlteredReport(Diagnosis):
    """`members` are names in the zip."""

    ids = ("altered-report",)
    rank = Rank.RECORDING
    needs = ("recording",)

    members: list[str]

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        if members := [each.member for each in measures.recording.all(Altered)]:
            yield cls(members)

    def words(self) -> Words:
        return Words(
            f"The bundle's own {listing(self.members)} failed the checksum.",
            ["This report is made afresh from the observations, which pass their checksums."],
            "Do not open or trust the reports inside this bundle.",
        )
