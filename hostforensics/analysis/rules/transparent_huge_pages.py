"""Most of a large process's memory is in transparent huge pages, which may inflate it.

One byte that is written makes a whole huge page resident. No file shows how much of it is in use,
so only a run without them decides. A runtime's heap is dense, and is left out.
"""

from collections.abc import Iterator

from hostforensics.analysis.culprit import HUGE_SHARE
from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import notable_part
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording import holders
from hostforensics.records.report.processes import ProcessInside
from hostforensics.util.units import MIB, size

# Less than this is not worth another run.
_LEAST_BYTES = 64 * MIB


class TransparentHugePages(Diagnosis):
    """`mode` is the host's setting."""

    ids = ("transparent-huge-pages",)
    rank = Rank.NOTE
    needs = ("recording",)
    most = 1

    process: ProcessInside
    mode: str | None

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        has_job = bool(measures.processes.of_job)
        for each in notable_part.table(measures):
            outside_heap = each.huge_page_bytes - each.parts["heap"]
            is_most = outside_heap >= max(_LEAST_BYTES, HUGE_SHARE * each.rss_bytes)
            if is_most and (each.in_job or not has_job):
                yield cls(each, measures.huge_page_mode, severity="info")

    def words(self) -> Words:
        each = self.process
        return Words(
            f"Of the {size(each.rss_bytes)} of {each.name} (pid {each.pid}),"
            f" {holders.huge_pages(each.huge_page_bytes)}",
            [self.mode and f"The host's setting for them is {self.mode}."],
            holders.without_huge_pages(self.mode),
        )
