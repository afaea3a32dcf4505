"""What the whole recording adds to a kill: what the limit had been."""

from hostforensics.analysis.measures.changes import integer
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.kills.case import KillCase


def of(measures: Measures, case: KillCase) -> tuple[int, int] | None:
    """Return a higher limit that the cgroup had shortly before, and what it held under that."""
    limit, path = case.moment.total_bytes, case.logged.limited_cgroup
    if case.poll is None or not limit or path not in measures.cgroups.paths:
        return None
    rows = measures.cgroups.rows_of(path)
    higher = rows[(rows["poll"] <= case.poll) & (rows["limit_bytes"] > limit)].tail(1)
    held = integer(higher["held_bytes"].max())
    return None if held is None else (int(higher["limit_bytes"].max()), held)
