"""The report's terms, and small pieces of its sentences."""

from collections.abc import Iterable
from typing import NamedTuple

from hostforensics.analysis.measures.buckets import RECLAIMABLE
from hostforensics.parsers.cgroup_path import EMPTY_DIR, Owner, is_dev_shm, owner, pod_name
from hostforensics.records.oom import LogEvent
from hostforensics.records.report.gpus import GpuEvent, Vgpu
from hostforensics.records.report.kills import Cause
from hostforensics.records.report.memory import HiddenHolder, Memory, ShmemHolder
from hostforensics.records.report.verdict import RanOut
from hostforensics.records.workload import Workload
from hostforensics.util.units import MIB, percent, plural, size


class Term(NamedTuple):
    """A name for people, and what it means."""

    label: str
    meaning: str


BUCKETS = {
    "anon": Term("processes", "heaps and stacks"),
    "shmem": Term("shared memory", "tmpfs files, memfds and shared segments"),
    "hugetlb": Term("huge pages", "set aside, whether used or not"),
    "slab": Term("slab", "kernel objects, some of them freeable"),
    "slab_unreclaimable": Term("unreclaimable slab", "kernel objects in use"),
    "page_tables": Term("page tables", "the maps of processes' addresses"),
    "kernel_stack": Term("kernel stacks", "one for each thread"),
    "vmalloc": Term("vmalloc", "large buffers of drivers and modules"),
    "percpu": Term("per-CPU", "kernel data, much of it for cgroups"),
    "sockets": Term("sockets", "TCP and UDP buffers"),
    "zswap": Term("zswap", "compressed pages on their way to swap"),
    "gpu": Term("GPU", "RAM that a graphics driver holds"),
    "balloon": Term("balloon", "taken back by the hypervisor"),
    "kernel_other": Term("other kernel memory", "pipes, buffers and the like"),
    "unaccounted": Term("unaccounted", "in use, but in no counter"),
    "swap_cache": Term("swap cache", "pages that are in swap too"),
    "slab_reclaimable": Term("reclaimable slab", "kernel caches, freed on demand"),
    "page_cache": Term("page cache", "file contents, freed on demand"),
    "free": Term("free", "not in use"),
}
_IN_SENTENCES = {
    "anon": "process memory",
    "vmalloc": "vmalloc memory",
    "percpu": "per-CPU memory",
    "sockets": "socket buffers",
    "gpu": "the GPU driver's memory",
    "balloon": "the hypervisor's balloon",
    "unaccounted": "unaccounted memory",
}
HOLDERS = {
    "zram": "zram's compressed swap",
    "zswap": "the zswap pool",
    "zram_or_zswap": "compressed swap, of zram or of zswap",
    "sockets": "TCP and UDP buffers",
    "pipes": "pipe buffers",
    "unix_sockets": "Unix socket buffers",
    "cgroup_kernel": "kernel pages charged to a cgroup",
    "zfs_arc": "the ZFS ARC",
    "balloon": "the hypervisor's balloon",
    "dma_buf": "dma-buf buffers",
    "gtt": "amdgpu's GTT",
    "ttm_pool": "the TTM page pool",
    "nvmap": "Jetson's nvmap",
    "gpu_unified": "GPU allocations in unified memory",
    "nvidia_pools": "the NVIDIA driver's pools of freed pages",
    "bpf_maps": "BPF maps",
    "vmalloc": "the kernel's vmalloc areas",
    "pinned": "pinned pages",
    "orphaned_pages": "pages that nothing maps",
}
# The ids of the JSON report, as tables and charts give them.
CAUSES: dict[Cause, str] = {
    "process": "one process",
    "many-processes": "many processes",
    "shmem": "shared memory",
    "slab": "kernel memory",
    "hugetlb": "huge pages",
    "page-tables": "page tables",
    "unaccounted": "unaccounted memory",
    "cgroup-limit": "a cgroup's limit",
    "node-limit": "full NUMA nodes",
    "fragmentation": "fragmentation",
    "manual": "a request, by SysRq",
    "unknown": "unknown",
}
RAN_OUT: dict[RanOut, str] = {
    "host": "the host's RAM",
    "cgroup": "a cgroup's limit",
    "heap": "a runtime's heap",
    "address-space": "address space",
    "commit": "the commit limit",
    "shm": "a tmpfs",
    "gpu": "GPU memory",
    "tasks": "the limit on tasks",
    "mappings": "the limit on mappings",
    "nothing": "nothing",
    "unknown": "unknown",
}
GPU_EVENTS = {
    "gpu-off-bus": "fell off the bus",
    "gpu-mismatch": "driver mismatch",
    "gpu-driver-oom": "driver out of memory",
    "cuda-segfault": "crash in a CUDA library",
    "cuda-oom": "out of GPU memory",
    "vgpu-oom": "vGPU quota reached",
    "nvml-hang": "driver hung",
    "nvml-mismatch": "driver mismatch",
    "nvml-lost": "GPU lost",
    "nvml-crash": "driver's library crashed",
}
LIMITS = {
    "address-space": "Address space (ulimit -v)",
    "data": "Data (ulimit -d)",
    "commit": "Committed memory",
    "tmpfs": "Size of a tmpfs",
    "user-tasks": "Tasks (ulimit -u)",
    "cgroup-tasks": "Tasks (pids.max)",
    "mappings": "Mappings (vm.max_map_count)",
}
# These go before the title of what a log shows, if that is no part of the recording.
EARLIER = "Before the recording: "
OTHER_LOG = "In the other log, and not tied to this recording: "


def where(cgroup: str | None, workload: Workload | None) -> str:
    """Return ` in container 0123456789ab`, or nothing for the root or an unknown cgroup."""
    return f" in {owner(cgroup, workload)}" if cgroup and cgroup != "/" else ""


def cgroup_name(cgroup: str | None, workload: Workload | None) -> str:
    """Return `container 0123456789ab`, or the like. Only a container's root has a limit."""
    if cgroup is None:
        return "its cgroup"
    return "our container" if cgroup == "/" else str(owner(cgroup, workload))


def workload_name(workload: Workload) -> str:
    """Return `container app of pod shop/web (Burstable)`, or as much of that as is known."""
    pod, container = pod_name(workload), workload.container
    if not (pod or container):
        return f"a {workload.qos or 'Kubernetes'} pod"
    return str(
        Owner("container" if container else "pod", container or pod or "", pod, None, workload.qos)
    )


def tmpfs_name(mount: str | None, workload: Workload | None) -> str:
    """Return `the tmpfs at /run`, or what a pod or a container knows it as."""
    whose = f" of {workload_name(workload)}" if workload else ""
    if volume := EMPTY_DIR.search(mount or ""):
        return f"the memory-backed emptyDir {volume[2]}{whose or f' of pod {volume[1]}'}"
    return f"/dev/shm{whose}" if whose and is_dev_shm(mount) else f"the tmpfs at {mount}{whose}"


def vgpu_container(region: Vgpu) -> str:
    """Return `container a of pod b`. A region that was given as a file has no names."""
    if region.workload:
        return workload_name(region.workload)
    return (
        f"container {region.container} of pod {region.pod}" if region.container else "the container"
    )


def bucket_name(name: str) -> str:
    """Return a bucket as a sentence names it. Growth in no one bucket is that of all in use."""
    if name not in BUCKETS:
        return "the memory in use"
    return _IN_SENTENCES.get(name) or BUCKETS[name].label


def share(part: float, whole: float, of: str = "RAM") -> str:
    """Return `1.2 GiB (30% of RAM)`."""
    return f"{size(part)} ({percent(part, whole)} of {of})"


def pace(bytes_per_second: int) -> str:
    """Return a rate in the unit of time that makes it a MiB or more."""
    for unit, seconds in (("s", 1), ("min", 60)):
        if bytes_per_second * seconds >= MIB:
            return f"{size(bytes_per_second * seconds)}/{unit}"
    return f"{size(bytes_per_second * 3600)}/h"


def remainder(memory: Memory) -> str:
    """Return the evidence that memory is in no counter."""
    return f"MemTotal less every counter leaves {size(memory.buckets['unaccounted'])}."


def lines_like(events: list[LogEvent]) -> str:
    """Return how many lines of a kind there are, and the last."""
    return f"{plural(len(events), 'line')} like: {events[-1].text[:200]}"


def listing(items: list[str], word: str = "and") -> str:
    """Return `a, b and c`."""
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def at_most(items: Iterable[str], most: int) -> list[str]:
    """Return the first items for a `listing`, and `3 more` for the rest."""
    items = list(items)
    return items[:most] + [f"{len(items) - most:,} more"] * (len(items) > most)


def lines_at_most(lines: Iterable[str], most: int) -> list[str]:
    """Return the first lines of evidence, and `And 3 more.` for the rest."""
    lines = list(lines)
    return lines[:most] + [f"And {len(lines) - most:,} more."] * (len(lines) > most)


def sentence(text: str) -> str:
    """Return our own words with a capital and a full stop. Not for text that starts with a name."""
    return capitalised(text) + ("" if text.endswith(".") else ".")


def capitalised(text: str) -> str:
    """Return our own words with a capital, and the names in them as they are."""
    return text[:1].upper() + text[1:]


def first_clause(title: str) -> str:
    """Return a title's first sentence without its full stop, so that more can follow."""
    return title.partition(". ")[0].removesuffix(".")


def largest_buckets(buckets: dict[str, int | None], most: int = 3) -> list[str]:
    """Return the largest buckets that the kernel could not simply take back, with their sizes."""
    held = [(count, name) for name, count in buckets.items() if count and name not in RECLAIMABLE]
    held.sort(reverse=True)
    return [
        f"{bucket_name(name)} ({size(count)})"
        for count, name in held[:most]
        if count * 20 >= held[0][0] > 0
    ]


def largest_uses(buckets: dict[str, int | None], of: str = "RAM") -> str:
    """Return a sentence on those buckets, or nothing if none is known."""
    if not (largest := largest_buckets(buckets)):
        return ""
    uses = f"uses of {of} were" if largest[1:] else f"use of {of} was"
    return f"The largest {uses} {listing(largest)}."


def describe_gpu_event(event: GpuEvent) -> str:
    """Return `Xid 31`, `out of GPU memory`, or the like."""
    return GPU_EVENTS.get(event.kind) or f"Xid {event.xid}"


def describe_hidden(holder: HiddenHolder) -> str:
    """Return `pipe buffers of relay (pid 7) in unit relay.service`."""
    process = f" of {holder.process or 'a process'} (pid {holder.pid})" if holder.pid else ""
    return HOLDERS[holder.name] + process + where(holder.cgroup, holder.workload)


def describe_shmem(holder: ShmemHolder) -> str:
    """Return `the tmpfs at /dev/shm`, or the like."""
    process = f"{holder.process or 'a process'} (pid {holder.pid})"
    if holder.kind == "tmpfs":
        deleted = holder.deleted_open and holder.pid == holder.deleted_open[0].pid
        owner = (
            f" (a deleted file that {process} holds open)"
            if deleted
            else f" in the mount namespace of {process}"
        )
        is_told = holder.pid and (deleted or not holder.workload)
        return tmpfs_name(holder.name, holder.workload) + (owner if is_told else "")
    if holder.abandoned:
        return f"an abandoned SysV segment ({holder.name})"
    kind = {"sysv": "a SysV segment", "memfd": "a memfd"}.get(holder.kind, "a shared mapping")
    place = f" in {workload_name(holder.workload)}" if holder.workload else ""
    return kind + (f" of {process}{place}" if holder.pid else "")
