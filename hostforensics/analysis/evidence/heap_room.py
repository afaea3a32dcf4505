"""A runtime's heap was full. Would a larger one have fitted where the job ran?"""

from hostforensics.analysis.measures import job_output, job_peak, leaks, process_parts, room
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.largest_processes import Known
from hostforensics.analysis.pools import Limit, Pool, Share

# The share of a container that is left for heaps, beside the runtimes' code, threads and buffers.
HEAP_SHARE = 0.75
# A heap that cannot grow by this share is not worth raising: the job would only be killed instead.
WORTHWHILE_GROWTH = 0.25
# A larger heap needs more memory beside it too, so it is given only this share of the room.
_ROOM_SHARE = 0.75


def add_outer(measures: Measures, heap: Pool, kind: str) -> None:
    """Give a heap its process and the pool around it, if the recorded job printed that message."""
    prints = job_output.prints_of(measures, kind)
    heap.outer = _around_job(measures, prints[-1].t) if prints else None
    if heap.outer:
        heap.used = heap.used or job_peak.of(measures).bytes
        heaps = process_parts.heaps(measures).items()
        owners = [(e, its) for e, its in heaps if e.in_job and its.runtime == heap.platform]
        for process, its in owners if len(owners) == 1 else ():
            heap.name = process.name
            heap.shares = [share_of(measures, process, heap.size or its.peak_bytes)]


def _around_job(measures: Measures, t: float) -> Pool | None:
    """Return the pool in which the job had the least room at a moment."""
    if (found := room.at(measures, t)) is None:
        return None
    path, whole = found.cgroup, found.whole_bytes
    kind: Limit = "cgroup" if path else "host"
    return Pool(
        kind, path, whole, whole - found.spare_bytes, measures.platform(path), found.workload
    )


def share_of(measures: Measures, process: Known, count: int) -> Share:
    """Return a process as the holder of its own heap, with its leak if it has one."""
    share = Share.of_process(process.name, process.cgroup, count, "likely", process.pid)
    share.holder.in_job = process.in_job
    share.leak = leaks.of(measures, [process], process.end_poll - 1, None)
    return share


def usable_bytes(heap: Pool) -> int:
    """Return by how much a heap could grow."""
    return int(_ROOM_SHARE * ((heap.outer and heap.outer.room) or 0))


def is_full(heap: Pool) -> bool:
    """Say whether the pool around a heap had no room for a larger one."""
    return usable_bytes(heap) < WORTHWHILE_GROWTH * (heap.size or heap.used or 0)
