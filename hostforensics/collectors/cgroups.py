"""Memory cgroups, v1 and v2. Use and peak are read on every poll, the rest when those move."""

import copy
import os
from pathlib import PurePosixPath

from hostforensics.collectors.cgroup_tree import Tree
from hostforensics.collectors.processes import SWEEP_POLLS
from hostforensics.collectors.source import Source
from hostforensics.domain import shortage
from hostforensics.parsers import counters
from hostforensics.parsers.decoding import decode
from hostforensics.parsers.procfs import pid_cgroup
from hostforensics.records.poll import Cgroup, Poll

# The kernel charges in batches of 64 pages, so a smaller change is noise.
_NOISE_BYTES = 256 << 10
_WALK_POLLS = 10
# Less cache than this causes no shortage, so its memory.min is not worth a read.
_PROTECTABLE_BYTES = 32 << 20
# The host's counts of pages that went to swap, or came back from there or from a file.
_PAGING = ("pswp", "zswp", "workingset_refault")


class _Tracked:
    __slots__ = ("fds", "folder", "last", "slot")

    def __init__(self, folder: str, fds: list[int], slot: int) -> None:
        self.folder, self.fds, self.slot = folder, fds, slot
        self.last: Cgroup | None = None


def _is_at_limit(cgroup: Cgroup) -> bool:
    """The use of such a cgroup stands still, however much it swaps or thrashes."""
    limits = filter(None, (cgroup.limit_bytes, cgroup.high_bytes))
    return any(cgroup.usage_bytes >= shortage.AT_LIMIT_SHARE * each for each in limits)


def _fill_swap(source: Source, tree: Tree, folder: str, now: Cgroup) -> None:
    """On v1, the cgroup's use and its limit have to be filled in already."""
    if tree.unified:
        now.swap_bytes = source.number(f"{folder}/memory.swap.current")
        now.swap_limit_bytes = source.number(f"{folder}/memory.swap.max")
        return
    # memsw counts memory and swap together.
    both = source.number(f"{folder}/memory.memsw.usage_in_bytes")
    both_limit = source.number(f"{folder}/memory.memsw.limit_in_bytes")
    now.swap_bytes = None if both is None else max(both - now.usage_bytes, 0)
    if both_limit is not None and now.limit_bytes is not None:
        now.swap_limit_bytes = max(both_limit - now.limit_bytes, 0)


def swap_above(source: Source, tree: Tree, process_folder: str) -> list[Cgroup]:
    """Return a process's cgroup and those above it, with their swap and their limits on it."""
    own = pid_cgroup.path(source.read(f"{process_folder}/cgroup"))
    path, found = PurePosixPath(tree.locate(own or "/")), []
    for each in (path, *path.parents):
        if each.is_relative_to(tree.top):
            folder = f"{tree.folder}/{each.relative_to(tree.top)}"
            now = Cgroup(str(each), source.number(f"{folder}/memory.usage_in_bytes") or 0)
            now.limit_bytes = source.number(f"{folder}/memory.limit_in_bytes")
            _fill_swap(source, tree, folder, now)
            found.append(now)
    return found


class Cgroups:
    """Tracks the cgroups of one hierarchy from poll to poll."""

    def __init__(self, source: Source, tree: Tree, most_held: int) -> None:
        self._source, self._tree = source, tree
        self._spare_descriptors = most_held if source.is_live else 0
        self._gauges = (
            ("current", "peak") if tree.unified else ("usage_in_bytes", "max_usage_in_bytes")
        )
        self._tracked: dict[str, _Tracked] = {}
        # The paths that processes have named, so that each causes at most one extra walk.
        self._heard_of: set[str | None] = {None}
        self._paged = 0
        # Whether a cgroup went a twentieth of the way to its limit since the last poll.
        self.closing_in = False

    def read(self, poll: Poll, thorough: bool) -> None:
        """Add what changed to a poll whose processes are already there."""
        named = {each.cgroup for each in poll.processes} - self._heard_of
        thorough = thorough or not self._source.is_live
        if poll.full:
            self._heard_of = {None, *(each.cgroup for each in poll.processes)}
        self._heard_of |= named
        if thorough or named or poll.n % _WALK_POLLS == 0:
            self._walk()
        self.closing_in = False
        paged = sum(count for key, count in poll.vmstat.items() if key.startswith(_PAGING))
        is_paging, self._paged = paged != self._paged, paged
        for path, tracked in list(self._tracked.items()):
            usage, peak = self._usage_and_peak(tracked)
            last = tracked.last
            if usage is None:
                self._forget(path, poll)
            elif (
                last is None
                or thorough
                or abs(usage - last.usage_bytes) >= _NOISE_BYTES
                or peak != last.peak_bytes
                or (is_paging and _is_at_limit(last))
                or tracked.slot == poll.n % SWEEP_POLLS
            ):
                self._sample(tracked, Cgroup(path, usage, peak), poll)
        if poll.full:
            poll.cgroups = [tracked.last for tracked in self._tracked.values() if tracked.last]

    def _walk(self) -> None:
        top = self._source.path(self._tree.folder)
        pending = [top]
        while pending:
            folder = pending.pop()
            path = (self._tree.top.rstrip("/") + decode(os.fsencode(folder[len(top) :]))) or "/"
            try:
                # A folder has two links, and one more for each folder in it.
                if not self._source.is_live or os.stat(folder).st_nlink != 2:
                    with os.scandir(folder) as entries:
                        pending += [e.path for e in entries if e.is_dir(follow_symlinks=False)]
                if path not in self._tracked:
                    self._admit(path, folder)
            except PermissionError:
                self._source.miss("some cgroups", "permission denied", "Run collect as root.")
            except OSError:
                continue  # It was removed, or the controller is not enabled there.

    def _admit(self, path: str, folder: str) -> None:
        if os.path.exists(f"{folder}/release_agent"):
            return  # The true root of v1, whose use is an estimate for the whole host.
        names = [f"{folder}/memory.{name}" for name in self._gauges]
        fds = [os.open(names[0], os.O_RDONLY)]
        if self._spare_descriptors < 2:
            os.close(fds.pop())
        elif os.path.exists(names[1]):
            fds.append(os.open(names[1], os.O_RDONLY))
        self._spare_descriptors -= len(fds)
        name = folder[len(self._source.root) :]
        self._tracked[path] = _Tracked(name, fds, len(self._tracked) % SWEEP_POLLS)

    def _forget(self, path: str, poll: Poll) -> None:
        tracked = self._tracked.pop(path)
        self._heard_of.discard(path)
        for fd in tracked.fds:
            os.close(fd)
        self._spare_descriptors += len(tracked.fds)
        if tracked.last:
            poll.removed_cgroups.append(path)

    def _usage_and_peak(self, tracked: _Tracked) -> tuple[int | None, int | None]:
        if not tracked.fds:
            return self._number(tracked, self._gauges[0]), self._number(tracked, self._gauges[1])
        try:
            values = [int(os.pread(fd, 32, 0)) for fd in tracked.fds]
        except (OSError, ValueError):
            return None, None
        return values[0], values[1] if len(values) > 1 else None

    def _file(self, tracked: _Tracked, name: str) -> bytes:
        return self._source.read(f"{tracked.folder}/memory.{name}") or b""

    def _number(self, tracked: _Tracked, name: str) -> int | None:
        return counters.number(self._file(tracked, name))

    def _sample(self, tracked: _Tracked, now: Cgroup, poll: Poll) -> None:
        stat = self._file(tracked, "stat")
        if not stat and self._source.is_live:
            return  # It was removed a moment ago, and its limit would read as none.
        now.stat = counters.pairs(stat)
        (self._fill_v2 if self._tree.unified else self._fill_v1)(tracked, now)
        _fill_swap(self._source, self._tree, tracked.folder, now)
        last, tracked.last = tracked.last, now
        if now == last:
            return
        if last and now.limit_bytes and now.usage_bytes - last.usage_bytes > now.limit_bytes / 20:
            self.closing_in = True
        changes = copy.copy(now)
        if last:
            changes.stat = {k: value for k, value in now.stat.items() if last.stat.get(k) != value}
        poll.cgroups.append(changes)

    def _fill_v2(self, tracked: _Tracked, now: Cgroup) -> None:
        now.limit_bytes = self._number(tracked, "max")
        now.high_bytes = self._number(tracked, "high")
        if now.stat.get("file", 0) >= _PROTECTABLE_BYTES:
            now.min_bytes = self._number(tracked, "min") or None
        now.events = counters.pairs(self._file(tracked, "events"))
        now.pressure = counters.pressure(self._file(tracked, "pressure"))

    def _fill_v1(self, tracked: _Tracked, now: Cgroup) -> None:
        now.limit_bytes = self._number(tracked, "limit_in_bytes")
        now.events = counters.pairs(self._file(tracked, "oom_control"))
        for target, key, name in (
            (now.events, "failcnt", "failcnt"),
            (now.events, "memsw_failcnt", "memsw.failcnt"),
            (now.stat, "kmem_usage", "kmem.usage_in_bytes"),
        ):
            if (value := self._number(tracked, name)) is not None:
                target[key] = value
