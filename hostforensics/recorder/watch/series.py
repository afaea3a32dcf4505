"""The job's size over time, by name and by process. A quiet job writes nothing."""

import collections
import heapq
from collections.abc import Callable, Iterator

from hostforensics.collectors.job.process import JobProcess
from hostforensics.records.watched_job import WORKER_SHARE, JobSample, ProcessSize, Running
from hostforensics.util.units import MIB

_MOST_NAMES, _MOST_PROCESSES, _SMALLEST_PROCESS_BYTES = 10, 64, MIB
# Each stretch gives its largest sample. It is this share of the job's age, within these bounds.
_STRETCH_SHARE, _SHORTEST_SECONDS, _LONGEST_SECONDS = 1 / 20, 0.1, 10.0
# A change below this share of the job's size, or below these bytes, is not worth a record.
_NOTABLE_SHARE, _NOTABLE_BYTES = 0.02, MIB // 2


def by_name(shares: dict[JobProcess, int]) -> list[Running]:
    """Return the largest names with their share of the job's size, and their largest processes."""
    listed = set(heapq.nlargest(_MOST_PROCESSES, shares, shares.__getitem__))
    namesakes = collections.defaultdict(list)
    for process in shares:
        namesakes[process.name].append(process)
    found = []
    for name, group in namesakes.items():
        own = [each.private + each.kernel for each in group if not each.is_parent]
        least = WORKER_SHARE * max(own, default=0)
        own = [each for each in own if each >= least]
        processes = [
            ProcessSize(e.pid, shares[e], e.private, e.parent.pid if e.is_fork and e.parent else 0)
            for e in group
            if e in listed and e.size >= _SMALLEST_PROCESS_BYTES
        ]
        total = sum(map(shares.__getitem__, group))
        found.append(Running(name, len(group), total, len(own), sum(own), processes))
    return heapq.nlargest(_MOST_NAMES, found, lambda each: each.bytes)


class Series:
    """The job's size over time. Times are seconds of the recording."""

    def __init__(self) -> None:
        self._largest: JobSample | None = None
        self._written: JobSample | None = None
        # The last stretch, if it was like the one that was written. It shows where a change began.
        self._unchanged: list[JobSample] = []
        self._due = 0.0

    @property
    def has_sample(self) -> bool:
        """Whether the stretch that is under way has one."""
        return self._largest is not None

    def see(self, size_bytes: int, describe: Callable[[], JobSample]) -> None:
        """Take in a sample."""
        if not self._largest or size_bytes > (1 + _NOTABLE_SHARE / 4) * self._largest.size_bytes:
            self._largest = describe()

    def take(self, now: float, age: float, is_last: bool = False) -> Iterator[JobSample]:
        """Yield what is worth writing, once a stretch is over."""
        if (sample := self._largest) is None or (now < self._due and not is_last):
            return
        self._largest = None
        self._due = now + min(max(_STRETCH_SHARE * age, _SHORTEST_SECONDS), _LONGEST_SECONDS)
        if self._written and not is_last and _is_alike(sample, self._written):
            self._unchanged = [sample]
            return
        yield from (*self._unchanged, sample)
        self._unchanged, self._written = [], sample


def _is_alike(one: JobSample, other: JobSample) -> bool:
    first, second = _figures(one), _figures(other)
    notable = max(_NOTABLE_SHARE * one.size_bytes, _NOTABLE_BYTES)
    return all(abs(first.get(key, 0) - second.get(key, 0)) < notable for key in {*first, *second})


def _figures(sample: JobSample) -> dict[str | int | None, int]:
    found: dict[str | int | None, int] = {None: sample.size_bytes}
    for group in sample.running:
        found[group.name] = group.bytes
        found.update((each.pid, each.private_bytes) for each in group.processes)
    return found
