"""The processes and cgroups as of the last poll, and who holds the most of their memory."""

import collections
from collections.abc import Sequence
from typing import NamedTuple

from hostforensics.domain import shared_pages, shortage
from hostforensics.domain.process_kinds import OURS, RECORDER
from hostforensics.parsers import cgroup_stat
from hostforensics.parsers.cgroup_path import is_within
from hostforensics.recorder.shortage.headroom import held_by, ledger_of
from hostforensics.records.memory_warnings import HeldMemory, OtherMemory
from hostforensics.records.poll import Cgroup, Poll, Process, Usage

_MOST_NAMED = 3
# Less than this share of the largest is not worth the reader's time.
_NOTABLE_SHARE = 0.02
# A dead process's memory can be counted for this many polls yet.
_DYING_POLLS = 3
_NOT_THE_KERNELS = (
    "free", "anon", "shmem", "hugetlb", "page_cache", "swap_cache", "slab_reclaimable",
)  # fmt: skip


class _Seen(NamedTuple):
    """The anonymous memory and the processes of each name at one poll, and the kernel's total."""

    sizes: dict[str, int]
    counts: dict[str, int]
    anon_bytes: int

    @property
    def unexplained_bytes(self) -> int:
        return max(self.anon_bytes - sum(self.sizes.values()), 0)


class PresentState:
    """Polls hold only changes, which this adds up."""

    def __init__(self) -> None:
        self.processes: dict[int, Process] = {}
        self.cgroups: dict[str, Cgroup] = {}
        self.stats: dict[str, dict[str, int]] = {}
        self._usage: dict[int, Usage] = {}
        self._earlier: dict[str | None, collections.deque[_Seen]] = {}

    def update(self, poll: Poll) -> None:
        """Take in the next poll."""
        self.processes.update((each.id, each) for each in poll.processes)
        self._usage.update((each.id, each) for each in poll.usage)
        for gone in poll.exited:
            self.processes.pop(gone, None)
            self._usage.pop(gone, None)
        for path in poll.removed_cgroups:
            self.cgroups.pop(path, None)
            self.stats.pop(path, None)
            self._earlier.pop(path, None)
        for each in poll.cgroups:
            self.cgroups[each.path] = each
            self.stats.setdefault(each.path, {}).update(each.stat)

    def limits(self, total_bytes: int) -> dict[str, int]:
        """Return each cgroup's own limit, where that is below the host's RAM."""
        return {
            path: limit
            for path, each in self.cgroups.items()
            if (limit := min(each.limit_bytes or total_bytes, each.high_bytes or total_bytes))
            < total_bytes
        }

    def largest_on_host(self, poll: Poll) -> list[HeldMemory]:
        """Return the largest holders of the host's RAM."""
        buckets = ledger_of(poll).buckets
        others: dict[OtherMemory, int] = {
            "shared memory": buckets["shmem"],
            "huge pages": buckets["hugetlb"],
            "kernel memory": sum(buckets[key] for key in buckets.keys() - _NOT_THE_KERNELS),
        }
        return self._largest(poll, None, buckets["anon"], others)

    def largest_in(self, poll: Poll, path: str) -> list[HeldMemory]:
        """Return the largest holders of a cgroup's memory."""
        stat = cgroup_stat.normalise(self.stats[path])
        anon, shmem, huge = (stat.get(key, 0) for key in ("anon", "shmem", "hugetlb"))
        others: dict[OtherMemory, int] = {
            "shared memory": shmem,
            "huge pages": huge,
            "kernel memory": held_by(self.cgroups[path], self.stats[path]) - anon - shmem - huge,
        }
        return self._largest(poll, path, anon, others)

    def _largest(
        self,
        poll: Poll,
        path: str | None,
        anon_bytes: int,
        others: dict[OtherMemory, int],
    ) -> list[HeldMemory]:
        groups: dict[str, list[tuple[Process, Usage]]] = collections.defaultdict(list)
        inside = {each for each in self.cgroups if path and is_within(each, path)}
        for key, process in self.processes.items():
            if key in self._usage and (path in (None, "/") or process.cgroup in inside):
                name = RECORDER if process.name in OURS else process.name
                groups[name].append((process, self._usage[key]))
        counts = {name: len(members) for name, members in groups.items()}
        seen = _Seen(_shared_pages_once(groups, anon_bytes), counts, anon_bytes)
        earlier = self._earlier.setdefault(path, collections.deque(maxlen=_DYING_POLLS))
        sizes, counts = _with_the_dying(seen, earlier)
        earlier.append(seen)
        others["processes out of view"] = anon_bytes - sum(sizes.values())
        info = poll.meminfo
        # What a process has in swap is part of the shortage only once swap has run out too.
        if info.get("SwapFree", 0) < shortage.SWAP_LEFT_SHARE * info.get("SwapTotal", 0):
            for name, members in groups.items():
                sizes[name] += sum(usage.swap_bytes or 0 for _, usage in members)
        found = [HeldMemory(count, name, counts[name]) for name, count in sizes.items()]
        found += [HeldMemory(count, other=kind) for kind, count in others.items()]
        found = sorted(found, key=lambda each: -each.bytes)[:_MOST_NAMED]
        return [each for each in found if each.bytes > max(_NOTABLE_SHARE * found[0].bytes, 0)]


def _with_the_dying(now: _Seen, earlier: Sequence[_Seen]) -> tuple[dict[str, int], dict[str, int]]:
    """Return the sizes and the counts, with memory that has just lost its process given back to it.

    A poll reads the total first. On a host that thrashes, a kill can come before it reads the rest.
    """
    sizes, counts = dict(now.sizes), dict(now.counts)
    explained = now.unexplained_bytes - _NOTABLE_SHARE * now.anon_bytes
    before = next((each for each in reversed(earlier) if each.unexplained_bytes < explained), None)
    if before is None:
        return sizes, counts
    lost = now.unexplained_bytes - before.unexplained_bytes
    falls = {name: count - sizes.get(name, 0) for name, count in before.sizes.items()}
    for name in sorted(falls, key=falls.__getitem__, reverse=True):
        if (part := min(falls[name], lost)) > 0:
            lost -= part
            sizes[name] = sizes.get(name, 0) + part
            counts[name] = max(counts.get(name, 0), before.counts[name])
    return sizes, counts


def _shared_pages_once(
    groups: dict[str, list[tuple[Process, Usage]]], anon_bytes: int
) -> dict[str, int]:
    """Return each name's anonymous memory, such that together they fit the kernel's own total.

    Only forks share such pages, so what the processes count beyond that total is taken off those
    whose parent has their own name. Reading each one's PSS would block on a host that thrashes.
    """
    families = []
    for members in groups.values():
        pids = {process.pid for process, _ in members}
        counts = [usage.anon_bytes for _, usage in members]
        forks = sum(usage.anon_bytes for process, usage in members if process.ppid in pids)
        families.append(shared_pages.FamilySum(sum(counts), max(counts), forks))
    return dict(zip(groups, map(round, shared_pages.fit(families, anon_bytes)[0]), strict=True))
