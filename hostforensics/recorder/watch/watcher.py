"""The watcher's process, `hf-watch`, and the recorder's side of it.

Its reads can wait for a lock of the job's, so it is a process of its own.
"""

import contextlib
import os
import time
from collections.abc import Callable, Iterable

import msgspec

from hostforensics.recorder.children import Children, reset_signals
from hostforensics.recorder.helper_process import wait_for_any
from hostforensics.recorder.watch.loop import Loop, Message
from hostforensics.records.watched_job import JobPeak
from hostforensics.util import syscalls

_DECODER: msgspec.json.Decoder[Message] = msgspec.json.Decoder(Message)
_PARTING_SECONDS = 5.0
# A write of this many pids stays under the size that a pipe takes whole.
_PIDS_IN_A_LINE = 400


class Watcher:
    """It is told the job's pids and ours a line at a time, and at the end the kernel's marks."""

    def __init__(self, children: Children, clock: Callable[[], float], adopts: bool) -> None:
        """Start it before the job. `adopts` says that the job's orphans become our children."""
        self._children, self._clock = children, clock
        loop = Loop(clock, os.getpid() if adopts else None)
        # The reading end stays open here too, so that no order raises SIGPIPE.
        orders, self._orders = os.pipe()
        self.fd, answers = os.pipe()
        try:
            self._child = children.fork_own(
                lambda: _serve(loop, orders, answers), (orders, answers, *loop.fds)
            )
        finally:
            for fd in (answers, *loop.fds):
                os.close(fd)
        for fd in (self._orders, self.fd):
            os.set_blocking(fd, False)
        children.announce_own = lambda: self._tell("ours", [os.getpid()])
        self._buffer = b""
        self._peak: JobPeak | None = None

    def add(self, pids: list[int]) -> None:
        """Name processes of the job. The first call starts the watch."""
        for start in range(0, len(pids), _PIDS_IN_A_LINE):
            self._tell("pids", pids[start : start + _PIDS_IN_A_LINE])

    def _tell(self, word: str, numbers: Iterable[int]) -> None:
        with contextlib.suppress(OSError):
            os.write(self._orders, " ".join([word, *map(str, numbers)]).encode() + b"\n")

    def collect(self) -> list[Message]:
        """Return what has arrived. `fd` is negative once all has."""
        with contextlib.suppress(BlockingIOError):
            while self.fd >= 0:
                self._buffer += (data := os.read(self.fd, 1 << 16))
                if not data:
                    os.close(self.fd)
                    self.fd = -1
        *lines, self._buffer = self._buffer.split(b"\n")
        found = list(map(_DECODER.decode, lines))
        for each in found:
            if isinstance(each, JobPeak):
                self._peak = each
        return found

    def finish(self, mark: int, bound: int) -> list[Message]:
        """End the watch, and return its last records. `Peak.final` says what the figures are."""
        self._tell("end", (mark, bound))
        found, deadline = list[Message](), time.monotonic() + _PARTING_SECONDS
        while self.fd >= 0 and time.monotonic() < deadline:
            wait_for_any([self.fd], deadline - time.monotonic())
            found += self.collect()
        self._child.kill()
        self._children.wait(self._child, 1.0)
        if mark > (self._peak.peak_bytes if self._peak else 0):
            self._peak = JobPeak(self._clock(), mark)
            found.append(self._peak)
        return found


def _serve(loop: Loop, orders: int, answers_fd: int) -> None:
    os.setsid()  # Ctrl-C is for the job and the recorder.
    reset_signals()
    syscalls.set_name("hf-watch")
    with open(answers_fd, "wb") as answers:

        def send(records: Iterable[Message]) -> None:
            for each in records:
                answers.write(msgspec.json.encode(each) + b"\n")
                answers.flush()

        seconds = None
        while True:
            pids = list[int]()
            if seconds is None or wait_for_any([orders], seconds):
                for line in (os.read(orders, 1 << 20) or b"end 0 0").splitlines():
                    word, *numbers = line.split()
                    if word == b"end":
                        send(loop.last(*map(int, numbers)))
                        return
                    if word == b"ours":
                        loop.disown(int(numbers[0]))
                    else:
                        pids += map(int, numbers)
            if pids or seconds is not None:
                seconds = loop.look(pids)
                send(loop.news())
