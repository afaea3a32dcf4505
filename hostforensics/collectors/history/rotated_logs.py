"""Earlier boots in a syslog daemon's files, the rotated and compressed ones too."""

import bisect
import collections
import functools
import math
import os
import re

from hostforensics.collectors import system_log
from hostforensics.collectors.history.boot import LAST_LINES, MOST_REPORTS, TAIL_LINES, Boot
from hostforensics.collectors.source import Source
from hostforensics.parsers.decoding import decode
from hostforensics.parsers.log import boot_marks, prefixes
from hostforensics.records.history import BootLog
from hostforensics.records.oom import Line
from hostforensics.records.session import Host, KernelLine

# The last of these has the kernel's lines alone, and so shows no shutdown.
_NAMES = ("/var/log/syslog", "/var/log/messages", "/var/log/kern.log")
_PACKED = (".gz", ".xz", ".bz2", ".zst")
_ROTATED = re.compile(rf"(?:[.-]\d+)?(?:{'|'.join(_PACKED)})?")
_MOST_FILES, _MOST_BYTES = 4, 32 << 20
# A compressed file has to be unpacked from its start to reach its end.
_MOST_PACKED_BYTES = 8 << 20
_CHUNK_BYTES = 1 << 20
_NEAR_LINES = 20


class RotatedLogs:
    """It is `Logs`. Boots are told apart by the lines' dates."""

    name: BootLog = "log-files"

    def __init__(self, source: Source, host: Host, booted: float | None) -> None:
        self._source, self._host, self._booted = source, host, booted
        self._shows_shutdown = self.was_denied = False

    @functools.cached_property
    def _raws(self) -> list[bytes]:
        """The lines of the first log that can be read, oldest first."""
        for name in _NAMES:
            text = b""
            for path in self._newest_first(name):
                is_large = path.endswith(_PACKED) and os.path.getsize(path) > _MOST_PACKED_BYTES
                if is_large or len(text) > _MOST_BYTES - _CHUNK_BYTES:
                    break
                try:
                    text = _tail(path, _MOST_BYTES - len(text)) + text
                except Exception as error:  # Each format has errors of its own.
                    self.was_denied |= isinstance(error, PermissionError)
                    break
            if text:
                self._shows_shutdown = name != _NAMES[-1]
                # A power cut leaves NULs where the last lines were to go.
                return list(filter(None, text.replace(b"\0", b"\n").splitlines()))
        return []

    def _newest_first(self, name: str) -> list[str]:
        names = [e for e in self._source.glob(f"{name}*") if _ROTATED.fullmatch(e[len(name) :])]
        paths = filter(os.path.isfile, map(self._source.path, names))
        return sorted(paths, key=os.path.getmtime, reverse=True)[:_MOST_FILES]

    def _line(self, place: int) -> Line:
        return prefixes.strip(decode(self._raws[place]))[0]

    def _time(self, place: int) -> float:
        """Return the time of a line, or of the nearest one before it that has a date."""
        for each in range(place, max(place - _NEAR_LINES, -1), -1):
            if (t := system_log.seconds_of(self._line(each).stamp, self._host)) is not None:
                return t
        return -math.inf

    def _place(self, t: float | None) -> int:
        """Return the first line from a time on. A date may be cut to the second."""
        return 0 if t is None else bisect.bisect(range(len(self._raws)), t - 1, key=self._time)

    @functools.cached_property
    def _starts(self) -> list[float]:
        marks = (n for n, raw in enumerate(self._raws) if b"Linux version" in raw)
        return [self._time(n) for n in marks if boot_marks.BANNER.search(self._raws[n])]

    @property
    def booted(self) -> float | None:
        """When the running boot began. A copied tree has no uptime, but its log may show that."""
        return max(self._starts, default=None) if self._booted is None else self._booted

    def boot_before(self, later: Boot | None) -> Boot | None:
        """Return the boot whose lines end where the later one's begin."""
        if not (end := self._place(later.started if later else self.booted)):
            return None
        lines = [self._line(n) for n in range(max(end - LAST_LINES, 0), end)]
        has_shutdown = boot_marks.ends_in_shutdown(lines) if self._shows_shutdown else None
        last = self._time(end - 1)
        started = max((each for each in self._starts if each <= last), default=None)
        return Boot(started, last, has_shutdown) if math.isfinite(last) else None

    def lines(self, boot: Boot | None) -> list[KernelLine]:
        """Return the last declared lines of a boot."""
        start = self._place(boot.started if boot else self.booted)
        raws = self._raws[start : self._place(boot.last + 1) if boot else None]
        raws = system_log.tagged(raws, with_kernel=True)
        # A firewall's lines can push a kill out of the tail, so the newest few are kept too.
        kills = [n for n, raw in enumerate(raws) if b"Killed process" in raw][-MOST_REPORTS:]
        ends = [*(min(n + _NEAR_LINES, len(raws)) for n in kills), len(raws)]
        kept = sorted({n for end in ends for n in range(max(end - TAIL_LINES, 0), end)})
        lines = system_log.declared(prefixes.strip(decode(raws[n]))[0] for n in kept)
        return [system_log.dated(each, self._host) for each in lines]


def _tail(path: str, most: int) -> bytes:
    """Return the end of a file, unpacked."""
    from xopen import xopen  # Few hosts need it, and the recorder is to stay small.

    with xopen(path, "rb", threads=0) as file:
        if not path.endswith(_PACKED):
            file.seek(max(os.path.getsize(path) - most + _CHUNK_BYTES, 0))
        chunks = iter(functools.partial(file.read, _CHUNK_BYTES), b"")
        return b"".join(collections.deque(chunks, most // _CHUNK_BYTES)) + b"\n"
