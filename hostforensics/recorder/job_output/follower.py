"""The follower's process, and the recorder's side of it.

The job writes to it, so unlike a helper it does not die with the recorder: it goes on copying for
as long as anything holds the job's output open.
"""

import contextlib
import os
import re
import select
import signal
import time
from collections.abc import Callable

import msgspec

from hostforensics.errors import reason
from hostforensics.parsers import runners
from hostforensics.recorder import console, protect
from hostforensics.recorder.children import Children, close_all_but
from hostforensics.recorder.helper_process import wait_for_any
from hostforensics.recorder.job_output import messages, output_sources
from hostforensics.recorder.options import Options
from hostforensics.recorder.per_test.runner_processes import Family
from hostforensics.recorder.per_test.tracker import Tracker
from hostforensics.records.base import Missing
from hostforensics.records.measured_tests import TestRun
from hostforensics.records.refusals import OutputRead, Printed
from hostforensics.records.session import KernelLine
from hostforensics.util import syscalls

_BUSY_SECONDS, _IDLE_SECONDS = 0.002, 0.01
_SEND_SECONDS = 0.1
# A message waits this long at most to be recorded, if little output follows it.
_FLUSH_SECONDS = 1.0
# The job waits for the follower to be ready, but no longer than this.
_READY_SECONDS = 5.0
_HELD_UP_SECONDS = 0.05
_MOST_GPU_LINES = 100
_Message = TestRun | KernelLine | Missing | Printed | OutputRead
_DECODER: msgspec.json.Decoder[_Message] = msgspec.json.Decoder(_Message)


class Follower:
    """Started before the job. Its records are dated on the boot clock until they are collected."""

    def __init__(self, options: Options, children: Children) -> None:
        tail = output_sources.Tail(options.tests_log) if options.tests_log else None
        relays = output_sources.relays() if options.read_output else {}
        self.job_fds = {fd: relay.job_fd for fd, relay in relays.items()}
        self.fd, answers = os.pipe()
        control, self._control = os.pipe()
        self._buffer, recorder = b"", os.getpid()
        sources = [*{*relays.values()}]
        for relay in sources:
            relay.start_standby(children)
        own = [fd for each in sources for fd in (each.fd, each.standby_fd)]
        kept = (answers, control, *own, *(each.target for each in sources))

        def follow(_: object) -> None:
            signal.set_wakeup_fd(-1)
            close_all_but((*kept, *([tail.fd] if tail and tail.fd >= 0 else [])))
            family = Family(
                recorder if options.command else None,
                options.job_cgroups,
                tail.path if tail else None,
            )
            tracker = Tracker(family) if options.tests else None
            _Loop(options, sources, tail, tracker, control, answers).run()

        children.fork(follow)
        for fd in (answers, control, *own):
            os.close(fd)
        os.set_blocking(self.fd, False)

    def wait_until_ready(self) -> None:
        """A test's first lines would be read late while the follower prepares its search."""
        wait_for_any([self.fd], _READY_SECONDS)

    def let_go(self) -> None:
        """Close our copies of the job's ends, once the job has them."""
        for fd in set(self.job_fds.values()):
            os.close(fd)
        self.job_fds = {}

    def collect(self, origin: float) -> list[_Message]:
        """Return what has arrived, dated from `origin`. `fd` is negative once all has."""
        while self.fd >= 0:
            try:
                data = os.read(self.fd, 1 << 16)
            except BlockingIOError:
                break
            self._buffer += data
            if not data:
                os.close(self.fd)
                self.fd = -1
        *lines, self._buffer = self._buffer.split(b"\n")
        found = list(map(_DECODER.decode, filter(None, lines)))
        for each in found:
            each.t = round(max(each.t - origin, 0), 4)
        return found

    def finish(self, write: Callable[[_Message], object], origin: float, seconds: float) -> None:
        """Have all that the job wrote passed on, and take the last records."""
        if self._control >= 0:
            os.close(self._control)
            self._control = -1
        deadline = time.monotonic() + seconds
        while self.fd >= 0 and time.monotonic() < deadline:
            wait_for_any([self.fd], deadline - time.monotonic())
            for record in self.collect(origin):
                write(record)


def _now() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class _Loop:
    def __init__(
        self,
        options: Options,
        relays: list[output_sources.Relay],
        tail: output_sources.Tail | None,
        tracker: Tracker | None,
        control: int,
        answers: int,
    ) -> None:
        self._relays, self._tail, self._control, self._answers = relays, tail, control, answers
        self._tracker = tracker
        patterns = None
        if options.test_start and options.test_end:
            patterns = runners.Patterns(
                re.compile(options.test_start), re.compile(options.test_end)
            )
        self._test_readers = {
            source: runners.Reader(patterns) for source in ([tail] if tail else relays)
        }
        self._message_readers: dict[
            output_sources.Relay | output_sources.Tail, messages.Reader
        ] = {}
        self._printed_at = _now()
        self._unsent = bytearray()
        self._gpu_lines, self._is_late = 0, False

    def run(self) -> None:
        syscalls.set_name("hf-tests")
        # Signals stay blocked: what is sent to the job's group must not cut its output off.
        signal.signal(signal.SIGWINCH, self._resize)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGWINCH])
        protect.protect()
        with contextlib.suppress(OSError):
            os.nice(-10)  # A boundary has to be seen before the next test has done much.
        os.set_blocking(self._answers, False)
        self._guarded_reading(self._start_reading)
        self._unsent += b"\n"  # An empty line says that we are ready.
        self._send()
        sent_at = flushed_at = 0.0
        while self._control not in self._wait([self._control]):
            self._copy()
            self._guarded(lambda tracker: tracker.sample(_now()))
            if _now() - flushed_at >= _FLUSH_SECONDS:
                flushed_at = _now()
                self._guarded_reading(self._flush_messages)
            if _now() - sent_at >= _SEND_SECONDS:
                sent_at = _now()
                self._send()
        # A leftover of the job may write for ever, so the draining has a bound.
        for _ in range(100_000 if self._tail else 32):
            if not self._copy():
                break
        self._guarded(lambda tracker: tracker.finish(_now()))
        self._guarded_reading(self._finish_reading)
        os.set_blocking(self._answers, True)
        self._send()
        os.close(self._answers)
        self._tracker = self._tail = None
        self._message_readers = {}
        while any(each.is_open for each in self._relays):
            self._wait([])
            self._copy()

    def _resize(self, *_: object) -> None:
        for relay in self._relays:
            if relay.is_open:
                relay.copy_size()

    def _wait(self, more: list[int]) -> list[int]:
        seconds = _FLUSH_SECONDS if self._message_readers else None
        if self._tracker:
            seconds = _BUSY_SECONDS if self._tracker.is_busy or self._tail else _IDLE_SECONDS
        relays = [each for each in self._relays if each.is_open]
        pipes = [each.target for each in relays if each.has_pipe_as_target]
        ready = select.select([*more, *pipes, *(each.fd for each in relays)], [], [], seconds)[0]
        for relay in relays:
            if relay.target in ready and relay.fd not in ready:
                relay.close()
        return ready

    def _copy(self) -> bool:
        """Read, note and pass on one chunk from each source, and say whether there was any."""
        any_data, was_late, self._is_late = False, self._is_late, False
        for source in (*self._relays, self._tail):
            if source and (data := source.read()):
                any_data = True
                self._printed_at = _now()
                self._note_tests(source, data)
                start = _now()
                if isinstance(source, output_sources.Relay):
                    self._pass_on(source, data)
                self._note_messages(source, data)
                self._is_late |= _now() - start > _HELD_UP_SECONDS
        if was_late and any_data:
            self._guarded(Tracker.distrust)
        return any_data

    def _pass_on(self, relay: output_sources.Relay, data: bytes) -> None:
        had_failed = relay.error
        relay.write(data)
        if relay.error and not had_failed:
            why = f"it could not be written: {reason(relay.error)}"
            console.warn(f"part of the job's output is lost, since {why}")
            # Standard error may be on the same full disk.
            self._queue(Missing(0, "part of the job's output", why))

    def _start_reading(self) -> None:
        literals = messages.Literals()
        for source in filter(None, (*self._relays, self._tail)):
            self._message_readers[source] = messages.Reader(literals)

    def _note_messages(
        self, source: output_sources.Relay | output_sources.Tail, data: bytes
    ) -> None:
        if reader := self._message_readers.get(source):
            self._guarded_reading(lambda: reader.feed(data, self._printed_at))

    def _flush_messages(self, is_last: bool = False) -> None:
        for reader in self._message_readers.values():
            reader.flush(is_last)
            for record in reader.records:
                self._queue(record)
            reader.records.clear()

    def _finish_reading(self) -> None:
        self._flush_messages(is_last=True)
        # A log alone need not hold all that the job printed.
        if self._message_readers and self._relays:
            count = sum(reader.bytes for reader in self._message_readers.values())
            self._queue(OutputRead(_now(), count, round(_now() - self._printed_at, 3)))

    def _guarded_reading(self, work: Callable[[], object]) -> None:
        """A fault of ours ends the reading of messages, and never the copying."""
        try:
            work()
        except Exception as error:
            why = f"{type(error).__name__} while reading them"
            self._queue(Missing(0, "messages in the job's output", why))
            self._message_readers = {}

    def _note_tests(self, source: output_sources.Relay | output_sources.Tail, data: bytes) -> None:
        def note(tracker: Tracker) -> None:
            now = self._printed_at
            for event in self._test_readers[source].feed(data):
                if event.kind != "gpu-oom":
                    tracker.handle(event, now)
                elif self._gpu_lines < _MOST_GPU_LINES:
                    self._gpu_lines += 1
                    self._queue(KernelLine(now, event.name or "", "job"))
            tracker.family.expect_tests()

        if source in self._test_readers:
            self._guarded(note)

    def _guarded(self, work: Callable[[Tracker], object]) -> None:
        """A fault of ours ends the measuring, and never the copying."""
        if self._tracker:
            try:
                work(self._tracker)
            except Exception as error:
                self._queue(
                    Missing(0, "later tests", f"{type(error).__name__} while following them")
                )
                self._send()
                self._tracker = None

    def _queue(self, record: _Message) -> None:
        self._unsent += msgspec.json.encode(record) + b"\n"

    def _send(self) -> None:
        if self._tracker:
            for record in self._tracker.records:
                self._queue(record)
            self._tracker.records.clear()
        with contextlib.suppress(OSError):
            while self._unsent:
                del self._unsent[: os.write(self._answers, self._unsent)]
