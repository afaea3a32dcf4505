"""How much of their parent's memory have the job's forks copied?

A copied page turns from shared to private, and RSS stays as it was. So what a fork holds alone,
beyond what its RSS grew by, is copies.
"""

import collections
from typing import NamedTuple

from hostforensics.analysis.measures import job_steps
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.records.watched_job import JobPeak, JobSample, Running


class Fork(NamedTuple):
    """One fork at the job's peak. `first_bytes` was its private memory when it was first seen."""

    pid: int
    first_bytes: int
    private_bytes: int
    copied_bytes: int
    still_shared_bytes: int


class Forks(NamedTuple):
    """The forks of one name, the largest copier first. `is_copying`: they had not stopped."""

    name: str
    forks: list[Fork]
    job_bytes: int
    is_copying: bool

    @property
    def copied_bytes(self) -> int:
        """What they had copied in all."""
        return sum(each.copied_bytes for each in self.forks)


# They are still copying if this share of it came in the last quarter of their time.
_STILL_COPYING_SHARE = 0.05


@cached
def of(measures: Measures) -> Forks | None:
    """Return the forks that had copied the most when the job was largest."""
    recording, peak = measures.recording, measures.recording.last(JobPeak)
    samples = recording.all(JobSample)
    if not (peak and samples):
        return None
    top = max(samples, key=lambda each: each.size_bytes)
    histories = collections.defaultdict(list)
    for sample in (each for each in samples if each.t <= top.t):
        for group in sample.running:
            for row in group.processes:
                histories[row.pid].append((sample.t, row.private_bytes))
    living = {row.pid for group in top.running for row in group.processes}
    found = [_of_name(measures, each, living, histories, top) for each in top.running]
    return max((each for each in found if each.forks), key=lambda e: e.copied_bytes, default=None)


def _of_name(
    measures: Measures,
    group: Running,
    living: set[int],
    histories: dict[int, list[tuple[float, int]]],
    top: JobSample,
) -> Forks:
    steps = {each.pid: each for each in reversed(job_steps.largest(measures))}
    forks, lately = [], 0
    for row in group.processes:
        step, history = steps.get(row.pid), histories[row.pid]
        # What a fork shared turns private when its parent exits too, but nothing is copied.
        if not (step and step.inherited_bytes and row.forked_by in living):
            continue
        grew = max((step.size_bytes or 0) - step.inherited_bytes, 0)
        copied = min(max(row.private_bytes - grew, 0), step.inherited_bytes)
        first = min(count for _, count in history)
        forks.append(Fork(row.pid, first, row.private_bytes, copied, step.inherited_bytes - copied))
        since = top.t - (step.t + step.seconds - history[0][0]) / 4
        earlier = next((count for t, count in reversed(history) if t <= since), first)
        is_late = step.t + step.seconds - top.t < top.t - since
        lately += (row.private_bytes - earlier) * is_late
    forks.sort(key=lambda each: -each.copied_bytes)
    copied = sum(each.copied_bytes for each in forks)
    return Forks(group.name, forks, top.size_bytes, lately > _STILL_COPYING_SHARE * copied)
