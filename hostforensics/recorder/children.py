"""Our child processes. All are reaped in one place, since we adopt the job's orphans too."""

import contextlib
import dataclasses
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable

from hostforensics.util import syscalls


@dataclasses.dataclass
class Child:
    """`status` is the wait status, once it has ended."""

    pid: int
    status: int | None = None
    max_rss_bytes: int = 0

    def send(self, number: int) -> None:
        """Signal it. Until it is reaped, its pid cannot be another process's."""
        if self.status is None:
            with contextlib.suppress(OSError):
                os.kill(self.pid, number)

    def kill(self) -> None:
        """End it at once."""
        self.send(signal.SIGKILL)


class Children:
    """Starts children, and collects their ends."""

    def __init__(self) -> None:
        self._living: dict[int, Child] = {}
        # Another thread must not take a child that is just being started for a stranger.
        self._forking = threading.RLock()
        # Is told the pid and the kernel's high-water mark of each child that we did not start.
        self.on_orphan: Callable[[int, int], None] | None = None

    def __contains__(self, pid: int) -> bool:
        with self._forking:
            return pid in self._living

    def fork(self, body: Callable[[set[int | signal.Signals]], object]) -> Child:
        """Run `body` in a child, with all signals blocked. It is given the mask to restore."""
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        self._forking.acquire()
        try:
            with warnings.catch_warnings():
                # The spool's threads hold no lock that a child uses.
                warnings.simplefilter("ignore", DeprecationWarning)
                pid = os.fork()
            if pid == 0:
                try:
                    body(mask)
                    os._exit(0)
                finally:
                    os._exit(1)
            child = self._living[pid] = Child(pid)
            return child
        finally:
            self._forking.release()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def fork_own(self, body: Callable[[], object], keep: tuple[int, ...] = ()) -> Child:
        """Like `fork`, for a process of ours: it dies with us, and holds only what is kept."""
        parent = os.getpid()

        def prepare(_: object) -> None:
            syscalls.die_with_parent(parent)
            signal.set_wakeup_fd(-1)
            close_all_but(keep)
            body()

        return self.fork(prepare)

    def reap(self, block: bool = False) -> None:
        """Collect every child that has ended. With `block`, wait for at least one."""
        with contextlib.suppress(ChildProcessError):
            while (ended := os.wait4(-1, 0 if block else os.WNOHANG))[0]:
                block = False
                if child := self._living.pop(ended[0], None):
                    child.status, child.max_rss_bytes = ended[1], ended[2].ru_maxrss << 10
                elif self.on_orphan:
                    self.on_orphan(ended[0], ended[2].ru_maxrss << 10)

    def wait(self, child: Child, seconds: float | None = None) -> bool:
        """Wait for one child, and say whether it ended."""
        deadline = None if seconds is None else time.monotonic() + seconds
        self.reap()
        while child.status is None and (deadline is None or time.monotonic() < deadline):
            if deadline is not None:
                time.sleep(0.005)
            self.reap(block=deadline is None)
        return child.status is not None


def close_all_but(keep: tuple[int, ...]) -> None:
    """Close every other descriptor, and put /dev/null on the standard ones."""
    null = os.open(os.devnull, os.O_RDWR)
    for fd in {0, 1, 2} - set(keep):
        os.dup2(null, fd)
    try:
        highest = max(map(int, os.listdir("/proc/self/fd")))
    except OSError:
        highest = 65535
    low = 3
    for fd in [*sorted(fd for fd in keep if fd > 2), highest + 1]:
        if fd > low:
            os.closerange(low, fd)
        low = fd + 1


def reset_signals() -> None:
    """In a child: drop our handlers, and let signals in."""
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
