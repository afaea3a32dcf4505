"""How busy the host's CPUs are. Load averages lag, so verdicts use the runnable count."""

import os
import re
import time

from hostforensics.collectors import host_counters
from hostforensics.collectors.source import Source
from hostforensics.domain import process_kinds
from hostforensics.parsers.decoding import decode
from hostforensics.parsers.procfs import loadavg, pid_cgroup, stat
from hostforensics.records.gate import Named, Snapshot

_MOST_COMPILERS = 50


def runnable(source: Source) -> int | None:
    """Return the host's runnable tasks, less the one that asks."""
    found = loadavg.parse(source.read("/proc/loadavg"))
    return max(found.runnable - 1, 0) if found else None


def busy_seconds(source: Source) -> float | None:
    """Return the CPU time that the whole host has used since boot."""
    ticks = stat.busy_ticks(source.read("/proc/stat"))
    return None if ticks is None else ticks / os.sysconf("SC_CLK_TCK")


def snapshot(source: Source, samples: int = 1) -> Snapshot:
    """Return the load now. The runnable count is the mean of samples 50 ms apart."""
    counts = []
    for number in range(samples):
        time.sleep(0.05 if number else 0)
        if (count := runnable(source)) is not None:
            counts.append(count)
    names = (
        (pid, decode(source.read(f"/proc/{pid}/comm") or b"").strip()) for pid in source.pids()
    )
    own = pid_cgroup.path(source.read("/proc/self/cgroup")) or ""
    quota = re.match(rb"\w+ \d+", source.read(f"/sys/fs/cgroup{own}/cpu.max") or b"")
    return Snapshot(
        round(time.time(), 3),
        load.averages if (load := loadavg.parse(source.read("/proc/loadavg"))) else [],
        sum(counts) / len(counts) if counts else None,
        stat.cpus(source.read("/proc/stat")) or os.cpu_count() or 1,
        [Named(pid, name) for pid, name in names if process_kinds.is_compiler(name)][
            :_MOST_COMPILERS
        ],
        host_counters.available_bytes(source),
        len(os.sched_getaffinity(0)),
        quota[0].decode() if quota else None,
    )
