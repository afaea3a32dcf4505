"""Very many removed cgroups still hold pages, and each keeps kernel memory on every CPU."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures import ledger_at_poll
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording import remedies
from hostforensics.records.report.memory import Memory
from hostforensics.util.units import plural, size

# A host that starts containers has some hundreds.
_MANY = 1000


class DyingCgroups(Diagnosis):
    """Removed cgroups that still hold kernel memory."""

    ids = ("dying-cgroups",)
    rank = Rank.HOST
    needs = ("meminfo",)

    memory: Memory

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        memory = ledger_at_poll.tightest(measures)
        if memory and (memory.dying_cgroups or 0) >= _MANY:
            yield cls(memory, severity="info")

    def words(self) -> Words:
        return Words(
            f"{plural(self.memory.dying_cgroups or 0, 'removed cgroup')} still hold pages.",
            [f"Per-CPU memory, much of which is theirs, is {size(self.memory.buckets['percpu'])}."],
            remedies.DYING_CGROUPS,
        )
