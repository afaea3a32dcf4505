"""The one way to talk to a child process: typed messages, as lines of JSON on a pair of pipes."""

import contextlib
import os
import select
import time
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

import msgspec

from hostforensics.recorder.children import Child, Children, reset_signals
from hostforensics.util import syscalls

_Received = TypeVar("_Received")


class Channel(Generic[_Received]):
    """One end. `fd` is readable when `receive` has something, and -1 once the other closed."""

    def __init__(self, fd: int, out: int, received: object, *spare: int) -> None:
        self.fd, self._out, self.fds = fd, out, (fd, out, *spare)
        self._decoder: msgspec.json.Decoder[_Received] = msgspec.json.Decoder(received)
        self._partial, self._unsent = b"", bytearray()
        # Why messages were dropped that did not fit their type.
        self.errors: list[str] = []
        os.set_blocking(fd, False)
        os.set_blocking(out, False)

    def send(self, messages: Iterable[object] = (), wait: bool = False) -> None:
        """Send each as it comes. Without `wait`, what the pipe does not take goes out later."""
        self._flush(wait)
        for each in messages:
            self._unsent += msgspec.json.encode(each) + b"\n"
            self._flush(wait)

    def _flush(self, wait: bool) -> None:
        while self._unsent and self.fds:
            try:
                del self._unsent[: os.write(self._out, self._unsent)]
            except BlockingIOError:
                if not wait:
                    return
                wait_for_any([self._out], None, select.POLLOUT)
            except OSError:
                self._unsent.clear()  # Nobody reads them any more.

    def receive(self, seconds: float | None = 0) -> list[_Received]:
        """Return the messages that have arrived. Wait so long for one, or with None for ever."""
        self._flush(wait=False)
        deadline = None if seconds is None else time.monotonic() + seconds
        lines: list[bytes] = []
        while self.fd >= 0:
            left = 0 if lines else deadline and deadline - time.monotonic()
            if not wait_for_any([self.fd], left):
                break
            data = os.read(self.fd, 1 << 16)
            *whole, self._partial = (self._partial + data).split(b"\n")
            lines += whole
            self.fd = self.fd if data else -1
            if lines and len(data) < 1 << 16:
                break
        found = []
        for line in lines:
            try:
                found.append(self._decoder.decode(line))
            except msgspec.DecodeError as error:
                self.errors.append(str(error))
        return found

    def close(self) -> None:
        """Close this end."""
        for fd in self.fds:
            os.close(fd)
        self.fd, self.fds = -1, ()


def pair(orders: object, answers: object) -> tuple[Channel[Any], Channel[Any]]:
    """Return the parent's end and the child's. After the fork, each closes the other's."""
    with contextlib.ExitStack() as on_error:
        fds: list[int] = []
        on_error.callback(lambda: list(map(os.close, fds)))
        fds += os.pipe()
        fds += os.pipe()
        # The parent holds the orders' reading end too, so that no order raises SIGPIPE in it.
        fds.append(os.dup(fds[0]))
        on_error.pop_all()
    return Channel(fds[2], fds[1], answers, fds[4]), Channel(fds[0], fds[3], orders)


def start(
    children: Children,
    name: str,
    serve: Callable[[Channel[Any]], object],
    orders: object,
    answers: object,
) -> tuple[Child, Channel[Any]]:
    """Fork a helper that serves its end of a channel, and return it with the parent's end."""
    ours, theirs = pair(orders, answers)

    def run() -> None:
        os.setsid()  # Ctrl-C is for the job and the recorder.
        reset_signals()
        syscalls.set_name(name)
        serve(theirs)

    try:
        # A fork shares our pages and has nothing to import, which counts on a starved host.
        return children.fork_own(run, theirs.fds), ours
    except OSError:
        ours.close()
        raise
    finally:
        theirs.close()


def wait_for_any(fds: Iterable[int], seconds: float | None, event: int = select.POLLIN) -> set[int]:
    """Return the descriptors that are ready within the time. `select` fails on high numbers."""
    poller = select.poll()
    for fd in fds:
        if fd >= 0:
            poller.register(fd, event)
    milliseconds = None if seconds is None else min(max(seconds, 0), 3600) * 1000
    return {fd for fd, _ in poller.poll(milliseconds)}
