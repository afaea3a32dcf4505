"""The inputs of one command, opened one at a time."""

import collections
import functools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from hostforensics.inputs import detect, find_bundles
from hostforensics.inputs.detect import Found
from hostforensics.inputs.progress import Tracker
from hostforensics.inputs.recording import Recording
from hostforensics.inputs.scrubbing import Scrubber
from hostforensics.util import worker_pool

_T = TypeVar("_T")


class Inputs:
    """Yields each recording in some paths and folders, or the error in its place."""

    def __init__(
        self,
        paths: Iterable[str | os.PathLike[str]],
        scrubber: Scrubber,
        tracker: Tracker | None = None,
    ) -> None:
        self._waiting = collections.deque(
            name
            for path in (os.fspath(each) for each in paths)
            for name in (os.path.isdir(path) and list(find_bundles.paths_in(path))) or [path]
        )
        self._scrubber, self._tracker = scrubber, tracker
        self._advance: Callable[[int], None] = lambda count: None
        if tracker and len(self._waiting) > 2:
            self._advance, self._tracker = tracker("recordings", len(self._waiting)), None
        self._found = self._in_turn()

    def __iter__(self) -> Iterator[Found]:
        return self._found

    def _in_turn(self) -> Iterator[Found]:
        while self._waiting:
            yield from self._open(self._waiting.popleft())
            self._advance(1)

    def _open(self, name: str) -> Iterator[Found]:
        return map(self._scrubber, detect.find(name, self._tracker))

    def rest_as(self, summary: Callable[[Found], _T], workers: int) -> Iterator[_T]:
        """Yield a summary of all that is still to come, in order. Workers share the bundles."""
        names = list(self._waiting)
        self._waiting.clear()
        yield from map(summary, self._found)
        work = functools.partial(_in_worker, summary, self._scrubber.private)
        for name, done in zip(names, worker_pool.attempts(work, names, workers), strict=True):
            yield from done or map(summary, self._open(name))
            self._advance(1)


def _in_worker(summary: Callable[[Found], _T], private: bool, name: str) -> list[_T] | None:
    """Return None for an input that is left to the parent.

    Only the parent can read a pipe, and only it knows the numbers given to the hosts of logs.
    """
    if not (name.lower().endswith(find_bundles.BUNDLE_ENDINGS) and os.path.isfile(name)):
        return None
    summaries = []
    for found in detect.find(name):
        if isinstance(found.content, Recording) and not found.content.is_recorded:
            return None
        summaries.append(summary(Scrubber(private)(found)))
    return summaries
