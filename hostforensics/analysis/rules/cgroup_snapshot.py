"""A pasted `memory.stat` or `docker stats` shows a cgroup at its limit, or full of cache."""

import math
from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Claim, Diagnosis, Rank, Words
from hostforensics.analysis.measures import program_statements
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording.terms import listing
from hostforensics.domain import shortage
from hostforensics.parsers import cgroup_stat
from hostforensics.records.statements import (
    CgroupMemory,
)
from hostforensics.util.units import size

_KERNEL_KEYS = ("slab_unreclaimable", "kernel_stack", "pagetables", "percpu")


class CgroupSnapshot(Diagnosis):
    """`held` has what cannot be dropped, by the words for each kind."""

    ids = ("cgroup-snapshot-full", "cgroup-snapshot")
    rank = Rank.CGROUP
    most = 3

    workload: str | None
    held: dict[str, int]
    cache_bytes: int | None
    limit_bytes: int | None

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        found = list(map(cls._of, program_statements.shown(measures, CgroupMemory)))
        full = [each for each in found if each.name is None]
        yield from full or sorted(found, key=lambda each: each.weight)[-1:]

    @classmethod
    def _of(cls, cgroup: CgroupMemory) -> "CgroupSnapshot":
        stat = cgroup_stat.normalise(cgroup.stat)
        shmem, freeable = stat.get("shmem", 0), stat.get("slab_reclaimable", 0)
        kernel = (
            stat["kernel"] - freeable
            if "kernel" in stat
            else sum(stat.get(key, 0) for key in _KERNEL_KEYS)
        )
        held = {
            "its processes' own memory": stat.get("anon", cgroup.used_bytes or 0),
            "tmpfs and shared memory": shmem,
            "kernel memory and sockets": max(kernel, 0) + stat.get("sock", 0),
        }
        cache = max(stat["file"] - shmem, 0) + freeable if "file" in stat else None
        total, limit = sum(held.values()), cgroup.limit_bytes
        found = cls(cgroup.workload, held, cache, limit, weight=total / (limit or math.inf))
        if limit and total >= shortage.AT_LIMIT_SHARE * limit:
            found.claim = Claim("cgroup", "likely")
        else:
            found.name, found.severity, found.is_news = "cgroup-snapshot", "info", True
            # Without its limit, only a cgroup that is mostly cache is known to have room.
            if limit or (cache or 0) > total:
                found.claim = Claim("nothing", "measured" if limit else "likely")
        return found

    def words(self) -> Words:
        who = f"Container {self.workload}" if self.workload else "The cgroup"
        total, cache = sum(self.held.values()), self.cache_bytes
        of_limit = f", of a limit of {size(self.limit_bytes)}" if self.limit_bytes else ""
        kinds = sorted(((count, kind) for kind, count in self.held.items() if count), reverse=True)
        evidence = [
            f"It held {listing([f'{size(count)} as {kind}' for count, kind in kinds])}."
            if kinds and cache is not None
            else None,
            "A cgroup's use counts its cache too, which the kernel drops before it kills anything.",
        ]
        if self.id == "cgroup-snapshot-full":
            title = f"{who} was at its memory limit: it held {size(total)}{of_limit}."
            return Words(title, evidence, "Raise its memory limit, or make it hold less.")
        if cache is not None and cache > total:
            return Words(
                f"{who} held mostly cache: {size(cache)} can be given back, and only {size(total)}"
                f" cannot{of_limit}.",
                evidence,
                "Nothing needs freeing. Watch `anon` or `rss`, and not the total.",
            )
        advice = "If that grows, record it: `sudo hostforensics collect --duration 10m`."
        return Words(
            f"{who} held {size(total)} that cannot be dropped{of_limit}.", evidence, advice
        )
