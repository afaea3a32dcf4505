"""What the job's processes hold together, with each shared page counted once.

RSS is cheap to read but counts a shared page for each of its users. The shares in `smaps_rollup`
are exact, but cost about 10 ms a GiB. So they are read now and then, and between two readings what
is not known to be a process's own is taken as shared: the sum is a lower bound, and the `unsure_`
figures say by how much.
"""

from collections.abc import Iterable
from typing import NamedTuple

from hostforensics.collectors.source import Source
from hostforensics.parsers import smaps
from hostforensics.recorder.watch.members import Member, Members

# A parent's other threads go on allocating between the reading of it and that of its child.
_SAME_SIZE_SHARE = 0.1


class Held(NamedTuple):
    """Bytes of each kind."""

    anon: int = 0
    file: int = 0
    shmem: int = 0


class Sharing:
    """Keeps each member's `excess` and shares up to date."""

    def __init__(self, source: Source, members: Members) -> None:
        self._source, self._members = source, members
        # Faults that made no process larger. Each may have copied a page that forks shared.
        self._copied = 0
        # A process has gone, and its share of the pages has passed to the others.
        self.is_stale = False

    def follow(self) -> None:
        """Bring the assumptions up to the last look."""
        members = self._members
        self.is_stale |= any(each.excess or each.shmem for each in members.gone)
        for each in members.new:
            if each.is_fork:
                parent = each.parent or each
                each.excess = each.inherited = min(each.anon, parent.anon)
                parent.inherited = max(parent.inherited, each.inherited)
                each.last_anon, each.faults = each.excess, 0
                self.is_stale = True
        forks = [each for each in members.living.values() if each.is_fork]
        for each in {*forks, *(fork.parent for fork in forks if fork.parent)}:
            was_fork, is_first = each.is_fork, each not in forks and not each.excess
            faulted = each.read_faults(self._source)
            if was_fork and not each.is_fork:
                each.look_afresh()
                self.is_stale |= each.excess > 0
                each.excess = each.inherited = 0
            elif is_first:
                self._copied += min(faulted, each.anon // 8)
            else:
                self._copied += max(faulted - max(each.anon - each.last_anon, 0), 0)
        if not forks:
            self._copied = 0
            for each in members.living.values():
                each.excess = each.inherited = 0

    def held(self) -> Held:
        """Return the least that the members hold."""
        anon = file = shmem = private = most_inherited = most_anon = most_file = most_shmem = 0
        for each in self._members.living.values():
            anon += max(each.anon - each.excess, 0)
            private += max(each.anon - each.inherited, 0)
            most_inherited = max(most_inherited, min(each.inherited, each.anon))
            file += min(each.file, each.file_share)
            most_anon, most_file = max(most_anon, each.anon), max(most_file, each.file)
            if each.shmem:
                shmem += min(each.shmem, each.shmem_share)
                most_shmem = max(most_shmem, each.shmem)
        # The shares fall short if a fork came or went around the reading. The second sum does not.
        anon = max(anon, private + most_inherited, most_anon)
        return Held(anon, max(file, most_file), max(shmem, most_shmem))

    def unsure(self, held: Held) -> Held:
        """Return how much more they may hold of each kind, by what they did since the reading."""
        excess = file = shmem = 0
        for each in self._members.living.values():
            excess += each.excess
            file += each.file_share + max(each.file - each.measured_file, 0)
            shmem += each.shmem_share + max(each.shmem - each.measured_shmem, 0)
        return Held(min(self._copied, excess), max(file - held.file, 0), max(shmem - held.shmem, 0))

    def assumed_bytes(self) -> int:
        """Return all that is taken as shared."""
        living = self._members.living.values()
        return sum(each.excess + each.shmem - each.shmem_share for each in living)

    def measure(self) -> None:
        """Read the exact shares."""
        living = list(self._members.living.values())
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
            each.file_share, each.shmem_share = rollup[-2:]
            each.measured_file = max(each.file, each.file_share)
            each.measured_shmem = max(each.shmem, each.shmem_share)
        for each in unread:
            if each.is_fork and each.parent:
                each.parent.inherited = max(each.parent.inherited, each.inherited)
        if all(each.is_copy or not each.excess for each in unread):
            self._copied = 0
        self.is_stale = any(each.excess for each in (*self._members.gone, *self._members.new))

    def _rollup(self, member: Member) -> smaps.Rollup | None:
        return smaps.rollup(self._source.read(member.folder + "smaps_rollup") or b"")


def _borrows_memory(member: Member, rollup: smaps.Rollup) -> bool:
    """A child of vfork runs in its parent's memory, and the kernel gives each of them all of it.

    A true fork of its parent's size still shares some pages, however many it has rewritten.
    """
    if not (member.is_fork and member.parent) or rollup.anon_share_bytes < rollup.anon_bytes:
        return False
    return abs(rollup.anon_bytes - member.parent.anon) < _SAME_SIZE_SHARE * member.parent.anon


def _has_left(member: Member) -> bool:
    statm = member.read_statm().split()
    return not statm or 2 * int(statm[1]) < int(member.statm.split()[1])


def shares(members: Iterable[Member], held: Held) -> dict[Member, int]:
    """Return each member's part of what they hold together."""
    weights = {each: (max(each.anon - each.excess, 0), each.file, each.shmem) for each in members}
    totals = [sum(kind) for kind in zip(*weights.values(), strict=True)]
    return {
        each: sum(
            whole * part // total
            for whole, part, total in zip(held, own, totals, strict=True)
            if total
        )
        for each, own in weights.items()
    }
