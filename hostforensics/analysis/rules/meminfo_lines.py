"""A few lines of /proc/meminfo, without MemTotal, show sizes but not whether memory was short."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures import program_statements
from hostforensics.analysis.measures.core import Measures
from hostforensics.util.units import size

_MEANINGS = {
    "MemAvailable": "was available: free, or cache that the kernel gives back",
    "Cached": "was page cache, which the kernel gives back, except for tmpfs",
    "AnonPages": "was processes' own memory",
    "Shmem": "was tmpfs or shared memory, which counts as cache but stays",
    "SReclaimable": "was slab that the kernel reclaims when it needs to, which is no leak",
    "SUnreclaim": "was slab that the kernel cannot reclaim; `sudo slabtop -s c` names the cache",
    "PageTables": "was page tables",
    "Percpu": "was per-CPU kernel memory, often of removed cgroups",
    "VmallocUsed": "was vmalloc, mostly of drivers",
    "Hugetlb": "was set aside as huge pages",
    "MemFree": "was free, which alone says little",
}


class MeminfoWithoutTotal(Diagnosis):
    """`sizes` are the lines that have a meaning by themselves, the largest first."""

    ids = ("meminfo-lines",)
    rank = Rank.NOTE

    sizes: list[tuple[str, int]]

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        sizes = [
            each
            for each in program_statements.meminfo_lines(measures).items()
            if each[0] in _MEANINGS
        ]
        if sizes and measures.ledger.total.empty:
            sizes.sort(key=lambda each: -each[1])
            yield cls(sizes, severity="info", is_news=True)

    def words(self) -> Words:
        first, *others = (f"{size(count)} {_MEANINGS[key]}." for key, count in self.sizes)
        return Words(
            f"By these lines of /proc/meminfo, {first}",
            [*others, "Without MemTotal, they do not show whether the host was short."],
            "Paste all of it, which shows where every byte is: cat /proc/meminfo",
        )
