"""How much more the host, or a cgroup, can take before it thrashes or the kernel kills."""

import collections
from collections.abc import Iterable, Mapping

from hostforensics.collectors.source import Source
from hostforensics.domain import accounting
from hostforensics.parsers import cgroup_stat, kernel_tables
from hostforensics.records.memory_warnings import Headroom
from hostforensics.records.poll import Cgroup, Poll
from hostforensics.util.units import MIB

# One burst of reclaim is over sooner, so a rate is taken over this long.
_RATE_SECONDS = 2.0
# Swap thrashes when pages come back from it while work waits for memory. Pages that only leave
# are what swap is for. Without PSI, the rate of return alone has to show it.
_THRASHING_PERCENT, _RETURNING_BYTES, _RETURNING_BYTES_WITHOUT_PSI = 25, MIB, 16 * MIB
# What a page in zram takes of its own size in RAM, until there are some to measure.
_USUAL_ZRAM_SHARE = 0.5


class _Rate:
    """How fast a counter has risen lately. It is 0 until the counter has been seen long enough."""

    def __init__(self) -> None:
        self._seen: collections.deque[tuple[float, int]] = collections.deque()

    def per_second(self, t: float, count: int) -> float:
        seen = self._seen
        seen.append((t, count))
        while len(seen) > 1 and t - seen[1][0] >= _RATE_SECONDS:
            seen.popleft()
        then, before = seen[0]
        return max(count - before, 0) / (t - then) if t - then >= _RATE_SECONDS else 0


def ledger_of(poll: Poll) -> accounting.Account:
    """Return the ledger of a poll that has MemTotal."""
    info = poll.meminfo
    pools = info.get("HugePages_Total", 0) * info.get("Hugepagesize", 0)
    return accounting.account(info, info.__contains__, poll.per_cpu_free_bytes or 0, pools, None)


def held_by(cgroup: Cgroup, stat: Mapping[str, int]) -> int:
    """Return what a cgroup cannot drop. v1 does not split kernel memory, which is mostly cache."""
    held = cgroup_stat.unreclaimable(cgroup.usage_bytes, stat) or 0
    return max(held - stat.get("kmem_usage", 0), 0)


class Gauge:
    """Follows the host, or one cgroup, from poll to poll."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._stalled, self._returning = _Rate(), _Rate()

    def of_host(self, poll: Poll, above_job: Iterable[Cgroup]) -> Headroom:
        """Return the host's headroom for a job in these cgroups, at a poll that has MemTotal."""
        # Pages on the per-CPU lists are left out: the kernel can kill before it has drained them.
        available = ledger_of(poll).available - (poll.per_cpu_free_bytes or 0)
        # The kernel takes ZFS's cache and a GPU's idle pool back, though MemAvailable omits them.
        arc = self._source.read("/proc/spl/kstat/zfs/arcstats") or b""
        available += kernel_tables.shrinkable_arc(arc) + poll.meminfo.get("GPUReclaim", 0)
        swap = _usable_swap(poll, above_job)
        room = Headroom(max(available, 0), poll.meminfo["MemTotal"], None, swap)
        returned = poll.vmstat.get("pswpin", 0) + poll.vmstat.get("zswpin", 0)
        return self._with_strain(room, poll.t, poll.pressure.get("memory_some"), returned)

    def of_cgroup(
        self,
        poll: Poll,
        cgroup: Cgroup,
        stat: Mapping[str, int],
        limit: int,
        above_job: Iterable[Cgroup],
    ) -> Headroom:
        """Return a cgroup's headroom. `stat` is all of its memory.stat."""
        available = max(limit - held_by(cgroup, stat), 0)
        room = Headroom(available, limit, cgroup.path, _usable_swap(poll, [cgroup, *above_job]))
        returned = stat.get("workingset_refault_anon", 0)
        return self._with_strain(room, poll.t, cgroup.pressure.get("some"), returned)

    def _with_strain(
        self, room: Headroom, t: float, stalled_microseconds: int | None, returned_pages: int
    ) -> Headroom:
        returning = self._returning.per_second(t, returned_pages) * self._source.page_size
        if stalled_microseconds is None:
            room.is_swap_thrashing = returning >= _RETURNING_BYTES_WITHOUT_PSI
        else:
            percent = self._stalled.per_second(t, stalled_microseconds) / 1e4
            room.stalled_percent = min(round(percent), 100)
            room.is_swap_thrashing = percent >= _THRASHING_PERCENT and returning >= _RETURNING_BYTES
        if room.is_swap_thrashing:
            room.swap_bytes = 0
        return room


def _usable_swap(poll: Poll, cgroups: Iterable[Cgroup]) -> int:
    """Return the free swap, as far as each of these cgroups may still use it."""
    allowed = (
        max(each.swap_limit_bytes - (each.swap_bytes or 0), 0)
        for each in cgroups
        if each.swap_limit_bytes is not None
    )
    return min([_free_swap(poll), *allowed])


def _free_swap(poll: Poll) -> int:
    """A page that goes to zram frees only the part of itself that compression saves."""
    pools = [each for each in poll.compressed if each.name != "zswap"]
    stored = sum(each.stored_bytes or 0 for each in pools)
    taken = sum(each.ram_bytes or 0 for each in pools)
    share = min(taken / stored, 1) if stored >= MIB else _USUAL_ZRAM_SHARE
    in_zram = sum(each.size_bytes - each.used_bytes for each in poll.swap if "zram" in each.name)
    return max(poll.meminfo.get("SwapFree", 0) - int(share * in_zram), 0)
