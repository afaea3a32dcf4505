"""Earlier boots in a syslog daemon's files, the rotated and compressed ones too."""

import bisect
import functools
import itertools
import math
from collections.abc import Iterator

from hostforensics.collectors import system_log
from hostforensics.collectors.history.boot import LAST_LINES, MOST_REPORTS, Boot
from hostforensics.collectors.history.joined_files import JoinedFiles
from hostforensics.collectors.source import Source
from hostforensics.parsers.decoding import decode
from hostforensics.parsers.log import boot_marks, prefixes
from hostforensics.records.history import BootLog
from hostforensics.records.oom import Line
from hostforensics.records.session import Host, KernelLine

# The last of these has the kernel's lines alone, and so shows no shutdown.
_NAMES = ("/var/log/syslog", "/var/log/messages", "/var/log/kern.log")
# So much of a boot's end is searched for its kills and its start, and so much is parsed.
_SEARCHED_BYTES, _TAIL_BYTES, _REPORT_BYTES = 256 << 20, 2 << 20, 1 << 20
_NEAR_BYTES, _USUAL_LINE_BYTES = 8 << 10, 200


class RotatedLogs:
    """Reads earlier boots from syslog files, by their lines' dates. It implements `Logs`."""

    name: BootLog = "log-files"

    def __init__(self, source: Source, host: Host, booted: float | None) -> None:
        self._source, self._host, self._booted = source, host, booted
        self._shows_shutdown = self.was_denied = False

    @functools.cached_property
    def _text(self) -> JoinedFiles:
        """The first log that can be read."""
        for name in _NAMES:
            text = JoinedFiles(self._source, name)
            self.was_denied |= text.was_denied
            if text.size:
                self._shows_shutdown = name != _NAMES[-1]
                break
        return text

    def _time(self, place: int) -> float:
        """Return the time of the line at a place, or of the nearest dated one before it."""
        start = self._text.line_start(place)
        own = self._text.lines(start, start + _NEAR_BYTES)[:1]
        earlier = self._text.lines(self._text.line_start(max(start - _NEAR_BYTES, 0)), start)
        times = (system_log.seconds_of(_line(e).stamp, self._host) for e in own + earlier[::-1])
        return next((t for t in times if t is not None), -math.inf)

    def _place(self, t: float | None) -> int:
        """Return where the lines from a time on begin. A date may be cut to the second."""
        return 0 if t is None else bisect.bisect(range(self._text.size), t - 1, key=self._time)

    def _places_of(self, text: bytes, start: int, end: int) -> Iterator[int]:
        """Yield the starts of the lines that hold a text, the last first."""
        start = max(start, end - _SEARCHED_BYTES)
        while (found := self._text.rfind(text, start, end)) is not None:
            yield (end := self._text.line_start(found))

    def _start_before(self, end: int) -> float | None:
        for place in self._places_of(b"Linux version", 0, end):
            if boot_marks.BANNER.search(self._text.lines(place, place + _NEAR_BYTES)[0]):
                return t if math.isfinite(t := self._time(place)) else None
        return None

    @functools.cached_property
    def booted(self) -> float | None:
        """When the running boot began. A copied tree has no uptime, but its log may show that."""
        return self._start_before(self._text.size) if self._booted is None else self._booted

    def boot_before(self, later: Boot | None) -> Boot | None:
        """Return the boot whose lines end where the later one's begin."""
        end = self._place(later.started if later else self.booted)
        if not (end and math.isfinite(last := self._time(end - 1))):
            return None
        raws = self._text.lines(max(end - LAST_LINES * _USUAL_LINE_BYTES, 0), end)[-LAST_LINES:]
        has_shutdown = boot_marks.ends_in_shutdown(list(map(_line, raws)))
        return Boot(self._start_before(end), last, has_shutdown if self._shows_shutdown else None)

    def lines(self, boot: Boot | None) -> list[KernelLine]:
        """Return the declared lines at a boot's end, and those around its last kills."""
        first = self._place(boot.started if boot else self.booted)
        last = self._place(boot.last + 1) if boot else self._text.size
        kills = itertools.islice(self._places_of(b"Killed process", first, last), MOST_REPORTS)
        spans = [(each - _REPORT_BYTES, each + _NEAR_BYTES) for each in kills]
        raws, done = [], first
        for span in sorted([*spans, (last - _TAIL_BYTES, last)]):
            start, end = (self._text.line_start(min(max(each, done), last)) for each in span)
            raws += system_log.tagged(self._text.lines(start, end), with_kernel=True)
            done = end
        return [
            system_log.dated(each, self._host) for each in system_log.declared(map(_line, raws))
        ]


def _line(raw: bytes) -> Line:
    return prefixes.strip(decode(raw))[0]
