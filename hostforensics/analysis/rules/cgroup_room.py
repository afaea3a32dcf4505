"""A cgroup came near its limit: with memory that it must keep, with cache, or between polls.

A pasted `memory.stat` or `docker stats` shows one moment of it, and may show room too.
"""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from hostforensics.analysis.culprit import GREW_SHARE
from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import ram_pools, seen_pools
from hostforensics.analysis.evidence.seen_pools import SeenCgroup
from hostforensics.analysis.measures import buckets, job_ending
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.signs import Claim, Event, Sign
from hostforensics.analysis.wording.terms import (
    BUCKETS,
    capitalised,
    cgroup_name,
    largest_buckets,
    listing,
)
from hostforensics.domain import shortage
from hostforensics.util.units import percent, plural, size

# Below this share of the limit, the rest was room, or was taken and given back between two polls.
_FULL_SHARE = 0.8
_NOTHING = "Nothing needs doing."


class CgroupRoom(Diagnosis):
    """`seen.buckets` are those of the moment that shows what filled it."""

    ids = (
        "cgroup-near-limit", "cgroup-full-of-cache", "cgroup-spike", "cgroup-snapshot-full",
        "cgroup-snapshot",
    )  # fmt: skip
    rank = Rank.CGROUP
    most = 5

    seen: SeenCgroup

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        every = list(seen_pools.cgroups(measures))
        yield from (cls._recorded(measures, each) for each in every if each.recorded)
        pasted = [cls._pasted(each) for each in every if not each.recorded]
        pasted.sort(key=lambda e: -(e.seen.pool.used or 0) / (e.seen.pool.size or math.inf))
        yield from [each for each in pasted if each.severity != "info"] or pasted[:1]

    @classmethod
    def _pasted(cls, seen: SeenCgroup) -> "CgroupRoom":
        held, limit = seen.pool.used or 0, seen.pool.size
        if limit and held >= shortage.AT_LIMIT_SHARE * limit:
            sign = Sign(Event.CAME_NEAR, Claim("cgroup", "likely"), seen.pool)
            return cls(seen, name="cgroup-snapshot-full", sign=sign)
        # Without its limit, only a cgroup that is mostly cache is known to have room.
        has_room = limit or buckets.reclaimable(seen.buckets) > held
        claim = Claim("nothing", "measured" if limit else "likely") if has_room else None
        sign = Sign(Event.HAD_ROOM, claim)
        return cls(seen, name="cgroup-snapshot", severity="info", sign=sign, is_news=True)

    @classmethod
    def _recorded(cls, measures: Measures, seen: SeenCgroup) -> "CgroupRoom":
        path, limit = seen.pool.name or "", seen.pool.size or 0
        found = cls(seen, severity="info", sign=Sign(Event.HAD_ROOM, None, seen.pool))
        if (seen.pool.used or 0) >= _FULL_SHARE * limit:
            command, is_jobs = job_ending.command(measures), job_ending.includes(measures, path)
            found.severity = "warning"
            found.is_next_door = command is not None and not is_jobs
            held = np.nan_to_num(measures.cgroups.series(path, "held_bytes"))
            later = held[len(held) // 2 :]
            # One that has stood still below its limit since its start-up is not ill.
            has_grown = later.max() - later[0] >= GREW_SHARE * limit
            # Nor is growth that has ended with a job's success. Its sizing gives the limit.
            has_grown &= not (command and is_jobs and command.exit_status == 0)
            is_near = (seen.pool.used or 0) >= shortage.AT_LIMIT_SHARE * limit
            if is_near and (has_grown or (seen.recorded and seen.recorded.limit_hits)):
                polled = ram_pools.at_poll(measures, seen.poll or 0, path)
                pool = dataclasses.replace(polled, size=limit, used=seen.pool.used)
                found.sign = Sign(Event.CAME_NEAR, None, pool)
        elif seen.buckets:
            found.seen = seen._replace(buckets=dict(measures.cgroups.largest_ledger(path)))
            was_seen = sum(filter(None, found.seen.buckets.values())) >= _FULL_SHARE * limit
            found.name = "cgroup-full-of-cache" if was_seen else "cgroup-spike"
        return found

    def words(self) -> Words:
        pool, ledger, cgroup, _ = self.seen
        cache = size(buckets.reclaimable(ledger))
        held = f"held {listing(largest_buckets(ledger)) or 'nothing'}, and {cache} of cache."
        if cgroup is None:
            return self._of_paste(f"It {held}" if ledger else None)
        limit, kinds = pool.size or 0, buckets.held(ledger)
        name, used = cgroup_name(cgroup.path, cgroup.workload), min(cgroup.peak_bytes, limit)
        reached = capitalised(f"{name} reached {percent(used, limit)} of its {size(limit)} limit")
        evidence = [f"Its path is {cgroup.path}."]
        if cgroup.limit_hits:
            evidence.append(
                f"It ran into the limit {plural(cgroup.limit_hits, 'time')} during the recording."
            )
        if not kinds:
            evidence.append(
                "Its memory.stat was not recorded, so cache cannot be told from the rest."
            )
            return Words(f"{reached}.", evidence, "Read its memory.stat.")
        evidence.append(f"At its fullest poll it {held}")
        if self.id == "cgroup-spike":
            title = f"{reached} between two polls, so what filled it was not seen."
            return Words(title, evidence, "Record with a shorter --interval.")
        if self.id == "cgroup-full-of-cache":
            title = f"{reached}, but {cache} of that is cache, which the kernel frees on demand."
            return Words(title, evidence, _NOTHING)
        largest, is_ill = (
            max(kinds, key=kinds.__getitem__),
            self.sign and self.sign.event == Event.CAME_NEAR,
        )
        title = f"{reached}; its processes hold {size(kinds['anon'])}."
        if largest != "anon":
            title = (
                f"{reached}, though its processes hold only {size(kinds['anon'])}:"
                f" {size(kinds[largest])} is {BUCKETS[largest].label}."
            )
        return Words(
            title, evidence, "" if is_ill else "It stayed below the limit, so nothing is wrong yet."
        )

    def _of_paste(self, held: str | None) -> Words:
        pool, cache = self.seen.pool, buckets.reclaimable(self.seen.buckets)
        who, total = f"Container {pool.name}" if pool.name else "The cgroup", pool.used or 0
        of_limit = f", of a limit of {size(pool.size)}" if pool.size else ""
        evidence = [
            held,
            "A cgroup's use counts its cache too, which the kernel drops before it kills anything.",
        ]
        if self.id == "cgroup-snapshot-full":
            return Words(
                f"{who} was at its memory limit: it held {size(total)}{of_limit}.", evidence
            )
        if cache > total:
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
