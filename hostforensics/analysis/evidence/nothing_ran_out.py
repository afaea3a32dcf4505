"""What may be said when no limit is seen to have run out?"""

from hostforensics.analysis.evidence import strain
from hostforensics.analysis.measures import coverage
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.coverage import BlindSpot
from hostforensics.analysis.signs import UNKNOWN, Claim

# With these, a limit that ran out would still have left a trace. With any other, it might not.
_MINOR: set[BlindSpot] = {"remainder", "cgroups", "outer-limits", "only-gpus"}


def claim_of_silence(measures: Measures) -> Claim:
    """Return `nothing` only as far as the input covers everything."""
    blind = set(coverage.blind_spots(measures))
    if blind - _MINOR:
        return UNKNOWN
    return Claim("nothing", "likely" if blind or strain.brief_stalls(measures) else "measured")
