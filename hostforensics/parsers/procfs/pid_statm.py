"""/proc/PID/statm, the cheapest sign that a process's memory has changed."""

import re
from typing import NamedTuple

from hostforensics.parsers.procfs.pid_status import Status

_FIELDS = re.compile(rb"\d{1,15} (\d{1,15}) (\d{1,15})")


class Statm(NamedTuple):
    """The shared pages are the resident ones that a file or shared memory backs."""

    resident_pages: int = 0
    shared_pages: int = 0


def parse(raw: bytes | None) -> Statm:
    """Return the sizes, which are zero for a process that has exited."""
    match = _FIELDS.match(raw or b"")
    return Statm(int(match[1]), int(match[2])) if match else Statm()


def has_memory(raw: bytes) -> bool:
    """Say whether the process has an address space."""
    return bool(raw) and not raw.startswith(b"0 ")


def anon_and_file(status: Status, raw: bytes, page_bytes: int) -> tuple[int, int]:
    """Return those parts of a process's RSS. Before Linux 4.5, its status does not have them."""
    if status.anon_bytes is not None and status.file_bytes is not None:
        return status.anon_bytes, status.file_bytes
    file = min(parse(raw).shared_pages * page_bytes, status.rss_bytes or 0)
    return (status.rss_bytes or 0) - file, file
