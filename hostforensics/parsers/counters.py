"""The kernel's files of named numbers. A line that does not fit is skipped, never the file."""

import re

_MEMINFO = re.compile(rb"^([A-Za-z][\w()]*): *(\d{1,18})( kB)? *$", re.MULTILINE)
_PAIR = re.compile(rb"^([\w.]+) +(\d{1,20}) *$", re.MULTILINE)
_PRESSURE = re.compile(rb"^(some|full) .*total=(\d{1,18})$", re.MULTILINE)
_PAGESET = re.compile(rb"count: +(\d{1,12})\n")
_LOADAVG = re.compile(rb" (\d{1,9})/(\d{1,9}) (\d{1,9})")

# cgroup v1 writes "no limit" as a number just under 2**63.
UNLIMITED = 2**62


def meminfo(raw: bytes) -> dict[str, int]:
    """Return every key of /proc/meminfo in bytes, or as a plain count where it has no unit."""
    return {
        key.decode(): min(int(value) << 10 if unit else int(value), UNLIMITED)
        for key, value, unit in _MEMINFO.findall(raw)
    }


def pairs(raw: bytes) -> dict[str, int]:
    """Return the `key value` lines of vmstat, memory.stat or memory.events, less any "no limit"."""
    return {
        key.decode(): number
        for key, value in _PAIR.findall(raw)
        if (number := int(value)) < UNLIMITED
    }


def number(raw: bytes | None) -> int | None:
    """Return a file's single number; None for `max`, "no limit" or anything else."""
    try:
        value = int(raw or b"")
    except ValueError:
        return None
    return value if abs(value) < UNLIMITED else None


def pressure(raw: bytes) -> dict[str, int]:
    """Return the microseconds stalled, as `some` and `full`."""
    return {kind.decode(): int(total) for kind, total in _PRESSURE.findall(raw)}


def per_cpu_free_pages(zoneinfo: bytes) -> int:
    """Return the pages on the per-CPU free lists, which MemFree leaves out."""
    return sum(map(int, _PAGESET.findall(zoneinfo)))


def loadavg(raw: bytes) -> tuple[int, int] | None:
    """Return the runnable count and the newest pid."""
    match = _LOADAVG.search(raw)
    return (int(match[1]), int(match[3])) if match else None


def task_count(raw_loadavg: bytes) -> int | None:
    """Return the number of threads on the whole host."""
    match = _LOADAVG.search(raw_loadavg)
    return int(match[2]) if match else None


def cpus(raw_stat: bytes) -> int | None:
    """Return the number of CPUs that /proc/stat lists."""
    return len(re.findall(rb"^cpu\d", raw_stat, re.MULTILINE)) or None
