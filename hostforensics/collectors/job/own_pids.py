"""The pids of the recorder's own processes, in memory that it shares with all of them."""

import contextlib
import mmap
import os
import time
from collections.abc import Iterator

from hostforensics.collectors.source import Source

_PID_MAX_LIMIT = 1 << 22
# No process has this pid, so its bit says that a fork is under way.
_FORKING = 0
_FORK_SECONDS = 1.0


class OwnPids:
    """Make it before the first fork. Only the process that made it changes it."""

    def __init__(self) -> None:
        self.recorder = os.getpid()
        self._bits = mmap.mmap(-1, _PID_MAX_LIMIT // 8 + 1)
        # Pid 1 adopts anybody's orphans, and a shell that became the recorder leaves it children.
        self.has_strangers = self.recorder == 1 or _has_children()
        self.older = frozenset(Source().pids() if self.has_strangers else ())

    def __contains__(self, pid: int) -> bool:
        """A child exists a moment before its parent knows its pid, so this waits for a fork."""
        deadline = time.monotonic() + _FORK_SECONDS
        while self._is_set(_FORKING) and time.monotonic() < deadline:
            time.sleep(0.0002)
        return self._is_set(pid)

    def _is_set(self, pid: int) -> bool:
        return bool(self._bits[pid >> 3] >> (pid & 7) & 1)

    def add(self, pid: int) -> None:
        """Note a child of ours, from within `forking`."""
        self._bits[pid >> 3] |= 1 << (pid & 7)

    def discard(self, pid: int) -> None:
        """Forget a child that has been reaped."""
        self._bits[pid >> 3] &= ~(1 << (pid & 7))

    @contextlib.contextmanager
    def forking(self) -> Iterator[None]:
        """Hold back the answers of `in`, in every process."""
        self.add(_FORKING)
        try:
            yield
        finally:
            self.discard(_FORKING)


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True
