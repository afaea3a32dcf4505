"""The kernel's last words: what pstore and kdump saved of a boot that crashed."""

import contextlib
import os
from typing import NamedTuple

from hostforensics.collectors.source import Source
from hostforensics.parsers.decoding import decode
from hostforensics.parsers.log import prefixes
from hostforensics.records.history import BootLog
from hostforensics.records.oom import Line

_PATTERNS: dict[str, BootLog] = {
    "/sys/fs/pstore/dmesg-*": "pstore",
    # systemd-pstore moves them here as the next boot begins.
    "/var/lib/systemd/pstore/dmesg-*": "pstore",
    "/var/lib/systemd/pstore/*/dmesg*": "pstore",
    "/var/lib/systemd/pstore/*/*/dmesg*": "pstore",
    "/var/crash/*/vmcore-dmesg.txt": "kdump",
    "/var/crash/*/dmesg*": "kdump",
}
_MOST_FILES, _TAIL_BYTES = 32, 2 << 20


class CrashLog(NamedTuple):
    """`written` is in Unix seconds: the time of the crash, or of the boot after it."""

    written: float
    kind: BootLog
    path: str


def find(source: Source) -> list[CrashLog]:
    """Return the newest such files, oldest first."""
    found = []
    for pattern, kind in _PATTERNS.items():
        for path in map(source.path, source.glob(pattern)):
            with contextlib.suppress(OSError):
                found.append(CrashLog(os.path.getmtime(path), kind, path))
    return sorted(found)[-_MOST_FILES:]


def lines(logs: list[CrashLog]) -> list[Line]:
    """Return the lines of one crash by their uptime. pstore has them in parts, last part first."""
    found: dict[tuple[float, str], Line] = {}
    for log in logs:
        with contextlib.suppress(OSError), open(log.path, "rb") as file:
            file.seek(max(os.path.getsize(log.path) - _TAIL_BYTES, 0))
            for raw in file.read(_TAIL_BYTES).splitlines():
                line = prefixes.strip(decode(raw))[0]
                if line.stamp.uptime is not None:
                    line.stamp.source = line.stamp.source or "kernel"
                    found.setdefault((line.stamp.uptime, line.text), line)
    return [found[key] for key in sorted(found, key=lambda key: key[0])]
