"""The limits on each of the job's processes: `ulimit -v`, `-d` and `-u`, and vm.max_map_count."""

import collections
import contextlib
import dataclasses
import functools
from collections.abc import Iterable, Iterator

from hostforensics.collectors.refusing_limits.pids import PidsController
from hostforensics.collectors.source import Source
from hostforensics.parsers import counters, rlimits
from hostforensics.records.refusals import LimitUse

# A new process sets its limits and joins its cgroup at first, and need not change size for that.
_YOUNG_SECONDS = 0.2
# A quiet process is read again this often, since another can move it or change its limits.
_SWEEP_SECONDS = 10.0
# The user's other processes cost a read each, so they are counted no more often than this.
_OTHERS_SECONDS = 2.0
_MAPS_CHUNK_BYTES = 1 << 16


@dataclasses.dataclass
class _Process:
    seen_at: float
    read_at: float = 0.0
    statm: bytes | None = None
    use: rlimits.Use | None = None
    limits: rlimits.Rlimits = rlimits.Rlimits(None, None, None)  # noqa: RUF009
    cgroup: str | None = None
    # The most that it had since the read before, since a refused program soon frees its memory.
    address_space_bytes: int | None = None
    mappings: int | None = None


def of_ended(source: Source, t: float, pid: int) -> Iterator[LimitUse]:
    """Yield the limits of a process that has not been reaped yet. Its sizes are gone by then."""
    limits = rlimits.soft_limits(source.read(f"/proc/{pid}/limits") or b"")
    use = rlimits.use(source.read(f"/proc/{pid}/status") or b"")
    if limits.address_space_bytes:
        yield LimitUse(t, "address-space", limits.address_space_bytes)
    if limits.data_bytes:
        yield LimitUse(t, "data", limits.data_bytes)
    if limits.tasks and use and not _is_exempt(source, use.real_uid):
        yield LimitUse(t, "user-tasks", limits.tasks)


@functools.cache
def _is_exempt(source: Source, uid: int) -> bool:
    """`ulimit -u` does not bind root, unless that is only the root of a user namespace."""
    uid_map = source.read("/proc/self/uid_map") or b"0 0"
    return uid == 0 and uid_map.split()[:2] == [b"0", b"0"]


class JobProcesses:
    """Follows the processes that it is given, and those that they start."""

    def __init__(self, source: Source, controller: PidsController) -> None:
        self._source, self._controller = source, controller
        self._most_mappings = source.number("/proc/sys/vm/max_map_count")
        self._known: dict[int, _Process] = {}
        # None of the processes that are there before the job can have been started by it.
        self._others = set(source.pids())
        self._newest_pid: int | None = None
        self._host_tasks = 0
        self._tasks_of_others = collections.Counter[int]()
        self._others_due = 0.0

    @property
    def pids(self) -> list[int]:
        """The processes that were there at the last look."""
        return list(self._known)

    @property
    def cgroups(self) -> set[str]:
        """Their cgroups in the hierarchy of the pids controller."""
        return {each.cgroup for each in self._known.values() if each.cgroup}

    def add(self, t: float, pids: Iterable[int]) -> None:
        """Take in processes that are known to be the job's."""
        for pid in pids:
            self._known.setdefault(pid, _Process(t))

    def look(self, t: float) -> bool:
        """Read those that have changed, and say whether any has."""
        self._find_children(t)
        has_changed = False
        for pid, known in list(self._known.items()):
            statm = self._source.read(f"/proc/{pid}/statm")
            is_due = t - known.seen_at < _YOUNG_SECONDS or t - known.read_at > _SWEEP_SECONDS
            # Touching pages changes the resident sizes, which none of these limits counts.
            sizes = statm and b" ".join(statm.split()[0:6:5])
            has_changed |= sizes != known.statm
            if sizes != known.statm or is_due or known.address_space_bytes != _size(known):
                known.statm, known.read_at = sizes, t
                self._read(pid, known)
            if not (statm and known.use):
                del self._known[pid]
        return has_changed

    def uses(self, t: float) -> Iterator[LimitUse]:
        """Yield what each process uses of each limit that it has."""
        tasks = collections.Counter[int]()
        for known in self._known.values():
            if known.use:
                tasks[known.use.real_uid] += known.use.threads
        for known in self._known.values():
            if not (use := known.use):
                continue
            space, data, most_tasks = known.limits
            if space:
                yield LimitUse(t, "address-space", space, known.address_space_bytes, use.name)
            if data:
                yield LimitUse(t, "data", data, use.data_bytes, use.name)
            if most_tasks and not _is_exempt(self._source, use.real_uid):
                used = tasks[use.real_uid] + self._others_of(t, use.real_uid, most_tasks)
                yield LimitUse(t, "user-tasks", most_tasks, used)
            if self._most_mappings and known.mappings:
                yield LimitUse(t, "mappings", self._most_mappings, known.mappings, use.name)

    def _find_children(self, t: float) -> None:
        loadavg = self._source.read("/proc/loadavg") or b""
        self._host_tasks = counters.task_count(loadavg) or 0
        newest = (counters.loadavg(loadavg) or (0, None))[1]
        if newest == self._newest_pid and self._source.is_native:
            return
        listed = set(self._source.pids())
        for pid in sorted(listed - self._others - self._known.keys()):
            use = self._use(pid)
            if use and use.ppid in self._known:
                self._known[pid] = _Process(t)
        self._newest_pid, self._others = newest, listed - self._known.keys()

    def _use(self, pid: int) -> rlimits.Use | None:
        return rlimits.use(self._source.read(f"/proc/{pid}/status") or b"")

    def _read(self, pid: int, known: _Process) -> None:
        before, known.use = known.use, self._use(pid)
        if not (use := known.use):
            return
        known.limits = rlimits.soft_limits(self._source.read(f"/proc/{pid}/limits") or b"")
        # On cgroup v1, a process that has ended seems to be in the root.
        if use.address_space_bytes:
            known.cgroup = self._controller.cgroup_of(pid)
        # The kernel's mark may be from before the limit was set.
        peak = use.peak_address_space_bytes
        is_new_peak = before and peak != before.peak_address_space_bytes
        is_within = (peak or 0) <= (known.limits.address_space_bytes or 0)
        known.address_space_bytes = peak if is_new_peak and is_within else use.address_space_bytes
        # Each mapping takes a page at least, so a small process is far from this limit.
        pages = (use.address_space_bytes or 0) // self._source.page_size
        is_large = self._most_mappings and pages >= self._most_mappings / 2
        known.mappings = self._count_mappings(pid) if is_large else None

    def _count_mappings(self, pid: int) -> int | None:
        """This waits for the process's lock on its address space, so it can block."""
        path = self._source.path(f"/proc/{pid}/maps")
        with contextlib.suppress(OSError), open(path, "rb", buffering=0) as maps:
            chunks = iter(functools.partial(maps.read, _MAPS_CHUNK_BYTES), b"")
            return sum(chunk.count(b"\n") for chunk in chunks)
        return None

    def _others_of(self, t: float, uid: int, most_tasks: int) -> int:
        """`ulimit -u` counts all of a user's threads. They matter only if the host has so many."""
        if self._host_tasks >= most_tasks / 2 and t >= self._others_due:
            self._others_due = t + _OTHERS_SECONDS
            self._tasks_of_others.clear()
            for use in filter(None, map(self._use, self._others - self._known.keys())):
                self._tasks_of_others[use.real_uid] += use.threads
        return self._tasks_of_others[uid]


def _size(known: _Process) -> int | None:
    return known.use.address_space_bytes if known.use else None
