"""Which processes are the job's. The polls, the samplers and `--stop-below` all ask here.

The job is the command with its descendants and their orphans, which the recorder adopts; the
process of `--pid` with its descendants; and what runs in a cgroup of `--job-cgroup`. Our own
processes are told by their pids. Nothing that is read here can block.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence

from hostforensics.collectors.job.own_pids import OwnPids
from hostforensics.collectors.source import Source
from hostforensics.errors import HostforensicsError
from hostforensics.parsers.cgroup_path import matches_glob
from hostforensics.parsers.procfs import loadavg, pid_cgroup
from hostforensics.parsers.procfs.pid_status import Status

# Beyond this many new pids, listing /proc is cheaper than trying each.
_MOST_TRIED = 256


class JobTracker:
    """Tracks which processes belong to the job.

    `pids` are the job's. Its user adds those that an option names, and drops those that exit.
    """

    def __init__(
        self, source: Source, own: OwnPids, adopts: bool = False, cgroups: Sequence[str] = ()
    ) -> None:
        """Make it before the job starts. With `adopts`, the recorder's orphans are the job's."""
        self.source, self.pids = source, set[int]()
        self._own, self._adopts, self.has_cgroups = own, adopts, bool(cgroups)
        self._matches = functools.lru_cache(1024)(functools.partial(matches_glob, list(cgroups)))
        # As this /proc numbers it.
        self._recorder = own.recorder if source.is_native else source.own_pid
        self._newest, self._absent = loadavg.newest_pid(source.read("/proc/loadavg")), list[int]()
        # How many new pids were gone before the last `discover` could read them.
        self.unseen = 0

    @property
    def can_discover(self) -> bool:
        """Whether the kernel tells of new pids, in the numbers of this /proc."""
        return self.source.is_native and self._newest > 0

    def is_ours(self, pid: int, status: Status) -> bool:
        """Say whether a process is the recorder, a child that it started, or one of theirs."""
        if self._recorder in (None, pid):
            return pid == self._recorder
        if status.ppid == self._recorder:
            return self._native(pid, status) in self._own
        return self.source.is_native and bool(status.ppid) and (status.ppid or 0) in self._own

    def is_in_job_cgroup(self, pid: int, status: Status, cgroup: str | None) -> bool:
        """Say whether `--job-cgroup` names a process."""
        is_named = self.has_cgroups and cgroup is not None and self._matches(cgroup)
        return is_named and not self.is_ours(pid, status)

    def admit(self, pid: int, status: Status, cgroup: str | None = None) -> bool:
        """Say whether a process is the job's. It then stays so, whoever its parent becomes."""
        if pid in self.pids:
            return True
        is_orphan = self._adopts and status.ppid == self._recorder is not None
        is_orphan = is_orphan and self._native(pid, status) not in self._own.older
        if is_orphan or status.ppid in self.pids or self.is_in_job_cgroup(pid, status, cgroup):
            self.pids.update(() if self.is_ours(pid, status) else [pid])
        return pid in self.pids

    def discover(self) -> Iterator[int]:
        """Yield the job's processes that have started since the last call, parents first."""
        if not self.can_discover:
            return
        last, self._newest = self._newest, loadavg.newest_pid(self.source.reread("/proc/loadavg"))
        if last == self._newest and not self._absent:
            self.unseen = 0
            return
        # Pids are handed out in order, so only those since the last call need to be tried.
        fresh: Iterable[int] = range(last + 1, self._newest + 1)
        if not 0 <= self._newest - last <= _MOST_TRIED:
            listed = sorted(self.source.pids(), key=lambda pid: (pid <= last, pid))
            has_wrapped = self._newest < last
            fresh = [
                pid for pid in listed if (pid > last) + (pid <= self._newest) > 1 - has_wrapped
            ]
        # A pid is handed out a moment before its process shows, so each is tried twice.
        again, self._absent = dict.fromkeys(self._absent), []
        for pid in (*again, *fresh):
            if (status := self.source.status(pid)) is None:
                self._absent += [] if pid in again else [pid]
                continue
            self.pids.discard(pid)  # The process that had this pid has exited.
            if status.tgid in (pid, None) and self.admit(pid, status, self._cgroup(pid)):
                yield pid
        self.unseen = len(self._absent) if isinstance(fresh, range) else _MOST_TRIED

    def scan(self) -> list[int]:
        """Read every process, and return the job's."""
        checked = set(self.pids)
        return [pid for pid in sorted(self.source.pids()) if self.verify(pid, checked)]

    def verify(self, pid: int, checked: set[int]) -> bool:
        """Say whether a process is the job's by its ancestors now, even if a pid was reused.

        `checked` gathers the pids that need not be read again.
        """
        line, ancestor = [], pid
        while ancestor not in checked and (status := self.source.status(ancestor)):
            checked.add(ancestor)
            line.append((ancestor, status))
            ancestor = status.ppid or 0
        if ancestor not in checked:
            self.pids.discard(ancestor)
        for each, status in reversed(line):
            if status.ppid != self._recorder:
                self.pids.discard(each)
            self.admit(each, status, self._cgroup(each))
        return pid in self.pids

    def _native(self, pid: int, status: Status) -> int:
        """Return the pid by which the recorder knows a child of its own."""
        return pid if self.source.is_native else status.innermost_pid or pid

    def _cgroup(self, pid: int) -> str | None:
        if not self.has_cgroups:
            return None
        return pid_cgroup.path(self.source.read(f"/proc/{pid}/cgroup"))


def running_family(pid: int, own: OwnPids) -> list[int]:
    """Return the process that `--pid` names, and its descendants apart from ourselves."""
    tracker = JobTracker(source := Source(), own)
    status = source.status(pid) if source.is_native else None
    if status is None or status.tgid != pid or pid == own.recorder:
        raise HostforensicsError(f"no process with pid {pid} is in view")
    if status.rss_bytes is None and (status.threads or 0) <= 1:
        raise HostforensicsError(f"process {pid} has ended, or is a thread of the kernel")
    tracker.pids.add(pid)
    return tracker.scan()
