"""The stack of a Python without memray, by py-spy, and only while it grows as fast as it can.

A stack shows what runs, and not what keeps memory. The two are the same only while a process does
nothing but allocate. So a stack counts only if the process rose in every slice of time around it.
"""

import collections
import itertools
import os
import shutil
import sys
import time

import msgspec

from hostforensics.collectors.job.process import JobProcess
from hostforensics.parsers.procfs import pid_statm
from hostforensics.recorder.why import tools
from hostforensics.recorder.why.agents.read_capture import Line, described, place_of
from hostforensics.records.profiles import MOST_PLACES, Place
from hostforensics.util.units import MIB

# Python builds objects at 150 to 400 MiB a second, and fills arrays faster.
FAST_BYTES_PER_SECOND = 80 * MIB
# The stack is read just before py-spy exits. The process has to rise in the last slices up to then
# and in one after, and in this share of all.
_SLICE_SECONDS, _LAST_SLICES, _RISING_SHARE = 0.004, 4, 0.6
# A pause of the collector's does not end a burst.
_PAUSE_SECONDS = 0.4
_PY_SPY_SECONDS = 3


class _Frame(msgspec.Struct):
    name: str
    filename: str
    line: int


class _Thread(msgspec.Struct):
    active: bool
    owns_gil: bool
    frames: list[_Frame]


def find_py_spy() -> str | None:
    """Return py-spy, which an installation with pipx or uv has only beside our own Python."""
    return shutil.which("py-spy") or shutil.which("py-spy", path=os.path.dirname(sys.executable))


class Bursts:
    """One process's growth beyond its largest size so far, by the line that ran."""

    def __init__(self, process: JobProcess, page_bytes: int) -> None:
        self._process, self._page_bytes = process, page_bytes
        # Its size up to which growth is given to a line, or to none; and when it last grew fast.
        self._counted = self._largest = self._size()
        self._fast_at = 0.0
        self._grown = collections.Counter[Line]()

    def _size(self) -> int:
        return pid_statm.parse(self._process.read_statm()).resident_pages * self._page_bytes

    def is_due(self, now: float) -> bool:
        """Say whether it is growing fast, to a size that it never had."""
        size, is_fast = self._process.rss, self._process.bytes_per_second >= FAST_BYTES_PER_SECOND
        if now - self._fast_at > _PAUSE_SECONDS:
            self._counted = self._largest
        is_due, self._largest = is_fast and size > self._largest, max(size, self._largest)
        self._fast_at = now if is_due else self._fast_at
        return is_due

    def sample(self, py_spy: str) -> bool:
        """Take a stack, and say whether it counts."""
        sizes = [(time.monotonic(), self._size())]

        def wait() -> None:
            time.sleep(_SLICE_SECONDS)
            sizes.append((time.monotonic(), self._size()))

        command = [py_spy, "dump", "--nonblocking", "--json", "--pid", str(self._process.pid)]
        output = tools.run("py-spy", command, _PY_SPY_SECONDS, wait=wait)
        wait()
        rose = [
            b - a >= FAST_BYTES_PER_SECOND * (u - t) for (t, a), (u, b) in itertools.pairwise(sizes)
        ]
        self._largest = max(self._largest, sizes[-1][1])
        if not all(rose[-_LAST_SLICES:]) or sum(rose) < _RISING_SHARE * len(rose):
            return False
        threads = msgspec.json.decode(output, type=list[_Thread])
        # Its names are qualified where Python has those, as in `load.<locals>.<listcomp>`.
        stacks = (each.frames for each in threads if each.active or each.owns_gil)
        places = {
            place_of([Line(e.name.rpartition(".")[2], e.filename, e.line) for e in each])
            for each in stacks
        }
        gained, self._counted = self._largest - self._counted, self._largest
        # Of two threads that run, either may be the one that allocates.
        if len(places) != 1 or (place := places.pop()) is None:
            return False
        self._grown[place] += gained
        return True

    def table(self) -> tuple[int, list[Place]]:
        """Return all the growth that has a line, and the lines with the most."""
        rows = [{**described(e), "bytes": n} for e, n in self._grown.most_common(MOST_PLACES)]
        return self._grown.total(), msgspec.convert(rows, list[Place])
