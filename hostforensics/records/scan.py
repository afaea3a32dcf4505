"""What the costly scans find. The parts of one scan share their `t`."""

from typing import Literal

from hostforensics.records.base import Count, Item, Record
from hostforensics.records.text_kinds import CodeName, JobFile, MountPoint, Word


class TmpfsMount(Item):
    """A memory file system. `pid` is a process that sees it, if the recorder itself does not."""

    device: Count
    path: MountPoint
    used_bytes: Count
    size_bytes: Count
    pid: Count | None = None


class TmpfsScan(Record, tag="tmpfs"):
    """Each memory file system once, and the host's Shmem at that moment."""

    mounts: list[TmpfsMount]
    shmem_bytes: Count | None = None


class SlabCache(Item):
    """A row of /proc/slabinfo."""

    name: Word
    bytes: Count
    objects: Count


class HugePagePool(Item):
    """The huge pages of one size. `promised` ones are free, but set aside for a mapping."""

    page_bytes: Count
    total: Count
    free: Count
    promised: Count


class Segment(Item):
    """A SysV shared memory segment."""

    id: Count
    rss_bytes: Count
    attached: Count
    creator_pid: Count
    uid: Count


class VmallocCaller(Item):
    """The pages that one function of the kernel, or of a module, has taken with vmalloc."""

    bytes: Count
    function: CodeName | None = None
    module: CodeName | None = None
    is_bpf_map: bool = False


class KernelScan(Record, tag="kernel_scan"):
    """Memory that the kernel or a driver reports outside meminfo."""

    # Bytes by source, such as "tcp" or "zfs_arc". A source that is absent is left out.
    gauges: dict[Word, Count] = {}
    slabs: list[SlabCache] = []
    huge_pages: list[HugePagePool] = []
    segments: list[Segment] = []
    allocation_bytes: dict[Word, Count] = {}
    dying_cgroups: Count | None = None
    vmalloc: list[VmallocCaller] = []
    out_of_tree_modules: list[CodeName] = []
    # NVIDIA's driver keeps the pages that its programs free.
    has_nvidia_pools: bool = False


class ProcessDetail(Item):
    """Figures that are too costly, or too rarely of use, to read on every poll."""

    pid: Count
    rss_bytes: Count
    pss_bytes: Count | None = None
    page_table_bytes: Count | None = None
    pinned_bytes: Count | None = None


class ProcessScan(Record, tag="process_scan"):
    """Details of the processes that are largest by memory, page tables or pinned pages."""

    processes: list[ProcessDetail]


class SharedObject(Item):
    """Shared memory that a process holds. `name` is kept only for the job's own processes."""

    kind: Literal["memfd", "shared-anonymous", "sysv", "deleted", "hugetlb"]
    bytes: Count
    pid: Count
    device: Count
    inode: Count
    name: JobFile | None = None


BpfBucket = Literal["vmalloc", "slab_unreclaimable", "percpu", "unaccounted"]


class BpfMaps(Item):
    """What BPF maps take of one bucket of the ledger."""

    bucket: BpfBucket
    bytes: Count
    is_at_most: bool = False


class OpenCounts(Item):
    """A process's descriptors by type. One that several processes share counts for the first."""

    pid: Count
    pipes: Count = 0
    unix_sockets: Count = 0
    other_sockets: Count = 0
    dma_buf_bytes: Count = 0
    nvidia_devices: list[Word] = []
    bpf_maps: list[BpfMaps] = []


class DescriptorScan(Record, tag="descriptor_scan"):
    """What processes hold open or mapped, and how much of the host the scan covered."""

    counts: list[OpenCounts]
    objects: list[SharedObject]
    processes: Count
    processes_read: Count
    processes_denied: Count
    descriptors_read: Count
