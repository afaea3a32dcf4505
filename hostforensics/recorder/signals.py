"""Signals: passed on to the job if there is one, and otherwise the order to stop.

A signal to the whole process group, such as Ctrl-C, reaches the job by itself. Passing it on
would deliver it twice, which many programs take as "quit now". Nothing in a signal says whether
it was sent to the group, so a witness in the group keeps its signals blocked, and we look at
what is pending there.
"""

import contextlib
import os
import re
import signal
import time

from hostforensics.collectors.source import Source
from hostforensics.recorder.children import Child, Children
from hostforensics.recorder.wrapped_command import Job

# Marks the witness, the standby of `--tests` and the renderer, so that `reap` knows them for ours.
HELPER_VARIABLE = "HOSTFORENSICS_HELPER"
PASSED_ON = (
    signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2,
    signal.SIGALRM,
)  # fmt: skip
STOPPING = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
# Only through pid 1 does a runtime reach a container, whose image may name any signal to stop it.
_ALSO_AS_PID_1 = (signal.SIGWINCH, signal.SIGPWR, *range(signal.SIGRTMIN, signal.SIGRTMAX + 1))
# timeout(1) and systemd signal us first, and the rest just after.
_GROUP_DELAY_SECONDS = 0.02


class Signals:
    """`wake_fd` becomes readable on a signal, a child's end or a call of `wake`."""

    def __init__(self, job: Job | None, children: Children) -> None:
        self._job, self._children = job, children
        self._received: list[int] = []
        self._in_hand: set[int] = set()
        self._witness: Child | None = None
        self._witness_input = -1
        self.wake_fd, self._waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(self._waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
        if job:
            self._new_witness()
        passed_on = (*PASSED_ON, *(_ALSO_AS_PID_1 if os.getpid() == 1 else ()))
        for number in passed_on if job else (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # Under nohup a hang-up means nothing. A script's background job ignores SIGINT too,
            # but there somebody who sends it to a recorder means it.
            if signal.getsignal(number) != signal.SIG_IGN or (not job and number != signal.SIGHUP):
                signal.signal(number, self._handle)

    def wake(self) -> None:
        """Wake the main loop, from any thread."""
        with contextlib.suppress(BlockingIOError):
            os.write(self._waker, b"\0")

    def take(self) -> list[int]:
        """Return the signals received since the last call."""
        with contextlib.suppress(BlockingIOError):
            os.read(self.wake_fd, 4096)
        received, self._received = self._received, []
        return received

    def close(self) -> None:
        """End the witness."""
        if self._witness:
            self._witness.kill()
            self._children.wait(self._witness, 1.0)

    def _handle(self, number: int, _: object) -> None:
        if number in self._in_hand:
            return  # The same signal again, now through the group.
        self._received.append(number)
        self._in_hand.add(number)
        try:
            if self._job and self._job.child.status is None and not self._reached_job(number):
                self._job.child.send(number)
        finally:
            self._in_hand.discard(number)

    def _reached_job(self, number: int) -> bool:
        time.sleep(_GROUP_DELAY_SECONDS)
        own, witness = Source(), self._witness
        if not (self._job and witness and own.is_native):
            return False
        pending = re.search(rb"\nShdPnd:\t(\w+)", own.read(f"/proc/{witness.pid}/status") or b"")
        if not (pending and int(pending[1], 16) >> (number - 1) & 1):
            return False
        self._new_witness()
        witness.kill()
        try:
            return os.getpgid(self._job.child.pid) == os.getpgrp()
        except OSError:
            return True

    def _new_witness(self) -> None:
        """`cat` is small, and is not matched by a `pkill -f` that is aimed at us."""
        with contextlib.suppress(OSError):
            reader, writer = os.pipe()

            def watch() -> None:
                os.dup2(reader, 0)
                os.execvpe(
                    "cat",
                    ["cat"],
                    {"PATH": os.defpath + ":" + os.environ.get("PATH", ""), HELPER_VARIABLE: "1"},
                )

            self._witness = self._children.fork_own(watch, (reader,))
            os.close(reader)
            if self._witness_input >= 0:
                os.close(self._witness_input)
            self._witness_input = writer
