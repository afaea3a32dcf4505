"""The host and its cgroups at their fullest: in a recording, or as a pasted tool showed them."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

from hostforensics.analysis.evidence import ram_pools
from hostforensics.analysis.measures import (
    buckets,
    cgroup_usage,
    ledger_at_poll,
    program_statements,
)
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.pools import Pool, Share
from hostforensics.domain import shortage
from hostforensics.parsers import cgroup_stat
from hostforensics.records.report.memory import Buckets, Cgroup
from hostforensics.records.statements import CgroupMemory, HostMemory, ListedProcess
from hostforensics.util.units import GIB

# On a large host, this much is room for work, however small a share it is.
PLENTY_BYTES = 16 * GIB


class SeenCgroup(NamedTuple):
    """A cgroup at its fullest.

    `recorded` is None for a paste. `buckets` is empty without a memory.stat.
    """

    pool: Pool
    buckets: Buckets
    recorded: Cgroup | None = None
    poll: int | None = None


@cached
def host(measures: Measures) -> HostMemory | None:
    """Return the view of the host with the smallest share available, by a poll or by any tool."""
    views = program_statements.shown(measures, HostMemory)
    # sysstat's samples have a rule of their own.
    memory = None if measures.recording.kind == "sar" else ledger_at_poll.tightest(measures)
    if memory and measures.ledger.tightest is not None:
        info = ledger_at_poll.tightest_meminfo(measures)
        # The kernel takes ZFS's cache and a GPU's idle pool back, though MemAvailable omits them.
        spare = sum(each.bytes for each in memory.unaccounted_holders if each.name == "zfs_arc")
        spare += info.get("GPUReclaim", 0)
        room = ram_pools.at_poll(measures, measures.ledger.tightest, None, False).room
        view = HostMemory("meminfo", memory.total_bytes, None if room is None else room + spare)
        view.swap_total_bytes = swap = info.get("SwapTotal")
        view.swap_used_bytes = swap and swap - info.get("SwapFree", swap)
        views.append(view)
    return min(
        views,
        key=lambda e: (e.available_bytes is None, (e.available_bytes or 0) / e.total_bytes),
        default=None,
    )


def host_pool(measures: Measures, view: HostMemory) -> Pool:
    """Return a view of the host as a pool, with the processes of its poll or of a pasted list."""
    if not view.is_unit_known:
        return Pool("host")
    used = view.total_bytes - (view.available_bytes or 0)
    pool = Pool("host", None, view.total_bytes, used, unseen_bytes=used)
    if view.tool == "meminfo":
        pool = ram_pools.at_poll(measures, measures.ledger.tightest or 0, None)
    # RSS counts shared pages again, so rows are not added up.
    rows = {each.pid: each for each in program_statements.shown(measures, ListedProcess)}.values()
    listed = [
        Share.of_process(each.name, None, each.rss_bytes, "likely", each.pid)
        for each in rows
        if each.rss_bytes <= used
    ]
    shares = sorted(pool.shares + listed, key=lambda each: -each.bytes)
    unseen = max(pool.unseen_bytes - sum(each.bytes for each in listed), 0)
    return dataclasses.replace(pool, shares=shares, unseen_bytes=unseen)


def is_swap_full(view: HostMemory) -> bool:
    """Say whether a host has swap, and next to none of it is left."""
    total = view.swap_total_bytes or 0
    return total > 0 and total - (view.swap_used_bytes or 0) <= shortage.SWAP_LEFT_SHARE * total


def is_short(view: HostMemory | None) -> bool:
    """Say whether a host had too little memory available."""
    if view is None or view.available_bytes is None:
        return False
    least = shortage.LOW_SHARE_WITHOUT_SWAP if is_swap_full(view) else shortage.WATCHDOG_SHARE
    is_plenty = view.is_unit_known and view.available_bytes >= PLENTY_BYTES
    return view.available_bytes < least * view.total_bytes and not is_plenty


def cgroups(measures: Measures) -> Iterator[SeenCgroup]:
    """Yield each pasted cgroup, and each recorded one whose use came to its own limit."""
    for pasted in program_statements.shown(measures, CgroupMemory):
        ledger = cgroup_usage.ledger(0, cgroup_stat.normalise(pasted.stat))
        ledger.pop("unaccounted", None)
        held = sum(buckets.held(ledger).values()) if ledger else pasted.used_bytes or 0
        yield SeenCgroup(Pool("cgroup", pasted.workload, pasted.limit_bytes, held), dict(ledger))
    for each in measures.cgroups.table:
        limit = measures.cgroups.highest_limit(each.path)
        if limit and each.own_limit_bytes and each.peak_bytes >= shortage.AT_LIMIT_SHARE * limit:
            platform = measures.platform(each.path)
            pool = Pool(
                "cgroup", each.path, limit, each.unreclaimable_bytes, platform, each.workload
            )
            yield SeenCgroup(pool, each.buckets, each, measures.cgroups.fullest_poll(each.path))
