"""The loop of `hf-tests`: it passes the job's output on, and reads its messages and its tests."""

import contextlib
import os
import re
import select
import time
from collections.abc import Callable
from typing import Literal

from hostforensics.parsers import runners
from hostforensics.recorder import protect
from hostforensics.recorder.channel import Channel
from hostforensics.recorder.job_output import messages
from hostforensics.recorder.job_output.output_sources import Outputs
from hostforensics.recorder.job_output.relay import Relay, is_readable
from hostforensics.recorder.job_output.tail import Tail
from hostforensics.recorder.options import Options
from hostforensics.recorder.per_test.boundaries import TestMeter
from hostforensics.records.base import Missing
from hostforensics.records.measured_tests import TestRun
from hostforensics.records.refusals import OutputRead, Printed
from hostforensics.records.session import KernelLine
from hostforensics.util import syscalls

Message = TestRun | KernelLine | Missing | Printed | OutputRead
# It is ready for the job; it has sent its last record; it has passed on all that the job wrote.
Stage = Literal["ready", "recorded", "drained"]
Answer = Message | Stage
Order = Literal["stop-recording", "job-ended"]

_BUSY_SECONDS, _IDLE_SECONDS = 0.002, 0.01
_SEND_SECONDS = 0.1
# A message waits this long at most to be recorded, if little output follows it.
_FLUSH_SECONDS = 1.0
_HELD_UP_SECONDS = 0.05
_MOST_GPU_LINES = 100
# At the end, a relay holds no more than this many reads, and a file's backlog gets this long.
_LAST_READS, _BACKLOG_SECONDS = 32, 3.0


def _now() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class Loop:
    """The main loop of `hf-tests`.

    All signals stay blocked: what is sent to the job's group must not cut its output off.
    """

    def __init__(
        self,
        options: Options,
        outputs: Outputs,
        log: Tail | None,
        meter: TestMeter | None,
        channel: Channel[Order],
    ) -> None:
        self._relays, self._files = outputs.relays, [*outputs.files, *filter(None, [log])]
        self._channel, self._unread = channel, outputs.unread
        # A log alone need not hold all that the job printed.
        self._reads_output = bool(outputs.relays or outputs.files)
        self._meter = meter
        patterns = None
        if options.test_start and options.test_end:
            patterns = runners.Patterns(
                re.compile(options.test_start), re.compile(options.test_end)
            )
        with_tests: list[Relay | Tail] = [log] if log else [*outputs.relays, *outputs.files]
        self._test_readers = {source: runners.RunnerEventReader(patterns) for source in with_tests}
        self._message_readers: dict[Relay | Tail, messages.MessageReader] = {}
        self._printed_at = _now()
        self._unsent: list[Answer] = []
        self._gpu_lines, self._is_late = 0, False

    def run(self) -> None:
        """Follow the output for as long as anything holds it open."""
        syscalls.set_name("hf-tests")
        protect.protect()
        with contextlib.suppress(OSError):
            os.nice(-10)  # A boundary has to be seen before the next test has done much.
        self._record()
        self._meter, self._files, self._message_readers = None, [], {}
        channel = self._channel
        while channel.fd >= 0 and not (self._wait(channel.fd) and "job-ended" in channel.receive()):
            self._copy()
        self._drain()
        channel.send(["drained"], wait=True)
        channel.close()
        while any(each.is_open for each in self._relays):
            self._wait(None)
            self._copy()

    def _record(self) -> None:
        self._guarded_reading(self._start_reading)
        self._unsent.append("ready")
        self._send()
        sent_at, flushed_at, has_more = 0.0, 0.0, False
        while not self._wait(self._channel.fd, at_once=has_more):
            has_more = self._copy() and bool(self._files)
            self._guarded(lambda meter: meter.sample(_now()))
            if _now() - flushed_at >= _FLUSH_SECONDS:
                flushed_at = _now()
                self._guarded_reading(self._flush_messages)
            if _now() - sent_at >= _SEND_SECONDS:
                sent_at = _now()
                self._send()
        self._drain()
        self._guarded(lambda meter: meter.finish(_now()))
        self._guarded_reading(self._finish_reading)
        self._send()
        self._channel.send(["recorded"], wait=True)

    def _drain(self) -> None:
        """Take in what is waiting. A leftover of the job may write for ever, so this has bounds."""
        deadline = _now() + _BACKLOG_SECONDS * bool(self._files)
        while _now() < deadline and self._copy():
            pass
        if sum(each.skip_backlog() for each in self._files):
            self._unread = "it was written faster than it could be read, so a part was skipped"
        for _ in range(_LAST_READS):
            if not self._copy():
                break

    def _wait(self, control: int | None, at_once: bool = False) -> bool:
        """Wait until there may be something to do, and say whether `control` is readable."""
        relays, events = [each for each in self._relays if each.is_open], select.poll()
        for fd in (control, *(each.fd for each in relays), *(e.wake_fd for e in self._files)):
            if fd is not None and fd >= 0:
                events.register(fd, select.POLLIN)
        for relay in relays:
            events.register(relay.target, 0)
        is_polled = any(each.wake_fd < 0 for each in self._files)
        limits = [each.poll_seconds for each in relays]
        limits += [_FLUSH_SECONDS if self._message_readers else None, is_polled * _IDLE_SECONDS]
        if self._meter:
            limits.append(_BUSY_SECONDS if self._meter.is_busy or is_polled else _IDLE_SECONDS)
        seconds = 0 if at_once else min(filter(None, limits), default=-1)
        ready = dict(events.poll(1000 * seconds))
        for relay in relays:
            if relay.target in ready and not is_readable(relay.fd):
                relay.close()  # Its reader has gone, so the job's next write has to fail.
        return control in ready

    def _sources(self) -> list[Relay | Tail]:
        return [*self._relays, *self._files]

    def _copy(self) -> bool:
        """Read, note and pass on one chunk from each source, and say whether there was any."""
        any_data, was_late, self._is_late = False, self._is_late, False
        for source in self._sources():
            if data := source.read():
                any_data = True
                self._printed_at = _now()
                self._note_tests(source, data)
                start = _now()
                if isinstance(source, Relay):
                    source.write(data)
                self._note_messages(source, data)
                behind = source.seconds_behind if isinstance(source, Tail) else 0
                self._is_late |= max(_now() - start, behind) > _HELD_UP_SECONDS
        if was_late and any_data:
            self._guarded(TestMeter.distrust)
        return any_data

    def _start_reading(self) -> None:
        literals = messages.Literals()
        for source in self._sources():
            self._message_readers[source] = messages.MessageReader(literals)

    def _note_messages(self, source: Relay | Tail, data: bytes) -> None:
        if reader := self._message_readers.get(source):
            self._guarded_reading(lambda: reader.feed(data, self._printed_at))

    def _flush_messages(self, is_last: bool = False) -> None:
        for reader in self._message_readers.values():
            reader.flush(is_last)
            for record in reader.records:
                self._unsent.append(record)
            reader.records.clear()

    def _finish_reading(self) -> None:
        self._flush_messages(is_last=True)
        if self._unread:
            self._unsent.append(Missing(0, "part of the job's output", self._unread))
        elif self._message_readers and self._reads_output:
            count = sum(reader.bytes for reader in self._message_readers.values())
            self._unsent.append(OutputRead(_now(), count, round(_now() - self._printed_at, 3)))

    def _guarded_reading(self, work: Callable[[], object]) -> None:
        """A fault of ours ends the reading of messages, and never the copying."""
        try:
            work()
        except Exception as error:
            why = f"{type(error).__name__} while reading them"
            self._unsent.append(Missing(0, "messages in the job's output", why))
            self._message_readers = {}

    def _note_tests(self, source: Relay | Tail, data: bytes) -> None:
        def note(meter: TestMeter) -> None:
            now = self._printed_at
            for event in self._test_readers[source].feed(data):
                if event.kind != "gpu-oom":
                    meter.handle(event, now)
                elif self._gpu_lines < _MOST_GPU_LINES:
                    self._gpu_lines += 1
                    self._unsent.append(KernelLine(now, event.name or "", "job"))
            meter.processes.expect_tests()

        if source in self._test_readers:
            self._guarded(note)

    def _guarded(self, work: Callable[[TestMeter], object]) -> None:
        """A fault of ours ends the measuring, and never the copying."""
        if self._meter:
            try:
                work(self._meter)
            except Exception as error:
                self._unsent.append(
                    Missing(0, "later tests", f"{type(error).__name__} while following them")
                )
                self._send()
                self._meter = None

    def _send(self) -> None:
        if self._meter:
            self._unsent += self._meter.records
            self._meter.records.clear()
        self._channel.send(self._unsent)
        self._unsent.clear()
