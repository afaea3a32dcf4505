"""The limit that a job of a given size needs, and the workers that fit under a limit."""

import bisect

from hostforensics.analysis.measures.job_steps import Parallel
from hostforensics.analysis.wording import settings
from hostforensics.records.watched_job import JobPeak
from hostforensics.util.units import MIB, parse_size

# Room for the kernel memory that no process shows, and for the difference from one run to the next.
# The benchmarks rerun real jobs under the result.
_MARGIN, _MARGIN_BYTES = 1.1, 4 * MIB
# The kernel drops mapped files under a limit, but a job that loses the code it runs will crawl.
_FILE_SHARE = 0.5
# Mapped files beyond this size, and beyond this share of the peak, are data and not code.
_CODE_BYTES, _CODE_SHARE = 128 * MIB, 0.5
# Even a peak that is mostly mapped files is given a little more.
_LEAST_MARGIN = 1.02


def room_for_files(peak_bytes: float, mapped_bytes: int) -> float:
    """Return what a limit leaves for the files that a job maps beside its peak."""
    return _FILE_SHARE * min(mapped_bytes, max(_CODE_BYTES, _CODE_SHARE * peak_bytes))


def for_peak(peak_bytes: float, watched: JobPeak | None) -> int:
    """Return the limit for a peak. `watched` has the mapped files, in it or beside it."""
    inside, beside = (watched.file_bytes, watched.mapped_bytes) if watched else (0, 0)
    needed = _MARGIN * (peak_bytes - inside) + _FILE_SHARE * inside + _MARGIN_BYTES
    return rounded(max(needed + room_for_files(peak_bytes, beside), _LEAST_MARGIN * peak_bytes))


def rounded(count: float) -> int:
    """Return the size that a setting for this many bytes is written with."""
    return parse_size(settings.written(count, round_up=True))


def for_workers(parallel: Parallel, workers: int) -> int:
    """Return the limit for a number of workers."""
    return for_peak(parallel.peak_with(workers), parallel.peak)


def workers_under(parallel: Parallel, limit_bytes: int) -> int:
    """Return how many workers fit, fewer than ran. It is zero if not even one does."""
    fewer = range(1, parallel.workers)
    return bisect.bisect(fewer, limit_bytes, key=lambda count: for_workers(parallel, count))
