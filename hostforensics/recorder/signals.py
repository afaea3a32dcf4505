"""Signals: passed on to the job if there is one, and otherwise the order to stop.

They are blocked in every thread, and one thread waits for them. So even SIGSEGV can be passed on,
while a real fault of ours still ends us.

A signal to the whole process group, such as Ctrl-C, reaches the job by itself. Passing it on
would deliver it twice, which many programs take as "quit now". Nothing in a signal says whether
it was sent to the group, so a witness in the group keeps its signals blocked, and we look at
what is pending there.
"""

import collections
import contextlib
import math
import os
import signal
import threading
import time
from collections.abc import Iterator, Set

from hostforensics.collectors.source import Source
from hostforensics.parsers.procfs import pid_status
from hostforensics.recorder.children import JOB_CONTROL, Child, Children

# Marks the witness, the standby of `--tests` and the renderer, so that `reap` knows them for ours.
HELPER_VARIABLE = "HOSTFORENSICS_HELPER"
PASSED_ON = frozenset(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGCHLD})
STOPPING = frozenset[int]({signal.SIGHUP, signal.SIGINT, signal.SIGTERM})
# These end no process, so they are no part of the recording.
_HARMLESS = JOB_CONTROL | {signal.SIGCONT, signal.SIGURG, signal.SIGWINCH}
# timeout(1) and systemd signal us first, and the rest just after.
_GROUP_DELAY_SECONDS = 0.02
# A job that handles Ctrl-Z has put its terminal in order and stopped by then, or will not stop.
_SUSPEND_SECONDS = 5.0


def hold_back() -> None:
    """Keep signals waiting until there is a job to pass them to. No other thread may run yet."""
    signal.pthread_sigmask(signal.SIG_BLOCK, PASSED_ON)


class Signals:
    """The recorder's signal handling.

    `wake_fd` becomes readable on a signal, a child's end or a call of `wake`.
    """

    def __init__(self, job: Child | None, children: Children, ignored: Set[int]) -> None:
        """Make it before any other thread. `ignored` are those that our caller had us ignore."""
        self._job, self._children = job, children
        self._received: collections.deque[int] = collections.deque()
        self._witness: Child | None = None
        self._witness_inputs: collections.deque[int] = collections.deque()
        # Under nohup a hang-up means nothing. A script's background job ignores SIGINT too, but
        # there somebody who sends it to a recorder means it.
        self._noted = STOPPING - (ignored & {signal.SIGHUP})
        if job:
            self._noted = PASSED_ON - _HARMLESS - ignored
        self._awaited = {*(PASSED_ON if job else self._noted), signal.SIGCHLD}
        self._suspend_by, self._suspend_until = signal.SIGTSTP.value, -math.inf
        self._has_job_ended = False
        # Ctrl-C came after the job's end, so without us it would have reached our caller alone.
        self.was_interrupted_late = False
        self.wake_fd, self._waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # Ignored, it would cost us each status.
        signal.pthread_sigmask(signal.SIG_BLOCK, self._awaited)
        if job:
            self._new_witness()
        threading.Thread(target=self._listen, daemon=True).start()

    def wake(self) -> None:
        """Wake the main loop, from any thread."""
        with contextlib.suppress(BlockingIOError):
            os.write(self._waker, b"\0")

    def take(self) -> list[int]:
        """Return the signals received since the last call."""
        with contextlib.suppress(BlockingIOError):
            os.read(self.wake_fd, 4096)
        return [self._received.popleft() for _ in range(len(self._received))]

    def close(self) -> None:
        """End the witness."""
        if self._witness:
            self._witness.kill()
            self._children.wait(self._witness, 1.0)

    def _listen(self) -> None:
        while True:
            info = signal.sigwaitinfo(self._awaited)
            if info.si_signo == signal.SIGCHLD:
                # A Ctrl-C that has ended the job was sent before that end.
                if self._job and self._job.has_ended() and signal.SIGINT not in signal.sigpending():
                    self._has_job_ended, self._suspend_until = True, -math.inf
                self.wake()
            elif not _is_our_own(info):
                self._note(info.si_signo)
                if self._job:
                    self._pass_on(self._job, info.si_signo)
            if self._job and time.monotonic() < self._suspend_until:
                self._suspend_with(self._job)

    def _note(self, number: int) -> None:
        if number in self._noted:
            self._received.append(number)
            self.was_interrupted_late |= number == signal.SIGINT and self._has_job_ended
            self.wake()
        elif number in JOB_CONTROL:
            self._suspend_by, self._suspend_until = number, time.monotonic() + _SUSPEND_SECONDS
        elif number == signal.SIGCONT:
            self._suspend_until = -math.inf

    def _pass_on(self, job: Child, first: int) -> None:
        """Pass on a signal and those that follow it closely, unless the group got them."""
        time.sleep(_GROUP_DELAY_SECONDS)
        counts = collections.Counter([first, *_waiting()])
        if to_group := _pending_in(witness := self._witness):
            self._new_witness()
            counts.update(_waiting())
            to_group |= _pending_in(witness)
            if witness and witness is not self._witness:
                witness.kill()
        with contextlib.suppress(OSError):
            if os.getpgid(job.pid) != os.getpgrp():
                to_group = set()
        for number, count in counts.items():
            if number != first:
                self._note(number)
            # Only real-time signals queue. Any other counts once, however often it was sent.
            times = count if number >= signal.SIGRTMIN else 1
            for _ in range(0 if number in to_group else times):
                job.send(number)

    def _suspend_with(self, job: Child) -> None:
        """Stop once the job has, since our shell then takes the terminal back."""
        if self._has_job_ended or job.is_stopped():
            self._suspend_until = -math.inf
            signal.pthread_kill(threading.get_ident(), self._suspend_by)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [self._suspend_by])
            signal.pthread_sigmask(signal.SIG_BLOCK, [self._suspend_by])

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
            # The witness before this one is still to be read, and would end with its input.
            self._witness_inputs.append(writer)
            if len(self._witness_inputs) > 2:
                os.close(self._witness_inputs.popleft())


def _is_our_own(info: signal.struct_siginfo) -> bool:
    """The job's limit on CPU time is ours too, and the kernel warns each of us apart."""
    return info.si_signo == signal.SIGXCPU and info.si_code > 0


def _waiting() -> Iterator[int]:
    while info := signal.sigtimedwait(PASSED_ON, 0):
        if not _is_our_own(info):
            yield info.si_signo


def _pending_in(witness: Child | None) -> set[int]:
    own = Source()
    if not (witness and own.is_native):
        return set()
    return pid_status.signals(own.read(f"/proc/{witness.pid}/status"), b"ShdPnd")
