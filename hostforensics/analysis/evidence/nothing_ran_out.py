"""What may be said when no limit is seen to have run out?"""

from hostforensics.analysis.evidence import strain
from hostforensics.analysis.measures import coverage
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.coverage import BlindSpot
from hostforensics.analysis.signs import UNKNOWN, Claim
from hostforensics.domain import shortage

# With these, a limit that ran out would still have left a trace. With any other, it might not.
_MINOR: set[BlindSpot] = {"remainder", "cgroups", "outer-limits", "only-gpus"}


def claim_of_silence(measures: Measures) -> Claim:
    """Return `nothing` only as far as the input covers everything."""
    blind = set(coverage.blind_spots(measures))
    if blind - _MINOR:
        return UNKNOWN
    # A cgroup that ran into its limit with memory that it must keep had no room to spare.
    was_at_limit = any(
        each.limit_hits
        and (each.unreclaimable_bytes or 0) >= shortage.AT_LIMIT_SHARE * each.own_limit_bytes
        for each in measures.cgroups.table
        if each.own_limit_bytes
    )
    is_proven = not (blind or was_at_limit or strain.brief_stalls(measures))
    return Claim("nothing", "measured" if is_proven else "likely")
