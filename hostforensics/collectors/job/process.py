"""One of the job's processes, as it is sampled many times a second."""

import contextlib
import os

from hostforensics.collectors.source import Source
from hostforensics.parsers.procfs import pid_stat, pid_statm, pid_status
from hostforensics.util.units import KIB, MIB

# What a cgroup is charged for each thread beside its kernel stack, which is mostly its task_struct,
# and for each process beside its page tables. Both are from memory.stat on Linux 6.1 for x86-64.
_STACK_BYTES, _THREAD_SLAB_BYTES, _PROCESS_SLAB_BYTES = 16 * KIB, 7 * KIB, 24 * KIB
# Before Linux 6.2, each thread adds its pages to the process's RSS only after this many faults.
_UNCOUNTED_PAGES = 64
# A program's own code is seldom larger. Beyond it, a process is reading a file through a mapping.
_CODE_BYTES = 32 * MIB


class JobProcess:
    """One sampled process of the job.

    Sizes are in bytes. Its descriptors fail once it is gone, so no pid is mixed up.
    """

    def __init__(self, source: Source, pid: int, parent: "JobProcess | None", now: float) -> None:
        self._source, self.pid, self.parent = source, pid, parent
        self.started = self.seen = now
        self.name, self.statm, self.status = "", b"", pid_status.Status("")
        self.anon = self.file = self.shmem = self.swap = self.mark = self.rss = self.threads = 0
        # `size` is what its cgroup could not reclaim if it ran alone. `locked` is a part of `file`.
        self.size = self.kernel = self.locked = 0
        # At the sample before, and how far its size was above today's between the two.
        self.last_size = self.last_anon = self.spike = 0
        self.has_changed = self.mark_rose = self.is_mapping_files = False
        self.bytes_per_second = 0.0
        # It was named to us, and may be much older than `started`.
        self.is_adopted = False
        # A fork shares pages with its parent until it runs a program of its own.
        self.is_fork, self.faults, self.is_parent = True, 0, False
        # All that the children for which it has waited faulted in, when that was last read.
        self.children_touched = 0
        # What `SizeMeter` last found or assumed. Of its anonymous pages, `excess` counts in others'
        # shares, and `inherited` is mapped by others too.
        self.excess = self.inherited = self.shmem_share = self.measured_shmem = 0
        # Its threads when its anonymous pages were last counted, and what RSS lacked for each.
        self.counted_threads = self._uncounted_each = 0
        self._fds: list[int] = []
        self._open(f"/proc/{pid}/")

    def _open(self, folder: str) -> None:
        self.close()
        try:
            for name in ("statm", "status"):
                self._fds.append(os.open(self._source.path(folder + name), os.O_RDONLY))
        except OSError:
            self.close()
            raise
        self.folder = folder

    def close(self) -> None:
        """Let go of its files."""
        while self._fds:
            os.close(self._fds.pop())

    @property
    def is_alive(self) -> bool:
        """Whether the last sample found it."""
        return bool(self._fds)

    @property
    def private(self) -> int:
        """The anonymous memory that no other process maps."""
        return max(self.anon - self.inherited, 0)

    @property
    def uncounted(self) -> int:
        """The part of `anon` that RSS lacks. It joins RSS as the threads exit."""
        return self._uncounted_each * min(self.threads, self.counted_threads)

    @property
    def is_copy(self) -> bool:
        """Whether it is a fork that may only be on its way to another program."""
        is_twin = self.parent is not None and self.statm == self.parent.statm
        return self.is_fork and (self.started == self.seen or is_twin)

    def read_statm(self) -> bytes:
        """Return its sizes in pages, or nothing once it has no memory."""
        try:
            statm = os.pread(self._fds[0], 128, 0)
        except (OSError, IndexError):
            return b""
        return statm if pid_statm.has_memory(statm) else b""

    def sample(self, now: float, in_full: bool = False) -> bool:
        """Read it again, and say whether it lives. `in_full` also finds a spike that is over."""
        statm = self.read_statm() or self._from_other_thread()
        self.has_changed, size, anon = in_full or statm != self.statm, self.size, self.anon
        self.mark_rose, self.spike = False, 0
        if not statm or (self.has_changed and not self._read_status(statm)):
            return False
        self.last_size, self.last_anon = size, anon
        if now > self.seen:
            self.bytes_per_second = (self.size - size) / (now - self.seen)
        self.seen = now
        if self.parent and self.parent.name == self.name and not self.is_copy:
            self.parent.is_parent = True
        return True

    def sample_after_exec(self) -> None:
        """Forget its sizes, which may be its parent's from before it ran its own program."""
        self.anon = self.file = self.shmem = self.swap = self.mark = self.rss = 0
        self.size = self.kernel = self.locked = self.spike = self.last_size = self.last_anon = 0
        self.bytes_per_second, self.has_changed, self.is_mapping_files = 0, True, False
        self.counted_threads = self._uncounted_each = 0
        self._read_status(self.read_statm())

    def _read_status(self, statm: bytes) -> bool:
        try:
            status = pid_status.parse(os.pread(self._fds[1], 16384, 0))
        except OSError:
            return False
        if not (statm and status) or status.rss_bytes is None:
            return False
        anon, file, mark, was_mapping = self.anon, self.file, self.mark, self.is_mapping_files
        self.statm, self.status, self.rss = statm, status, status.rss_bytes
        self.anon, self.file = pid_statm.anon_and_file(status, statm, self._source.page_size)
        self.shmem, self.swap = status.shmem_bytes or 0, status.swap_bytes or 0
        self.mark, self.threads = status.hwm_bytes or 0, status.threads or 1
        self.anon += self.uncounted
        self.locked = min(max((status.locked_bytes or 0) - self.anon - self.shmem, 0), self.file)
        each_thread = max(_STACK_BYTES, self._source.page_size) + _THREAD_SLAB_BYTES
        self.kernel = (status.page_table_bytes or 0) + _PROCESS_SLAB_BYTES
        self.kernel += self.threads * each_thread
        self.size = self.anon + self.shmem + self.locked + self.kernel
        self.is_mapping_files = self.file > _CODE_BYTES and self.file - file > abs(self.anon - anon)
        # The kernel's high-water mark is of RSS, and does not say which kind of page raised it.
        self.mark_rose = self.mark > mark
        if self.mark_rose and not (was_mapping or self.is_mapping_files):
            self.spike = max(self.mark - max(self.file, file) - self.anon - self.shmem, 0)
        if "/task/" not in self.folder:  # A thread has a name of its own.
            self.is_parent &= status.name == self.name
            self.name = status.name
        return True

    def correct_anon(self, counted_bytes: int) -> None:
        """Take in an exact count of its anonymous pages that has just been made."""
        page_bytes, now = self._source.page_size, pid_statm.parse(self.read_statm())
        lacking = counted_bytes - (now.resident_pages - now.shared_pages) * page_bytes
        each = min(max(lacking, 0) // self.threads, _UNCOUNTED_PAGES * page_bytes)
        if now.resident_pages:
            before = self.uncounted
            self.counted_threads, self._uncounted_each = self.threads, each
            self.anon += self.uncounted - before
            self.size += self.uncounted - before

    def _from_other_thread(self) -> bytes:
        """A process whose first thread has ended looks like a zombie, but holds its memory."""
        tasks = f"/proc/{self.pid}/task"
        with contextlib.suppress(OSError):
            for thread in os.listdir(self._source.path(tasks)) if self.threads > 1 else []:
                self._open(f"{tasks}/{thread}/")
                if statm := self.read_statm():
                    return statm
        return b""

    def read_faults(self) -> int:
        """Learn whether it is still a fork, and return the bytes that it has faulted in since."""
        if not (self.is_alive and (stat := pid_stat.parse(self.read("stat")))):
            return 0
        page_bytes, before = self._source.page_size, self.faults
        self.is_fork, self.faults = stat.is_fork, stat.minor_faults
        self.children_touched = stat.children_minor_faults * page_bytes
        return (self.faults - before) * page_bytes

    def read(self, name: str) -> bytes | None:
        """Return another of its files."""
        return self._source.read(f"/proc/{self.pid}/{name}")

    def link(self, name: str) -> str | None:
        """Return the target of one of its links."""
        return self._source.link(f"/proc/{self.pid}/{name}")
