"""The limit that a job of a given size needs, and the workers that fit under a limit."""

import bisect

from hostforensics.analysis.measures.job_steps import Parallel
from hostforensics.analysis.wording import settings
from hostforensics.util.units import MIB, parse_size

# Room for page tables and other kernel memory, which count against a limit, and for the difference
# from one run to the next. The benchmarks rerun real jobs under the result.
_MARGIN, _MARGIN_BYTES = 1.1, 4 * MIB
# The kernel drops mapped files under a limit, but a job that loses the code it runs will crawl.
_FILE_SHARE = 0.5
# Even a job that is mostly mapped files is given a little more than its peak.
_LEAST_MARGIN = 1.02


def for_peak(peak_bytes: float, file_bytes: int) -> int:
    """Return the limit for a peak, of which `file_bytes` were mapped files."""
    needed = _MARGIN * (peak_bytes - file_bytes) + _FILE_SHARE * file_bytes + _MARGIN_BYTES
    return rounded(max(needed, _LEAST_MARGIN * peak_bytes))


def rounded(count: float) -> int:
    """Return the size that a setting for this many bytes is written with."""
    return parse_size(settings.written(count, round_up=True))


def for_workers(parallel: Parallel, workers: int) -> int:
    """Return the limit for a number of workers."""
    return for_peak(parallel.peak_with(workers), parallel.file_bytes)


def workers_under(parallel: Parallel, limit_bytes: int) -> int:
    """Return how many workers fit, fewer than ran. It is zero if not even one does."""
    fewer = range(1, parallel.workers)
    return bisect.bisect(fewer, limit_bytes, key=lambda count: for_workers(parallel, count))
