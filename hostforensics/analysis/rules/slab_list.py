"""A pasted `slabtop` or /proc/slabinfo shows the kernel's largest cache, and what it is for."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures import program_statements
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording import slab_caches
from hostforensics.records.statements import (
    ListedSlabCache,
)
from hostforensics.util.units import size

_MOST_NAMED = 3


class SlabList(Diagnosis):
    """`caches` are the largest that are listed, in order."""

    ids = ("slab-list",)
    rank = Rank.NOTE

    caches: list[ListedSlabCache]

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        latest = {each.name: each for each in program_statements.shown(measures, ListedSlabCache)}
        if caches := sorted(latest.values(), key=lambda each: -each.bytes):
            yield cls(caches[:_MOST_NAMED], severity="info", is_news=True)

    def words(self) -> Words:
        first, *others = (
            f"{each.name}, with {size(each.bytes)}"
            + (f": {meaning}" if (meaning := slab_caches.meaning(each.name)) else "")
            for each in self.caches
        )
        return Words(
            f"The largest slab cache listed is {first}.",
            [f"Then comes {each}." for each in others] or ["No other cache is listed."],
            "The kernel reclaims a freeable cache when it needs the memory, so that is no leak."
            " Only SUnreclaim in /proc/meminfo cannot be had back: see whether that keeps growing.",
        )
