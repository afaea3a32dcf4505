"""What to do about each kind of memory. Findings about a host and about a kill share these."""

from hostforensics.analysis.pools import Pool, Share
from hostforensics.analysis.wording import holders
from hostforensics.analysis.wording.terms import at_most, cgroup_name, listing
from hostforensics.parsers.cgroup_path import EMPTY_DIR, is_dev_shm
from hostforensics.records.report.memory import Memory, ShmemHolder
from hostforensics.records.session import PageTracer
from hostforensics.util.units import MIB, size

RECORD = "sudo hostforensics collect"
RECORD_JOB = "hostforensics collect -- COMMAND"
RECORD_WHY = "hostforensics collect --why -- COMMAND"
COPYING = (
    "Keep what the workers share in flat arrays, such as NumPy's or Arrow's, or in a mapped file:"
    " reading an object writes to its reference count or its collector's marks."
)
WHOLE_REPORT = (
    "`sudo journalctl -k --no-pager > kernel.log` (with -b -1 after a reboot), or"
    " `sudo dmesg > kernel.log`"
)
DYING_CGROUPS = (
    "Removed cgroups linger until their cache is dropped: `echo 3 > /proc/sys/vm/drop_caches`"
    " frees most. Find what keeps making short-lived ones."
)
# vm.nr_hugepages governs only the default size, which is this one unless the boot line changes it.
_USUAL_HUGE_PAGE = 2 * MIB
_HIDDEN = {
    "zram": (
        "zram keeps swapped pages in RAM. Cap it through /sys/block/zram0/mem_limit, or swap to a"
        " disk if the data compresses badly."
    ),
    "zswap": "Lower /sys/module/zswap/parameters/max_pool_percent.",
    "zram_or_zswap": (
        "The kernel counts the two together. `zramctl` lists zram's devices, and"
        " /sys/module/zswap/parameters/enabled says whether zswap is on. Cap the one in use."
    ),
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
    "nvidia_pools": (
        "To decide, run `sudo sysctl vm.drop_caches=2`: that empties the pools, so if the figure"
        " stays, the memory is somebody else's. The kernel empties them in a shortage too. To turn"
        " them off, load the module nvidia with NVreg_EnableSystemMemoryPools=0."
    ),
    "bpf_maps": (
        "`sudo bpftool map show` lists each map. Most are allocated whole when they are made, so"
        " lower their number of entries in the program that loads them. A map that is pinned in"
        " /sys/fs/bpf stays until that file is removed."
    ),
    "vmalloc": (
        "Find the driver or the feature behind the largest caller in /proc/vmallocinfo. If that"
        " keeps growing, upgrade it, and report the caller's name."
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
_TRACING: dict[PageTracer, str] = {
    "allocation-profiling": "boot with sysctl.vm.mem_profiling=1, and record again",
    "page-owner": "boot with page_owner=on, and read /sys/kernel/debug/page_owner",
}
UNSEEN = (
    "The ZFS ARC, zram, pipes, sockets, GPU drivers and a hypervisor's balloon hold such memory. "
    f"Run `{RECORD}` on that host to name the holder."
)
POD_SHMEM = (
    "Files in a memory-backed emptyDir or in /dev/shm count against the pod's limit, and outlive a"
    " restart of its containers: only deleting them, or the pod, frees them. Keep less there, or"
    " drop the volume's `medium: Memory`."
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


def for_unexplained(memory: Memory) -> str:
    """Return the advice for a remainder in which a recording found no holder."""
    text = "Drivers, a hypervisor's balloon and XFS metadata hold memory in no counter."
    if modules := listing(at_most(memory.out_of_tree_modules, 6)):
        text += (
            f" Start with the modules from outside the kernel's tree ({modules}): unload one at a"
            " time, and watch the figure."
        )
    if memory.page_tracers:
        return f"{text} To find the call site, {_TRACING[memory.page_tracers[0]]}."
    return text if modules else f"{text} If it keeps growing, try another kernel, and compare."


def for_huge_pages(unused: dict[int, int]) -> str:
    """Return the advice for huge pages, given the unused bytes of each size of page."""
    page = max(unused, key=unused.__getitem__, default=_USUAL_HUGE_PAGE)
    count = "vm.nr_hugepages"
    if page != _USUAL_HUGE_PAGE:
        count = f"/sys/kernel/mm/hugepages/hugepages-{page >> 10}kB/nr_hugepages"
    if unused.get(page):
        return (
            f"Lower {count}: {size(unused[page])} of the pool is unused, and nothing else can use"
            " it."
        )
    return (
        "The huge pages are in use, and nothing else can have them. Shrink their user together with"
        f" {count}, or add RAM."
    )


def for_share(share: Share, pool: Pool, setting: str | None) -> str:
    """Return how to free what one holder has."""
    holder = share.holder
    if not share.is_of_a_kind:
        who = (
            holders.named(holder)
            if holder.count
            else f"what runs in {cgroup_name(holder.cgroup, None)}"
        )
        return f"Make {who} use less, or move it to another host."
    if holder.kind == "locked":
        return (
            f"Make {holder.name or 'the program that calls mlock'} lock less of its files, or none:"
            " the kernel cannot reclaim locked pages. LimitMEMLOCK= bounds them for a unit."
        )
    if holder.kind == "protected-cache":
        return (
            f"Lower the memory.min of {cgroup_name(holder.cgroup, holder.workload)} ({setting})."
            " memory.low protects its cache too, but gives way before anything is killed."
        )
    if holder.kind == "shmem":
        is_in_pod = pool.kind == "cgroup" and pool.platform == "kubernetes"
        return POD_SHMEM if is_in_pod and not share.shmem else for_shmem(share.shmem, setting)
    if holder.kind == "hugetlb":
        return for_huge_pages(share.unused_huge_pages)
    if holder.name in _HIDDEN:
        return _HIDDEN[holder.name]
    if holder.kind == "slab" and pool.kind != "host":
        return (
            "Kernel memory counts against the limit: look for full pipes and sockets, or for very"
            " many open or cached files."
        )
    if holder.kind != "unaccounted":
        return PAGE_TABLES if holder.kind == "page-tables" else SLAB
    swapped = size(share.swapped_bytes)
    zram = f"{swapped} was swapped: if that is zram, it may be the holder (`zramctl`). "
    return (
        for_unexplained(share.searched)
        if share.searched
        else zram * bool(share.swapped_bytes) + UNSEEN
    )


def for_shmem(holder: ShmemHolder | None, setting: str | None = None) -> str:
    """Return the advice for shared memory, given its largest holder if that is known."""
    if holder is None:
        return (
            "Dropping caches does not free it. Look with `df -h -t tmpfs` and `ipcs -m`, then"
            " delete what is stale, or cap the mount with its option `size`."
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
    is_shm = holder.workload and holder.workload.qos and is_dev_shm(holder.name)
    if is_shm or EMPTY_DIR.search(holder.name or ""):
        return POD_SHMEM
    cap = f" Then cap the mount with its option {setting}." if setting else ""
    return (
        f"Files on tmpfs are RAM. Delete what is stale in {holder.name}, or move it to a disk.{cap}"
    )
