"""Memory that no process and no line of /proc/meminfo shows, with the holder that was found."""

from collections.abc import Iterable, Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import notable_sizes
from hostforensics.analysis.measures import ledger_at_poll
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording import remedies
from hostforensics.analysis.wording.terms import (
    HOLDERS,
    describe_hidden,
    remainder,
    sentence,
    share,
)
from hostforensics.records.report.memory import HiddenHolder, Memory

_NOTABLE_SHARE, _WARNING_SHARE = 0.02, 0.1
# These are caches or settings, and matter only when memory is short.
_BENIGN = ("zfs_arc", "zram", "zswap", "ttm_pool")


class HiddenMemory(Diagnosis):
    """One holder inside the remainder."""

    ids = tuple(f"hidden-{name.replace('_', '-')}" for name in HOLDERS if name != "zram_or_zswap")
    rank = Rank.HOST
    needs = ("meminfo",)

    memory: Memory
    holder: HiddenHolder

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        memory = ledger_at_poll.tightest(measures)
        for each in memory.unaccounted_holders if memory else []:
            if memory and notable_sizes.is_notable(memory, each.bytes, _NOTABLE_SHARE):
                is_benign = each.name in _BENIGN and not notable_sizes.is_tight(memory)
                severity = (
                    "info"
                    if is_benign
                    else notable_sizes.severity(memory, each.bytes, _WARNING_SHARE)
                )
                yield cls(
                    memory,
                    each,
                    name=f"hidden-{each.name.replace('_', '-')}",
                    severity=severity,
                    ram_bytes=each.bytes,
                )

    def words(self) -> Words:
        holder, likely = self.holder, "likely " if self.holder.certainty == "likely" else ""
        return Words(
            f"{share(holder.bytes, self.memory.total_bytes)} that no process shows is {likely}in"
            f" {describe_hidden(holder)}.",
            [remainder(self.memory), holder.overlaps and sentence(holder.overlaps)],
            remedies.for_hidden(holder.name),
        )

    def parts(self) -> Iterable[tuple[float, float]]:
        return [(self.holder.bytes, self.memory.buckets["unaccounted"] or 0)]
