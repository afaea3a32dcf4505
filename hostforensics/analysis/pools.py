"""What can run out, and who fills it. A paste is a pool that was seen once."""

import dataclasses
from typing import Literal, NamedTuple

from hostforensics.analysis.measures.job_steps import Parallel
from hostforensics.analysis.measures.leaks import Leak
from hostforensics.analysis.measures.pod_usage import Use
from hostforensics.records.report.kills import Holder
from hostforensics.records.report.memory import Memory, ShmemHolder
from hostforensics.records.report.verdict import Certainty, RanOut
from hostforensics.records.workload import Workload

# The kinds of `ran_out`, and the limits that a report counts under one of those: a cgroup's
# memory.high, `ulimit -d`, `ulimit -u`, and `--fail-above`.
Limit = RanOut | Literal["high", "data", "user-tasks", "budget"]
RAM: tuple[Limit, ...] = ("host", "cgroup", "high")
_REPORTED_AS: dict[Limit, RanOut | None] = {
    "high": "cgroup",
    "data": "address-space",
    "user-tasks": "tasks",
    "budget": None,
}


class Unmet(NamedTuple):
    """What a holder was still to take: pages that it had asked for, or that its fork shared."""

    why: Literal["asked", "copies"]
    bytes: int


@dataclasses.dataclass
class Share:
    """One holder's part of a pool. `steady_bytes` is what it had held without harm, if known."""

    holder: Holder
    steady_bytes: int | None = None
    leak: Leak | None = None
    workers: Parallel | None = None
    unmet: Unmet | None = None
    # Its size rests on a fit of the pages that its processes share.
    is_estimated: bool = False
    # For shared memory, the part that is most of it. For huge pages, the unused bytes by size.
    shmem: ShmemHolder | None = None
    unused_huge_pages: dict[int, int] = dataclasses.field(default_factory=dict)
    # For memory in no counter: the poll at which its holder was looked for, and what was in swap.
    searched: Memory | None = None
    swapped_bytes: int | None = None

    @classmethod
    def of_process(
        cls, name: str, cgroup: str | None, count: int, certainty: Certainty, pid: int | None = None
    ) -> "Share":
        """Return the share of one process that holds `count` bytes."""
        return cls(Holder("process", name, cgroup, count, certainty, 1, pid))

    @property
    def bytes(self) -> int:
        """Its RAM, and its swap where that ran out too."""
        return self.holder.bytes + (self.holder.swap_bytes or 0)

    @property
    def is_of_a_kind(self) -> bool:
        """Whether it is a kind of memory, such as a tmpfs or slab, and not that of processes."""
        return not (self.holder.count or self.holder.kind == "cgroup")

    @property
    def is_mount(self) -> bool:
        """Whether it is files in a tmpfs that an option of the mount can bound."""
        shmem = self.shmem
        is_open = shmem and shmem.deleted_open and shmem.pid == shmem.deleted_open[0].pid
        return bool(shmem and shmem.kind == "tmpfs" and not (is_open or shmem.workload))

    @property
    def grew_bytes(self) -> int:
        """How far it rose above its steady size. It is 0 without a history."""
        return 0 if self.steady_bytes is None else max(self.bytes - self.steady_bytes, 0)


@dataclasses.dataclass
class Pool:
    """Something that can run out, with its size, its use and who fills it.

    `name` is the cgroup, the mount, the device or the process. `used` cannot be reclaimed. Both
    figures are bytes, unless it `is_counted`.
    """

    kind: Limit
    name: str | None = None
    size: int | None = None
    used: int | None = None
    # Its key in the table of settings, and the container whose manifest sets it.
    platform: str | None = None
    workload: Workload | None = None
    _: dataclasses.KW_ONLY
    # The largest first, and the most that somebody out of view may have held.
    shares: list[Share] = dataclasses.field(default_factory=list)
    unseen_bytes: float = 0
    # What bystanders had held whom the same shortage had already killed. They will need it again.
    displaced_bytes: int = 0
    # Its anonymous memory that is in transparent huge pages.
    huge_bytes: int = 0
    # The pool that this one draws on, and that has to have room for it to be raised.
    outer: "Pool | None" = None
    # It was lowered below what was in use, from this size if that is known.
    is_lowered: bool = False
    earlier_size: int | None = None
    # The part of a pod's limit that is its other containers'.
    others_bytes: int = 0
    # On a Kubernetes node, the containers that used more than their request.
    over_request: list[Use] = dataclasses.field(default_factory=list)
    # The size that the input itself shows to be needed, or to have been meant.
    wanted: int | None = None
    # No setting moves it.
    is_fixed: bool = False

    @property
    def key(self) -> tuple[RanOut | None, str | None]:
        """What two signs at one pool have in common."""
        return self.ran_out, self.name

    @property
    def ran_out(self) -> RanOut | None:
        """Its kind as a report gives it."""
        return _REPORTED_AS.get(self.kind, self.kind)  # type: ignore[arg-type]

    @property
    def is_counted(self) -> bool:
        """Whether its figures are counts, and not bytes."""
        return self.ran_out in ("tasks", "mappings")

    @property
    def room(self) -> int | None:
        """What was left of it."""
        return None if self.size is None or self.used is None else max(self.size - self.used, 0)
