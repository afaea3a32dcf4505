"""Our child processes. All are reaped in one place, since we adopt the job's orphans too."""

import contextlib
import dataclasses
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable

from hostforensics.collectors.job.own_pids import OwnPids
from hostforensics.collectors.source import Source
from hostforensics.util import syscalls

JOB_CONTROL = frozenset({signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU})
_DYING_SECONDS = 1.0


@dataclasses.dataclass
class Child:
    """One of our child processes. `status` is the wait status, once it has ended."""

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

    def has_ended(self) -> bool:
        """Say whether it has ended, reaped or not."""
        return self.status is not None or self._is_in_state(os.WEXITED) is not False

    def is_stopped(self) -> bool:
        """Say whether a signal has stopped it."""
        return bool(self._is_in_state(os.WSTOPPED))

    def _is_in_state(self, state: int) -> bool | None:
        try:
            return os.waitid(os.P_PID, self.pid, state | os.WNOHANG | os.WNOWAIT) is not None
        except ChildProcessError:
            return None


class Children:
    """Starts children, and collects their ends."""

    def __init__(self) -> None:
        self._living: dict[int, Child] = {}
        self.own = OwnPids()
        # Another thread must not take a child that is just being started for a stranger.
        self._forking = threading.RLock()
        # The highest RSS of any orphan of the job that has been reaped.
        self.orphans_rss_bytes = 0

    def fork(self, body: Callable[[], object], is_job: bool = False) -> Child:
        """Run `body` in a child, with all signals blocked."""
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            with self._forking, self.own.forking(), warnings.catch_warnings():
                # The spool's threads hold no lock that a child uses.
                warnings.simplefilter("ignore", DeprecationWarning)
                if (pid := os.fork()) == 0:
                    try:
                        body()
                        os._exit(0)
                    finally:
                        os._exit(1)
                if not is_job:
                    self.own.add(pid)
                child = self._living[pid] = Child(pid)
                return child
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def fork_own(self, body: Callable[[], object], keep: tuple[int, ...] = ()) -> Child:
        """Like `fork`, for a process of ours: it dies with us, and holds only what is kept."""
        parent = os.getpid()

        def prepare() -> None:
            syscalls.die_with_parent(parent)
            close_all_but(keep)
            body()

        return self.fork(prepare)

    def reap(self, block: bool = False) -> None:
        """Collect every child that has ended. With `block`, wait for at least one."""
        with contextlib.suppress(ChildProcessError):
            while (ended := os.wait4(-1, 0 if block else os.WNOHANG))[0]:
                block = False
                with self._forking:  # Another thread may not have noted its new child yet.
                    child = self._living.pop(ended[0], None)
                    self.own.discard(ended[0])
                if child:
                    child.status, child.max_rss_bytes = ended[1], ended[2].ru_maxrss << 10
                elif ended[0] not in self.own.older:
                    self.orphans_rss_bytes = max(self.orphans_rss_bytes, ended[2].ru_maxrss << 10)

    def has_orphans(self) -> bool:
        """Say whether a child lives that we did not start, such as a daemon that the job left."""
        source = Source()
        others = (pid for pid in source.pids() if pid not in self._living)
        return any((status := source.status(pid)) and status.ppid == os.getpid() for pid in others)

    def wait(self, child: Child, seconds: float | None = None) -> bool:
        """Wait for one child, and say whether it ended."""
        deadline = None if seconds is None else time.monotonic() + seconds
        self.reap()
        while child.status is None and (deadline is None or time.monotonic() < deadline):
            if deadline is not None:
                time.sleep(0.005)
            self.reap(block=deadline is None)
        return child.status is not None

    def wait_or_kill(self, child: Child, seconds: float) -> bool:
        """Give a child this long to end, and say whether it ended well."""
        if not self.wait(child, seconds):
            child.kill()
            self.wait(child, _DYING_SECONDS)
        return child.status == 0


def let_go_of(fd: int) -> None:
    """Put /dev/null in the place of a descriptor, so that no new file gets its number."""
    null = os.open(os.devnull, os.O_RDWR)
    if null != fd:
        os.dup2(null, fd)
        os.close(null)


def close_all_but(keep: tuple[int, ...]) -> None:
    """Close every other descriptor, and put /dev/null on the standard ones."""
    for fd in {0, 1, 2} - set(keep):
        let_go_of(fd)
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
    """In a child: drop our handlers, and let in all signals but those that would stop it."""
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, JOB_CONTROL)
