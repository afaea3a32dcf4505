"""The processes and cgroups as of the last poll, and who holds the most of their memory."""

import collections
from collections.abc import Callable

from hostforensics.domain import shortage
from hostforensics.parsers import cgroup_stat
from hostforensics.parsers.cgroup_path import is_within
from hostforensics.recorder.shortage.headroom import ledger_of
from hostforensics.records.memory_warnings import Held, OtherMemory
from hostforensics.records.poll import Cgroup, Poll, Process, Usage

_MOST_NAMED = 3
# Less than this share of the largest is not worth the reader's time.
_NOTABLE_SHARE = 0.02
_NOT_THE_KERNELS = (
    "free", "anon", "shmem", "hugetlb", "page_cache", "swap_cache", "slab_reclaimable",
)  # fmt: skip


class PresentState:
    """Polls hold only changes, which this adds up."""

    def __init__(self) -> None:
        self.processes: dict[int, Process] = {}
        self.cgroups: dict[str, Cgroup] = {}
        self.stats: dict[str, dict[str, int]] = {}
        self._usage: dict[int, Usage] = {}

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
        for each in poll.cgroups:
            self.cgroups[each.path] = each
            self.stats.setdefault(each.path, {}).update(each.stat)

    def largest_on_host(self, poll: Poll) -> list[Held]:
        """Return the largest holders of the host's RAM."""
        buckets = ledger_of(poll).buckets
        others: dict[OtherMemory, int] = {
            "shared memory": buckets["shmem"],
            "huge pages": buckets["hugetlb"],
            "kernel memory": sum(buckets[key] for key in buckets.keys() - _NOT_THE_KERNELS),
        }
        return self._largest(poll, lambda _: True, buckets["anon"], others)

    def largest_in(self, poll: Poll, path: str) -> list[Held]:
        """Return the largest holders of a cgroup's memory."""
        stat = cgroup_stat.normalise(self.stats[path])
        anon, huge = stat.get("anon", 0), stat.get("hugetlb", 0)
        cache = stat.get("file", 0) + stat.get("slab_reclaimable", 0)
        others: dict[OtherMemory, int] = {
            "shared memory": stat.get("shmem", 0),
            "huge pages": huge,
            "kernel memory": self.cgroups[path].usage_bytes - anon - huge - cache,
        }
        inside = {each for each in self.cgroups if is_within(each, path)}
        return self._largest(poll, lambda each: path == "/" or each.cgroup in inside, anon, others)

    def _largest(
        self,
        poll: Poll,
        is_inside: Callable[[Process], bool],
        anon_bytes: int,
        others: dict[OtherMemory, int],
    ) -> list[Held]:
        groups: dict[str, list[tuple[Process, Usage]]] = collections.defaultdict(list)
        for key, process in self.processes.items():
            if key in self._usage and is_inside(process):
                groups[process.name].append((process, self._usage[key]))
        sizes = _shared_pages_once(groups, anon_bytes)
        others["processes out of view"] = anon_bytes - sum(sizes.values())
        info = poll.meminfo
        # What a process has in swap is part of the shortage only once swap has run out too.
        if info.get("SwapFree", 0) < shortage.SWAP_LEFT_SHARE * info.get("SwapTotal", 0):
            for name, members in groups.items():
                sizes[name] += sum(usage.swap_bytes or 0 for _, usage in members)
        found = [Held(count, name, len(groups[name])) for name, count in sizes.items()]
        found += [Held(count, other=kind) for kind, count in others.items()]
        found = sorted(found, key=lambda each: -each.bytes)[:_MOST_NAMED]
        return [each for each in found if each.bytes > max(_NOTABLE_SHARE * found[0].bytes, 0)]


def _shared_pages_once(
    groups: dict[str, list[tuple[Process, Usage]]], anon_bytes: int
) -> dict[str, int]:
    """Return each name's anonymous memory, such that together they fit the kernel's own total.

    Only forks share such pages, so what the processes count beyond that total is taken off those
    whose parent has their own name. Reading each one's PSS would block on a host that thrashes.
    """
    sizes, in_forks = {}, {}
    for name, members in groups.items():
        pids = {process.pid for process, _ in members}
        counts = [usage.anon_bytes for _, usage in members]
        forks = sum(usage.anon_bytes for process, usage in members if process.ppid in pids)
        sizes[name] = sum(counts)
        in_forks[name] = min(forks, sizes[name] - max(counts))
    _take_off(sizes, in_forks, anon_bytes)
    # A fork may have taken another name, or lost its parent.
    beyond_largest = {
        name: sizes[name] - max(usage.anon_bytes for _, usage in members)
        for name, members in groups.items()
    }
    _take_off(sizes, beyond_largest, anon_bytes)
    return sizes


def _take_off(sizes: dict[str, int], most: dict[str, int], total: int) -> None:
    """Lower the sizes towards a total, each by the same share of the most that it may lose."""
    excess, spare = sum(sizes.values()) - total, sum(most.values())
    if excess > 0 and spare > 0:
        for name, count in most.items():
            sizes[name] -= count * min(excess, spare) // spare
