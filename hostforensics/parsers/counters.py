"""The kernel's files of named numbers. A line that does not fit is skipped, never the file."""

import re

_PAIR = re.compile(rb"^([\w.]+) +(\d{1,20}) *$", re.MULTILINE)
_PRESSURE = re.compile(rb"^(some|full) .*total=(\d{1,18})$", re.MULTILINE)
_PAGESET = re.compile(rb"count: +(\d{1,12})\n")

# cgroup v1 writes "no limit" as a number just under 2**63.
UNLIMITED = 2**62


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
