"""A pipe between the job and one of our own descriptors, through which its output is read."""

import contextlib
import fcntl
import os
import select
import signal

from hostforensics.recorder.children import Children, close_all_but, let_go_of
from hostforensics.recorder.signals import HELPER_VARIABLE, PASSED_ON

_CHUNK_BYTES = 1 << 16


def is_readable(fd: int) -> bool:
    """Say whether a read would return at once."""
    return bool(select.select([fd], [], [], 0)[0])


def has_lost_its_reader(fd: int) -> bool:
    """Say whether the other end of a pipe, a socket or a terminal is closed."""
    errors = select.poll()
    errors.register(fd, 0)
    return bool(errors.poll(0))


class Relay:
    """The job writes to `job_fd`. That is read from `fd`, and passed on to `target`."""

    # How often `read` has to be called while the job is silent.
    poll_seconds: float | None = None

    def __init__(self, target: int) -> None:
        self.target, self.is_open = target, True
        self.fd, self.job_fd = self._connect()
        os.set_blocking(self.job_fd, os.get_blocking(target))
        self._standby_input, self.standby_fd = os.pipe()

    def _connect(self) -> tuple[int, int]:
        return os.pipe()

    def start_standby(self, children: Children) -> None:
        """Have `cat` take over if the follower is killed. With no reader, the job would die too."""

        def stand_by() -> None:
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

    def read(self) -> bytes:
        """Return what the job has written, without waiting."""
        # The descriptor itself has to block, for the standby's sake.
        if not (self.is_open and is_readable(self.fd)):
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
            except OSError:
                self.close()
                return

    def close(self) -> None:
        """Take no more from the job, whose next write then fails."""
        if self.is_open:
            self.is_open = False
            os.close(self.fd)
            let_go_of(self.target)  # So that its reader sees the end.
            with contextlib.suppress(OSError):
                os.write(self.standby_fd, b"\n")  # It holds the same pipe, and now exits.
