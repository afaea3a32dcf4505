"""A cgroup came near its limit: with memory that it must keep, with cache, or between polls."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.facts import Resources
from hostforensics.analysis.measures import buckets, job_ending
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording import pod_sentences, remedies, settings
from hostforensics.analysis.wording.terms import (
    BUCKETS,
    capitalised,
    cgroup_name,
    largest_buckets,
    listing,
)
from hostforensics.domain import shortage
from hostforensics.records.report.memory import Cgroup
from hostforensics.util.units import percent, size

# Below this share of the limit, the rest was room, or was taken and given back between two polls.
_FULL_SHARE = 0.8
# Its work did fit, so it needs only a margin, and less than the first try after a kill.
_HIGHER_LIMIT = 1.25
_ADVICE = {
    "shmem": (
        "Files that it wrote to tmpfs, such as /dev/shm or a memory-backed volume, count against"
        " its limit until they are deleted."
    ),
    "sockets": remedies.for_hidden("sockets"),
    "kernel_other": (
        "Full pipes and Unix sockets are the usual cause: find the reader that has stopped."
    ),
    "page_tables": remedies.PAGE_TABLES,
    "slab_unreclaimable": (
        "It holds many kernel objects, such as open files, sockets or tmpfs inodes."
    ),
}


class CgroupNearLimit(Diagnosis):
    """`buckets` are those of the poll that shows what filled it."""

    ids = ("cgroup-near-limit", "cgroup-full-of-cache", "cgroup-spike")
    rank = Rank.CGROUP
    gives_way = True
    most = 5

    cgroup: Cgroup
    limit_bytes: int
    buckets: dict[str, int | None]
    higher_limit_bytes: int
    platform: str | None

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        has_job = job_ending.command(measures) is not None
        for cgroup in measures.cgroups.table:
            limit = measures.cgroups.highest_limit(cgroup.path)
            if not (limit and cgroup.own_limit_bytes):
                continue
            if cgroup.peak_bytes < shortage.AT_LIMIT_SHARE * limit:
                continue
            found = cls(
                cgroup,
                limit,
                cgroup.buckets,
                int(_HIGHER_LIMIT * limit),
                measures.platform(cgroup.path),
                severity="info",
                scope=cgroup.path,
            )
            if sum(buckets.held(cgroup.buckets).values()) >= _FULL_SHARE * limit:
                found.severity = "warning"
                found.is_next_door = has_job and not job_ending.includes(measures, cgroup.path)
            elif cgroup.buckets:
                found.buckets = dict(measures.cgroups.largest_ledger(cgroup.path))
                was_seen = sum(filter(None, found.buckets.values())) >= _FULL_SHARE * limit
                found.name = "cgroup-full-of-cache" if was_seen else "cgroup-spike"
            yield found

    def words(self) -> Words:
        cgroup, held = self.cgroup, buckets.held(self.buckets)
        used = percent(min(cgroup.peak_bytes, self.limit_bytes), self.limit_bytes)
        name = cgroup_name(cgroup.path, cgroup.workload)
        reached = capitalised(f"{name} reached {used} of its {size(self.limit_bytes)} limit")
        cache = size(buckets.reclaimable(self.buckets))
        evidence = [
            f"Its path is {cgroup.path}.",
            (
                f"It ran into the limit {cgroup.limit_hits:,} times during the recording."
                if cgroup.limit_hits
                else None
            ),
            (
                "At its fullest poll it held"
                f" {listing(largest_buckets(self.buckets)) or 'nothing'}, and {cache} of cache."
                if held
                else "Its memory.stat was not recorded, so cache cannot be told from the rest."
            ),
        ]
        if not held:
            return Words(f"{reached}.", evidence, "Read its memory.stat.")
        if self.id == "cgroup-spike":
            return Words(
                f"{reached} between two polls, so what filled it was not seen.",
                evidence,
                "Record with a shorter --interval.",
            )
        if self.id == "cgroup-full-of-cache":
            return Words(
                f"{reached}, but {cache} of that is cache, which the kernel frees on demand.",
                evidence,
                "Nothing needs doing.",
            )
        largest = max(held, key=held.__getitem__)
        higher = settings.on("cgroup", self.platform, self.higher_limit_bytes)
        resources = Resources(cgroup.workload, self.higher_limit_bytes, self.higher_limit_bytes)
        if largest == "anon":
            return Words(
                f"{reached}; its processes hold {size(held['anon'])}.",
                evidence,
                f"Raise the limit ({higher}), or run less in it.",
                pod_sentences.snippet(resources),
            )
        return Words(
            f"{reached}, though its processes hold only {size(held['anon'])}: {size(held[largest])}"
            f" is {BUCKETS[largest].label}.",
            evidence,
            f"{_ADVICE.get(largest, 'Restart what runs in it.')} Or raise the limit ({higher}).",
            pod_sentences.snippet(resources),
        )
