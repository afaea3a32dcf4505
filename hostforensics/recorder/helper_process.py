"""A process for reads that can block. The recorder asks, goes on polling, and collects later."""

import contextlib
import os
import select
import signal
import time
from collections.abc import Callable, Iterable

import msgspec

from hostforensics.collectors.source import Retire, Source
from hostforensics.errors import reason
from hostforensics.recorder.children import Child, Children, reset_signals
from hostforensics.records.base import Missing
from hostforensics.records.stream import Observation
from hostforensics.util import syscalls

Collector = Callable[[str, float], Iterable[Observation]]

# Each answer is one record a line, and then one of these.
_DONE, _RETIRED = b".", b"!"
_DECODER: msgspec.json.Decoder[Observation] = msgspec.json.Decoder(Observation)
_RETRY_SECONDS = 30.0
_DYING_SECONDS = 1.0


class Helper:
    """Runs one collector.

    One that misses its deadline is killed, and replaced only once it is gone.
    """

    def __init__(
        self,
        what: str,
        name: str,
        collector: Collector,
        source: Source,
        children: Children,
        on_failure: Callable[[bool, str], list[Observation]] | None = None,
    ) -> None:
        """`on_failure` is told whether the helper hung, and why, and may add records."""
        self.what, self._name = what, name
        self._collector, self._source, self._children = collector, source, children
        self._on_failure = on_failure
        self._child: Child | None = None
        self._requests = -1
        self._buffer = b""
        self._asked_at = self._deadline = 0.0
        self._failed_at: float | None = None
        self._retired = False
        # The descriptor on which answers arrive, while a request is open.
        self.answers = -1
        self.busy = False
        self.last_seconds = 0.0

    def start(self) -> None:
        """Start the process ahead of its first request. If that fails, `ask` tries again."""
        try:
            self._start()
        except OSError:
            self._kill()
            self._failed_at = None

    def ask(self, request: str, t: float, seconds: float) -> bool:
        """Send a request, unless the helper is busy, stuck or resting. Say whether it was sent."""
        if self.busy or self._retired:
            return False
        now = time.monotonic()
        if self._failed_at is not None:
            if self._is_lingering() or now - self._failed_at < _RETRY_SECONDS:
                return False
            self._child = self._failed_at = None
        try:
            if self._child is None:
                self._start()
            os.write(self._requests, f"{request} {t}\n".encode())
        except OSError as error:
            self._source.miss(self.what, f"its helper could not be started: {reason(error)}")
            self._kill()
            return False
        self.busy, self._asked_at, self._deadline = True, now, now + seconds
        return True

    def collect(self, t: float) -> list[Observation]:
        """Return what has arrived, and deal with a missed deadline. Never waits."""
        records: list[Observation] = []
        while self.busy:
            try:
                data = os.read(self.answers, 1 << 16)
            except BlockingIOError:
                break
            if not data:
                return records + self._fail(t, False, "its helper process crashed or was killed")
            *lines, self._buffer = (self._buffer + data).split(b"\n")
            for line in lines:
                if line in (_DONE, _RETIRED):
                    self.busy, self.last_seconds = False, time.monotonic() - self._asked_at
                    if line == _RETIRED:
                        self.retire()
                    continue
                try:
                    records.append(_DECODER.decode(line))
                except msgspec.DecodeError as error:
                    records.append(Missing(t, self.what, f"an impossible figure: {error}"))
        if self.busy and time.monotonic() >= self._deadline:
            allowed = self._deadline - self._asked_at
            records += self._fail(
                t, True, f"no answer within {allowed:.0f} s, so its helper was killed"
            )
        if self._is_lingering() and time.monotonic() - (self._failed_at or 0) >= _DYING_SECONDS:
            self._source.miss(
                f"{self.what}, from then on",
                "its helper is stuck in the kernel and cannot be killed; it is not replaced while"
                " it lives",
            )
        return records

    def seconds_left(self) -> float:
        """Return the time until the open request's deadline."""
        return max(self._deadline - time.monotonic(), 0)

    def retire(self) -> None:
        """End the helper for good."""
        self._retired = True
        self._kill()

    def close(self) -> None:
        """End the helper, and give it a moment to go."""
        if self.busy:
            self._source.miss(
                f"{self.what} at the end", "the recording ended before the answer came"
            )
        self.retire()
        if self._child and not self._children.wait(self._child, _DYING_SECONDS):
            self.collect(0)

    def _is_lingering(self) -> bool:
        return bool(self._failed_at is not None and self._child and self._child.status is None)

    def _fail(self, t: float, hung: bool, why: str) -> list[Observation]:
        self._kill()
        return [
            Missing(t, self.what, why),
            *(self._on_failure(hung, why) if self._on_failure else []),
        ]

    def _kill(self) -> None:
        if self._child and self._child.status is None:
            self._child.kill()
            with contextlib.suppress(OSError):
                os.killpg(self._child.pid, signal.SIGKILL)  # Its own children, such as journalctl.
        for fd in (self._requests, self.answers):
            if fd >= 0:
                os.close(fd)
        self._requests = self.answers = -1
        self.busy, self._buffer = False, b""
        self._failed_at = self._failed_at or time.monotonic()

    def _start(self) -> None:
        requests, self._requests = os.pipe()
        self.answers, answers = os.pipe()
        os.set_blocking(self.answers, False)
        try:
            # A fork shares our pages and has nothing to import, which counts on a starved host.
            self._child = self._children.fork_own(
                lambda: self._serve(requests, answers), (requests, answers)
            )
        finally:
            os.close(requests)
            os.close(answers)

    def _serve(self, requests_fd: int, answers_fd: int) -> None:
        os.setsid()  # Ctrl-C is for the job and the recorder.
        reset_signals()
        syscalls.set_name(self._name)
        self._source.take_missing()  # The recorder writes those that it noted before the fork.
        with open(requests_fd, "rb") as requests, open(answers_fd, "wb") as answers:

            def send(line: bytes) -> None:
                answers.write(line + b"\n")
                answers.flush()

            for line in requests:
                request, t = line.decode().split()
                ending = _DONE
                try:
                    for record in self._collector(request, float(t)):
                        send(msgspec.json.encode(record))
                except Retire:
                    ending = _RETIRED
                except Exception as error:
                    self._source.miss(self.what, f"{type(error).__name__} in its collector")
                for missing in self._source.take_missing():
                    send(msgspec.json.encode(missing))
                send(ending)


def wait_for_any(fds: Iterable[int], seconds: float) -> set[int]:
    """Return the descriptors that can be read within the time. `select` fails on high numbers."""
    poller = select.poll()
    for fd in fds:
        poller.register(fd, select.POLLIN)
    return {fd for fd, _ in poller.poll(min(max(seconds, 0), 3600) * 1000)}
