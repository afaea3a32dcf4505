"""/proc/loadavg."""

import re
from typing import NamedTuple

_LINE = re.compile(rb"(\d+\.\d+) (\d+\.\d+) (\d+\.\d+) (\d{1,9})/(\d{1,9}) (\d{1,9})")


class Loadavg(NamedTuple):
    """Tasks are threads. The newest pid counts in the reader's own pid namespace."""

    averages: list[float]
    runnable: int
    tasks: int
    newest_pid: int


def parse(raw: bytes | None) -> Loadavg | None:
    """Return the figures, or None if the text is something else."""
    if match := _LINE.match(raw or b""):
        fields = match.groups()
        return Loadavg(list(map(float, fields[:3])), *map(int, fields[3:]))
    return None


def newest_pid(raw: bytes | None) -> int:
    """Return the newest pid alone, or 0."""
    last = (raw or b"").rpartition(b" ")[2].strip()
    return int(last) if last.isdigit() else 0
