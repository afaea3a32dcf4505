"""The limit that a peak needs, the first try where no peak is known, and the workers that fit."""

import bisect

from hostforensics.analysis.cure import Basis, Plan
from hostforensics.analysis.measures.job_steps import Parallel
from hostforensics.analysis.pools import RAM, Pool
from hostforensics.records.watched_job import JobPeak
from hostforensics.util.units import MIB, two_digits

# What a limit cut short has an unknown need, which is above that limit. So this is the largest
# factor that can never give more than twice the need.
FIRST_TRY = 2
# Docker refuses a lower limit.
SMALLEST_BYTES = 6 * MIB
# A count is not carried further than this.
MOST_WORKERS = 1000
# Room for the kernel memory that no process shows, and for the difference from one run to the next.
# The benchmarks rerun real jobs under the result.
_MARGIN, _MARGIN_BYTES = 1.1, 4 * MIB
# The kernel drops mapped files under a limit, but a job that loses the code it runs will crawl.
_FILE_SHARE = 0.5
# Mapped files are code up to twice the job's own peak, but within these sizes; or up to this share
# of a larger peak. The rest is data.
_CODE_BYTES, _CODE_SHARE = (32 * MIB, 128 * MIB), 0.5
# Even a peak that is mostly mapped files is given a little more.
_LEAST_MARGIN = 1.02


def room_for_files(peak_bytes: float, mapped_bytes: int) -> float:
    """Return what a limit leaves for the files that a job maps beside its peak."""
    least, most = _CODE_BYTES
    code = max(least, min(2 * peak_bytes, most), _CODE_SHARE * peak_bytes)
    return _FILE_SHARE * min(mapped_bytes, code)


def for_peak(peak_bytes: float, watched: JobPeak | None) -> int:
    """Return the limit for a peak. `watched` has the mapped files, in it or beside it."""
    inside, beside = (watched.file_bytes, watched.mapped_bytes) if watched else (0, 0)
    needed = _MARGIN * (peak_bytes - inside) + _FILE_SHARE * inside + _MARGIN_BYTES
    return rounded(max(needed + room_for_files(peak_bytes, beside), _LEAST_MARGIN * peak_bytes))


def rounded(count: float, up: bool = True) -> int:
    """Return the size that a setting for this many bytes is written with."""
    return two_digits(max(count, SMALLEST_BYTES), up)


def first_try(pool: Pool) -> Plan:
    """Return the higher limit for a pool whose need is not known, if its size is."""
    if not pool.size:
        return Plan("raise", pool)
    if pool.wanted:
        basis: Basis = "guess" if pool.kind == "shm" else "asked"
        return Plan(
            "raise",
            pool,
            size=pool.wanted if not pool.wanted % MIB else rounded(pool.wanted),
            basis=basis,
        )
    if pool.is_counted:
        return Plan("raise", pool, size=FIRST_TRY * pool.size, basis="guess")
    size = max(FIRST_TRY * pool.size, SMALLEST_BYTES)
    size = rounded(size, up=False) if size % MIB or pool.kind == "host" else size
    if (pool.used or 0) > pool.size and pool.kind in RAM:
        size = max(size, for_peak(pool.used or 0, None))
    return Plan("raise", pool, size=size, basis="guess")


def for_workers(parallel: Parallel, workers: int) -> int:
    """Return the limit for a number of workers."""
    return for_peak(parallel.peak_with(workers), parallel.peak)


def workers_under(parallel: Parallel, limit_bytes: int, most: int) -> int:
    """Return how many workers fit, up to `most`. Those that were still growing count double.

    It is zero if not even one fits at the size that it was seen to have.
    """
    doubled = parallel._replace(needs=[FIRST_TRY * each for each in parallel.needs])
    sized = parallel if parallel.is_size_known else doubled
    count = bisect.bisect(range(1, most + 1), limit_bytes, key=lambda n: for_workers(sized, n))
    return count or int(most > 0 and parallel.peak_with(1) < limit_bytes and sized is doubled)
