"""Doing a list of jobs on several cores, for a caller that can also do any of them itself."""

import contextlib
import itertools
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from hostforensics.util import syscalls

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


def attempts(
    work: Callable[[_Job], _Result], jobs: Sequence[_Job], workers: int
) -> Iterator[_Result | None]:
    """Yield each job's result from a forked worker, in order, or None where there is none.

    There is none with a single worker, or once a worker was killed or could not be started.
    """
    done = 0
    if min(workers, len(jobs)) > 1:
        import multiprocessing
        from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

        context = multiprocessing.get_context("fork")
        with contextlib.suppress(BrokenExecutor, OSError), contextlib.ExitStack() as stack:
            pool = ProcessPoolExecutor(min(workers, len(jobs)), context, _begin, (os.getpid(),))
            stack.callback(pool.shutdown, cancel_futures=True)
            for result in pool.map(work, jobs):
                done += 1
                yield result
    yield from itertools.repeat(None, len(jobs) - done)


def _begin(parent: int) -> None:
    """A worker ends with its parent, and without a traceback on Ctrl-C."""
    syscalls.die_with_parent(parent)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
