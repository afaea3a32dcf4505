"""Reading what can block for ever, in a child that is given up on when it falls silent."""

import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from hostforensics.recorder import channel
from hostforensics.recorder.children import Children

_T = TypeVar("_T")
# Waking for each item would slow the child down.
_GATHER_SECONDS = 0.002


class Stalled(Exception):
    """The child hung or died before it was done."""


def items(produce: Callable[[], Iterable[_T]], patience_seconds: float) -> Iterator[_T]:
    """Yield what `produce` yields in a child. Raises Stalled if an item takes too long."""

    def serve(link: channel.Channel[None]) -> None:
        # Items hold paths, which need not be text that JSON can carry.
        link.send(map(pickle.dumps, produce()), wait=True)
        link.send([None], wait=True)

    children = Children()
    child, link = channel.start(children, "hf-gate", serve, None, bytes | None)
    try:
        while answers := link.receive(patience_seconds):
            yield from map(pickle.loads, filter(None, answers))
            if answers[-1] is None:
                return
            time.sleep(_GATHER_SECONDS)
        raise Stalled
    finally:
        link.close()
        child.kill()
        children.wait(child, 0.2)
