"""/proc/PID/limits."""

import re
from typing import NamedTuple

from hostforensics.parsers.counters import UNLIMITED

_SOFT_LIMIT = re.compile(rb"\nMax (address space|data size|processes) +(\d{1,20}) ")


class Rlimits(NamedTuple):
    """The soft limits, which are the ones that the kernel enforces. None is no limit."""

    address_space_bytes: int | None = None
    data_bytes: int | None = None
    tasks: int | None = None


def parse(raw: bytes | None) -> Rlimits:
    """Return the limits that can refuse memory or a thread."""
    rows = _SOFT_LIMIT.findall(raw or b"")
    found = {key: int(value) for key, value in rows if int(value) < UNLIMITED}
    return Rlimits(*map(found.get, (b"address space", b"data size", b"processes")))
