"""Memory is in use that no counter and no known holder explains, or the counters exceed RAM.

It has to last for two polls, because pages that are being freed are in no counter for a moment.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import notable_sizes
from hostforensics.analysis.measures import ledger_at_poll
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording import remedies
from hostforensics.analysis.wording.terms import describe_hidden, lines_at_most, remainder, share
from hostforensics.records.report.memory import Memory
from hostforensics.util.units import MIB, size

# Busy, healthy hosts show a few per cent.
_NOTABLE_SHARE, _WARNING_SHARE = 0.02, 0.2
# Counters are batched per CPU, so their sum can be off by this share of RAM.
_COUNTING_ERROR = 0.01


class Unaccounted(Diagnosis):
    """`bytes` is negative where memory is counted twice."""

    ids = ("unaccounted", "double-counted")
    rank = Rank.HOST
    needs = ("meminfo",)

    memory: Memory
    bytes: int
    is_paste: bool = False
    may_be_huge_pages: bool = False

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        memory = ledger_at_poll.tightest(measures)
        poll = measures.ledger.tightest
        recording = measures.recording
        if memory is None or poll is None or (rest := memory.buckets["unaccounted"]) is None:
            return
        left, is_paste = memory.unexplained_bytes or 0, recording.kind == "meminfo"
        passing = measures.ledger.being_freed(poll) if recording.is_recorded else 0
        if notable_sizes.is_notable(memory, left - passing, _NOTABLE_SHARE):
            severity = notable_sizes.severity(memory, left - passing, _WARNING_SHARE)
            yield cls(
                memory,
                left,
                is_paste,
                is_paste and "HugePages_Total" not in recording.meminfo,
                severity=severity,
                ram_bytes=left,
            )
        elif rest < -max(_COUNTING_ERROR * memory.total_bytes, MIB):
            yield cls(memory, rest, name="double-counted", severity="info")

    def words(self) -> Words:
        memory = self.memory
        if self.id == "double-counted":
            return Words(
                f"The counters add up to {size(-self.bytes)} more than MemTotal, so some memory is"
                " counted twice.",
                [remainder(memory)],
                "Read the ledger as approximate. The file may be edited or emulated.",
            )
        return Words(
            f"{share(self.bytes, memory.total_bytes)} is in use but unaccounted: no counter or"
            " known holder explains it.",
            [
                remainder(memory),
                *lines_at_most(
                    (
                        f"{size(each.bytes)} of it is in {describe_hidden(each)}."
                        for each in memory.unaccounted_holders
                    ),
                    3,
                ),
                *(
                    f"Largest allocation site: {each.name}, {size(each.bytes)}."
                    for each in memory.allocation_sites[:2]
                ),
                (
                    "The paste has no lines on huge pages. If they were cut off, it may be those."
                    if self.may_be_huge_pages
                    else None
                ),
                (
                    "A large remainder alone does not prove a leak: busy, healthy hosts show 5% and"
                    " more."
                ),
            ],
            remedies.UNSEEN if self.is_paste else remedies.for_unexplained(memory),
        )
