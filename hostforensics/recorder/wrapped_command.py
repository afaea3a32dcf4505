"""The wrapped command, which must run as it would without us.

It is forked before the recorder changes anything about itself, and waits at a gate for the first
poll. So it keeps the caller's score, limits, priority and descriptors; and if the recorder dies,
the gate opens by itself.
"""

import contextlib
import errno
import os
import resource
import shutil
import stat
from typing import NoReturn

from hostforensics.errors import reason
from hostforensics.recorder import console
from hostforensics.recorder.channel import wait_for_any
from hostforensics.recorder.children import Children, let_go_of
from hostforensics.recorder.inherited_signals import InheritedSignals
from hostforensics.records.session import JobEnd


def become(command: list[str], environment: dict[bytes, bytes], failure_fd: int = -1) -> NoReturn:
    """Replace this process by the command, or write to `failure_fd` and exit as a shell would."""
    try:
        try:
            if not command[0]:
                raise FileNotFoundError(errno.ENOENT, "")
            os.execvpe(command[0], command, environment)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            script = shutil.which(command[0]) or command[0]
            with open(script, "rb") as file:
                if b"\0" in file.read(128):
                    raise
            os.execve("/bin/sh", ["sh", script, *command[1:]], environment)
    except OSError as error:
        missing = error.errno in (errno.ENOENT, errno.ENOTDIR)
        console.say(f"{command[0]}: {'command not found' if missing else reason(error)}")
        with contextlib.suppress(OSError):
            os.write(failure_fd, b"!")
        os._exit(127 if missing else 126)


def _inherited_pipes() -> list[int]:
    """Return the pipes and sockets that our caller gave us. Our own close on exec."""
    found = []
    with contextlib.suppress(OSError):
        for fd in map(int, os.listdir("/proc/self/fd")):
            with contextlib.suppress(OSError):  # That of the listing is closed by now.
                kind = stat.S_IFMT(os.fstat(fd).st_mode)
                if os.get_inheritable(fd) and kind in (stat.S_IFIFO, stat.S_IFSOCK):
                    found.append(fd)
    return found


class Job:
    """The command's process, from the gate to its end."""

    def __init__(
        self,
        command: list[str],
        environment: dict[bytes, bytes],
        outputs: dict[int, int],
        children: Children,
        signals: InheritedSignals,
    ) -> None:
        self.command = command
        self.started = self._did_not_start = False
        gate, self._gate = os.pipe()
        self._execed, execed = os.pipe()
        self._inherited = _inherited_pipes()

        def wait_at_gate() -> None:
            os.close(self._gate)
            for number, fd in outputs.items():
                os.dup2(fd, number)
            signals.restore()
            os.read(gate, 1)
            become(command, environment, execed)

        self.child = children.fork(wait_at_gate, is_job=True)
        # The kernel's mark for the child includes its time as a copy of us.
        self.floor_bytes = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10) + (2 << 20)
        os.close(gate)
        os.close(execed)

    def start(self) -> None:
        """Open the gate, and give the command a moment to replace our copy."""
        if not self.started:
            self.started = True
            # When the job closes a pipe, the other side has to see that.
            for fd in set(self._inherited) - {2}:
                let_go_of(fd)
            os.close(self._gate)
            wait_for_any([self._execed], 1.0)

    def ending(self, t: float) -> JobEnd | None:
        """Return how the command ended, once it has."""
        if self.child.status is None:
            return None
        code = os.waitstatus_to_exitcode(self.child.status)
        mark = self.child.max_rss_bytes
        if self._execed >= 0:
            is_closed = wait_for_any([self._execed], 0)
            self._did_not_start = bool(is_closed and os.read(self._execed, 1))
            os.close(self._execed)
            self._execed = -1
        return JobEnd(
            t,
            exit_status=128 - code if code < 0 else code,
            signal=-code if code < 0 else None,
            max_rss_bytes=mark if mark > self.floor_bytes else None,
            did_not_start=self._did_not_start,
        )
