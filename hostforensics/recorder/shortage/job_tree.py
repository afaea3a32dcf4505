"""Signalling every process of the wrapped job, and no other.

The recorder adopts the job's orphans, so the job is all that descends from the recorder, less the
recorder's own helpers. A new session or process group makes no difference. But if the recorder has
other children, or is pid 1, an orphan may be anybody's. It then counts only if it was seen under
the job.
"""

import contextlib
import os
import re

from hostforensics.collectors.source import Source
from hostforensics.recorder.children import Children
from hostforensics.util import syscalls

_PARENT = re.compile(rb"\nPPid:\t(\d+)")
# A process whose first thread has ended looks like a zombie too, but has further threads.
_DEAD = re.compile(rb"\nState:\t[ZX].*\nThreads:\t1\n", re.DOTALL)
# A job that we may not signal can fork for ever.
_MOST_SWEEPS = 20


class JobTree:
    """Make it before the job starts, so that it knows what was there already."""

    def __init__(self, root: int, children: Children) -> None:
        self._children, self._proc = children, Source()
        self._seen, self._owns_orphans = {root}, True
        # A shell that became the recorder leaves it the children that it had.
        self._owns_orphans = os.getpid() != 1 and set(self.living()) <= {root}
        self._seen = {root}

    def _status(self, pid: int) -> bytes:
        return self._proc.read(f"/proc/{pid}/status") or b""

    def _is_member(self, pid: int, known: dict[int, bool]) -> bool:
        """`known` holds the answers for the ancestors that have been looked up."""
        line = []
        while pid not in known:
            line.append(pid)
            known[pid] = False
            parent = _PARENT.search(self._status(pid))
            if not parent:
                return False
            if int(parent[1]) == os.getpid():
                known[pid] = pid in self._seen or (self._owns_orphans and pid not in self._children)
            else:
                pid = int(parent[1])
        known.update(dict.fromkeys(line, known[pid]))
        self._seen.update(line if known[pid] else ())
        return known[pid]

    def living(self) -> list[int]:
        """Return the job's processes."""
        known: dict[int, bool] = {}
        members = (pid for pid in self._proc.pids() if self._is_member(pid, known))
        return [pid for pid in members if not _DEAD.search(self._status(pid))]

    def signal_all(self, number: int) -> list[int]:
        """Signal each once, those too that are born meanwhile. Return them, the newest first."""
        reached: set[int] = set()
        for _ in range(_MOST_SWEEPS):
            count, known = len(reached), dict[int, bool]()
            # What takes the memory is most often among the newest.
            for pid in sorted(set(self._proc.pids()) - reached, reverse=True):
                if self._is_member(pid, known) and self.signal(pid, number):
                    reached.add(pid)
            if len(reached) == count:
                break
        return sorted(reached, reverse=True)

    def signal(self, pid: int, number: int) -> bool:
        """Signal a process if it is the job's, and say whether that was done."""
        with contextlib.suppress(OSError):
            # The pidfd is taken before the check, so a pid that is reused is never signalled.
            process = syscalls.pidfd(pid)
            try:
                if self._is_member(pid, {}):
                    syscalls.send_signal(process, number)
                    return True
            finally:
                os.close(process)
        return False
