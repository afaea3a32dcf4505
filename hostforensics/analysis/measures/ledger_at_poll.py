"""The host at one poll: its ledger, and what is known to be inside each opaque bucket."""

import collections
import math

from hostforensics.analysis.measures import changes, hidden_holders, kernel_holders, shmem_holders
from hostforensics.analysis.measures.changes import integer
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.kills import gather
from hostforensics.records.report.memory import Memory, Part, ShmemHolder, Swap
from hostforensics.records.scan import KernelScan, ProcessScan, TmpfsScan
from hostforensics.records.workload import Workload

_MOST_ITEMS = 10


@cached
def at(measures: Measures, poll: int) -> Memory:
    """Return the host's memory at a poll, with holders from the nearest scans."""
    recording, ledger = measures.recording, measures.ledger
    poll = ledger.near(poll)
    t = float(recording.t[poll])
    memory = Memory(
        int(ledger.total[poll]), ledger.at(poll), recording.time(t), t if recording.timed else None
    )
    memory.available_bytes = integer(ledger.available[poll])
    if (remainder := memory.buckets["unaccounted"]) is not None:
        memory.unaccounted_holders = hidden_holders.holders(measures, poll, remainder)
        for each in memory.unaccounted_holders:
            each.workload = measures.workloads.of(each.cgroup)
        memory.unexplained_bytes = remainder - sum(
            each.bytes for each in memory.unaccounted_holders
        )
    if recording.all(TmpfsScan) and (total := memory.buckets["shmem"]) is not None:
        memory.shmem_holders = shmem_holders.holders(measures, poll)
        memory.shmem_unexplained_bytes = total - sum(each.bytes for each in memory.shmem_holders)
    by_name: collections.Counter[str] = collections.Counter()
    tally = gather.at_poll(measures, poll, None).tally
    for family in tally.families if tally else []:
        by_name[family.name] += int(family.ram.best)
    # A poll reads the processes a moment after the ledger, so they can exceed it a little.
    scale = min((memory.buckets["anon"] or math.inf) / (sum(by_name.values()) or 1), 1)
    memory.anon_by_name = [
        Part(name, int(count * scale)) for name, count in by_name.most_common(_MOST_ITEMS) if count
    ]
    _add_kernel_items(measures, poll, memory)
    return memory


def tightest(measures: Measures) -> Memory | None:
    """Return the host's memory at the poll with the least available."""
    poll = measures.ledger.tightest
    return None if poll is None else at(measures, poll)


def tightest_meminfo(measures: Measures) -> dict[str, int]:
    """Return the lines of /proc/meminfo at that poll. It is empty if no poll has a ledger."""
    recording, poll = measures.recording, measures.ledger.tightest
    return {} if poll is None else recording.counters(recording.meminfo, poll)


def unused_huge_pages(measures: Measures, poll: int) -> dict[int, int]:
    """Return the bytes that are set aside and unused, by page size."""
    recording = measures.recording
    info, found = recording.counters(recording.meminfo, poll), {}
    if scan := changes.nearest(recording, recording.all(KernelScan), poll):
        found = {
            p.page_bytes: (p.free - p.promised) * p.page_bytes for p in scan.huge_pages if p.total
        }
    if info.get("HugePages_Total") and (page := info.get("Hugepagesize")):
        found[page] = max(info.get("HugePages_Free", 0) - info.get("HugePages_Rsvd", 0), 0) * page
    return found


def largest_shmem(memory: Memory | None) -> ShmemHolder | None:
    """Return the holder of the greater part of Shmem, if there is one."""
    top = memory.shmem_holders[0] if memory and memory.shmem_holders else None
    return top if memory and top and 2 * top.bytes > (memory.buckets["shmem"] or 0) else None


def largest_shmem_in(memory: Memory | None, pod: Workload, count: float) -> ShmemHolder | None:
    """Return the holder of the greater part of a pod's Shmem, of which it has `count` bytes."""
    for each in memory.shmem_holders if memory else []:
        own = each.workload and (each.workload.namespace, each.workload.pod)
        if pod.pod and own == (pod.namespace, pod.pod):
            return each if 2 * each.bytes > count else None
    return None


def _add_kernel_items(measures: Measures, poll: int, memory: Memory) -> None:
    recording = measures.recording
    if pools := unused_huge_pages(measures, poll):
        memory.hugetlb_unused_bytes = sum(pools.values())
    if scan := changes.nearest(
        recording, recording.all(KernelScan), poll, recording.meminfo.get("Slab")
    ):
        memory.slab_caches = [Part(c.name, c.bytes) for c in scan.slabs[:_MOST_ITEMS]]
        sites = list(scan.allocation_bytes.items())
        memory.allocation_sites = [Part(*site) for site in sites[:_MOST_ITEMS]]
        memory.dying_cgroups = scan.dying_cgroups
        memory.out_of_tree_modules = scan.out_of_tree_modules
    maps = kernel_holders.bpf_maps(measures, poll)
    memory.kernel_holders = [each for each in maps if each.bucket != "unaccounted"]
    memory.vmalloc_callers = kernel_holders.vmalloc_callers(measures, poll)
    memory.page_tracers = recording.host.page_tracers if recording.host else None
    gauge = measures.ledger.buckets["page_tables"]
    if details := changes.nearest(recording, recording.all(ProcessScan), poll, gauge):
        largest = sorted(details.processes, key=lambda each: -(each.page_table_bytes or 0))
        for detail in largest[:_MOST_ITEMS]:
            process = measures.processes.find(detail.pid, recording.poll_at(details.t))
            if process and detail.page_table_bytes:
                memory.page_tables.append(
                    Part(process.name, detail.page_table_bytes, pid=detail.pid)
                )


def swap(measures: Measures) -> list[Swap]:
    """Return each swap area and compressed store at its fullest."""
    found: dict[str, Swap] = {}
    for areas in measures.recording.swap:
        for area in areas:
            each = found.setdefault(area.name, Swap(area.name, area.size_bytes, 0))
            each.peak_used_bytes = max(each.peak_used_bytes or 0, area.used_bytes)
    for stores in measures.recording.compressed:
        for store in stores:
            name = store.name if store.name == "zswap" else f"/dev/{store.name}"
            if store.ram_bytes:
                each = found.setdefault(name, Swap(name, None, None))
                each.ram_bytes = max(each.ram_bytes or 0, store.ram_bytes)
                if each.size_bytes is None and store.stored_bytes is not None:
                    each.peak_used_bytes = max(each.peak_used_bytes or 0, store.stored_bytes)
    info = measures.recording.meminfo
    if not found and {"SwapTotal", "SwapFree"} <= set(info) and info["SwapTotal"].max() > 0:
        used = (info["SwapTotal"] - info["SwapFree"]).max()
        return [Swap("all swap", integer(info["SwapTotal"].max()), integer(used))]
    return list(found.values())
