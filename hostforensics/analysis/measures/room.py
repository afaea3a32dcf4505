"""How much more memory could the job have had, at one moment?"""

from typing import NamedTuple

import numpy as np

from hostforensics.analysis.measures import changes, job_ending, job_peak
from hostforensics.analysis.measures.core import Measures
from hostforensics.records.workload import Workload

# The polls of this long before the moment count, since a dying program soon frees its memory.
_BEFORE_SECONDS = 2
# Polls can miss most of a job as short as this, so its own peak is allowed for too.
_SHORT_JOB_SECONDS = 5


class TightestLimit(NamedTuple):
    """What was left under the tightest limit. `cgroup` is None if that was the host's RAM."""

    spare_bytes: int
    whole_bytes: int
    cgroup: str | None
    workload: Workload | None = None


def at(measures: Measures, t: float) -> TightestLimit | None:
    """Return the job's room, unless its work ran out of view. Cache counts as room."""
    recording, ledger, command = measures.recording, measures.ledger, job_ending.command(measures)
    if ledger.total.empty or command is None or job_peak.of(measures).client:
        return None
    first, last = recording.poll_at(t - _BEFORE_SECONDS), recording.poll_at(t)
    is_short = (command.duration_seconds or np.inf) <= _SHORT_JOB_SECONDS
    unseen = (command.peak_bytes or 0) * is_short
    found: dict[str | None, tuple[changes.Array, int]] = {
        None: (ledger.available.to_numpy(dtype=float), int(ledger.total.max()))
    }
    for home in _cgroups_of_job(measures, first, last):
        if limited := measures.cgroups.limiting(home, last):
            path, limit = limited
            found[path] = limit - measures.cgroups.series(path, "held_bytes"), limit
    rooms = [
        TightestLimit(max(int(np.nanmin(seen)), 0), whole, path, measures.workloads.of(path))
        for path, (spare, whole) in found.items()
        if not np.isnan(seen := np.append(spare[first : last + 1], spare[0] - unseen)).all()
    ]
    return min(rooms, key=lambda each: each.spare_bytes, default=None)


def _cgroups_of_job(measures: Measures, first: int, last: int) -> set[str]:
    """A job that no poll saw was where the recorder started it."""
    processes = measures.processes
    seen = [each for each in processes.of_job if each.first_poll <= last and each.end_poll > first]
    homes = {each.cgroup for each in seen or processes.of_job} or processes.recorder_cgroups
    return set(filter(None, homes))
