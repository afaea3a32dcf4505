"""One poll of the host."""

from typing import NamedTuple

from hostforensics.records.base import Count, Item, Record
from hostforensics.records.text_kinds import CgroupPath, ProcessName, SwapArea, Word


class Process(Item):
    """Who a process is. `id` is unique in a recording, even where a pid is reused."""

    id: Count
    pid: Count
    name: ProcessName
    ppid: Count | None = None
    uid: Count | None = None
    start_ticks: Count | None = None
    state: Word | None = None
    cgroup: CgroupPath | None = None
    oom_score_adj: Count | None = None
    in_job: bool = False
    in_job_cgroup: bool = False


class Usage(NamedTuple):
    """A process's memory. Before Linux 4.5, `file_bytes` includes shared memory."""

    id: Count
    anon_bytes: Count
    file_bytes: Count
    shmem_bytes: Count | None
    swap_bytes: Count | None
    hwm_bytes: Count | None


class Cgroup(Item):
    """A memory cgroup. `stat` holds only the keys that changed since its last sample."""

    path: CgroupPath
    usage_bytes: Count
    peak_bytes: Count | None = None
    limit_bytes: Count | None = None
    high_bytes: Count | None = None
    swap_bytes: Count | None = None
    swap_limit_bytes: Count | None = None
    events: dict[Word, Count] = {}
    pressure: dict[Word, Count] = {}
    stat: dict[Word, Count] = {}
    # memory.min, below which the kernel reclaims nothing. It is read only where there is cache.
    min_bytes: Count | None = None


class SwapDevice(Item):
    """A swap area. A swap file's path is private, so files are numbered."""

    name: SwapArea
    size_bytes: Count
    used_bytes: Count


class Compressed(Item):
    """A zram device or the zswap pool: what it stores, and the RAM that this takes."""

    name: Word
    stored_bytes: Count | None = None
    ram_bytes: Count | None = None


class Poll(Record, tag="poll"):
    """Host counters in full. Processes and cgroups appear when they change, or all if `full`."""

    n: Count
    full: bool = False
    # Bytes, except for the HugePages_ counts.
    meminfo: dict[Word, Count] = {}
    vmstat: dict[Word, Count] = {}
    per_cpu_free_bytes: Count | None = None
    runnable: Count | None = None
    # Microseconds stalled since boot, such as "memory_full".
    pressure: dict[Word, Count] = {}
    swap: list[SwapDevice] = []
    compressed: list[Compressed] = []
    processes: list[Process] = []
    usage: list[Usage] = []
    exited: list[Count] = []
    cgroups: list[Cgroup] = []
    removed_cgroups: list[CgroupPath] = []
    # The polls just before this one that thinning left out.
    skipped: Count = 0
