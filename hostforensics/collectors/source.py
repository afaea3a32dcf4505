"""A host's files under a root folder, and the list of what could not be read there."""

import glob
import os

from hostforensics.errors import reason
from hostforensics.parsers import counters
from hostforensics.parsers.procfs import pid_status
from hostforensics.records.base import Missing

RUN_AS_ROOT = "Run collect as root."


class Retire(Exception):
    """Raised by a collector in a helper that has nothing more to give in this recording."""


def read_file(path: str) -> bytes:
    """Return a whole file. The kernel's files hand out a page at a time, whatever is asked for."""
    fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        parts = []
        while part := os.read(fd, 16384):
            parts.append(part)
        return b"".join(parts)
    finally:
        os.close(fd)


class Source:
    """Names are absolute paths as the host knows them, such as `/proc/meminfo`."""

    def __init__(self, root: str = "/") -> None:
        self.root = os.path.abspath(root).rstrip("/")
        self.page_size = os.sysconf("SC_PAGE_SIZE")
        self._held: dict[str, int] = {}
        self._noted: set[str] = set()
        self._missing: list[Missing] = []
        try:
            # A copied or made-up tree is on a file system that has blocks.
            self.is_live = os.statvfs(self.path("/proc")).f_blocks == 0
        except OSError:
            self.is_live = False
        own = self.link("/proc/self") if self.is_live else None
        # Our pid as this /proc numbers it, and whether all its numbers are ours.
        self.own_pid = int(own) if own and own.isdigit() else None
        self.is_native = self.own_pid == os.getpid()

    def path(self, name: str) -> str:
        """Return where the host's file is."""
        return self.root + name

    def read(self, name: str) -> bytes | None:
        """Return a file, or None: for one whose absence is ordinary."""
        try:
            return read_file(self.root + name)
        except OSError:
            return None

    def reread(self, name: str) -> bytes | None:
        """Like `read`, for one of the kernel's small files that is read many times a second.

        It stays open, so call this only in a helper that forks no more.
        """
        try:
            if name not in self._held:
                self._held[name] = os.open(self.root + name, os.O_RDONLY)
            return os.pread(self._held[name], 4096, 0)
        except OSError:
            return None

    def need(self, name: str, what: str, if_absent: str | None = None) -> bytes | None:
        """Return a file, or None after noting that `what` was not measured."""
        try:
            return read_file(self.root + name)
        except OSError as error:
            remedy = RUN_AS_ROOT if isinstance(error, PermissionError) else if_absent
            self.miss(what, f"{name}: {reason(error)}", remedy)
            return None

    def number(self, name: str) -> int | None:
        """Return a file's single number."""
        return counters.number(self.read(name))

    def status(self, pid: int) -> pid_status.Status | None:
        """Return a process's status, or None if it is gone."""
        return pid_status.parse(self.read(f"/proc/{pid}/status"))

    def link(self, name: str) -> str | None:
        """Return a link's target."""
        try:
            return os.readlink(self.root + name)
        except OSError:
            return None

    def exists(self, name: str) -> bool:
        """Say whether a file is there."""
        return os.path.exists(self.root + name)

    def glob(self, pattern: str) -> list[str]:
        """Return the names that match, sorted."""
        return sorted(p[len(self.root) :] for p in glob.glob(glob.escape(self.root) + pattern))

    def pids(self) -> list[int]:
        """Return the pids in /proc."""
        try:
            return [int(name) for name in os.listdir(self.root + "/proc") if name.isdecimal()]
        except OSError as error:
            self.miss("processes", f"/proc: {reason(error)}", "Mount /proc under the root folder.")
            return []

    def miss(self, what: str, why: str, remedy: str | None = None) -> None:
        """Note, once, that something was not measured."""
        if what not in self._noted:
            self._noted.add(what)
            self._missing.append(Missing(0, what, why, remedy))

    def take_missing(self) -> list[Missing]:
        """Return the notes since the last call."""
        missing, self._missing = self._missing, []
        return missing
