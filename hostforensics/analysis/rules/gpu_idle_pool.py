"""A graphics driver keeps much RAM in an idle pool, which the kernel takes back when it must."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import notable_sizes
from hostforensics.analysis.measures import ledger_at_poll, program_statements
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording.terms import share
from hostforensics.util.units import size

# From this share of RAM, people notice the pool and take it for a leak.
_NOTABLE_SHARE = 0.1


class GpuIdlePool(Diagnosis):
    """The sizes are those of GPUReclaim, GPUActive and MemTotal in /proc/meminfo."""

    ids = ("gpu-idle-pool",)
    rank = Rank.NOTE
    needs = ("meminfo",)

    pool_bytes: int
    active_bytes: int | None
    total_bytes: int

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        memory = ledger_at_poll.tightest(measures)
        info = ledger_at_poll.tightest_meminfo(measures)
        if memory and notable_sizes.is_notable(
            memory, pool := info.get("GPUReclaim", 0), _NOTABLE_SHARE
        ):
            facts = pool, info.get("GPUActive"), memory.total_bytes
            yield cls(*facts, severity="info", is_news=program_statements.is_paste(measures))

    def parts(self) -> list[tuple[float, float]]:
        return [(self.pool_bytes, self.total_bytes)]

    def words(self) -> Words:
        return Words(
            f"{share(self.pool_bytes, self.total_bytes)} is the GPU driver's idle pool, which the"
            " kernel takes back when programs need it.",
            [
                "MemAvailable leaves that pool out, so the host has more room than it says.",
                None if self.active_bytes is None else f"The GPU uses {size(self.active_bytes)}.",
            ],
            "This is no leak. ttm.page_pool_size bounds the pool.",
        )
