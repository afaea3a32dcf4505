"""A pseudo-terminal between the job's output and a real terminal.

The job keeps the real one as its input and its controlling terminal, so Ctrl-C, Ctrl-Z and keys
that it never reads go where they would without us. But curses sets the modes through its output,
and less reads its keys there. So modes and size are kept alike on both, and keys are passed on
while a process waits for them on ours.
"""

import contextlib
import fcntl
import os
import signal
import termios
from collections.abc import Iterator
from typing import Any

from hostforensics.recorder.job_output.relay import Relay, is_readable

# Places in the list that `termios.tcgetattr` returns.
_OUTPUT, _CONTROL, _LOCAL, _IN_SPEED, _OUT_SPEED, _CHARACTERS = 1, 2, 3, 4, 5, 6
_ADDS_RETURNS = termios.OPOST | termios.ONLCR


class TerminalRelay(Relay):
    """Nothing announces a change of modes or a waiting reader, so `read` has to be called often."""

    poll_seconds = 0.02

    def _connect(self) -> tuple[int, int]:
        fd, job_fd = os.openpty()
        self._name, self._size = os.ttyname(job_fd), _size(self.target)
        self._real_modes: list[Any] = termios.tcgetattr(self.target)
        termios.tcsetattr(fd, termios.TCSANOW, self._real_modes)
        fcntl.ioctl(fd, termios.TIOCSWINSZ, self._size)
        self._job_modes: list[Any] = termios.tcgetattr(fd)
        self._has_modes_to_apply = False
        return fd, job_fd

    def read(self) -> bytes:
        data = super().read()
        if self.is_open:
            with contextlib.suppress(OSError):
                while data.endswith(b"\r") and is_readable(self.fd):
                    data += os.read(self.fd, 1)
            with contextlib.suppress(OSError, termios.error):
                self._match_size()
                if self._match_modes(is_drained=not data):
                    self._pass_keys()
        return data

    def write(self, data: bytes) -> None:
        """Our terminal has put a return before each line feed, as the real one is about to."""
        adds_returns = self._real_modes[_OUTPUT] & _ADDS_RETURNS == _ADDS_RETURNS
        super().write(data.replace(b"\r\n", b"\n") if adds_returns else data)

    def close(self) -> None:
        if self.is_open:
            with contextlib.suppress(OSError, termios.error):
                self._match_modes(is_drained=True)
        super().close()

    def _match_size(self) -> None:
        if (size := _size(self.target)) != self._size:
            self._size = size
            fcntl.ioctl(self.fd, termios.TIOCSWINSZ, size)
            # The job has had its SIGWINCH, but may have asked us for the size too early.
            os.killpg(0, signal.SIGWINCH)

    def _match_modes(self, is_drained: bool) -> bool:
        """Copy the modes that changed. In the background, leave the shell's, and return False."""
        job, real = termios.tcgetattr(self.fd), termios.tcgetattr(self.target)
        self._has_modes_to_apply |= job != self._job_modes
        self._job_modes = job
        if self._foreground() not in (None, os.getpgrp()):
            return False
        if self._has_modes_to_apply:
            wanted = list(job)
            for each in (_CONTROL, _IN_SPEED, _OUT_SPEED):
                wanted[each] = real[each]  # A pseudo-terminal has no line to set.
            if not is_drained:
                # What was written without output processing has to pass before that is back on.
                wanted[_OUTPUT] &= real[_OUTPUT]
            self._has_modes_to_apply = wanted[_OUTPUT] != job[_OUTPUT]
            termios.tcsetattr(self.target, termios.TCSANOW, wanted)
            real = termios.tcgetattr(self.target)
        elif real != self._real_modes:
            termios.tcsetattr(self.fd, termios.TCSANOW, real)
            self._job_modes = termios.tcgetattr(self.fd)
        self._real_modes = real
        return True

    def _foreground(self) -> int | None:
        """Return the real terminal's foreground process group, if it is our controlling one."""
        try:
            return os.tcgetpgrp(self.target)
        except OSError:
            return None

    def _pass_keys(self) -> None:
        if not is_readable(self.target):
            return
        real = os.ttyname(self.target) if self._foreground() is None else os.ctermid()
        with _opened(self._name) as ours, _opened(real) as keyboard:
            if not _has_waiting_reader(ours):
                return
            modes = termios.tcgetattr(self.fd)
            keys = os.read(keyboard, 4096) or modes[_CHARACTERS][termios.VEOF]
            if not modes[_LOCAL] & termios.ECHO:
                os.write(self.fd, keys)
                return
            # The real terminal has echoed them already.
            silent = [*modes[:_LOCAL], modes[_LOCAL] & ~termios.ECHO, *modes[_LOCAL + 1 :]]
            termios.tcsetattr(self.fd, termios.TCSANOW, silent)
            os.write(self.fd, keys)
            is_readable(ours)  # The kernel takes input in later, or when somebody asks for it.
            if termios.tcgetattr(self.fd) == silent:
                termios.tcsetattr(self.fd, termios.TCSANOW, modes)


def _size(fd: int) -> bytes:
    return fcntl.ioctl(fd, termios.TIOCGWINSZ, bytes(8))


@contextlib.contextmanager
def _opened(terminal: str) -> Iterator[int]:
    fd = os.open(terminal, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        yield fd
    finally:
        os.close(fd)


def _has_waiting_reader(fd: int) -> bool:
    """A terminal serves one reader at a time, so a read of no bytes fails while another waits."""
    try:
        os.read(fd, 0)
    except BlockingIOError:
        return True
    return False
