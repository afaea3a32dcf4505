"""How the process of `--pid` ended. It is not our child, so no wait tells."""

import contextlib
import os

from hostforensics.records import signals
from hostforensics.util import syscalls


class AttachedExit:
    """Make it while the process lives."""

    def __init__(self, pid: int) -> None:
        self._fd = -1
        with contextlib.suppress(OSError):
            self._fd = syscalls.pidfd(pid)

    def status(self) -> int | None:
        """Return its status as a shell would show it, where the kernel keeps that."""
        if self._fd < 0 or (status := syscalls.wait_status(self._fd)) is None:
            return None
        code = os.waitstatus_to_exitcode(status)
        return signals.STATUS_BASE - code if code < 0 else code
