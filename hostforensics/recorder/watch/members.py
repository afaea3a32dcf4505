"""The job's processes, found as they start and read many times a second."""

import collections
import contextlib
import os
import re
from collections.abc import Iterable

from hostforensics.collectors.source import Source
from hostforensics.domain import process_kinds
from hostforensics.parsers import process as parse
from hostforensics.parsers.decoding import decode

_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
# The flag in /proc/PID/stat of a process that has forked and not yet run a program of its own.
_PF_FORKNOEXEC = 0x40
# Beyond this many new pids, listing /proc is cheaper than trying each.
_MOST_TRIED = 256
_FAMILY = re.compile(rb"\nTgid:\t(\d+)\n(?:.*\n){1,2}PPid:\t(\d+)")
_THREADS = re.compile(rb"\nThreads:\t(\d+)")


class Member:
    """One process, in bytes. Its descriptors fail once it is gone, so no pid is mixed up."""

    def __init__(self, pid: int, parent: "Member | None", now: float) -> None:
        self.pid, self.parent, self.started, self.seen = pid, parent, now, now
        self.name, self.statm = "", b""
        self.anon = self.file = self.shmem = self.swap = self.mark = self.rss = self.threads = 0
        # At the look before, and whether the kernel's high-water mark has risen since.
        self.last_rss, self.last_anon, self.mark_rose = 0, 0, False
        self.bytes_per_second = 0.0
        # It was named to us, and may be much older than `started`.
        self.is_adopted = False
        # A fork shares pages with its parent until it runs a program of its own.
        self.is_fork, self.faults, self.is_parent = True, 0, False
        # All that the children for which it has waited faulted in, when that was last read.
        self.children_touched = 0
        # What `sharing` last found or assumed. Of its anonymous pages, `excess` counts in others'
        # shares, and `inherited` is mapped by others too.
        self.excess = self.inherited = self.file_share = self.shmem_share = 0
        self.measured_file = self.measured_shmem = 0
        self._fds: list[int] = []
        self._open(f"/proc/{pid}/")

    def _open(self, folder: str) -> None:
        self.close()
        try:
            for name in ("statm", "status"):
                self._fds.append(os.open(folder + name, os.O_RDONLY))
        except OSError:
            self.close()
            raise
        self.folder = folder

    def close(self) -> None:
        """Let go of its files."""
        while self._fds:
            os.close(self._fds.pop())

    def read_statm(self) -> bytes:
        """Return its sizes in pages, or nothing once it has no memory."""
        try:
            statm = os.pread(self._fds[0], 128, 0)
        except (OSError, IndexError):
            return b""
        return b"" if statm.startswith(b"0 ") else statm

    @property
    def reserved(self) -> int:
        """The private memory that it has asked for, touched or not."""
        return int(self.statm.split()[5]) * _PAGE_BYTES

    def look(self, now: float) -> bool:
        """Read it again, and say whether it lives."""
        statm = self.read_statm() or self._from_other_thread()
        if not statm:
            return False
        rss, anon, mark = self.rss, self.anon, self.mark
        if statm != self.statm and not self._read_status(statm):
            return False
        self.last_rss, self.last_anon, self.mark_rose = rss, anon, self.mark > mark
        if now > self.seen:
            self.bytes_per_second = (self.rss - rss) / (now - self.seen)
        self.seen = now
        if self.parent and self.parent.name == self.name and not self.is_copy:
            self.parent.is_parent = True
        return True

    def look_afresh(self) -> None:
        """Forget its sizes, which may be its parent's from before it ran its own program."""
        self.anon = self.file = self.shmem = self.swap = self.mark = self.rss = 0
        self._read_status(self.read_statm())
        self.last_rss, self.last_anon, self.mark_rose, self.bytes_per_second = 0, 0, True, 0

    @property
    def is_copy(self) -> bool:
        """Whether it is a fork that may only be on its way to another program."""
        is_twin = self.parent is not None and self.statm == self.parent.statm
        return self.is_fork and (self.started == self.seen or is_twin)

    def _read_status(self, statm: bytes) -> bool:
        try:
            raw = os.pread(self._fds[1], 16384, 0)
        except OSError:
            return False
        if not statm:
            return False
        if sizes := parse.sizes(raw):
            self.anon, self.file, self.shmem, self.swap, self.mark = sizes
        elif b"\nVmRSS:" in raw:
            resident, shared = (int(each) * _PAGE_BYTES for each in statm.split()[1:3])
            self.anon, self.file = resident - shared, shared
        else:
            return False
        self.statm, self.rss = statm, self.anon + self.file + self.shmem
        if "/task/" not in self.folder:  # A thread has a name of its own.
            name, self.name = self.name, decode(raw[6 : raw.find(b"\n")])
            self.is_parent &= name == self.name
        if threads := _THREADS.search(raw):
            self.threads = int(threads[1])
        return True

    def _from_other_thread(self) -> bytes:
        """A process whose first thread has ended looks like a zombie, but holds its memory."""
        with contextlib.suppress(OSError):
            for thread in os.listdir(f"/proc/{self.pid}/task") if self.threads > 1 else []:
                self._open(f"/proc/{self.pid}/task/{thread}/")
                if statm := self.read_statm():
                    return statm
        return b""

    def read_faults(self, source: Source) -> int:
        """Learn whether it is still a fork, and return the bytes that it has faulted in since."""
        fields = (source.read(f"/proc/{self.pid}/stat") or b"").rpartition(b")")[2].split()
        if len(fields) < 9:
            return 0
        self.is_fork = bool(int(fields[6]) & _PF_FORKNOEXEC)
        self.children_touched = int(fields[8]) * _PAGE_BYTES
        before, self.faults = self.faults, int(fields[7])
        return (self.faults - before) * _PAGE_BYTES


class Members:
    """New pids are handed out in order, so only those since the last look need to be tried."""

    def __init__(self, source: Source, adopter: int | None) -> None:
        """`adopter` is the process that takes in the job's orphans."""
        self._source, self._adopter = source, adopter
        self.fd = os.open("/proc/loadavg", os.O_RDONLY)
        self._newest = self._newest_pid()
        self._absent: list[int] = []
        # A child can still name a parent that has just gone.
        self._former: collections.deque[int] = collections.deque(maxlen=64)
        # The recorder's latest children, which have the same parent as the job's orphans.
        self._ours: collections.deque[int] = collections.deque(maxlen=16)
        self.living: dict[int, Member] = {}
        # Since the look before: who came, who went, and how many pids were gone before we tried.
        self.new: list[Member] = []
        self.gone: list[Member] = []
        self.unseen = 0
        # A process of the job could not be read, or the kernel does not tell of new pids.
        self.has_missed = not self._newest

    def _newest_pid(self) -> int:
        fields = os.pread(self.fd, 128, 0).split()
        return int(fields[4]) if len(fields) > 4 else 0

    def look(self, now: float) -> None:
        """Read every member, and find the new ones."""
        self.new, self.gone = [], [each for each in self.living.values() if not each.look(now)]
        for each in self.gone:
            each.close()
            each.parent = None
            del self.living[each.pid]
            self._former.append(each.pid)
        # A pid is handed out a moment before its process shows, so each is tried twice.
        for pid in self._absent:
            self._try(pid, now)
        last, self._newest = self._newest, self._newest_pid()
        fresh: Iterable[int] = range(last + 1, self._newest + 1)
        if not 0 <= self._newest - last <= _MOST_TRIED:
            listed = sorted(self._source.pids(), key=lambda pid: (pid <= last, pid))
            has_wrapped = self._newest < last
            fresh = [
                pid for pid in listed if (pid > last) + (pid <= self._newest) > 1 - has_wrapped
            ]
        self._absent = [pid for pid in fresh if not self._try(pid, now)]
        self.unseen = len(self._absent) if isinstance(fresh, range) else _MOST_TRIED

    def disown(self, pid: int) -> None:
        """Keep a process of ours out of the job. If it is in already, the next look drops it."""
        self._ours.append(pid)
        if member := self.living.get(pid):
            member.threads = 0
            member.close()

    def _try(self, pid: int, now: float) -> bool:
        """Take in a process if it is the job's. Return False if there is none to be read."""
        raw = self._source.read(f"/proc/{pid}/status") or b""
        if not (family := _FAMILY.search(raw)):
            return False
        ppid, name = int(family[2]), decode(raw[6 : raw.find(b"\n")])
        is_ours = name in process_kinds.OURS or pid in self._ours
        is_orphan = ppid == self._adopter and not is_ours
        if int(family[1]) == pid and (ppid in self.living or ppid in self._former or is_orphan):
            return self._add(pid, ppid, now)
        return True

    def adopt(self, pids: Iterable[int], now: float) -> list[Member]:
        """Take in processes that are known to be the job's, and return those that were new."""
        known = len(self.new)
        for pid in pids:
            if pid not in self.living:
                family = _FAMILY.search(self._source.read(f"/proc/{pid}/status") or b"")
                self._add(pid, int(family[2]) if family else 0, now)
        for each in self.new[known:]:
            each.is_adopted = True
        return self.new[known:]

    def _add(self, pid: int, ppid: int, now: float) -> bool:
        if pid in self.living:
            return True
        try:
            member = Member(pid, self.living.get(ppid), now)
        except OSError as error:
            self.has_missed |= not isinstance(error, FileNotFoundError | ProcessLookupError)
            return False
        # In this order, the sizes of a process that runs a program meanwhile are not its parent's.
        member.read_faults(self._source)
        if not member.look(now):
            member.close()
            self._former.append(pid)
            return False
        self.living[pid] = member
        self.new.append(member)
        return True
