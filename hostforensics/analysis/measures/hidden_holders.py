"""Who holds the unaccounted remainder? Holders are listed surest first, and never exceed it."""

import collections
import copy
import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from hostforensics.analysis.measures import cgroup_usage, changes, kernel_holders
from hostforensics.analysis.measures.changes import Array, integer
from hostforensics.analysis.measures.core import Measures
from hostforensics.parsers.cgroup_path import is_within
from hostforensics.records.gpu import GpuPoll
from hostforensics.records.report.memory import HiddenHolder
from hostforensics.records.scan import DescriptorScan, KernelScan, OpenCounts, ProcessScan
from hostforensics.util.units import MIB, size

_SMALLEST_BYTES = MIB
_PIPE_PAGES = 16
# A gauge is read a moment apart from the ledger, and can exceed its remainder by this much.
_SLACK = 1.05
# Counters are batched per CPU, so an inferred holder has to be this large, and this share of RAM.
_NOISE_BYTES, _NOISE_SHARE = 16 * MIB, 0.01
# Any cgroup has a few MiB of kernel pages that no key names.
_USUAL_KERNEL_BYTES = 4 * MIB
# Descriptors explain a cgroup's charge if they can hold this share of it.
_CAPACITY_SHARE = 0.7
# The defaults of net.core.wmem_default and fs.pipe-max-size.
_SOCKET_BYTES, _LARGEST_PIPE_BYTES = 212_992, MIB
_GTT_OVERLAP = "dma-buf, GTT and the TTM pool can be the same pages, or be counted as shmem or GPU"
# Healthy hosts have a remainder of up to about this share of RAM, with no such pool.
_NVIDIA_POOL_SHARE = 0.05
_NVIDIA_OVERLAP = "it is all that nothing else explains, and a running GPU program may hold part"


class _Opener(NamedTuple):
    counts: OpenCounts
    name: str | None
    cgroup: str | None


def holders(measures: Measures, poll: int, remainder: int) -> list[HiddenHolder]:
    """Return what is known to be inside the remainder at a poll, largest first."""
    search = _Search(measures, poll)
    found: list[HiddenHolder] = []
    left = remainder
    for holder in search.measured():
        if holder.bytes > left * _SLACK + MIB:
            beyond = f"it reports {size(holder.bytes)}; the rest is in other buckets or holders"
            holder.overlaps = "; ".join(filter(None, [beyond, holder.overlaps]))
        holder.bytes = min(holder.bytes, left)
        if holder.bytes >= _SMALLEST_BYTES:
            found.append(holder)
            left -= holder.bytes
    found += search.uncharged_buffers(left)
    found += search.nvidia_pools(remainder - sum(each.bytes for each in found))
    return sorted(found, key=lambda holder: -holder.bytes)


class _Search:
    def __init__(self, measures: Measures, poll: int) -> None:
        self._measures, self._poll = measures, poll
        recording = measures.recording
        self._gauge = measures.ledger.buckets["unaccounted"]
        kernel = changes.nearest(recording, recording.all(KernelScan), poll, self._gauge)
        self._gauges = kernel.gauges if kernel else {}
        self._has_nvidia_pools = bool(kernel and kernel.has_nvidia_pools)
        maps = kernel_holders.bpf_maps(measures, poll)
        self._bpf_maps = [copy.copy(each) for each in maps if each.bucket == "unaccounted"]
        self._meminfo = recording.counters(recording.meminfo, poll)
        self._cgroups = measures.cgroups.at(poll)
        self._settings = recording.host.settings if recording.host else {}
        self._page_size = recording.page_size
        self._openers = []
        if scan := changes.nearest(recording, recording.all(DescriptorScan), poll, self._gauge):
            for counts in scan.counts:
                process = measures.processes.find(counts.pid, recording.poll_at(scan.t))
                self._openers.append(
                    _Opener(counts, process and process.name, process and process.cgroup)
                )

    def measured(self) -> Iterator[HiddenHolder]:
        gauge, info = self._gauges.get, self._meminfo.get
        stores = self._measures.recording.compressed[self._poll]
        yield HiddenHolder("zram", sum(s.ram_bytes or 0 for s in stores if s.name != "zswap"))
        if "Zswap" not in self._measures.recording.meminfo:
            yield HiddenHolder("zswap", gauge("zswap", 0))
        yield self._unified_gpu()
        nvmap = int(info("NvMapMemUsed", 0) + info("NvMapMemFree", 0)) or gauge("nvmap", 0)
        yield HiddenHolder("nvmap", nvmap)
        yield self._balloon()
        yield self._orphaned()
        yield from self._bpf_maps
        if not self._measures.ledger.at(self._poll)["vmalloc"]:
            # Before Linux 5.3 no counter has these pages.
            callers = kernel_holders.vmalloc_callers(self._measures, self._poll)
            yield HiddenHolder("vmalloc", sum(each.bytes for each in callers))
        yield from self._charged_buffers()
        yield self._sockets()
        yield HiddenHolder(
            "zfs_arc",
            gauge("zfs_scatter") or gauge("zfs_arc", 0),
            overlaps=(
                f"the whole ARC is {size(gauge('zfs_arc'))}, and part of it is slab or vmalloc"
            ),
        )
        # What the driver's own meminfo lines count is in the GPU bucket already.
        gtt = gauge("gtt", 0) - int(info("GPUActive", 0))
        pool = gauge("ttm_pool", 0) - int(info("GPUReclaim", 0))
        yield HiddenHolder("gtt", gtt, overlaps=_GTT_OVERLAP)
        yield HiddenHolder("ttm_pool", pool, overlaps=_GTT_OVERLAP)
        exported = gauge("dma_buf") or sum(each.counts.dma_buf_bytes for each in self._openers)
        holder = HiddenHolder(
            "dma_buf", exported - max(gtt, 0), certainty="likely", overlaps=_GTT_OVERLAP
        )
        yield _owned(holder, self._openers, "dma_buf_bytes")

    def _unified_gpu(self) -> HiddenHolder:
        recording = self._measures.recording
        polls = [each for each in recording.all(GpuPoll) if each.interface == "nvml"]
        seen = changes.nearest(recording, polls, self._poll, self._gauge)
        users = [
            p for gpu in (seen.devices if seen else []) if gpu.unified for p in gpu.processes or []
        ]
        holder = HiddenHolder("gpu_unified", sum(user.bytes or 0 for user in users))
        top = max(users, key=lambda user: user.bytes or 0, default=None)
        if top and top.local and 2 * (top.bytes or 0) > holder.bytes:
            self._name_owner(holder, top.pid)
        return holder

    def _name_owner(self, holder: HiddenHolder, pid: int) -> None:
        holder.pid = pid
        if process := self._measures.processes.find(pid, self._poll):
            holder.process, holder.cgroup = process.name, process.cgroup

    def _balloon(self) -> HiddenHolder:
        recording = self._measures.recording
        if "Balloon" in recording.meminfo:
            return HiddenHolder("balloon", 0)  # It has a bucket of its own.
        vmstat = recording.counters(recording.vmstat, self._poll)
        pages = int(vmstat.get("balloon_inflate", 0) - vmstat.get("balloon_deflate", 0))
        inside = recording.host.balloon_inside_total if recording.host else None
        count = pages * self._page_size if inside is not False else 0
        count = count or self._gauges.get("vmware_balloon") or self._gauges.get("hyperv_balloon", 0)
        # Where the driver is unknown, it may have lowered MemTotal instead.
        if not inside and count > self._gauge[self._poll] * _SLACK:
            count = 0
        return HiddenHolder("balloon", count, certainty="measured" if inside else "likely")

    def _orphaned(self) -> HiddenHolder:
        ledger = self._measures.ledger
        lasting = (ledger.at(self._poll)["unaccounted"] or 0) - ledger.being_freed(self._poll)
        count = min(ledger.lasting_orphaned(self._poll), lasting)
        if count < max(_NOISE_BYTES, _NOISE_SHARE * ledger.total[self._poll]):
            count = 0
        holder = HiddenHolder("orphaned_pages", count, certainty="likely")
        recording = self._measures.recording
        scan = changes.nearest(recording, recording.all(ProcessScan), self._poll, self._gauge)
        top = max(
            scan.processes if scan else [], key=lambda each: each.pinned_bytes or 0, default=None
        )
        if top and count and 2 * (top.pinned_bytes or 0) > count:
            holder.name = "pinned"
            self._name_owner(holder, top.pid)
        return holder

    def _sockets(self) -> HiddenHolder:
        count = self._gauges.get("tcp", 0) + self._gauges.get("udp", 0)
        holder = HiddenHolder("sockets", count, overlaps="some of it is counted as slab")
        charged = self._cgroups.index[self._cgroups["sock"] * 2 > count]
        cgroup = next(iter(cgroup_usage.innermost(list(charged))), None)
        # Many sockets are not full ones, so descriptors alone name no owner.
        if cgroup and count:
            _owned(holder, self._openers_in(cgroup), "other_sockets")
            holder.cgroup = cgroup
        return holder

    def _openers_in(self, cgroup: str) -> list[_Opener]:
        return [each for each in self._openers if each.cgroup and is_within(each.cgroup, cgroup)]

    def _capacities(self, openers: list[_Opener]) -> dict[str, int]:
        """Return what these pipes and Unix sockets hold when full, at the default sizes."""
        socket_bytes = self._settings.get("net.core.wmem_default", "")
        return {
            "pipes": sum(each.counts.pipes for each in openers) * _PIPE_PAGES * self._page_size,
            "unix_sockets": (
                sum(each.counts.unix_sockets for each in openers)
                * (int(socket_bytes[:12]) if socket_bytes.isdecimal() else _SOCKET_BYTES)
            ),
        }

    @functools.cached_property
    def _own_kernel_pages(self) -> "pd.Series[float]":
        """On v2: the kernel memory that no sub-key explains, less that of the children."""
        rows = self._cgroups[self._cgroups["slab_unreclaimable"].notna()]

        def total(*names: str) -> Array:
            return np.nansum([rows[name].to_numpy() for name in names], axis=0)  # type: ignore[no-any-return]

        # Before the `kernel` key, it is what the use leaves over.
        rest = total("usage_bytes") - total("anon", "file", "sock")
        kernel = np.where(rows["kernel"].notna(), rows["kernel"], rest)
        parts = total("slab_reclaimable", "slab_unreclaimable", "kernel_stack", "pagetables")
        other = (kernel - parts - total("sec_pagetables", "percpu", "vmalloc", "zswap")).clip(0)
        below: dict[str, float] = collections.defaultdict(float)
        for path, count in zip(rows.index, other, strict=True):
            below[path.rpartition("/")[0] or ("/" if path != "/" else "")] += count
        return pd.Series((other - [below[path] for path in rows.index]).clip(0), rows.index)

    def _charged_buffers(self) -> Iterator[HiddenHolder]:
        """The cgroup's charge gives the size. Its descriptors tell pipes from Unix sockets."""
        for cgroup, charged in self._own_kernel_pages.nlargest(8).items():
            # The pages of a BPF ring buffer are charged in the same way.
            charged -= sum(e.bytes for e in self._bpf_maps if e.cgroup in (cgroup, None))
            if charged < _USUAL_KERNEL_BYTES:
                continue
            inside = [each for each in self._openers if each.cgroup == cgroup]
            # Charges stay behind when a process moves to another cgroup.
            for openers in (inside, self._openers):
                capacity = self._capacities(openers)
                roomy = capacity["pipes"] * _LARGEST_PIPE_BYTES // (_PIPE_PAGES * self._page_size)
                pipes = roomy if openers is inside else capacity["pipes"]
                if pipes + capacity["unix_sockets"] >= charged * _CAPACITY_SHARE:
                    yield from _split(int(charged), capacity, openers, str(cgroup))
                    break
            else:
                yield HiddenHolder("cgroup_kernel", int(charged), str(cgroup))

    def nvidia_pools(self, left: int) -> list[HiddenHolder]:
        """No counter has the driver's pools, so they are only the likeliest holder of the rest."""
        ledger = self._measures.ledger
        left -= ledger.being_freed(self._poll)
        if not self._has_nvidia_pools or left < _NVIDIA_POOL_SHARE * ledger.total[self._poll]:
            return []
        return [HiddenHolder("nvidia_pools", left, certainty="likely", overlaps=_NVIDIA_OVERLAP)]

    def uncharged_buffers(self, left: int) -> list[HiddenHolder]:
        """On v1 and in the root cgroup nothing counts these, so the descriptors have to fit."""
        by_cgroup = collections.defaultdict(list)
        counted = set(self._own_kernel_pages.index)
        for opener in self._openers:
            if opener.cgroup not in counted:
                by_cgroup[opener.cgroup].append(opener)
        found = []
        total = self._measures.ledger.total[self._poll]
        for cgroup, openers in sorted(
            by_cgroup.items(), key=lambda each: -sum(self._capacities(each[1]).values())
        ):
            capacity = self._capacities(openers)
            ceiling = integer(self._cgroups["kernel"].get(cgroup))
            count = min(sum(capacity.values()), left, left if ceiling is None else ceiling)
            # Most pipes are empty: they are suspects only for a good part of a remainder that
            # matters.
            if count >= max(_NOISE_BYTES, 2 * _NOISE_SHARE * total, left / 5):
                found += _split(count, capacity, openers, cgroup)
                left -= count
        return found


def _split(
    count: int, capacity: dict[str, int], openers: list[_Opener], cgroup: str | None
) -> list[HiddenHolder]:
    """Share bytes between pipes and Unix sockets. A kind with little room gets none."""
    room = {
        name: each for name, each in capacity.items() if each * 10 >= sum(capacity.values()) > 0
    }
    found = []
    for name, each in room.items():
        holder = HiddenHolder(name, count * each // sum(room.values()), certainty="likely")
        if len(room) > 1:
            holder.overlaps = "shared between pipes and Unix sockets by their numbers, not measured"
        _owned(holder, openers, name).cgroup = cgroup
        found.append(holder)
    return found


def _owned(holder: HiddenHolder, openers: list[_Opener], field: str) -> HiddenHolder:
    """Name the process that has more than half of some descriptors, if there is one."""
    weights = [getattr(each.counts, field) for each in openers]
    if weights and 2 * max(weights) > sum(weights):
        top = openers[weights.index(max(weights))]
        holder.pid, holder.process, holder.cgroup = top.counts.pid, top.name, top.cgroup
    return holder
