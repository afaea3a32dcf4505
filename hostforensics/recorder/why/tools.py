"""Running a profiler's tool beside the job, with a deadline."""

import contextlib
import os
import resource
import signal
import subprocess
import time
from collections.abc import Callable, Sequence

from hostforensics.errors import reason
from hostforensics.recorder import protect
from hostforensics.recorder.options import original_environment
from hostforensics.util import syscalls
from hostforensics.util.units import MIB

# What jcmd, or memray's reader, takes. With less room than this, a tool would cause the kill.
_TOOL_BYTES = 64 * MIB
_WAIT_SECONDS = 0.02
# These are meant for the job. They could make a tool large, or start an agent in it.
_JOBS_OWN = (b"JAVA_TOOL_OPTIONS", b"_JAVA_OPTIONS", b"JDK_JAVA_OPTIONS", b"HOSTFORENSICS_WHY")
_running: set[int] = set()
_REFUSALS = (b"Permission", b"not permitted")


class ToolFailed(Exception):
    """A profiler's tool failed.

    Its text is a sentence of ours, and has none of the tool's output.
    """


class ToolStuck(ToolFailed):
    """A profiler's tool passed its deadline, and is not worth trying again."""


def has_room() -> bool:
    """Say whether our own cgroup, which may be the job's, has room for a tool."""
    room = protect.room_in_own_cgroup()
    return room is None or room >= _TOOL_BYTES


def largest_bytes() -> int:
    """Return the highest RSS of any tool so far."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss << 10


def run(
    name: str,
    command: list[str],
    seconds: float,
    pass_fds: Sequence[int] = (),
    wait: Callable[[], object] = lambda: time.sleep(_WAIT_SECONDS),
) -> bytes:
    """Return a tool's output. `wait` is called for as long as it runs."""
    environment = {k: v for k, v in original_environment().items() if k not in _JOBS_OWN}
    deadline = time.monotonic() + seconds
    try:
        with (
            open(syscalls.memfd("output"), "w+b") as output,
            open(syscalls.memfd("errors"), "w+b") as errors,
        ):
            tool = subprocess.Popen(
                command, stdout=output, stderr=errors, env=environment, pass_fds=pass_fds,
                start_new_session=True,
            )  # fmt: skip
            _running.add(tool.pid)
            with contextlib.suppress(OSError):
                protect.set_oom_score_adj(1000, tool.pid)
            while tool.poll() is None and time.monotonic() < deadline:
                wait()
            _running.discard(tool.pid)
            if tool.returncode is None:
                os.killpg(tool.pid, signal.SIGKILL)
                raise ToolStuck(f"{name} gave no answer within {seconds:.0f} s")
            output.seek(0)
            errors.seek(0)
            if tool.returncode == 0:
                return output.read()
            said = errors.read() + output.read()
    except OSError as error:
        raise ToolFailed(f"{name} could not be started: {reason(error)}") from error
    if any(each in said for each in _REFUSALS):
        raise ToolStuck(f"{name} was not allowed to read the process")
    raise ToolFailed(f"{name} ended with status {tool.returncode}")


def kill_all() -> None:
    """End the tools that still run."""
    for pid in list(_running):
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
