"""Much of RAM is shared memory, which looks like cache but cannot be dropped; or a SysV segment has
nobody attached.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import notable_sizes
from hostforensics.analysis.measures import ledger_at_poll
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording import remedies
from hostforensics.analysis.wording.terms import describe_shmem, lines_at_most, share
from hostforensics.records.report.memory import Memory, ShmemHolder
from hostforensics.util.units import MIB, size

# Databases keep a quarter of RAM or more there on purpose.
_NOTABLE_SHARE, _WARNING_SHARE = 0.1, 0.5
_ABANDONED_BYTES = 16 * MIB


class SharedMemory(Diagnosis):
    """`holder` has the greater part of it, or is the abandoned segment."""

    ids = ("shmem", "abandoned-sysv")
    rank = Rank.HOST
    needs = ("meminfo",)

    memory: Memory
    holder: ShmemHolder | None
    is_ill: bool = True
    is_paste: bool = False

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        if (memory := ledger_at_poll.tightest(measures)) is None:
            return
        count, told = memory.buckets["shmem"] or 0, None
        if notable_sizes.is_notable(memory, count, _NOTABLE_SHARE):
            told = ledger_at_poll.largest_shmem(memory)
            severity = notable_sizes.severity(memory, count, _WARNING_SHARE)
            is_paste = measures.recording.kind in ("meminfo", "sar")
            yield cls(
                memory,
                told,
                severity == "warning" or bool(told and told.abandoned),
                is_paste,
                severity=severity,
                ram_bytes=count,
            )
        for each in memory.shmem_holders:
            if each.abandoned and each.bytes >= _ABANDONED_BYTES and each is not told:
                yield cls(
                    memory, each, name="abandoned-sysv", severity="info", ram_bytes=each.bytes
                )

    def words(self) -> Words:
        memory, holder = self.memory, self.holder
        advice, count = remedies.for_shmem(holder), memory.buckets["shmem"] or 0
        advice = (
            advice if self.is_ill else "By itself that is no fault: the host had room beside it."
        )
        if self.id == "abandoned-sysv" and holder:
            return Words(
                f"{size(holder.bytes)} is in {describe_shmem(holder)}.",
                ["No process is attached to it."],
                advice,
            )
        what = (
            f"mostly {describe_shmem(holder)}"
            if holder
            else "which is counted as cache but cannot be dropped"
        )
        held = (f"{size(e.bytes)} is in {describe_shmem(e)}." for e in memory.shmem_holders)
        return Words(
            f"{share(count, memory.total_bytes)} is shared memory, {what}.",
            lines_at_most(held, 4) or [f"Shmem is {size(count)}."],
            f"Run `{remedies.RECORD}` on that host to name the holder. {advice}"
            if self.is_paste and self.is_ill
            else advice,
        )
