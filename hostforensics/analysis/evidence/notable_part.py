"""Which part of a large process is the one to look at?"""

from hostforensics.analysis.culprit import HUGE_SHARE
from hostforensics.analysis.measures import process_parts
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.process_parts import Split
from hostforensics.records.profiles import Profile
from hostforensics.records.report.processes import InsidePart, ProcessInside
from hostforensics.util.units import MIB

_MOST_PROCESSES = 10
# Less than this in transparent huge pages is not worth another run.
_HUGE_BYTES = 64 * MIB
# Less growth than this is any program's warming up.
_NOTABLE_BYTES = 16 * MIB
# A JVM's own code and records grow by less than this. More than that outside its heap counts for
# more than a heap that may only be filling with garbage.
_BEYOND_START_UP_BYTES = 32 * MIB
# Each thread brings memory beside its stack: a share of an arena, and the runtime's records of it.
# So if this many were added, and the rest of the growth is within this much for each, they grew.
_MANY_THREADS, _BESIDE_A_STACK_BYTES = 50, 256 * 1024


@cached
def table(measures: Measures) -> list[ProcessInside]:
    """Return the largest processes, without their advice. With a job, its own come first."""
    found = sorted(process_parts.splits(measures), key=lambda each: not each.process.in_job)
    return sorted(
        (judged(measures, e) for e in found[:_MOST_PROCESSES]), key=lambda each: -each.rss_bytes
    )


def judged(measures: Measures, split: Split) -> ProcessInside:
    """Return a process at its largest reading."""
    first, last, growth = split.readings[0], split.largest, split.growth()
    added = last.inside.threads - first.inside.threads
    huge = last.inside.huge_bytes - last.inside.heap_bytes
    return ProcessInside(
        pid=split.process.pid,
        name=split.process.name,
        in_job=split.process.in_job,
        rss_bytes=last.total_bytes,
        parts=last.parts,
        largest_part=max(last.parts, key=last.parts.__getitem__),
        growth=growth if last is not first else None,
        grew=_grew(growth, added, split.may_be_garbage),
        seconds=round(last.t - first.t, 3),
        threads=last.inside.threads,
        threads_added=added,
        arenas=last.inside.arenas,
        heap=split.heap,
        language=last.inside.language,
        is_profiled=any(e.pid == split.process.pid for e in measures.recording.all(Profile)),
        is_mostly_huge_pages=huge >= max(_HUGE_BYTES, HUGE_SHARE * last.total_bytes),
        huge_page_bytes=last.inside.huge_bytes,
    )


def _grew(
    growth: dict[InsidePart, int], threads_added: int, may_be_garbage: bool
) -> InsidePart | None:
    others: dict[InsidePart, int] = {
        part: count for part, count in growth.items() if part != "heap"
    }
    if may_be_garbage and max(others.values()) >= _BEYOND_START_UP_BYTES:
        growth = others
    total = sum(max(each, 0) for each in growth.values())
    if total < _NOTABLE_BYTES:
        return None
    if threads_added >= _MANY_THREADS and (
        total - growth["stacks"] <= threads_added * _BESIDE_A_STACK_BYTES
    ):
        return "stacks"
    return max(growth, key=growth.__getitem__)
