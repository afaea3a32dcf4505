"""Every process, at the cost of one small read each while it stays the same.

`statm` is held open and read on every poll; `status` is read only when that changed. A held
descriptor fails once its process is gone, so a reused pid is never taken for the old process.
While a process changes from poll to poll, its `status` is held open and read instead.
What `statm` does not show (a new name, cgroup or high-water mark) is found by a slow sweep.
Among very many processes, the quiet ones take turns for as long as the host's counters are still.
"""

import errno
import math
import os
import time
from collections.abc import Callable

import msgspec

from hostforensics.collectors.job.tracker import JobTracker
from hostforensics.collectors.source import RUN_AS_ROOT
from hostforensics.collectors.unseen_change import UnseenChange
from hostforensics.parsers.procfs import pid_cgroup, pid_stat, pid_statm, pid_status
from hostforensics.records.poll import Poll, Process, Usage

SWEEP_POLLS = 60
# A new process execs, joins its cgroup and sets its score soon after the fork.
_YOUNG_POLLS = 2
_NOTABLE_GROWTH_BYTES = 16 << 20
# In a fork storm, newcomers beyond this much work wait for the next poll.
_ADMISSION_SECONDS = 0.4
# Up to this many processes, reading them all takes under a millisecond. Beyond it, one that has
# not changed for _TURN_POLLS polls is read only that often. _TURN_POLLS must divide SWEEP_POLLS.
_FEW_PROCESSES, _TURN_POLLS = 250, 4


class _Tracked:
    __slots__ = (
        "details", "fd", "folder", "identity", "is_moving", "next_full_read", "process",
        "quiet_from", "settled_bytes", "statm", "status_fd", "turn", "usage", "young_until",
    )  # fmt: skip

    def __init__(self, process: Process, folder: str, fd: int, statm: bytes, born: int) -> None:
        self.process, self.folder, self.fd, self.statm = process, folder, fd, statm
        self.usage: Usage | None = None
        self.status_fd, self.identity = -1, b""
        # Its size when its cgroup and score were last read, and a hash of those two files.
        self.settled_bytes = self.details = 0
        self.is_moving = False
        self.quiet_from: float = born + _TURN_POLLS
        self.turn = process.pid % _TURN_POLLS
        # A process that was there from the start is not young.
        self.young_until = born and born + _YOUNG_POLLS
        self.plan_full_read(born)

    def plan_full_read(self, poll: int) -> None:
        """Set the next poll at which it is read in full: soon if it is young, or in its turn."""
        wait = 0 if poll < self.young_until else (self.process.pid - poll - 1) % SWEEP_POLLS
        self.next_full_read = poll + 1 + wait


def _read(path: str) -> bytes | None:
    """Return a file that fits one read, or None if its process is gone."""
    try:
        fd = os.open(path, os.O_RDONLY)
    except OSError:
        return None
    try:
        return os.read(fd, 16384)
    except OSError:
        return None
    finally:
        os.close(fd)


def _details(folder: str) -> tuple[bytes, bytes]:
    """Return a process's cgroups and its oom_score_adj."""
    return _read(folder + "cgroup") or b"", (_read(folder + "oom_score_adj") or b"").strip()


class Processes:
    """Tracks processes from poll to poll. Kernel threads, which hold no memory, are left out."""

    def __init__(
        self,
        tracker: JobTracker,
        most_held: int,
        locate_cgroup: Callable[[str], str] = str,
    ) -> None:
        self._tracker, self._source, self._locate_cgroup = tracker, tracker.source, locate_cgroup
        self._spare_descriptors = most_held if self._source.is_live else 0
        self._tracked: dict[int, _Tracked] = {}
        self._ignored: set[int] = set()
        self._newest_pid: int | None = None
        self._next_id = 0
        self._unseen, self._anon_bytes = UnseenChange(), 0
        # The command's pid, for as long as it is a copy of us that waits for its start.
        self.hidden_pid: int | None = None

    def job_pids(self) -> set[int]:
        """Return the pids of the job's living processes."""
        return {pid for pid, tracked in self._tracked.items() if tracked.process.in_job}

    def read(self, poll: Poll, newest_pid: int | None, thorough: bool) -> None:
        """Add what changed to a poll. With `thorough`, read every process in full."""
        if thorough or not self._source.is_live:
            for tracked in self._tracked.values():
                tracked.next_full_read, tracked.statm = poll.n, b""
        active, resting = self._split(poll.n)
        self._sample(active, poll)
        # The newest pid counts in the reader's own namespace, whichever /proc it is read from.
        if newest_pid != self._newest_pid or newest_pid is None or not self._source.is_native:
            self._newest_pid = newest_pid
            self._admit(poll)
        if not resting or self._unseen.is_possible(poll, self._anon_bytes):
            self._sample(resting, poll)
            self._unseen.all_were_read(poll, self._anon_bytes)
        if poll.full:
            poll.processes = [tracked.process for tracked in self._tracked.values()]
            poll.usage = [tracked.usage for tracked in self._tracked.values() if tracked.usage]

    def _split(self, number: int) -> tuple[list[_Tracked], list[_Tracked]]:
        """Return the processes that this poll must read, and the quiet ones that can wait."""
        if len(self._tracked) <= _FEW_PROCESSES:
            return list(self._tracked.values()), []
        active, resting, turn = [], [], number % _TURN_POLLS
        for tracked in self._tracked.values():
            if tracked.turn != turn and tracked.quiet_from <= number and tracked.statm:
                resting.append(tracked)
            else:
                active.append(tracked)
        return active, resting

    def _sample(self, chosen: list[_Tracked], poll: Poll) -> None:
        number, pread = poll.n, os.pread
        gone, due = [], []
        for tracked in chosen:
            if (
                tracked.is_moving
                and tracked.next_full_read > number
                and self._resize(tracked, poll)
            ):
                tracked.statm = b""  # It is out of date now.
                continue
            try:
                statm = pread(tracked.fd, 128, 0) if tracked.fd >= 0 else self._reopen(tracked)
            except OSError:
                gone.append(tracked.process.pid)
                continue
            if statm != tracked.statm or tracked.next_full_read <= number:
                due.append((tracked, statm != tracked.statm))
                tracked.statm = statm
        for tracked, has_changed in due:
            if full := tracked.next_full_read <= number:
                tracked.plan_full_read(number)
                is_known = not has_changed and self._is_as_known(tracked)
            else:
                is_known = self._resize(tracked, poll)
            if not (is_known or self._refresh(tracked, poll, full)):
                gone.append(tracked.process.pid)
        if gone:
            self._forget(gone, poll)

    def _use(self, tracked: _Tracked, usage: Usage, poll: Poll) -> bool:
        """Add a size to the poll if it is new, and say whether it was."""
        if is_new := usage != (old := tracked.usage):
            self._anon_bytes += usage.anon_bytes - (old.anon_bytes if old else 0)
            tracked.usage, tracked.quiet_from = usage, poll.n + _TURN_POLLS
            poll.usage.append(usage)
        if tracked.process.in_job:
            tracked.quiet_from = math.inf
        return is_new

    def _reopen(self, tracked: _Tracked) -> bytes:
        """Read `statm` afresh. Without a held descriptor, only the start time shows a reuse."""
        statm = _read(tracked.folder + "statm") or b""
        known = tracked.process.start_ticks
        may_differ = known is not None and (statm != tracked.statm or not self._source.is_live)
        if may_differ and pid_stat.start_ticks(_read(tracked.folder + "stat")) != known:
            raise ProcessLookupError
        return statm

    def _forget(self, pids: list[int], poll: Poll) -> None:
        for pid in pids:
            tracked = self._tracked.pop(pid)
            poll.exited.append(tracked.process.id)
            self._anon_bytes -= tracked.usage.anon_bytes if tracked.usage else 0
            self._tracker.pids.discard(pid)
            self._release(tracked.fd)
            self._release(tracked.status_fd)
        self._newest_pid = None  # One of the pids may be in use again already.
        parents = set(pids)
        for tracked in self._tracked.values():
            if tracked.process.ppid in parents:
                tracked.statm = b""  # It has a new parent: read its status on the next poll.

    def _release(self, fd: int) -> None:
        if fd >= 0:
            os.close(fd)
            self._spare_descriptors += 1

    def _admit(self, poll: Poll) -> None:
        listed = set(self._source.pids())
        self._ignored = {pid for pid in self._ignored & listed if (pid - poll.n) % SWEEP_POLLS}
        self._tracker.pids &= listed - self._ignored
        deadline = time.monotonic() + _ADMISSION_SECONDS
        for pid in sorted(listed - self._ignored - self._tracked.keys()):
            if poll.n and time.monotonic() > deadline:
                self._newest_pid = None
                break
            folder = self._source.path(f"/proc/{pid}/")
            fd, statm = self._open(folder)
            tracked = _Tracked(Process(self._next_id, pid, ""), folder, fd, statm, poll.n)
            if self._refresh(tracked, poll, full=True):
                self._tracked[pid] = tracked
                self._next_id += 1
            else:
                self._release(fd)
                self._tracker.pids.discard(pid)

    def _open(self, folder: str) -> tuple[int, bytes]:
        fd = -1
        try:
            fd = os.open(folder + "statm", os.O_RDONLY)
            statm = os.read(fd, 128)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EPERM):
                self._source.miss("other users' processes", "/proc denies them", RUN_AS_ROOT)
            statm = b""
        if statm and self._spare_descriptors > 0:
            self._spare_descriptors -= 1
            return fd, statm
        if fd >= 0:
            os.close(fd)
        return -1, statm

    def _resize(self, tracked: _Tracked, poll: Poll) -> bool:
        """Add a process's new size to the poll. Return False if more than that may have changed."""
        try:
            if tracked.status_fd < 0:
                if self._spare_descriptors <= 0:
                    return False
                tracked.status_fd = os.open(tracked.folder + "status", os.O_RDONLY)
                self._spare_descriptors -= 1
            raw = os.pread(tracked.status_fd, 16384, 0)
        except OSError:
            return False
        sizes = pid_status.sizes(raw)
        if (
            sizes is None
            or sizes[0] + sizes[1] + sizes[2] - tracked.settled_bytes > _NOTABLE_GROWTH_BYTES
            or not (
                raw.startswith(tracked.identity) or pid_status.identity(raw) == tracked.identity
            )
        ):
            return False
        tracked.is_moving = self._use(tracked, Usage(tracked.process.id, *sizes), poll)
        return True

    def _is_as_known(self, tracked: _Tracked) -> bool:
        """Say whether `_refresh` would find nothing new, for half of what that costs."""
        process, raw = tracked.process, _read(tracked.folder + "status") or b""
        parent = self._tracked.get(process.ppid or 0)
        if (
            (sizes := pid_status.sizes(raw)) is None
            or Usage(process.id, *sizes) != tracked.usage
            or pid_status.identity(raw) != tracked.identity
            or hash(_details(tracked.folder)) != tracked.details
            or process.start_ticks is None
            or (parent and parent.process.in_job > process.in_job)
        ):
            return False
        tracked.settled_bytes = sum(sizes[:3])
        return True

    def _refresh(self, tracked: _Tracked, poll: Poll, full: bool) -> bool:
        """Read a process's status into the poll. Return False if it is not there to be tracked."""
        old = tracked.process
        raw = _read(tracked.folder + "status") or b""
        status = pid_status.parse(raw)
        if status is None:
            return False
        memory = status if status.rss_bytes is not None else self._living_thread(tracked, status)
        if memory is None or memory.rss_bytes is None:
            self._ignored.add(old.pid)
            return False
        is_child = status.ppid == self._source.own_pid is not None
        if is_child and (status.innermost_pid or old.pid) == self.hidden_pid:
            self._newest_pid = None
            return False
        # Running and sleeping alternate all the time, and the difference tells us nothing.
        state = (
            old.state if status.state in ("R", "S") and old.state in ("R", "S") else status.state
        )
        new = Process(
            old.id, old.pid, status.name, status.ppid, status.uid, old.start_ticks, state,
            old.cgroup, old.oom_score_adj, old.in_job, old.in_job_cgroup,
        )  # fmt: skip
        grown = memory.rss_bytes - tracked.settled_bytes > _NOTABLE_GROWTH_BYTES
        if full or grown or new.name != old.name:
            tracked.settled_bytes = memory.rss_bytes
            new = self._with_details(new, tracked)
        new.in_job = self._tracker.admit(old.pid, status, new.cgroup)
        new.in_job_cgroup |= self._tracker.is_in_job_cgroup(old.pid, status, new.cgroup)
        if new != old:
            tracked.process = new
            poll.processes.append(new)
        tracked.identity = pid_status.identity(raw)
        self._use(tracked, self._usage(tracked, memory), poll)
        return True

    def _with_details(self, process: Process, tracked: _Tracked) -> Process:
        start_ticks = process.start_ticks
        # Reading `stat` waits for a process that is stuck in exec, and such a one is in state D.
        if start_ticks is None and process.state != "D":
            start_ticks = pid_stat.start_ticks(_read(tracked.folder + "stat"))
        cgroups, score = details = _details(tracked.folder)
        tracked.details = hash(details)
        path = pid_cgroup.path(cgroups)
        cgroup = self._locate_cgroup(path) if path else process.cgroup
        return msgspec.structs.replace(
            process,
            start_ticks=start_ticks,
            cgroup=cgroup,
            oom_score_adj=int(score) if score.lstrip(b"-").isdigit() else process.oom_score_adj,
        )

    def _usage(self, tracked: _Tracked, memory: pid_status.Status) -> Usage:
        anon, file = pid_statm.anon_and_file(memory, tracked.statm, self._source.page_size)
        return Usage(
            tracked.process.id, anon, file, memory.shmem_bytes, memory.swap_bytes, memory.hwm_bytes
        )

    @staticmethod
    def _living_thread(tracked: _Tracked, leader: pid_status.Status) -> pid_status.Status | None:
        """A process whose first thread has ended looks like a zombie, but holds its memory."""
        if leader.state != "Z" or (leader.threads or 0) < 2:
            return None
        try:
            threads = os.listdir(tracked.folder + "task")
        except OSError:
            return None
        for thread in threads:
            status = pid_status.parse(_read(f"{tracked.folder}task/{thread}/status"))
            if status and status.rss_bytes is not None:
                tracked.statm = b""  # Its `statm` stays at zero, so read it again on every poll.
                return status
        return None
