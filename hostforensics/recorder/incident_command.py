"""`--on-incident`: the user's own command, one at a time, each under a process that times it."""

import collections
import contextlib
import os
import signal
import subprocess

from hostforensics.errors import reason
from hostforensics.recorder import console, protect
from hostforensics.recorder.children import Child, Children, reset_signals
from hostforensics.recorder.growth.process_watch import Alert
from hostforensics.recorder.options import original_environment
from hostforensics.util import syscalls
from hostforensics.util.token_bucket import TokenBucket
from hostforensics.util.units import duration

# It may run this many times at once, and after that once every so often.
_BURST_RUNS, _SECONDS_FOR_A_RUN = 3, 600
_DYING_SECONDS = 2


class IncidentCommand:
    """Nothing here waits, except `close`."""

    def __init__(self, command: str, seconds: float, children: Children) -> None:
        self._command, self._seconds, self._children = command, seconds, children
        self._runs = TokenBucket(1 / _SECONDS_FOR_A_RUN, _BURST_RUNS)
        self._waiting: collections.deque[Alert] = collections.deque()
        self._running: Child | None = None

    def alert(self, alert: Alert) -> None:
        """Run it for an alert, unless it has run too often."""
        if self._runs.take(alert.t):
            self._waiting.append(alert)
            self.start_next()

    def start_next(self) -> None:
        """Start the run that has waited longest, if the last one has ended."""
        if self._waiting and not (self._running and self._running.status is None):
            alert = self._waiting.popleft()
            try:
                self._running = self._children.fork_own(lambda: self._run(alert), (2,))
            except OSError as error:
                console.say_in_background(f"warning: --on-incident did not start: {reason(error)}")

    def close(self) -> None:
        """Wait for the runs that are due, such as the one for the job's own kill."""
        self.start_next()
        while self._running:
            self._children.wait_or_kill(self._running, self._seconds + _DYING_SECONDS)
            self._running = None
            self.start_next()

    def _run(self, alert: Alert) -> None:
        os.setsid()
        reset_signals()
        syscalls.set_name("hf-hook")
        # An orphan of the command's that reached the recorder would count as the job's.
        syscalls.adopt_orphans()
        with contextlib.suppress(OSError):
            protect.set_oom_score_adj(0)
        facts = {"REASON": alert.reason, "PID": alert.pid or ""}
        told = {
            f"HOSTFORENSICS_{key}".encode(): str(value).encode() for key, value in facts.items()
        }
        what = f"--on-incident ({alert.reason}{f', pid {alert.pid}' * bool(alert.pid)})"
        with subprocess.Popen(
            self._command,
            shell=True,
            env=original_environment() | told,
            stdout=2,
            start_new_session=True,
        ) as shell:
            try:
                status = shell.wait(self._seconds)
                outcome = f"exited with status {status}" if status else "ran"
            except subprocess.TimeoutExpired:
                outcome = f"was killed after {duration(self._seconds)}"
            with contextlib.suppress(OSError):
                os.killpg(shell.pid, signal.SIGKILL)
        console.say(f"{what} {outcome}")
