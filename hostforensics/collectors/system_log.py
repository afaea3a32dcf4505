"""The journal, else log files: for what earlyoom, systemd-oomd and the kubelet end.

It also stands in for /dev/kmsg. Both can block, so this runs in a helper.
"""

import json
import math
import os
import shutil
import subprocess
import time
from collections.abc import Iterator

from hostforensics.collectors.source import Retire, Source
from hostforensics.parsers import registry
from hostforensics.parsers.decoding import decode
from hostforensics.parsers.log import journal, prefixes
from hostforensics.records.oom import Line
from hostforensics.records.session import Host, KernelLine

# The service manager logs a great deal. Only its notice of a kill by systemd-oomd is asked for.
_MANAGER, _OOMD_KILL_NOTICE = "systemd", "MESSAGE_ID=d989611b15e44c9dbf31e3c81256e4ed"
_KUBELET = "kubelet"
_KERNEL_FILES = ("/var/log/kern.log", "/var/log/messages", "/var/log/syslog")
_TAIL_BYTES = 4 << 20
_TAIL_ENTRIES = 20_000


class SystemLog:
    """Each request yields the lines since the one before."""

    def __init__(self, source: Source, host: Host, kmsg_problem: str | None) -> None:
        """With `kmsg_problem`, the kernel's own lines are wanted too."""
        self._source, self._host, self._kmsg_problem = source, host, kmsg_problem
        self._sources = registry.sources() - (set() if kmsg_problem else {"kernel"})
        self._cursors: dict[str, str] = {}
        self._use_journal: bool | None = None
        self._positions: dict[str, tuple[int, int]] = {}

    def is_needed(self) -> bool:
        """Say whether there is anything to read or to report."""
        files = any(map(self._source.exists, _KERNEL_FILES))
        return bool(self._kmsg_problem or files or self._journalctl())

    def __call__(self, request: str, t: float) -> Iterator[KernelLine]:
        first = self._use_journal is None
        lines = self._from_journal() if self._use_journal is not False else []
        if first:
            # journalctl shows an unprivileged user nothing, and still succeeds.
            self._use_journal = bool(lines) or self._journal_is_readable()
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
        for line in lines:
            source = line.stamp.source
            if source and source in self._sources and registry.recognise(line):
                yield self._dated(line, source, t, first)

    def of_whole_boot(self) -> list[KernelLine] | None:
        """Return the journal's last lines of the host's boot, or None if it has not that boot."""
        if not (self._host.boot_id and self._journal_is_readable()):
            return None
        lines = self._from_journal()
        return [
            self._dated(each, each.stamp.source or "", math.inf, True)
            for each in lines
            if each.stamp.source in registry.sources()
        ]

    def _dated(self, line: Line, source: str, t: float, first: bool) -> KernelLine:
        stamp, when = line.stamp, None
        if stamp.wall is not None:
            wall = stamp.wall if stamp.has_zone else _local(stamp.wall, stamp.has_year)
            when = round(wall - self._host.started_unix_seconds, 3)
        # A line that was not there at the start belongs to the recording, whatever its date says.
        if first:
            when = min(when, t) if when is not None else None
            return KernelLine(when or -0.001, line.text, source, stamp.uptime, undated=when is None)
        return KernelLine(
            t if when is None else min(max(when, 0), t), line.text, source, stamp.uptime
        )

    def _journalctl(self) -> list[str] | None:
        program = shutil.which("journalctl")
        folders = [
            name
            for name in ("/var/log/journal", "/run/log/journal")
            if self._source.glob(f"{name}/*")
        ]
        if not program or not folders:
            return None
        place = [f"--directory={self._source.path(folders[0])}"] if self._source.root else []
        boot = [f"--boot={self._host.boot_id.replace('-', '')}"] if self._host.boot_id else []
        return [program, *place, *boot, "--quiet", "--no-pager", "--all", "--output=json"]

    def _ask_journal(self, *arguments: str) -> Iterator[dict[str, object]]:
        if command := self._journalctl():
            with subprocess.Popen(
                [*command, *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            ) as child:
                for raw in child.stdout or ():
                    try:
                        yield json.loads(raw)
                    except ValueError:
                        continue

    def _journal_is_readable(self) -> bool:
        return bool(list(self._ask_journal("--lines=1", "_TRANSPORT=kernel")))

    def _from_journal(self) -> list[Line]:
        names = sorted(self._sources - {_MANAGER, _KUBELET})
        matches = [*(f"SYSLOG_IDENTIFIER={name}" for name in names), "+", _OOMD_KILL_NOTICE]
        # The kubelet logs so much that it would push the others out of a tail that they shared.
        return [*self._new_lines(*matches), *self._new_lines(f"SYSLOG_IDENTIFIER={_KUBELET}")]

    def _new_lines(self, *matches: str) -> Iterator[Line]:
        cursor = self._cursors.get(matches[0])
        since = f"--after-cursor={cursor}" if cursor else f"--lines={_TAIL_ENTRIES}"
        for entry in self._ask_journal(since, *matches):
            if cursor := str(entry.get("__CURSOR", "")):
                self._cursors[matches[0]] = cursor
            if (line := journal.entry_line(entry)) and registry.recognise(line):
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
            tags = [b"kernel", b"oom"] if self._kmsg_problem else [b"earlyoom", b"systemd-oomd"]
            tags += (b"viction manager", b"containerMessage=")
            wanted = (raw for raw in whole.split(b"\n") if any(map(raw.__contains__, tags)))
            return [prefixes.strip(decode(raw))[0] for raw in wanted]
        return []


def _local(wall: float, has_year: bool) -> float:
    """Return the moment that a date without a zone means on this host, within the past year."""
    parts, now = time.gmtime(wall), time.time()
    years = [parts.tm_year] if has_year else [time.localtime(now).tm_year - back for back in (0, 1)]
    moments = [time.mktime((year, *parts[1:8], -1)) + wall % 1 for year in years]
    return next((moment for moment in moments if moment <= now + 86400), moments[-1])
