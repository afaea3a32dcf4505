"""What happened at a pool, and how sure that is."""

import dataclasses
import enum
from typing import NamedTuple

from hostforensics.analysis.pools import Pool
from hostforensics.records.report.kills import Victim
from hostforensics.records.report.verdict import Certainty, RanOut, is_a_limit


class Claim(NamedTuple):
    """Which limit ran out, by one sign. Only `unknown` has no certainty."""

    ran_out: RanOut
    certainty: Certainty | None

    @property
    def names_a_limit(self) -> bool:
        """Whether something is said to have run out."""
        return is_a_limit(self.ran_out)


UNKNOWN = Claim("unknown", None)


class Event(enum.IntEnum):
    """The gravest first."""

    # The OOM killer, a watchdog or a platform ended a process for memory.
    KILLED = enum.auto()
    REFUSED = enum.auto()
    # A process ended, and nothing in that itself shows why.
    ENDED = enum.auto()
    STALLED = enum.auto()
    # It stalled work too briefly to call for a cure.
    SLOWED = enum.auto()
    CAME_NEAR = enum.auto()
    GREW = enum.auto()
    HAD_ROOM = enum.auto()


@dataclasses.dataclass
class Sign:
    """What happened at a pool, and how sure that is.

    Without a `claim` it is no part of the verdict. Without a `pool` it fits several.
    """

    event: Event
    claim: Claim | None
    pool: Pool | None = None
    # Seconds into the recording.
    t: float | None = None
    victim: Victim | None = None
    # It befell the job, or the pod that kubectl's output describes.
    is_asked_about: bool = False
