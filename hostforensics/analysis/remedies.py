"""What to do about each kind of memory. Findings about a host and about a kill share these."""

from hostforensics.analysis.words import setting
from hostforensics.parsers.cgroup_path import owner
from hostforensics.records.report import Memory, ShmemHolder
from hostforensics.units import size

RECORD = "sudo hostforensics collect"
_HIDDEN = {
    "zram": (
        "zram keeps swapped pages in RAM. Cap it through /sys/block/zram0/mem_limit, or swap to a"
        " disk if the data compresses badly."
    ),
    "zswap": "Lower /sys/module/zswap/parameters/max_pool_percent.",
    "sockets": (
        "A receiver is not reading: find it with `ss -tunmp`. net.ipv4.tcp_mem caps the total."
    ),
    "pipes": (
        "A reader is not draining its pipes. Restart the owner; fs.pipe-user-pages-hard caps the"
        " total for each user."
    ),
    "unix_sockets": "A receiver is not reading: find it with `ss -xmp`, and restart it.",
    "cgroup_kernel": (
        "Restart what runs in that cgroup, and give it a memory limit, which counts these pages."
    ),
    "zfs_arc": (
        "The ARC is a cache, but gives way slowly. Cap it with the module parameter zfs_arc_max."
    ),
    "balloon": (
        "The hypervisor has taken this RAM back. Raise the machine's memory reservation there."
    ),
    "dma_buf": (
        "See /sys/kernel/debug/dma_buf/bufinfo for the exporter, and restart the program that holds"
        " the buffers."
    ),
    "gtt": (
        "GPU programs have spilled into RAM, which no cgroup limit caps. Limit it with"
        " ttm.pages_limit."
    ),
    "ttm_pool": "The graphics driver keeps freed pages. Limit that with ttm.page_pool_size.",
    "nvmap": "See /sys/kernel/debug/nvmap/iovmm/clients for the programs that hold it.",
    "gpu_unified": (
        "This GPU uses the host's RAM, and a cgroup limit does not cap that. Limit it in the"
        " program, as with torch.cuda.set_per_process_memory_fraction."
    ),
    "pinned": (
        "A driver or io_uring keeps pages that were unmapped. Restart the owner; RLIMIT_MEMLOCK"
        " caps most pins."
    ),
    "orphaned_pages": (
        "A driver (RDMA, io_uring, vmsplice) keeps pages that nothing maps. Stop its users one at a"
        " time and watch the figure."
    ),
}
UNEXPLAINED = (
    "Drivers, a hypervisor's balloon and XFS metadata hold memory in no counter. To find the call "
    "site, boot with sysctl.vm.mem_profiling=1 (Linux 6.10 and newer) or page_owner=on."
)
UNSEEN = (
    "The ZFS ARC, zram, pipes, sockets, GPU drivers and a hypervisor's balloon hold such memory. "
    f"Run `{RECORD}` on that host to name the holder."
)
PAGE_TABLES = (
    "Many processes that map one large segment each need tables for all of it. Put the segment "
    "on huge pages (vm.nr_hugepages), or run fewer processes."
)
SLAB = (
    "Find the cache with `sudo slabtop -o -s c`. If it keeps growing, a driver or the kernel "
    "leaks: upgrade it, and report the cache's name."
)


def for_hidden(name: str) -> str:
    """Return the advice for a holder inside the remainder."""
    return _HIDDEN[name]


def for_huge_pages(unused_bytes: int | None) -> str:
    """Return the advice for a pool of huge pages."""
    if unused_bytes:
        return (
            f"Lower vm.nr_hugepages: {size(unused_bytes)} of the pool is unused, and nothing else"
            " can use it."
        )
    return (
        "The huge pages are in use, and nothing else can have them. Shrink their user together with"
        " vm.nr_hugepages, or add RAM."
    )


def for_shmem(holder: ShmemHolder | None, cap_bytes: float) -> str:
    """Return the advice for shared memory, given its largest holder if that is known."""
    if holder is None:
        return (
            "Dropping caches does not free it. Look with `df -h -t tmpfs` and `ipcs -m`, then"
            f" delete what is stale, or cap the mount (`mount -o remount,size={setting(cap_bytes)}"
            " PATH`)."
        )
    if holder.abandoned:
        return (
            "No process is attached to this segment. Remove it: `ipcrm -m"
            f" {(holder.name or '').split()[-1]}`."
        )
    if holder.kind != "tmpfs":
        return (
            f"It is freed when {holder.process or 'its holder'} lets go of it: restart that"
            " process, or lower its setting for shared memory."
        )
    if holder.deleted_open and holder.pid == holder.deleted_open[0].pid:
        return (
            "The file is deleted but still open, so only restarting"
            f" {holder.process or 'the process'} (pid {holder.pid}) frees it."
        )
    return (
        f"Files on tmpfs are RAM. Delete what is stale in {holder.name}, move it to a disk, or cap "
        f"the mount with its option size={setting(cap_bytes)}."
    )


def limit_setting(cgroup: str, limit_bytes: float, round_up: bool = False) -> str:
    """Return how the owner of a cgroup sets its memory limit."""
    value, named = setting(limit_bytes, round_up), owner(cgroup)
    if named.pod:
        return f"resources.limits.memory: {value}i"
    if named.kind == "container" and "lxc" in cgroup:
        return f"lxc.cgroup2.memory.max = {value}"
    if named.kind == "container":
        tool = "podman" if "libpod" in cgroup else "nerdctl" if "nerdctl" in cgroup else "docker"
        return f"`{tool} run --memory={value.lower()}`"
    if named.kind == "Slurm job":
        return f"`sbatch --mem={value}`"
    if named.kind in ("unit", "slice", "machine"):
        return f"MemoryMax={value}"
    return f"{value} in its memory.max, or memory.limit_in_bytes on cgroup v1"


def largest_shmem(memory: Memory | None) -> ShmemHolder | None:
    """Return the holder of the greater part of Shmem, if there is one."""
    if (
        memory
        and memory.shmem_holders
        and 2 * memory.shmem_holders[0].bytes > (memory.buckets["shmem"] or 0)
    ):
        return memory.shmem_holders[0]
    return None
