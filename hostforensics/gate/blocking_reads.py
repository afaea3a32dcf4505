"""Reading what can block for ever, in a child that is given up on when it falls silent."""

import contextlib
import os
import pickle
import signal
import struct
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from hostforensics.recorder.children import Children, reset_signals
from hostforensics.recorder.helper_process import wait_for_any
from hostforensics.util import syscalls

_T = TypeVar("_T")
_LENGTH = struct.Struct("<I")
# Waking for each item would slow the child down.
_GATHER_SECONDS = 0.002


class Stalled(Exception):
    """The child hung or died before it was done."""


def items(produce: Callable[[], Iterable[_T]], patience_seconds: float) -> Iterator[_T]:
    """Yield what `produce` yields in a child. Raises Stalled if an item takes too long."""
    reader, writer = os.pipe()

    def serve() -> None:
        reset_signals()
        syscalls.set_name("hf-gate")
        with open(writer, "wb", buffering=0) as pipe:
            for item in produce():
                raw = pickle.dumps(item)
                pipe.write(_LENGTH.pack(len(raw)) + raw)
            pipe.write(_LENGTH.pack(0))

    children = Children()
    child = children.fork_own(serve, (writer,))
    os.close(writer)
    try:
        rest = b""
        while wait_for_any([reader], patience_seconds) and (data := os.read(reader, 1 << 16)):
            rest, start = rest + data, 0
            while len(rest) - start >= _LENGTH.size:
                end = start + _LENGTH.size + _LENGTH.unpack_from(rest, start)[0]
                if end == start + _LENGTH.size:
                    return
                if end > len(rest):
                    break
                yield pickle.loads(rest[start + _LENGTH.size : end])
                start = end
            rest = rest[start:]
            time.sleep(_GATHER_SECONDS)
        raise Stalled
    finally:
        with contextlib.suppress(OSError):
            os.close(reader)
        child.send(signal.SIGKILL)
        children.wait(child, 0.2)
