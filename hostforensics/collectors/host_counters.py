"""The host's own counters: meminfo, vmstat, per-CPU free pages, pressure and the runnable count."""

import re

from hostforensics.collectors.source import Source
from hostforensics.parsers import counters
from hostforensics.parsers.procfs import loadavg, meminfo
from hostforensics.records.poll import Poll

# The rest of vmstat repeats meminfo, or says nothing about a shortage.
_VMSTAT = re.compile(
    rb"\n(oom_kill|pgmajfault|pswp(?:in|out)|zswp(?:in|out)|workingset_refault\w*|allocstall\w*"
    rb"|pg(?:scan|steal)_(?:direct|kswapd)\w*|compact_(?:stall|fail)|balloon_(?:in|de)flate"
    rb"|nr_zspages|nr_foll_pin_\w+) (\d{1,18})"
)


def read(source: Source, poll: Poll) -> int | None:
    """Fill in a poll's host counters, and return the newest pid."""
    # Pages move between MemFree and the per-CPU lists, so the two are read together.
    raw = source.need("/proc/meminfo", "host memory")
    zoneinfo = source.need("/proc/zoneinfo", "per-CPU free pages")
    poll.meminfo = meminfo.parse(raw)
    if raw is not None and "MemTotal" not in poll.meminfo:
        source.miss("host memory", "/proc/meminfo has no MemTotal line")
    if zoneinfo is not None:
        poll.per_cpu_free_bytes = counters.per_cpu_free_pages(zoneinfo) * source.page_size
    vmstat = b"\n" + (source.need("/proc/vmstat", "paging and OOM counters") or b"")
    poll.vmstat = {key.decode(): int(value) for key, value in _VMSTAT.findall(vmstat)}
    for resource in ("memory", "io", "cpu"):
        raw = source.need(
            f"/proc/pressure/{resource}", "pressure", "Use Linux 4.20 or newer, booted with psi=1."
        )
        for kind, total in counters.pressure(raw or b"").items():
            poll.pressure[f"{resource}_{kind}"] = total
    load = loadavg.parse(source.need("/proc/loadavg", "runnable count"))
    poll.runnable = load.runnable if load else None
    return load.newest_pid if load else None


def available_bytes(source: Source) -> int | None:
    """Return MemAvailable alone, cheaply enough to be read between polls."""
    return meminfo.one(source.read("/proc/meminfo"), "MemAvailable")
