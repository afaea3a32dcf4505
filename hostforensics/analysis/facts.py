"""The facts that rules establish about a kill or a strain, for the wording to tell."""

import dataclasses
from typing import Literal, NamedTuple

from hostforensics.analysis import culprit
from hostforensics.analysis.culprit import Blame
from hostforensics.analysis.measures.focus_series import Subject
from hostforensics.analysis.measures.kills.case import KillCase
from hostforensics.analysis.measures.kills.tally import Family
from hostforensics.analysis.measures.pod_usage import Request, Use
from hostforensics.analysis.measures.pressure import Stall
from hostforensics.analysis.pools import Pool, Share
from hostforensics.analysis.signs import Claim
from hostforensics.records.report.kills import Holder, Kill
from hostforensics.records.workload import DescribedPod

# How the victim stands to the memory that ran out.
Role = Literal["holder", "among-holders", "bystander", "unknown"]
# Why no holder is named: too much was idle, or too much is not in the input.
NoHolderReason = Literal["idle", "unseen"]


@dataclasses.dataclass
class PodFacts:
    """A kill on Kubernetes. `request` is the victim's."""

    described: DescribedPod | None
    request: Request | None = None
    # Where all pods competed: the containers that were over their request, and the holder's.
    over: list[Use] = dataclasses.field(default_factory=list)
    holder: Use | None = None
    is_holder_within_request: bool = False
    # The holder's and the victim's, where they were not within their request.
    at_fault: list[Use] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class JudgedKill:
    """A kill, with its verdict and the victim's role in it.

    `kill` is as the report shows it, but without its sentences.
    """

    kill: Kill
    case: KillCase
    claim: Claim
    role: Role = "unknown"
    doubt: NoHolderReason | None = None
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
    # The kind of memory that was the cause, if the holder leads only through its swap.
    ram_holder: Holder | None = None
    # For the kill that tells an incident: the culprit, and the largest holders.
    blame: Blame | None = None
    largest: list[Share] = dataclasses.field(default_factory=list)
    # What a cgroup held, which is above its limit if that had just been lowered.
    held_bytes: int = 0
    # The limit was lowered below what was in use, from this size if that is known.
    was_lowered: bool = False
    earlier_limit_bytes: int | None = None
    # What the recorder itself took of the limit, if that is enough to matter.
    our_bytes: int = 0
    # The host's free swap, if there was enough of it to matter.
    unusable_swap_bytes: int = 0
    pod: PodFacts | None = None
    # What sets the limit that was reached, or else the victim's.
    platform: str | None = None


StrainKind = Literal["throttled", "thrashing", "swapping", "stalled", "full"]


class Strain(NamedTuple):
    """Thrashing, swapping or throttling at a limit.

    `pool` has no size if its limit is out of view. `poll` is the one that shows its shares.
    """

    kind: StrainKind
    claim: Claim
    pool: Pool
    stall: Stall | None
    # None if it cannot be told whether the job was under that limit.
    is_of_job: bool | None = True
    swapped_out_bytes: int = 0
    available_bytes: int | None = None
    poll: int | None = None

    @property
    def holder(self) -> Holder | None:
        """The culprit, if one stands out."""
        blame = culprit.of(self.pool)
        return blame.share.holder if blame else None

    @property
    def subject(self) -> Subject | None:
        """The memory that was strained, if it is in view."""
        return Subject(self.pool.name, self.holder, poll=self.poll) if self.pool.size else None
