"""A runtime's heap was full. Would a larger one have fitted where the job ran?"""

from hostforensics.analysis.facts import HeapRoom
from hostforensics.analysis.measures import job_output, job_peak, room
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.rules.shared.failures import Judged

# A heap that cannot grow by this share is not worth raising: the job would only be killed instead.
WORTHWHILE_GROWTH = 0.25
# A first guess. The true need is unknown, since the job never got beyond its cap.
_NEXT_HEAP_FACTOR = 2
# A larger heap needs more memory beside it too, so it is given only this share of the room.
_ROOM_SHARE = 0.75
# No setting raises these, so the room beside them is of no interest.
_FIXED_CAPS = ("node-table-size",)


def of(measures: Measures, failure: Judged) -> HeapRoom | None:
    """Return the room beside a heap, for a message that the recorded job printed."""
    statement, printout, *_ = failure
    prints = job_output.prints_of(measures, printout.kind)
    found = room.at(measures, prints[-1].t) if prints else None
    if found is None or printout.outcome != "heap" or printout.kind in _FIXED_CAPS:
        return None
    heap = statement.figures.get("limit_bytes") or statement.figures.get("used_bytes")
    usable = int(_ROOM_SHARE * found.spare_bytes)
    is_full = usable < WORTHWHILE_GROWTH * (heap or job_peak.of(measures).bytes or 0)
    larger = min(_NEXT_HEAP_FACTOR * heap, heap + usable) if heap and not is_full else None
    return HeapRoom(found, is_full, heap, larger)
