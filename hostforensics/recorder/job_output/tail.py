"""Following a file as it grows: a runner's log, or the file that the job's output goes to."""

import contextlib
import math
import os
import stat
import time

from hostforensics.util import syscalls

_CHUNK_BYTES = 1 << 16
# A job's last words are within this much of its output's end.
_LAST_BYTES = 1 << 20


class Tail:
    """Follows an open file from its present end. It may be emptied."""

    def __init__(self, fd: int) -> None:
        self.fd = fd
        # This becomes readable when the file is written to. Without one, the file is polled.
        self.wake_fd = -1
        self._behind_since = math.inf
        if fd >= 0:
            os.lseek(fd, 0, os.SEEK_END)

    def read(self) -> bytes:
        """Return what is new."""
        if self.wake_fd >= 0:
            with contextlib.suppress(BlockingIOError):
                os.read(self.wake_fd, 4096)
        data = os.read(self.fd, _CHUNK_BYTES)
        has_more = len(data) == _CHUNK_BYTES
        self._behind_since = min(self._behind_since, time.monotonic()) if has_more else math.inf
        if data:
            return data
        if os.fstat(self.fd).st_size < os.lseek(self.fd, 0, os.SEEK_CUR):
            os.lseek(self.fd, 0, os.SEEK_SET)
            return b"\n"
        return b""

    @property
    def seconds_behind(self) -> float:
        """For how long there has been more to read. Unlike a pipe, a file holds no writer back."""
        return max(time.monotonic() - self._behind_since, 0)

    def skip_backlog(self) -> bool:
        """Go on near the file's end, and say whether that left anything out."""
        place = os.fstat(self.fd).st_size - _LAST_BYTES if self.fd >= 0 else 0
        if is_behind := place > 0 and place > os.lseek(self.fd, 0, os.SEEK_CUR):
            os.lseek(self.fd, place, os.SEEK_SET)
        return is_behind


def of_descriptor(fd: int) -> Tail:
    """Follow the file that a descriptor writes to. Opened anew, it has an offset of its own."""
    path = f"/proc/self/fd/{fd}"
    tail = Tail(os.open(path, os.O_RDONLY))
    with contextlib.suppress(OSError):
        tail.wake_fd = syscalls.watch_writes(path)
    return tail


class LogTail(Tail):
    """Follows a log by its name. It may also appear late, or be replaced."""

    def __init__(self, path: str) -> None:
        self.path, self.fd = os.path.realpath(path), -1
        self._reopen()
        super().__init__(self.fd)

    def read(self) -> bytes:
        return (self.fd >= 0 and super().read()) or (b"\n" if self._reopen() else b"")

    def _reopen(self) -> bool:
        with contextlib.suppress(OSError):
            found = os.stat(self.path)
            # Reading a pipe would take the data from its real reader.
            if stat.S_ISREG(found.st_mode) and not (
                self.fd >= 0 and os.path.samestat(found, os.fstat(self.fd))
            ):
                old, self.fd = self.fd, os.open(self.path, os.O_RDONLY)
                if old >= 0:
                    os.close(old)
                return True
        return False
