"""The facts that rules establish about a kill, a strain or a heap, for the wording to tell."""

import dataclasses
from typing import Literal, NamedTuple

from hostforensics.analysis.diagnosis import Claim
from hostforensics.analysis.measures.focus_series import Subject
from hostforensics.analysis.measures.kills.case import Case
from hostforensics.analysis.measures.kills.history import Grower
from hostforensics.analysis.measures.kills.tally import Family
from hostforensics.analysis.measures.pod_usage import Request, Use
from hostforensics.analysis.measures.pressure import Stall
from hostforensics.analysis.measures.room import Room
from hostforensics.records.report.job import Sizing
from hostforensics.records.report.kills import Holder, Kill
from hostforensics.records.report.memory import Memory, ShmemHolder
from hostforensics.records.workload import DescribedPod, Workload

# How the victim stands to the memory that ran out.
Role = Literal["holder", "among-holders", "grower", "bystander", "unknown"]
# Why no holder is named: too much was idle, or too much is not in the input.
Doubt = Literal["idle", "unseen"]


class WorkerNeed(NamedTuple):
    """So many workers `ran`. Each takes up to `bytes`, unless that is only their size so far."""

    name: str
    ran: int
    bytes: int
    are_threads: bool = False
    is_size_so_far: bool = False


class Resources(NamedTuple):
    """The memory request and limit to give a container."""

    workload: Workload | None
    request_bytes: int
    limit_bytes: int


@dataclasses.dataclass
class PodFacts:
    """A kill on Kubernetes. `request` and `resources` are the victim's."""

    described: DescribedPod | None
    request: Request | None = None
    resources: Resources | None = None
    # Where all pods competed: the containers that were over their request, and the holder's.
    over: list[Use] = dataclasses.field(default_factory=list)
    holder: Use | None = None
    is_holder_within_request: bool = False


@dataclasses.dataclass
class JudgedKill:
    """`kill` is as the report shows it, but without its sentences."""

    kill: Kill
    case: Case
    claim: Claim
    role: Role = "unknown"
    doubt: Doubt | None = None
    # The victim is so much smaller than the holder that the holder is the story.
    is_small_victim: bool = False
    # Halving the victim would free less than a quarter of what the holder has.
    is_minor_victim: bool = False
    # It has no report of its own, and takes its cause from the one just before it.
    follows_report: bool = False
    # Anonymous pages that no task in a whole table maps.
    unmapped_bytes: int = 0
    # Families whose rows add up to far more than they held.
    sharers: list[Family] = dataclasses.field(default_factory=list)
    # The host at the poll before, where that can name a holder that no row shows.
    memory: Memory | None = None
    # The kind of memory that was the cause, if the holder leads only through its swap.
    ram_holder: Holder | None = None
    # Who grew, if the holder did not.
    grower: Grower | None = None
    # The limit was lowered below what was in use, from this size if that is known.
    was_lowered: bool = False
    earlier_limit_bytes: int | None = None
    # What the recorder itself took of the limit, if that is enough to matter.
    our_bytes: int = 0
    # For the advice: a cap on the holder, the workers that fit under it, and a higher limit.
    cap_bytes: int | None = None
    workers_that_fit: int | None = None
    workers: WorkerNeed | None = None
    higher_limit_bytes: int | None = None
    # The unused bytes in each pool of huge pages, by page size.
    huge_pages: dict[int, int] = dataclasses.field(default_factory=dict)
    # The part of Shmem that was the holder.
    shmem: ShmemHolder | None = None
    pod: PodFacts | None = None
    # What sets the limit that was reached, or else the victim's.
    platform: str | None = None


StrainKind = Literal["throttled", "thrashing", "swapping", "stalled", "full"]


class Strain(NamedTuple):
    """`cgroup` is None for the host, and for a limit that is out of view."""

    kind: StrainKind
    claim: Claim
    cgroup: str | None
    limit_bytes: int | None
    stall: Stall | None
    holder: Holder | None
    # None if it cannot be told whether the job was under that limit.
    is_of_job: bool | None = True
    swapped_out_bytes: int = 0
    available_bytes: int | None = None
    is_high: bool = False
    higher_limit_bytes: int | None = None
    workload: Workload | None = None
    platform: str | None = None
    # The poll at which the holder had its bytes.
    poll: int | None = None

    @property
    def subject(self) -> Subject | None:
        """The memory that was strained, if it is in view."""
        return Subject(self.cgroup, self.holder, poll=self.poll) if self.limit_bytes else None


class HeapRoom(NamedTuple):
    """`larger_bytes` is a heap to try, if the size of this one is known and there is room."""

    room: Room
    is_full: bool
    heap_bytes: int | None
    larger_bytes: int | None


@dataclasses.dataclass
class Sized:
    """`sizing` is as the report shows it, but without its sentences."""

    sizing: Sizing
    platform: str | None
    was_cut_short: bool = False
    # The limit is higher only because a runtime takes a share of it for its heap. These are the
    # runtime, the heap that it needs, and the limit that is enough once that heap is set.
    own_heap: tuple[str, int, int] | None = None
    # It mapped more of files than the limit leaves room for.
    maps_data: bool = False
    # What to add for the recorder, which shared the job's cgroup.
    recorder_bytes: int | None = None
    # The container that the job ran in, if it ran in one that has a name.
    workload: Workload | None = None
