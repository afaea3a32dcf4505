"""The job's size: what its cgroup could not reclaim, with each shared page counted once.

RSS is cheap to read but counts a shared page for each of its users. The shares in `smaps_rollup`
are exact, but cost about 10 ms a GiB. So they are read now and then, and between two readings what
is not known to be a process's own is taken as shared: the size is a lower bound, and `unsure_bytes`
says by how much.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from hostforensics.collectors.job.process import JobProcess
from hostforensics.collectors.job.sampler import JobSampler
from hostforensics.parsers.procfs import pid_statm, smaps
from hostforensics.util.units import KIB

# A parent's other threads go on allocating between the reading of it and that of its child.
_SAME_SIZE_SHARE = 0.1
# The size and the faults are read one after the other, so they can differ somewhat.
_HUGE_GROWTH = 2
# About what RSS lacks for each thread, where the kernel counts its faults in batches.
_UNCOUNTED_BYTES = 96 * KIB


class Size(NamedTuple):
    """Bytes of each kind. `locked` are mapped files that the kernel may not drop."""

    anon: int = 0
    shmem: int = 0
    locked: int = 0
    kernel: int = 0


def size_of(processes: Iterable[JobProcess]) -> Size:
    """Return the least that some of the job's processes hold together."""
    anon = shmem = locked = kernel = private = most_inherited = most_anon = most_shmem = 0
    for each in processes:
        kernel += each.kernel
        most_anon = max(most_anon, each.anon)
        if each.inherited or each.excess:
            anon += max(each.anon - each.excess, 0)
            private += each.private
            most_inherited = max(most_inherited, min(each.inherited, each.anon))
        else:
            anon, private = anon + each.anon, private + each.anon
        if each.shmem or each.locked:
            shmem += min(each.shmem, each.shmem_share)
            most_shmem, locked = max(most_shmem, each.shmem), max(locked, each.locked)
    # The shares fall short if a fork came or went around the reading. The second sum does not.
    anon = max(anon, private + most_inherited, most_anon)
    return Size(anon, max(shmem, most_shmem), locked, kernel)


def shares(processes: Collection[JobProcess], size: Size) -> dict[JobProcess, int]:
    """Return each process's part of what they hold together."""
    found = {each: each.kernel for each in processes}
    for whole, weights in (
        (size.anon, [max(each.anon - each.excess, 1) for each in processes]),
        (size.shmem, [each.shmem for each in processes] if size.shmem else []),
        (size.locked, [each.locked for each in processes] if size.locked else []),
    ):
        total = sum(weights)
        for each, weight in zip(processes, weights, strict=False):
            found[each] += whole * weight // total
    return found


class SizeMeter:
    """Keeps the shares up to date that `size_of` reads from each process."""

    def __init__(self, sampler: JobSampler) -> None:
        self._sampler = sampler
        # Faults that made no process larger. Each may have copied a page that forks shared.
        self._copied = 0
        # The other faults. Where huge pages made the growth, these were copies too.
        self._maybe_copied, self._is_settled = 0, True
        # A process has come or gone, so the shares of the others have changed.
        self._is_stale = self._has_forks = False

    def follow(self) -> bool:
        """Bring the assumptions up to the last sample, and say whether anything has changed."""
        sampler, has_changed = self._sampler, self._sampler.has_changed
        if not (has_changed or self._has_forks):
            return False
        self._is_stale |= any(each.excess or each.shmem for each in sampler.gone)
        for each in sampler.new:
            if each.is_fork:
                parent = each.parent or each
                each.excess = each.inherited = min(each.anon, parent.anon)
                parent.inherited = max(parent.inherited, each.inherited)
                each.last_anon, each.faults = each.excess, 0
                self._is_stale = True
        forks = {each for each in sampler.living.values() if each.is_fork}
        self._is_settled, self._has_forks = True, bool(forks)
        for each in {*forks, *(fork.parent for fork in forks if fork.parent)}:
            was_fork, is_first = each.is_fork, each not in forks and not each.excess
            faulted = each.read_faults()
            has_changed |= faulted > 0 or was_fork != each.is_fork
            if was_fork and not each.is_fork:
                each.sample_after_exec()
                self._is_stale |= each.excess > 0
                each.excess = each.inherited = 0
            elif is_first:
                self._copied += min(faulted, each.anon // 8)
            else:
                grown = max(each.anon - each.last_anon, 0)
                # Growth far beyond the faults came in huge pages, and so explains none of them.
                explained = min(grown, faulted) if grown < _HUGE_GROWTH * faulted else 0
                self._copied += faulted - explained
                self._maybe_copied += explained
                self._is_settled &= not explained
        if not forks:
            self._copied = self._maybe_copied = 0
            for each in sampler.living.values():
                each.excess = each.inherited = 0
        return has_changed

    def unsure_bytes(self, size: Size) -> int:
        """Return how much more the job may hold, by what it did since the shares were read."""
        excess = shmem = 0
        for each in self._sampler.living.values() if self._copied or size.shmem else ():
            excess += each.excess
            shmem += each.shmem_share + max(each.shmem - each.measured_shmem, 0)
        return min(self._copied, excess) + max(shmem - size.shmem, 0)

    def doubt_bytes(self, size: Size) -> int:
        """Return the most that reading the shares could add."""
        living = self._sampler.living.values()
        doubt = _UNCOUNTED_BYTES * sum(max(e.threads - e.counted_threads, 0) for e in living)
        if self._is_stale:
            doubt += sum(each.excess + each.shmem - each.shmem_share for each in living)
        elif self._is_settled and self._maybe_copied:
            doubt += min(self._maybe_copied, sum(each.excess for each in living))
        return doubt + self.unsure_bytes(size)

    def read_shares(self) -> None:
        """Read the exact shares of the processes that can have any, or have new threads."""
        living = [
            each
            for each in self._sampler.living.values()
            if each.is_fork or each.inherited or each.shmem or each.threads > each.counted_threads
        ]
        readings = {each: self._rollup(each) for each in living if not each.is_copy}
        # The pages of one that left meanwhile would count again in the shares read after that.
        if any(each.is_fork and _has_left(each) for each in readings):
            return
        unread = []
        for each in living:
            rollup = readings.get(each)
            if rollup is None or _borrows_memory(each, rollup):
                unread.append(each)
                continue
            each.excess = max(rollup.anon_bytes - rollup.anon_share_bytes, 0)
            each.inherited = min(max(rollup.shared_dirty_bytes - each.shmem, 0), each.anon)
            each.shmem_share = rollup.shmem_share_bytes
            each.measured_shmem = max(each.shmem, each.shmem_share)
        for each in unread:
            if each.is_fork and each.parent:
                each.parent.inherited = max(each.parent.inherited, each.inherited)
        if all(each.is_copy or not each.excess for each in unread):
            self._copied = self._maybe_copied = 0
        self._is_stale = any(each.excess for each in (*self._sampler.gone, *self._sampler.new))

    def _rollup(self, process: JobProcess) -> smaps.Rollup | None:
        found = smaps.rollup(self._sampler.source.read(process.folder + "smaps_rollup") or b"")
        process.correct_anon(found.anon_bytes if found else 0)
        return found


def _borrows_memory(process: JobProcess, rollup: smaps.Rollup) -> bool:
    """A child of vfork runs in its parent's memory, and the kernel gives each of them all of it.

    A true fork of its parent's size still shares some pages, however many it has rewritten.
    """
    if not (process.is_fork and process.parent) or rollup.anon_share_bytes < rollup.anon_bytes:
        return False
    return abs(rollup.anon_bytes - process.parent.anon) < _SAME_SIZE_SHARE * process.parent.anon


def _has_left(process: JobProcess) -> bool:
    now, before = (pid_statm.parse(each) for each in (process.read_statm(), process.statm))
    return 2 * now.resident_pages < before.resident_pages
