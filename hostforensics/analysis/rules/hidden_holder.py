"""Memory that no process shows, and /proc/meminfo does not name, with the holder that was found."""

import collections
from collections.abc import Iterable, Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import notable_sizes
from hostforensics.analysis.measures import ledger_at_poll
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording import remedies
from hostforensics.analysis.wording.terms import (
    BUCKETS,
    HOLDERS,
    describe_hidden,
    remainder,
    sentence,
    share,
)
from hostforensics.records.report.memory import HiddenHolder, Memory
from hostforensics.util.units import size

_NOTABLE_SHARE, _WARNING_SHARE = 0.02, 0.1
# These are caches or settings, and matter only when memory is short.
_BENIGN = ("zfs_arc", "zram", "zswap", "ttm_pool")


class HiddenMemory(Diagnosis):
    """`shares` are the holder's parts, one for each bucket that it is in."""

    ids = tuple(f"hidden-{name.replace('_', '-')}" for name in HOLDERS if name != "zram_or_zswap")
    rank = Rank.HOST
    needs = ("meminfo",)

    memory: Memory
    shares: list[HiddenHolder]

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        if (memory := ledger_at_poll.tightest(measures)) is None:
            return
        by_owner = collections.defaultdict(list)
        for each in memory.hidden_holders:
            by_owner[each.name, each.pid, each.cgroup].append(each)
        for (name, *_), shares in by_owner.items():
            count = sum(each.bytes for each in shares)
            if notable_sizes.is_notable(memory, count, _NOTABLE_SHARE):
                found = cls(
                    memory, shares, name=f"hidden-{name.replace('_', '-')}", ram_bytes=count
                )
                is_benign = name in _BENIGN and not notable_sizes.is_tight(memory)
                found.severity = (
                    "info" if is_benign else notable_sizes.severity(memory, count, _WARNING_SHARE)
                )
                yield found

    def words(self) -> Words:
        holder = self.shares[0]
        likely = "likely " if holder.certainty == "likely" else ""
        evidence = [
            remainder(self.memory)
            if each.bucket == "unaccounted"
            else f"The bucket '{BUCKETS[each.bucket].label}' has {size(each.bytes)} of it."
            for each in self.shares
        ]
        if holder.name == "vmalloc":
            evidence += [f"{e.name}: {size(e.bytes)}." for e in self.memory.vmalloc_callers[:3]]
        return Words(
            f"{share(self.ram_bytes, self.memory.total_bytes)} that no process shows is {likely}in"
            f" {describe_hidden(holder)}.",
            [*dict.fromkeys(evidence), holder.overlaps and sentence(holder.overlaps)],
            remedies.for_hidden(holder.name),
        )

    def parts(self) -> Iterable[tuple[float, float]]:
        return [(each.bytes, self.memory.buckets[each.bucket] or 0) for each in self.shares]
