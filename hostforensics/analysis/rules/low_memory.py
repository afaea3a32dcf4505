"""The host had almost no memory available, or little and no swap left either."""

from collections.abc import Iterable, Iterator

from hostforensics.analysis.diagnosis import HOST, Claim, Diagnosis, Rank, Words
from hostforensics.analysis.measures import ledger_at_poll
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.focus_series import Subject
from hostforensics.analysis.rules.shared import holder as holder_rules
from hostforensics.analysis.wording import (
    holders,
    remedies,
)
from hostforensics.analysis.wording.terms import (
    largest_buckets,
    listing,
    share,
)
from hostforensics.domain import shortage
from hostforensics.records.report.kills import Holder
from hostforensics.records.report.memory import Memory
from hostforensics.util.units import GIB, size

# While swap can still take pages, a host is in danger only below this share of RAM.
_LOW_SHARE = 0.05
# On a large host, this much is room for work, however small a share it is.
_PLENTY_BYTES = 16 * GIB


class LowMemory(Diagnosis):
    """`swap_bytes` is the size of a swap that was full."""

    ids = ("low-memory",)
    rank = Rank.HOST
    needs = ("meminfo",)
    gives_way = True

    memory: Memory
    swap_bytes: int | None
    holder: Holder | None
    poll: int

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        memory, poll = ledger_at_poll.tightest(measures), measures.ledger.tightest
        if memory is None or poll is None or memory.available_bytes is None:
            return
        info = ledger_at_poll.tightest_meminfo(measures)
        swap = info.get("SwapTotal", 0)
        is_swap_full = swap > 0 and info.get("SwapFree", swap) <= shortage.SWAP_LEFT_SHARE * swap
        # The kernel takes ZFS's cache and a GPU's idle pool back, though MemAvailable omits them.
        arc = sum(each.bytes for each in memory.unaccounted_holders if each.name == "zfs_arc")
        available = memory.available_bytes + info.get("GPUReclaim", 0) + arc
        low = shortage.LOW_SHARE_WITHOUT_SWAP if is_swap_full else _LOW_SHARE
        if available < min(low * memory.total_bytes, _PLENTY_BYTES):
            holder = (
                holder_rules.at_poll(measures, poll, None) if measures.processes.by_id else None
            )
            # It leads, unless something that no process shows is the larger part of it.
            yield cls(
                memory,
                swap if is_swap_full else None,
                holder,
                poll,
                claim=Claim("host", "likely"),
                scope=HOST,
                weight=memory.buckets["anon"] or 0,
            )

    def subject(self) -> Subject:
        return Subject(None, self.holder, poll=self.poll)

    def words(self) -> Words:
        memory, holder = self.memory, self.holder
        swap = f", and all {size(self.swap_bytes)} of swap was in use" if self.swap_bytes else ""
        most = f"The most was in {listing(largest_buckets(memory.buckets))}."
        advice = (
            "See the largest processes with `ps -eo rss,pid,comm --sort=-rss | head`, or run"
            f" `{remedies.RECORD}`."
        )
        return Words(
            "Memory was nearly exhausted: only"
            f" {share(memory.available_bytes or 0, memory.total_bytes)} was available{swap}"
            + (
                f", and {holders.held(holder, None, memory.total_bytes, 'RAM')}."
                if holder
                else f". {most}"
            ),
            [
                "Available memory is what is free, plus the caches that can be dropped.",
                most if holder else None,
            ],
            (
                "Cap or move the largest holder before the kernel kills something, or add RAM."
                if holder
                else advice
            ),
        )

    def parts(self) -> Iterable[tuple[float, float]]:
        return [(self.holder.bytes, self.memory.total_bytes)] if self.holder else []
