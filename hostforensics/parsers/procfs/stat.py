"""/proc/stat."""

import re

_TOTAL = re.compile(rb"cpu +(\d+) (\d+) (\d+) \d+ \d+ (\d+) (\d+)")


def cpus(raw: bytes | None) -> int | None:
    """Return the number of CPUs that it lists."""
    return len(re.findall(rb"^cpu\d", raw or b"", re.MULTILINE)) or None


def busy_ticks(raw: bytes | None) -> int | None:
    """Return the CPU time that the whole host has used since boot."""
    match = _TOTAL.match(raw or b"")
    return sum(map(int, match.groups())) if match else None
