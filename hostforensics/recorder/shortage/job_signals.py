"""Signalling every process of the wrapped job, and no other. It needs no helper.

A new session or process group makes no difference. But if the recorder has other children, or is
pid 1, an orphan may be anybody's. It then counts only if it was seen under the job.
"""

import contextlib
import os

from hostforensics.collectors.job.own_pids import OwnPids
from hostforensics.collectors.job.tracker import JobTracker
from hostforensics.collectors.source import Source
from hostforensics.util import syscalls

# A job that we may not signal can fork for ever.
_MOST_SWEEPS = 20


class JobSignals:
    """Signals the job's processes, and no others.

    Each process's ancestors are read again just before it is signalled.
    """

    def __init__(self, command_pid: int, own: OwnPids) -> None:
        self._source = Source()
        self._tracker = JobTracker(self._source, own, adopts=not own.has_strangers)
        self._tracker.pids.add(command_pid)

    def living(self) -> list[int]:
        """Return the job's processes."""
        checked: set[int] = set()
        found = (pid for pid in self._source.pids() if self._tracker.verify(pid, checked))
        return [pid for pid in found if (now := self._source.status(pid)) and not now.has_exited]

    def signal_all(self, number: int) -> list[int]:
        """Signal each once, those too that are born meanwhile. Return them, the newest first."""
        reached: set[int] = set()
        for _ in range(_MOST_SWEEPS):
            count, checked = len(reached), set[int]()
            # What takes the memory is most often among the newest.
            for pid in sorted(set(self._source.pids()) - reached, reverse=True):
                if self._tracker.verify(pid, checked) and self.signal(pid, number):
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
                if self._source.is_native and self._tracker.verify(pid, set()):
                    syscalls.send_signal(process, number)
                    return True
            finally:
                os.close(process)
        return False
