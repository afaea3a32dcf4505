"""/dev/kmsg: the kernel's log, as it is written. Reading it never blocks."""

import os
import stat
import time
from collections.abc import Iterator

from hostforensics.collectors.source import Source
from hostforensics.errors import reason
from hostforensics.parsers.decoding import decode
from hostforensics.parsers.log import prefixes
from hostforensics.records.session import KernelLine

_DEVICE = os.makedev(1, 11)
# A flood of messages must not keep the polls waiting.
_MOST_READS = 2000
# Reading the old lines takes far less than this, unless the recorder is starved.
_LATE_SECONDS = 1


class Kmsg:
    """A non-blocking reader of /dev/kmsg.

    `fd` is None if the log cannot be read, and `problem` then says why.
    """

    def __init__(self, source: Source, monotonic_at_start: float) -> None:
        self._source, self._start = source, monotonic_at_start
        self._backlog = True
        self._rest = b""
        self.fd: int | None = None
        self.problem = "/dev/kmsg is not the kernel's log"
        self.can_wake = False
        try:
            fd = os.open(source.path("/dev/kmsg"), os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        except OSError as error:
            self.problem = f"/dev/kmsg: {reason(error)}"
            return
        found = os.fstat(fd)
        # Containers put /dev/null or the console in its place; a copied tree has a plain file.
        self.can_wake = stat.S_ISCHR(found.st_mode) and found.st_rdev == _DEVICE
        if self.can_wake or stat.S_ISREG(found.st_mode):
            self.fd = fd
        else:
            os.close(fd)

    def read(self, t: float) -> Iterator[KernelLine]:
        """Yield the new lines. The first call yields all that the kernel still has."""
        for raw in self._records():
            line = prefixes.strip(decode(raw))[0]
            # Space-led lines are metadata, and user space can write here too.
            if raw.startswith(b" ") or line.stamp.source == "user":
                continue
            uptime = line.stamp.uptime
            # The log's clock drifts from ours, so a new line is dated by when it was read.
            when = self._of_backlog((uptime or 0) - self._start) if self._backlog else t
            yield KernelLine(round(when, 3), line.text, uptime_seconds=uptime)
        self._backlog = False

    def _of_backlog(self, stamped: float) -> float:
        """A starved recorder may not get to the end of the old lines before new ones follow."""
        is_new = self.can_wake and _LATE_SECONDS < stamped < time.monotonic() - self._start
        return stamped if is_new else min(stamped, -0.001)

    def _records(self) -> Iterator[bytes]:
        reads = 0
        while self.fd is not None and (self._backlog or reads < _MOST_READS):
            reads += 1
            try:
                data = os.read(self.fd, 16384)
            except BrokenPipeError:
                self._source.miss(
                    "part of the kernel log",
                    "the kernel overwrote lines before they were read",
                    "Boot with a larger log_buf_len.",
                )
                continue
            except BlockingIOError:
                return
            except OSError as error:
                self._source.miss("kernel log", f"/dev/kmsg: {reason(error)}")
                self.fd = None
                return
            if not data:
                return
            *whole, self._rest = (self._rest + data).split(b"\n")
            yield from whole
