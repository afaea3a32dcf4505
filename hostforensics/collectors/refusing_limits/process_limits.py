"""The limits on each of the job's processes: `ulimit -v`, `-d` and `-u`, and vm.max_map_count."""

import collections
import contextlib
import dataclasses
import functools
from collections.abc import Iterator

from hostforensics.collectors.job.process import JobProcess
from hostforensics.collectors.job.sampler import JobSampler
from hostforensics.collectors.source import Source
from hostforensics.parsers.procfs import loadavg, pid_cgroup, pid_limits
from hostforensics.parsers.procfs.pid_status import Status
from hostforensics.records.refusals import LimitUse

# A new process sets its limits and joins its cgroup at first, and need not change size for that.
_YOUNG_SECONDS = 0.2
# A quiet process is read again this often, since another can move it or change its limits.
_SWEEP_SECONDS = 10.0
# The user's other processes cost a read each, so they are counted no more often than this.
_OTHERS_SECONDS = 2.0
_MAPS_CHUNK_BYTES = 1 << 16


@dataclasses.dataclass
class _Reading:
    t: float
    status: Status
    limits: pid_limits.Rlimits
    cgroup: str | None
    mappings: int | None


def of_ended(source: Source, t: float, pid: int) -> Iterator[LimitUse]:
    """Yield the limits of a process that has not been reaped yet. Its sizes are gone by then."""
    limits, status = pid_limits.parse(source.read(f"/proc/{pid}/limits")), source.status(pid)
    if limits.address_space_bytes:
        yield LimitUse(t, "address-space", limits.address_space_bytes)
    if limits.data_bytes:
        yield LimitUse(t, "data", limits.data_bytes)
    if limits.tasks and status and not _is_exempt(source, status.uid):
        yield LimitUse(t, "user-tasks", limits.tasks)


@functools.cache
def _is_exempt(source: Source, uid: int | None) -> bool:
    """`ulimit -u` does not bind root, unless that is only the root of a user namespace."""
    uid_map = source.read("/proc/self/uid_map") or b"0 0"
    return uid == 0 and uid_map.split()[:2] == [b"0", b"0"]


def _limited_sizes(status: Status) -> tuple[int | None, ...]:
    """Touching pages changes the resident sizes, which none of these limits counts."""
    return status.address_space_bytes, status.data_bytes, status.threads


class ProcessLimits:
    """Reads a process's limits again when its address space has changed."""

    def __init__(self, sampler: JobSampler) -> None:
        self._sampler, self._source = sampler, sampler.source
        self._most_mappings = self._source.number("/proc/sys/vm/max_map_count")
        self._readings: dict[JobProcess, _Reading] = {}
        self._tasks_of_others = collections.Counter[int | None]()
        self._others_due, self._host_tasks = 0.0, 0

    @property
    def cgroups(self) -> set[str]:
        """The processes' cgroups in the hierarchy of the pids controller."""
        return {each.cgroup for each in self._readings.values() if each.cgroup}

    def has_changed(self) -> bool:
        """Say whether the last sample shows a change that these limits count."""
        changed = (each for each in self._sampler.living.values() if each.has_changed)
        return bool(self._sampler.gone) or any(map(self._is_outdated, changed))

    def _is_outdated(self, process: JobProcess) -> bool:
        last = self._readings.get(process)
        return not last or _limited_sizes(last.status) != _limited_sizes(process.status)

    def uses(self, t: float) -> list[LimitUse]:
        """Return what each process uses of each limit that it has."""
        living, found = self._sampler.living.values(), []
        load = loadavg.parse(self._source.read("/proc/loadavg"))
        tasks, self._host_tasks = collections.Counter[int | None](), load.tasks if load else 0
        for each in living:
            tasks[each.status.uid] += each.threads
        readings = {each: self._read(t, each) for each in living}
        for process, reading in readings.items():
            status, (space, data, most_tasks) = process.status, reading.limits
            if space:
                # A refused program soon frees its memory, but VmPeak may be older than the limit.
                last, peak = self._readings.get(process), status.peak_address_space_bytes or 0
                is_new = last and last.status.peak_address_space_bytes != peak <= space
                used = peak if is_new else status.address_space_bytes
                found.append(LimitUse(t, "address-space", space, used, process.name))
            if data:
                found.append(LimitUse(t, "data", data, status.data_bytes, process.name))
            if most_tasks and not _is_exempt(self._source, status.uid):
                used = tasks[status.uid] + self._others_of(t, status.uid, most_tasks)
                found.append(LimitUse(t, "user-tasks", most_tasks, used))
            if (most := self._most_mappings) and reading.mappings:
                found.append(LimitUse(t, "mappings", most, reading.mappings, process.name))
            reading.status = status
        self._readings = readings
        return found

    def _read(self, t: float, process: JobProcess) -> _Reading:
        last, is_young = self._readings.get(process), t - process.started < _YOUNG_SECONDS
        if last and not (is_young or t - last.t > _SWEEP_SECONDS or self._is_outdated(process)):
            return last
        limits = pid_limits.parse(process.read("limits"))
        cgroup = pid_cgroup.path(process.read("cgroup"), b"pids")
        if last and not process.read_statm():  # On cgroup v1, it then seems to be in the root.
            limits, cgroup = last.limits, last.cgroup
        # Each mapping takes a page at least, so a small process is far from this limit.
        pages = (process.status.address_space_bytes or 0) // self._source.page_size
        is_large = self._most_mappings and pages >= self._most_mappings / 2
        return _Reading(
            t, process.status, limits, cgroup, self._count(process) if is_large else None
        )

    def _count(self, process: JobProcess) -> int | None:
        """Count its mappings. This waits for its lock on its address space, so it can block."""
        path = self._source.path(process.folder + "maps")
        with contextlib.suppress(OSError), open(path, "rb", buffering=0) as maps:
            chunks = iter(functools.partial(maps.read, _MAPS_CHUNK_BYTES), b"")
            return sum(chunk.count(b"\n") for chunk in chunks)
        return None

    def _others_of(self, t: float, uid: int | None, most_tasks: int) -> int:
        """`ulimit -u` counts all of a user's threads. They matter only if the host has so many."""
        if self._host_tasks >= most_tasks / 2 and t >= self._others_due:
            self._others_due = t + _OTHERS_SECONDS
            self._tasks_of_others.clear()
            others = set(self._source.pids()) - self._sampler.living.keys()
            for status in filter(None, map(self._source.status, others)):
                if status.ppid not in self._sampler.living:  # The next sample counts a new child.
                    self._tasks_of_others[status.uid] += status.threads or 1
        return self._tasks_of_others[uid]
