"""The host at one poll: its ledger, and what is known to be inside each opaque bucket."""

from hostforensics.analysis import changes, hidden, shmem, slab
from hostforensics.analysis.changes import integer
from hostforensics.analysis.context import Context
from hostforensics.records.report import Memory, Part, Swap
from hostforensics.records.scan import KernelScan, ProcessScan, TmpfsScan

_MOST_ITEMS = 10


def at(context: Context, poll: int) -> Memory:
    """Return the host's memory at a poll, with holders from the nearest scans."""
    recording, ledger = context.recording, context.ledger
    poll = ledger.near(poll)
    t = float(recording.t[poll])
    memory = Memory(
        int(ledger.total[poll]), ledger.at(poll), recording.time(t), t if recording.timed else None
    )
    memory.available_bytes = integer(ledger.available[poll])
    if (remainder := memory.buckets["unaccounted"]) is not None:
        memory.unaccounted_holders = hidden.holders(context, poll, remainder)
        memory.unexplained_bytes = remainder - sum(
            each.bytes for each in memory.unaccounted_holders
        )
    if recording.all(TmpfsScan) and (total := memory.buckets["shmem"]) is not None:
        memory.shmem_holders = shmem.holders(context, poll)
        memory.shmem_unexplained_bytes = total - sum(each.bytes for each in memory.shmem_holders)
    anon = context.processes.usage_at(poll)["anon_bytes"]
    by_name = anon.groupby(context.processes.table["name"]).sum().nlargest(_MOST_ITEMS)
    memory.anon_by_name = [Part(str(name), int(count)) for name, count in by_name.items() if count]
    _add_kernel_items(context, poll, memory)
    return memory


def _add_kernel_items(context: Context, poll: int, memory: Memory) -> None:
    recording = context.recording
    info = recording.counters(recording.meminfo, poll)
    if info.get("HugePages_Total"):
        unused = info.get("HugePages_Free", 0) - info.get("HugePages_Rsvd", 0)
        memory.hugetlb_unused_bytes = int(max(unused, 0) * info.get("Hugepagesize", 0))
    if scan := changes.nearest(
        recording, recording.all(KernelScan), poll, recording.meminfo.get("Slab")
    ):
        memory.slab_caches = [
            Part(c.name, c.bytes, slab.meaning(c.name)) for c in scan.slabs[:_MOST_ITEMS]
        ]
        memory.allocation_sites = [Part(*site) for site in scan.allocation_bytes.items()][
            :_MOST_ITEMS
        ]
        memory.dying_cgroups = scan.dying_cgroups
        if others := [
            pool for pool in scan.huge_pages if pool.page_bytes != info.get("Hugepagesize")
        ]:
            memory.hugetlb_unused_bytes = (memory.hugetlb_unused_bytes or 0) + sum(
                (pool.free - pool.promised) * pool.page_bytes for pool in others
            )
    gauge = context.ledger.buckets["page_tables"]
    if details := changes.nearest(recording, recording.all(ProcessScan), poll, gauge):
        for detail in sorted(details.processes, key=lambda each: -(each.page_table_bytes or 0))[
            :_MOST_ITEMS
        ]:
            process = context.processes.find(detail.pid, recording.poll_at(details.t))
            if process and detail.page_table_bytes:
                memory.page_tables.append(
                    Part(process.name, detail.page_table_bytes, pid=detail.pid)
                )


def swap(context: Context) -> list[Swap]:
    """Return each swap area and compressed store at its fullest."""
    found: dict[str, Swap] = {}
    for areas in context.recording.swap:
        for area in areas:
            each = found.setdefault(area.name, Swap(area.name, area.size_bytes, 0))
            each.peak_used_bytes = max(each.peak_used_bytes or 0, area.used_bytes)
    for stores in context.recording.compressed:
        for store in stores:
            name = store.name if store.name == "zswap" else f"/dev/{store.name}"
            if store.ram_bytes:
                each = found.setdefault(name, Swap(name, None, None))
                each.ram_bytes = max(each.ram_bytes or 0, store.ram_bytes)
                if each.size_bytes is None and store.stored_bytes is not None:
                    each.peak_used_bytes = max(each.peak_used_bytes or 0, store.stored_bytes)
    info = context.recording.meminfo
    if not found and {"SwapTotal", "SwapFree"} <= set(info) and info["SwapTotal"].max() > 0:
        used = (info["SwapTotal"] - info["SwapFree"]).max()
        return [Swap("all swap", integer(info["SwapTotal"].max()), integer(used))]
    return list(found.values())
