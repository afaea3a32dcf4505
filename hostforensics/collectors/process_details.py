"""PSS, page tables and pinned pages of the largest processes.

PSS walks page tables: helper only.
"""

import time

import psutil

from hostforensics.collectors.source import RUN_AS_ROOT, Source
from hostforensics.parsers.procfs import pid_status
from hostforensics.records.scan import ProcessDetail, ProcessScan

_MOST_BY_RSS = 40
_MOST_BY_OTHER = 20


def statuses(source: Source) -> dict[int, pid_status.Status]:
    """Return the status of each process but the kernel's threads, largest first."""
    found = []
    for pid in source.pids():
        status = source.status(pid)
        if status and (status.rss_bytes is not None or status.state == "Z"):
            found.append((pid, status))
    return dict(sorted(found, key=lambda each: -(each[1].rss_bytes or 0)))


def read(
    source: Source, t: float, known: dict[int, pid_status.Status], deadline: float
) -> ProcessScan:
    """Return the details. PSS is read, largest process first, until the deadline."""
    details = [
        ProcessDetail(pid, status.rss_bytes, None, status.page_table_bytes, status.pinned_bytes)
        for pid, status in known.items()
        if status.rss_bytes is not None
    ]
    chosen = details[:_MOST_BY_RSS]
    psutil.PROCFS_PATH = source.path("/proc")
    for detail in chosen:
        if time.monotonic() > deadline:
            source.miss("PSS of some large processes", "the scan reached its deadline")
            break
        try:
            memory = psutil.Process(detail.pid).memory_full_info()
            detail.rss_bytes, detail.pss_bytes = memory.rss, memory.pss
        except psutil.AccessDenied:
            source.miss("PSS of other users' processes", "permission denied", RUN_AS_ROOT)
        except (psutil.Error, OSError, LookupError, ValueError, RuntimeError):
            continue  # It has exited, or this is a copied tree without smaps.
    rest = details[_MOST_BY_RSS:]
    rest.sort(key=lambda detail: -max(detail.page_table_bytes or 0, detail.pinned_bytes or 0))
    return ProcessScan(t, chosen + rest[:_MOST_BY_OTHER])
