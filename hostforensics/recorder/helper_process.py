"""A process for reads that can block. The recorder asks, goes on polling, and collects later."""

import contextlib
import os
import signal
import time
from collections.abc import Callable, Iterable
from typing import Literal

from hostforensics.collectors.source import Retire, Source
from hostforensics.errors import reason
from hostforensics.recorder import channel
from hostforensics.recorder.children import Child, Children
from hostforensics.records.base import Missing
from hostforensics.records.stream import Observation
from hostforensics.util import syscalls

Collector = Callable[[str, float], Iterable[Observation]]

# An order is a request and its time. Its records are followed by one of the two words.
_Order = tuple[str, float]
_Answer = Observation | Literal["done", "retired"]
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
        self._channel: channel.Channel[_Answer] | None = None
        self._asked_at = self._deadline = 0.0
        self._failed_at: float | None = None
        self._retired = False
        self.busy = False
        self.last_seconds = 0.0

    @property
    def answers(self) -> int:
        """The descriptor on which answers arrive, or a negative number."""
        return self._channel.fd if self._channel else -1

    def start(self) -> None:
        """Start the process ahead of its first request. If that fails, `ask` tries again."""
        with contextlib.suppress(OSError):
            self._connect()

    def _connect(self) -> channel.Channel[_Answer]:
        if self._channel is None:
            self._child, self._channel = channel.start(
                self._children, self._name, self._serve, _Order, _Answer
            )
        return self._channel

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
            self._connect().send([(request, t)])
        except OSError as error:
            self._source.miss(self.what, f"its helper could not be started: {reason(error)}")
            self._kill()
            return False
        self.busy, self._asked_at, self._deadline = True, now, now + seconds
        return True

    def collect(self, t: float) -> list[Observation]:
        """Return what has arrived, and deal with a missed deadline. Never waits."""
        records: list[Observation] = []
        if self.busy and (link := self._channel):
            for answer in link.receive():
                if isinstance(answer, str):
                    self.busy, self.last_seconds = False, time.monotonic() - self._asked_at
                    if answer == "retired":
                        self.retire()
                else:
                    records.append(answer)
            records += [Missing(t, self.what, f"an impossible figure: {e}") for e in link.errors]
            link.errors.clear()
            if self.busy and link.fd < 0:
                return records + self._fail(t, False, "its helper process crashed or was killed")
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
        if self._channel:
            self._channel.close()
        self._channel, self.busy = None, False
        self._failed_at = self._failed_at or time.monotonic()

    def _serve(self, link: channel.Channel[_Order]) -> None:
        self._source.take_missing()  # The recorder writes those that it noted before the fork.
        while link.fd >= 0:
            for order in link.receive(None):
                ending = "done"
                try:
                    link.send(self._collector(*order), wait=True)
                except Retire:
                    ending = "retired"
                except Exception as error:
                    self._source.miss(self.what, f"{type(error).__name__} in its collector")
                link.send([*self._source.take_missing(), ending], wait=True)
                syscalls.release_free_memory()
