"""Where a runner's output comes from: a pipe or a terminal that is passed on, or a growing file."""

import contextlib
import fcntl
import os
import select
import signal
import stat
import termios

from hostforensics.recorder.children import Children, close_all_but
from hostforensics.recorder.signals import HELPER_VARIABLE, PASSED_ON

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
        self._standby_input, self.standby_fd = os.pipe()

    def start_standby(self, children: Children) -> None:
        """Have `cat` take over if the follower is killed. With no reader, the job would die too."""

        def stand_by(_: object) -> None:
            # What is sent to the job's group must not cut its output off.
            for number in PASSED_ON:
                signal.signal(number, signal.SIG_IGN)
            source, target = (fcntl.fcntl(fd, fcntl.F_DUPFD, 4) for fd in (self.fd, self.target))
            os.dup2(self._standby_input, 0)
            os.dup2(target, 1)
            os.dup2(source, 3)
            close_all_but((0, 1, 3))
            environment = {"PATH": os.defpath, HELPER_VARIABLE: "1"}
            os.execve("/bin/sh", ["sh", "-c", "read _ || exec cat <&3"], environment)

        children.fork(stand_by)
        os.close(self._standby_input)

    def copy_size(self) -> None:
        """Give the job's terminal the size of the real one."""
        with contextlib.suppress(OSError):
            fcntl.ioctl(
                self.fd, termios.TIOCSWINSZ, fcntl.ioctl(self.target, termios.TIOCGWINSZ, bytes(8))
            )

    def read(self) -> bytes:
        """Return what the job has written, without waiting."""
        # The descriptor itself has to block, for the standby's sake.
        if not (self.is_open and select.select([self.fd], [], [], 0)[0]):
            return b""
        try:
            data = os.read(self.fd, _CHUNK_BYTES)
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
            with contextlib.suppress(OSError):
                os.write(self.standby_fd, b"\n")  # It holds the same pipe, and now exits.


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
