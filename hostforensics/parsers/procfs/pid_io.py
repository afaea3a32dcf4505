"""/proc/PID/io."""

import re

_WRITTEN = re.compile(rb"wchar: (\d{1,20})")


def written_bytes(raw: bytes | None) -> int:
    """Return what a process, and the children that it has waited for, passed to `write`."""
    found = _WRITTEN.search(raw or b"")
    return int(found[1]) if found else 0
