"""Where a runner's output comes from: a pipe or a terminal that is passed on, or a growing file."""

import contextlib
import fcntl
import os
import select
import stat
import termios

_CHUNK_BYTES = 1 << 16


class Relay:
    """Stands between the job and one of our own descriptors. A terminal stays a terminal."""

    def __init__(self, target: int) -> None:
        self.target, self.is_open = target, True
        self._is_terminal = os.isatty(target)
        # `select` calls such a target readable once its reader has gone.
        self.has_pipe_as_target = (
            stat.S_ISFIFO(os.fstat(target).st_mode)
            and fcntl.fcntl(target, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY
        )
        # The first failure to pass data on, other than that nobody reads it.
        self.error: OSError | None = None
        self.fd, self.job_fd = os.openpty() if self._is_terminal else os.pipe()
        if self._is_terminal:
            settings = termios.tcgetattr(target)
            settings[1] &= ~termios.OPOST  # The real terminal does that, once.
            termios.tcsetattr(self.job_fd, termios.TCSANOW, settings)
            self.copy_size()
        os.set_blocking(self.fd, False)

    def copy_size(self) -> None:
        """Give the job's terminal the size of the real one."""
        with contextlib.suppress(OSError):
            fcntl.ioctl(
                self.fd, termios.TIOCSWINSZ, fcntl.ioctl(self.target, termios.TIOCGWINSZ, bytes(8))
            )

    def read(self) -> bytes:
        """Return what the job has written, without waiting."""
        try:
            data = os.read(self.fd, _CHUNK_BYTES) if self.is_open else b""
        except BlockingIOError:
            return b""
        except OSError:
            data = b""  # A terminal ends with an error.
        if not data:
            self.close()
        return data

    def write(self, data: bytes) -> None:
        """Pass data on. If nobody reads it any more, the job learns that as it would without us."""
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[os.write(self.target, rest) :]
            except BlockingIOError:
                select.select([], [self.target], [])
            except OSError as error:
                if isinstance(error, ConnectionError) or self._is_terminal:
                    self.close()
                else:
                    # A full disk fails a write, and the job lives on. Closing the pipe kills it.
                    self.error = self.error or error
                return

    def close(self) -> None:
        """Take no more from the job, whose next write then fails."""
        if self.is_open:
            self.is_open = False
            os.close(self.fd)


def relays() -> dict[int, Relay]:
    """Return a relay for descriptors 1 and 2. Where they are one file, one keeps their order."""
    found = {fd: os.fstat(fd) for fd in (1, 2) if os.get_inheritable(fd)}
    if len(found) == 2 and os.path.samestat(found[1], found[2]):
        return dict.fromkeys(found, Relay(1))
    return {fd: Relay(fd) for fd in found}


class Tail:
    """Follows a log from its present end. It may appear late, be emptied, or be replaced."""

    def __init__(self, path: str) -> None:
        self.path, self.fd = os.path.realpath(path), -1
        self._reopen()
        if self.fd >= 0:
            os.lseek(self.fd, 0, os.SEEK_END)

    def read(self) -> bytes:
        """Return what is new."""
        if self.fd >= 0:
            if data := os.read(self.fd, _CHUNK_BYTES):
                return data
            if os.fstat(self.fd).st_size < os.lseek(self.fd, 0, os.SEEK_CUR):
                os.lseek(self.fd, 0, os.SEEK_SET)
                return b"\n"
        return b"\n" if self._reopen() else b""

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
