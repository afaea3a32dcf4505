"""A request for memory failed in the kernel. Most come from drivers that can do without."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording.terms import (
    lines_like,
)
from hostforensics.records.oom import LogEvent


class AllocationFailure(Diagnosis):
    """`events` are the kernel's lines."""

    ids = ("allocation-failure",)
    rank = Rank.NOTE

    events: list[LogEvent]

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        if events := measures.logged("allocation-failure"):
            yield cls(events, severity="info")

    def words(self) -> Words:
        title = "A request for memory failed in the kernel. That is no OOM kill."
        return Words(title, [lines_like(self.events)], "If it recurs, raise vm.min_free_kbytes.")
