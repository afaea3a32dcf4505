"""The journal, else log files: for what earlyoom, systemd-oomd and the kubelet end.

It also stands in for /dev/kmsg. Both can block, so this runs in a helper.
"""

import os
import time
from collections.abc import Iterable, Iterator

from hostforensics.collectors import journal
from hostforensics.collectors.source import Retire, Source
from hostforensics.parsers import registry
from hostforensics.parsers.decoding import decode
from hostforensics.parsers.log import prefixes
from hostforensics.parsers.log.journal import entry_line
from hostforensics.records.oom import Line, Stamp
from hostforensics.records.session import Host, KernelLine

KEEP_THE_JOURNAL = "Keep the journal across boots: Storage=persistent in journald.conf."
# The service manager logs a great deal. Only its notice of a kill by systemd-oomd is asked for.
_MANAGER, _OOMD_KILL_NOTICE = "systemd", "MESSAGE_ID=d989611b15e44c9dbf31e3c81256e4ed"
# These log so much that they would push the others out of a tail that they shared.
_TALKATIVE = ("kernel", "kubelet")
_KERNEL_FILES = ("/var/log/kern.log", "/var/log/messages", "/var/log/syslog")
_TAIL_BYTES = 4 << 20
_TAIL_ENTRIES = 20_000


class SystemLog:
    """Follows the journal or a log file. Each request yields the lines since the one before."""

    def __init__(
        self, source: Source, host: Host, kmsg_problem: str | None, tail: int = _TAIL_ENTRIES
    ) -> None:
        """With `kmsg_problem`, the kernel's own lines are wanted too. `tail` is in entries."""
        self._source, self._host, self._kmsg_problem, self._tail = source, host, kmsg_problem, tail
        self._sources = registry.sources() - (set() if kmsg_problem else {"kernel"})
        self._boot = journal_boot(host)
        self._cursors: dict[str, str] = {}
        self._use_journal: bool | None = None
        self._positions: dict[str, tuple[int, int]] = {}

    def is_needed(self) -> bool:
        """Say whether there is anything to read or to report."""
        files = any(map(self._source.exists, _KERNEL_FILES))
        return bool(self._kmsg_problem or files or journal.exists(self._source))

    def __call__(self, request: str, t: float) -> Iterator[KernelLine]:
        first = self._use_journal is None
        lines = self._from_journal() if self._use_journal is not False else []
        if first:
            self._use_journal = bool(lines) or journal.is_readable(self._source, self._boot)
        if not self._use_journal:
            lines = self._from_file()
            if self._kmsg_problem and not self._positions:
                self._source.miss(
                    "kernel log",
                    f"{self._kmsg_problem}, and neither the journal nor a log file is readable",
                    "Run collect as root, or later: sudo dmesg > kernel.log; "
                    "hostforensics report BUNDLE kernel.log",
                )
                raise Retire  # A helper with nothing to read would still count against a limit.
        for line in declared(each for each in lines if each.stamp.source in self._sources):
            found = dated(line, self._host)
            if first:
                found.t = min(found.t, t) or -0.001
            else:
                # A line that was not there at the start is of the recording, whatever its date.
                found.t, found.undated = t if found.undated else min(max(found.t, 0), t), False
            yield found

    def of_whole_boot(self) -> list[KernelLine] | None:
        """Return the journal's last lines of the host's boot, or None if it has not that boot."""
        if not (self._boot and journal.is_readable(self._source, self._boot)):
            return None
        lines = self._from_journal()
        return [
            dated(each, self._host) for each in lines if each.stamp.source in registry.sources()
        ]

    def _from_journal(self) -> list[Line]:
        names = sorted(self._sources - {_MANAGER, *_TALKATIVE})
        groups = [[f"SYSLOG_IDENTIFIER={name}"] for name in _TALKATIVE if name in self._sources]
        groups.append([*(f"SYSLOG_IDENTIFIER={name}" for name in names), "+", _OOMD_KILL_NOTICE])
        lines = [line for matches in groups for line in self._new_lines(*matches)]
        return sorted(lines, key=lambda each: each.stamp.uptime or 0)

    def _new_lines(self, *matches: str) -> Iterator[Line]:
        cursor = self._cursors.get(matches[0])
        since = f"--after-cursor={cursor}" if cursor else f"--lines={self._tail}"
        for entry in journal.entries(self._source, self._boot, since, *matches):
            if cursor := str(entry.get("__CURSOR", "")):
                self._cursors[matches[0]] = cursor
            if (line := entry_line(entry)) and registry.recognise(line):
                yield line

    def _from_file(self) -> list[Line]:
        # kern.log holds the kernel's lines alone, so it comes last unless those are wanted.
        for name in self._positions or _KERNEL_FILES[:: 1 if self._kmsg_problem else -1]:
            try:
                with open(self._source.path(name), "rb") as file:
                    found = os.fstat(file.fileno())
                    inode, position = self._positions.get(name, (found.st_ino, 0))
                    if inode != found.st_ino or position > found.st_size:
                        position = 0  # It was rotated.
                    file.seek(max(position, found.st_size - _TAIL_BYTES))
                    whole, _, rest = file.read(_TAIL_BYTES).rpartition(b"\n")
                    self._positions = {name: (found.st_ino, file.tell() - len(rest))}
            except OSError:
                continue
            wanted = tagged(whole.split(b"\n"), with_kernel=bool(self._kmsg_problem))
            return [prefixes.strip(decode(raw))[0] for raw in wanted]
        return []


def journal_boot(host: Host) -> str | None:
    """Return the id of a host's boot as the journal writes it."""
    return host.boot_id and host.boot_id.replace("-", "")


def tagged(raws: list[bytes], with_kernel: bool) -> list[bytes]:
    """Return the lines of a log file that may be declared ones."""
    tags = [b"kernel", b"oom"] if with_kernel else [b"earlyoom", b"systemd-oomd"]
    tags += (b"viction manager", b"containerMessage=")
    return [raw for raw in raws if any(map(raw.__contains__, tags))]


def declared(lines: Iterable[Line]) -> Iterator[Line]:
    """Yield the lines that have a declared shape, and come from a program whose lines we store."""
    sources = registry.sources()
    return (each for each in lines if each.stamp.source in sources and registry.recognise(each))


def seconds_of(stamp: Stamp, host: Host) -> float | None:
    """Return a line's time by the recording's clock, if it has a date."""
    if stamp.wall is None:
        return None
    wall = stamp.wall if stamp.has_zone else _local(stamp.wall, stamp.has_year)
    return round(wall - host.started_unix_seconds, 3)


def dated(line: Line, host: Host) -> KernelLine:
    """Return a line as a record. One without a date counts as from before the recording."""
    t, stamp = seconds_of(line.stamp, host), line.stamp
    return KernelLine(t or -0.001, line.text, stamp.source or "", stamp.uptime, undated=t is None)


def _local(wall: float, has_year: bool) -> float:
    """Return the moment that a date without a zone means on this host, within the past year."""
    parts, now = time.gmtime(wall), time.time()
    years = [parts.tm_year] if has_year else [time.localtime(now).tm_year - back for back in (0, 1)]
    moments = [time.mktime((year, *parts[1:8], -1)) + wall % 1 for year in years]
    return next((moment for moment in moments if moment <= now + 86400), moments[-1])
