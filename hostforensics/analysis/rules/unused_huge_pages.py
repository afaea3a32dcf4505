"""Huge pages are set aside that nothing uses, and nothing else can have that RAM."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import notable_sizes
from hostforensics.analysis.measures import ledger_at_poll
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording import remedies
from hostforensics.analysis.wording.terms import share
from hostforensics.records.report.memory import Memory
from hostforensics.util.units import size

_NOTABLE_SHARE, _WARNING_SHARE = 0.05, 0.2


class UnusedHugePages(Diagnosis):
    """`pools` has the unused bytes by page size."""

    ids = ("unused-huge-pages",)
    rank = Rank.HOST
    needs = ("meminfo",)

    memory: Memory
    pools: dict[int, int]

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        memory = ledger_at_poll.tightest(measures)
        if memory and notable_sizes.is_notable(
            memory, count := memory.hugetlb_unused_bytes or 0, _NOTABLE_SHARE
        ):
            pools = ledger_at_poll.unused_huge_pages(measures, measures.ledger.tightest or 0)
            yield cls(
                memory,
                pools,
                severity=notable_sizes.severity(memory, count, _WARNING_SHARE),
                ram_bytes=count,
            )

    def words(self) -> Words:
        unused = share(self.memory.hugetlb_unused_bytes or 0, self.memory.total_bytes)
        return Words(
            f"{unused} is set aside as huge pages that nothing uses.",
            [f"The pool is {size(self.memory.buckets['hugetlb'])}."],
            remedies.for_huge_pages(self.pools),
        )
