"""Which code allocated the job's memory? A wrong line is worse than none.

The tables count only where they explain the growth that was measured, and a place is named only
where it holds most of it.
"""

from typing import NamedTuple

from hostforensics.analysis.measures import profiled_growth
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.profiled_growth import ProfiledGrowth
from hostforensics.parsers.class_histogram import is_of_program
from hostforensics.records.profiles import Place, Profile
from hostforensics.records.report.allocations import Allocation, Profiling
from hostforensics.util.units import MIB

# Less growth than this is any program's own.
_LEAST_BYTES = 10 * MIB
# The tables have to hold this share of the job's growth outside a collected heap, and this share
# of all of it.
_EXPLAINED_SHARE, _LIVE_SHARE = 0.5, 0.05
# A place is named from this share of the growth, and is listed from the second.
_NAMED_SHARE, _LISTED_SHARE = 0.6, 0.02
# A place with this many times the job's growth has memory that was asked for and not touched.
_UNTOUCHED_FACTOR = 1.5
_MOST_LISTED = 10


class Allocated(NamedTuple):
    """The places in the code that allocated the job's memory.

    `rows` is empty if the tables do not explain the growth. `own_class` is for a JVM.
    """

    rows: list[Allocation]
    profiling: Profiling
    is_from_the_start: bool
    own_class: Place | None = None

    @property
    def named(self) -> Allocation | None:
        """The place that holds most of the growth."""
        return self.rows[0] if self.profiling.names_a_place else None


@cached
def of(measures: Measures) -> Allocated | None:
    """Return the places, if `--why` took any table of a process that grew."""
    if (grown := profiled_growth.of(measures)) is None:
        return None
    (_, places, total, last), tables = grown.gain, measures.recording.all(Profile)
    runtime, method = last[0].runtime, last[0].method
    profiling = Profiling(
        method, total, grown.job_bytes, round(grown.seconds, 3), False,
        sum(each.added_bytes for each in last), max(each.tool_bytes for each in tables),
    )  # fmt: skip
    if not _explains(grown, total):
        return Allocated([], profiling, grown.is_from_the_start)
    # Stacks show only the growth during which they were taken.
    whole = max(total, grown.job_bytes if method == "py-spy" else 0)
    rows = [
        Allocation(
            runtime, method, each.function, each.file, each.line, each.type,
            each.bytes, round(each.bytes / whole, 3), each.objects,
        )
        for each in places[:_MOST_LISTED]
        if each.bytes >= _LISTED_SHARE * whole
    ]  # fmt: skip
    profiling.names_a_place = _stands_out(rows, grown.job_bytes)
    own = next((each for each in places if each.type and is_of_program(each.type)), None)
    return Allocated(rows, profiling, grown.is_from_the_start, own)


def _explains(grown: ProfiledGrowth, total: int) -> bool:
    outside_heap = (1 - grown.heap_share) * grown.job_bytes
    least = _LEAST_BYTES, _EXPLAINED_SHARE * outside_heap, _LIVE_SHARE * grown.job_bytes
    is_collected = grown.heap_share > 0
    return total >= max(*least, outside_heap * is_collected, grown.unseen_bytes)


def _stands_out(rows: list[Allocation], job_bytes: int) -> bool:
    if not (rows and rows[0].share >= _NAMED_SHARE and (rows[0].function or rows[0].type)):
        return False
    # The job may have died while it filled a large block. Or that is a reservation, and what grew
    # is the next place.
    is_untouched = rows[0].bytes > _UNTOUCHED_FACTOR * job_bytes
    return not (is_untouched and any(e.bytes >= _EXPLAINED_SHARE * job_bytes for e in rows[1:]))
