"""One of the kernel's own buckets has an unusual share of RAM. No process's RSS shows it."""

import math
from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import notable_sizes
from hostforensics.analysis.measures import buckets, ledger_at_poll
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording import remedies, slab_caches
from hostforensics.analysis.wording.terms import (
    BUCKETS,
    bucket_name,
    describe_hidden,
    share,
)
from hostforensics.records.report.memory import Memory
from hostforensics.util.units import plural, size

# For each bucket: the share of RAM that is worth a word, the share for a warning, and the advice.
_BUCKETS = {
    "slab_unreclaimable": (0.1, 0.2, remedies.SLAB),
    "slab": (0.25, math.inf, remedies.SLAB),
    "slab_reclaimable": (
        0.15,
        math.inf,
        "This is no leak. If reclaim is too slow, raise vm.vfs_cache_pressure.",
    ),
    "page_tables": (0.05, 0.15, remedies.PAGE_TABLES),
    "percpu": (0.05, 0.15, remedies.DYING_CGROUPS),
    "vmalloc": (0.1, 0.2, remedies.for_hidden("vmalloc")),
    "kernel_stack": (
        0.05,
        0.15,
        "Something has very many threads: `ps -eo nlwp,pid,comm --sort=-nlwp`.",
    ),
    "balloon": (0.05, 0.2, remedies.for_hidden("balloon")),
    "gpu": (0.1, 0.5, remedies.for_hidden("gtt")),
}


class KernelMemory(Diagnosis):
    """`bucket` is its name in the ledger."""

    ids = tuple(name.replace("_", "-") for name in _BUCKETS)
    rank = Rank.HOST
    needs = ("meminfo",)

    memory: Memory
    bucket: str

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        memory = ledger_at_poll.tightest(measures)
        info = ledger_at_poll.tightest_meminfo(measures)
        for name, (notable, warning, _) in _BUCKETS.items():
            # The driver's idle pool holds nothing of any program's, and has a rule of its own.
            idle = info.get("GPUReclaim", 0) if name == "gpu" else 0
            count = ((memory and memory.buckets.get(name)) or 0) - idle
            # So have BPF maps.
            count -= (
                sum(e.bytes for e in memory.hidden_holders if e.bucket == name) if memory else 0
            )
            if memory and notable_sizes.is_notable(memory, count, notable):
                yield cls(
                    memory,
                    name,
                    name=name.replace("_", "-"),
                    severity=notable_sizes.severity(memory, count, warning),
                    ram_bytes=0 if name in buckets.RECLAIMABLE else count,
                )

    def words(self) -> Words:
        memory, term = self.memory, BUCKETS[self.bucket]
        count = memory.buckets[self.bucket] or 0
        evidence = []
        if self.bucket.startswith("slab"):
            evidence = [
                f"{each.name}: {size(each.bytes)}"
                + (f" ({meaning})." if (meaning := slab_caches.meaning(each.name)) else ".")
                for each in memory.slab_caches[:3]
            ]
        elif self.bucket == "page_tables":
            evidence = [
                f"{each.name} (pid {each.pid}): {size(each.bytes)}."
                for each in memory.page_tables[:3]
            ]
        elif self.bucket == "vmalloc":
            evidence = [f"{each.name}: {size(each.bytes)}." for each in memory.vmalloc_callers[:3]]
        elif self.bucket == "percpu" and memory.dying_cgroups:
            evidence = [f"{plural(memory.dying_cgroups, 'removed cgroup')} still hold pages."]
        evidence += [
            f"{'At most ' * (each.certainty == 'likely')}{size(each.bytes)} of it is in"
            f" {describe_hidden(each)}."
            for each in memory.kernel_holders
            if each.bucket == self.bucket
        ][:2]
        return Words(
            f"{share(count, memory.total_bytes)} is in {bucket_name(self.bucket)}: {term.meaning}.",
            evidence or [f"/proc/meminfo shows {size(count)}, which belongs to no process's RSS."],
            _BUCKETS[self.bucket][2],
        )
