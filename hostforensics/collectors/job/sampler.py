"""Sampling all of the job's processes, each from its start. A read here can block."""

import collections
from collections.abc import Container, Iterable

from hostforensics.collectors.job.process import JobProcess
from hostforensics.collectors.job.tracker import JobTracker


class JobSampler:
    """Samples all of the job's processes.

    `new` and `gone` are the processes that came and went with the last sample.
    """

    def __init__(self, tracker: JobTracker) -> None:
        self.tracker, self.source = tracker, tracker.source
        self.living: dict[int, JobProcess] = {}
        self.new: list[JobProcess] = []
        self.gone: list[JobProcess] = []
        self.has_changed = False
        # A child can still name a parent that has just gone, so that stays the job's a little.
        self._exited = collections.deque[list[int]]([[], []])
        # A process of the job could not be read, or the kernel does not tell of new pids.
        self.has_missed = not tracker.can_discover

    def sample(
        self, now: float, named: Iterable[int] = (), in_full: Container[JobProcess] = ()
    ) -> None:
        """Read every process, and find the new ones. `named` are known to be the job's."""
        self.new = []
        self.gone = [each for each in self.living.values() if not each.sample(now, each in in_full)]
        for each in self.gone:
            each.close()
            del self.living[each.pid]
        for each in self.gone:
            each.parent = living_ancestor(each)
        self.tracker.pids.difference_update(set(self._exited.popleft()) - self.living.keys())
        self._exited.append([each.pid for each in self.gone])
        self.tracker.pids.update(named := list(named))
        for pid in named:
            self._add(pid, now, is_adopted=True)
        for pid in self.tracker.discover():
            self._add(pid, now, is_adopted=False)
        if self.new:  # One may have the pid of a process that has just exited.
            self.tracker.pids.update(self.living)
        self.has_changed = any(
            (self.new, self.gone, *(e.has_changed for e in self.living.values()))
        )

    def _add(self, pid: int, now: float, is_adopted: bool) -> None:
        if pid in self.living:
            return
        try:
            process = JobProcess(self.source, pid, None, now)
        except OSError as error:
            self.has_missed |= not isinstance(error, FileNotFoundError | ProcessLookupError)
            self._exited[-1].append(pid)
            return
        # In this order, the sizes of a process that runs a program meanwhile are not its parent's.
        process.read_faults()
        if not process.sample(now):
            process.close()
            self._exited[-1].append(pid)
            return
        process.is_adopted, process.parent = is_adopted, self.living.get(process.status.ppid or 0)
        if process.parent and process.parent.name == process.name and not process.is_fork:
            process.parent.is_parent = True
        self.living[pid] = process
        self.new.append(process)


def living_ancestor(process: JobProcess) -> JobProcess | None:
    """Return a process's parent or, for an orphan, the nearest of its ancestors that lives."""
    parent = process.parent
    while parent and not parent.is_alive:
        parent = parent.parent
    return parent
