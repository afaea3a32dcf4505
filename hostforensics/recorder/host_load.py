"""Was the host quiet around the job? What `precheck` saw, and the load during and after."""

import os
import time

from hostforensics.bundle import state_file
from hostforensics.collectors import load
from hostforensics.collectors.source import Source
from hostforensics.errors import HostforensicsError
from hostforensics.recorder import console
from hostforensics.records.base import Missing
from hostforensics.records.gate import HostState, LoadAfter

_SAMPLES = 6
# The kernel counts CPU time in ticks, which say little about a shorter job.
_SHORTEST_SECONDS = 0.5


def before(path: str) -> HostState | Missing:
    """Return the state that `precheck` left."""
    try:
        if precheck := state_file.read(path).precheck:
            return HostState(0, precheck)
        console.warn(f"{path} holds no result of precheck")
    except HostforensicsError as error:
        console.warn(str(error))
    return Missing(
        0,
        "the host before the job",
        "--host-state named no readable result of precheck",
        "Run precheck --state FILE first.",
    )


class Meter:
    """The host's CPU time since the start, less ours and that of our descendants that ended."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._started, self._others = time.monotonic(), self._others_seconds()

    def _others_seconds(self) -> float | None:
        busy = load.busy_seconds(self._source)
        return None if busy is None else busy - sum(os.times()[:4])

    def after(self, t: float, wraps_job: bool) -> LoadAfter:
        """Return the load now. Only a job that was our child can be told from the others."""
        seconds, others = time.monotonic() - self._started, self._others_seconds()
        cpus = None
        if (
            wraps_job
            and others is not None
            and self._others is not None
            and seconds >= _SHORTEST_SECONDS
        ):
            cpus = round(max(others - self._others, 0) / seconds, 2)
        return LoadAfter(t, load.snapshot(self._source, _SAMPLES), cpus)
