"""Where the memory went: the host's ledger, its cgroups, tmpfs and swap, and what grew."""

from typing import Literal

from msgspec import Struct

from hostforensics.records.report.verdict import Certainty, RanOut
from hostforensics.records.session import PageTracer
from hostforensics.records.workload import Workload

Buckets = dict[str, int | None]


class HiddenHolder(Struct):
    """A part of a `bucket` that no process shows. `overlaps` qualifies its size."""

    name: str
    bytes: int
    cgroup: str | None = None
    pid: int | None = None
    process: str | None = None
    certainty: Certainty = "measured"
    overlaps: str | None = None
    workload: Workload | None = None
    bucket: str = "unaccounted"


class ShmemHolder(Struct):
    """A part of Shmem. `deleted_open` lists files that are already inside a tmpfs's bytes."""

    kind: str
    name: str | None
    bytes: int
    pid: int | None = None
    process: str | None = None
    abandoned: bool = False
    deleted_open: "list[ShmemHolder]" = []
    workload: Workload | None = None


class Part(Struct):
    """A part of a bucket, such as a slab cache or a process's page tables."""

    name: str
    bytes: int
    meaning: str | None = None
    pid: int | None = None


class Memory(Struct):
    """The host at the poll with the least available memory."""

    total_bytes: int
    buckets: Buckets
    time: str | None = None
    seconds: float | None = None
    available_bytes: int | None = None
    unaccounted_holders: list[HiddenHolder] = []
    unexplained_bytes: int | None = None
    shmem_holders: list[ShmemHolder] = []
    shmem_unexplained_bytes: int | None = None
    # Anonymous memory by process name. Pages that forked processes share count once.
    anon_by_name: list[Part] = []
    slab_caches: list[Part] = []
    page_tables: list[Part] = []
    allocation_sites: list[Part] = []
    hugetlb_unused_bytes: int | None = None
    dying_cgroups: int | None = None
    # The holders inside vmalloc, slab and per-CPU memory. The callers have the rest of vmalloc.
    kernel_holders: list[HiddenHolder] = []
    vmalloc_callers: list[Part] = []
    # Leads for what is unexplained. `page_tracers` is null without the kernel's configuration.
    out_of_tree_modules: list[str] = []
    page_tracers: list[PageTracer] | None = None

    @property
    def hidden_holders(self) -> list[HiddenHolder]:
        """The holders of all buckets, less those for which only an upper bound is known."""
        measured = (each for each in self.kernel_holders if each.certainty == "measured")
        return [*self.unaccounted_holders, *measured]

    @property
    def unknown_bytes(self) -> int:
        """The RAM in no bucket. An incomplete meminfo has no `unaccounted` to take it."""
        if self.buckets["unaccounted"] is not None:
            return 0
        return max(self.total_bytes - sum(filter(None, self.buckets.values())), 0)


class Cgroup(Struct):
    """A cgroup with its descendants. `limit_bytes` is the lowest limit on it or above it."""

    path: str
    peak_bytes: int
    limit_bytes: int | None
    owner: str | None = None
    own_limit_bytes: int | None = None
    # The ledger, at the poll where the most could not be reclaimed.
    usage_bytes: int | None = None
    buckets: Buckets = {}
    swap_bytes: int | None = None
    limit_hits: int | None = None
    oom_kills: int | None = None
    workload: Workload | None = None
    # The most that `kubectl top` would have shown, and the most that could not be reclaimed.
    working_set_bytes: int | None = None
    unreclaimable_bytes: int | None = None
    # A pod's or its container's. One that is not exact is worked out from an oom_score_adj.
    request_bytes: int | None = None
    request_is_exact: bool | None = None


class Tmpfs(Struct):
    """A memory file system."""

    path: str
    peak_used_bytes: int
    size_bytes: int
    pid: int | None = None
    workload: Workload | None = None


class Swap(Struct):
    """A swap area, or zswap. `ram_bytes` is what its compressed data takes."""

    name: str
    size_bytes: int | None
    peak_used_bytes: int | None
    ram_bytes: int | None = None


class Growth(Struct):
    """Something that ended larger than it began. Only steady growth has a rate."""

    kind: Literal["bucket", "process", "cgroup"]
    name: str
    shape: Literal["steady", "step", "plateau", "sawtooth"]
    grew_bytes: int
    pid: int | None = None
    bytes_per_second: int | None = None
    seconds_until_full: int | None = None
    workload: Workload | None = None
    # For how long it grew, and the limit that it reaches first at that rate.
    seconds: float | None = None
    nearest_limit: RanOut | None = None
