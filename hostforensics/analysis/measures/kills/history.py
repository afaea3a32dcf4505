"""What the whole recording adds to a kill: who grew before it, and what the limit had been."""

import collections
from typing import NamedTuple

from hostforensics.analysis.measures.changes import integer
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.kills import last_poll
from hostforensics.analysis.measures.kills.case import Case


class Grower(NamedTuple):
    """The processes of one name, from the first poll to a kill. Swap counts."""

    name: str
    start_bytes: int
    grew_bytes: int


def growers(measures: Measures, case: Case) -> list[Grower]:
    """Return each family of a kill, those that grew the most first, if the first poll saw all."""
    if not (case.poll and case.tally and measures.sees_host):
        return []
    start: collections.Counter[str] = collections.Counter()
    for key, (rss, anon, swapped) in last_poll.sizes(measures, 0).items():
        own = anon if case.tally.table.has_anon else rss
        start[measures.processes.by_id[key].name] += own + swapped
    found = []
    for family in case.tally.families:
        now = sum(row.own_bytes + row.swap_bytes for row in family.rows)
        # Rows count shared pages again, so their growth is scaled to what the family held.
        real = (family.ram.best + family.swap_bytes) / (now or 1)
        then = min(start[family.name], now)
        found.append(Grower(family.name, int(then * real), int((now - then) * real)))
    return sorted(found, key=lambda each: -each.grew_bytes)


def earlier_limit(measures: Measures, case: Case) -> tuple[int, int] | None:
    """Return a higher limit that the cgroup had shortly before, and what it held under that."""
    limit, path = case.moment.total_bytes, case.logged.limited_cgroup
    if case.poll is None or not limit or path not in measures.cgroups.paths:
        return None
    rows = measures.cgroups.rows_of(path)
    higher = rows[(rows["poll"] <= case.poll) & (rows["limit_bytes"] > limit)].tail(1)
    held = integer(higher["held_bytes"].max())
    return None if held is None else (int(higher["limit_bytes"].max()), held)
