"""Who holds the kernel's own buckets? BPF maps by their owner, and vmalloc by its caller."""

from hostforensics.analysis.measures import changes
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.records.report.memory import HiddenHolder, Part
from hostforensics.records.scan import DescriptorScan, KernelScan
from hostforensics.util.units import MIB

_SMALLEST_BYTES = MIB
# What fdinfo gives, and what vmalloc has for the same maps, can differ by this factor.
_SLACK = 1.05
_AT_MOST = "this kernel shows only the size of a full map, so it may be less"
_UNOWNED = "no process in view has them open: they are pinned, or a loaded program uses them"


def scan_at(measures: Measures, poll: int) -> KernelScan | None:
    """Return the scan that saw vmalloc most nearly as it was at a poll."""
    recording = measures.recording
    gauge = recording.meminfo.get("VmallocUsed")
    return changes.nearest(recording, recording.all(KernelScan), poll, gauge)


@cached
def bpf_maps(measures: Measures, poll: int) -> list[HiddenHolder]:
    """Return the maps of each owner in each bucket, largest first. None exceeds its bucket."""
    recording, buckets = measures.recording, measures.ledger.at(poll)
    gauge = measures.ledger.buckets[["vmalloc", "percpu", "unaccounted"]].sum(axis=1)
    scan, found = changes.nearest(recording, recording.all(DescriptorScan), poll, gauge), []
    for counts in scan.counts if scan else []:
        for maps in counts.bpf_maps:
            holder = HiddenHolder("bpf_maps", maps.bytes, pid=counts.pid, bucket=maps.bucket)
            if maps.is_at_most:
                holder.certainty, holder.overlaps = "likely", _AT_MOST
            if scan and (process := measures.processes.find(counts.pid, recording.poll_at(scan.t))):
                holder.process, holder.cgroup = process.name, process.cgroup
                holder.workload = measures.workloads.of(process.cgroup)
            found.append(holder)
    kernel = scan_at(measures, poll)
    listed = sum(each.bytes for each in kernel.vmalloc if each.is_bpf_map) if kernel else 0
    owned = sum(each.bytes for each in found if each.bucket == "vmalloc")
    if listed > _SLACK * owned:
        found.append(HiddenHolder("bpf_maps", listed - owned, overlaps=_UNOWNED, bucket="vmalloc"))
    left = {name: count or 0 for name, count in buckets.items()}
    for holder in sorted(found, key=lambda each: (each.certainty != "measured", -each.bytes)):
        # An old kernel has no counter for vmalloc or for per-CPU memory.
        holder.bucket = holder.bucket if buckets.get(holder.bucket) else "unaccounted"
        # A bound that its bucket cannot hold shows that the map is far from full, and no more.
        is_void = holder.certainty == "likely" and holder.bytes > left[holder.bucket]
        holder.bytes = 0 if is_void else min(holder.bytes, max(left[holder.bucket], 0))
        left[holder.bucket] -= holder.bytes
    return sorted((e for e in found if e.bytes >= _SMALLEST_BYTES), key=lambda each: -each.bytes)


def vmalloc_callers(measures: Measures, poll: int) -> list[Part]:
    """Return the largest callers, other than BPF maps and kernel stacks."""
    scan = scan_at(measures, poll)
    return [
        Part(
            (each.function or "an unnamed caller") + (f" [{each.module}]" if each.module else ""),
            each.bytes,
        )
        for each in (scan.vmalloc if scan else [])
        if not each.is_bpf_map and each.bytes >= _SMALLEST_BYTES
    ]
