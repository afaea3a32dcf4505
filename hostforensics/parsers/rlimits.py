"""/proc/PID/limits, and the lines of /proc/PID/status that those limits are checked against."""

import re
from typing import NamedTuple

from hostforensics.parsers.counters import UNLIMITED
from hostforensics.parsers.decoding import decode

_SOFT_LIMIT = re.compile(rb"\nMax (address space|data size|processes) +(\d{1,20}) ")
_USE = re.compile(rb"\n(PPid|Uid|Threads|VmPeak|VmSize|VmData):\s*(\d{1,15})")


class Rlimits(NamedTuple):
    """The soft limits, which are the ones that the kernel enforces. None is no limit."""

    address_space_bytes: int | None
    data_bytes: int | None
    tasks: int | None


class Use(NamedTuple):
    """The sizes are None for a process that has ended."""

    name: str
    ppid: int
    real_uid: int
    threads: int
    peak_address_space_bytes: int | None
    address_space_bytes: int | None
    data_bytes: int | None


def soft_limits(raw: bytes) -> Rlimits:
    """Return the limits of /proc/PID/limits that can refuse memory or a thread."""
    found = {key: int(value) for key, value in _SOFT_LIMIT.findall(raw) if int(value) < UNLIMITED}
    return Rlimits(*map(found.get, (b"address space", b"data size", b"processes")))


def use(raw_status: bytes) -> Use | None:
    """Return what a process uses of those limits, or None if the text is no status."""
    found = {key: int(value) for key, value in _USE.findall(raw_status)}
    if not found.keys() >= {b"PPid", b"Uid", b"Threads"}:
        return None
    peak, size, data = (
        found[key] << 10 if key in found else None for key in (b"VmPeak", b"VmSize", b"VmData")
    )
    name = decode(raw_status[len(b"Name:\t") :].partition(b"\n")[0])
    return Use(name, found[b"PPid"], found[b"Uid"], found[b"Threads"], peak, size, data)
