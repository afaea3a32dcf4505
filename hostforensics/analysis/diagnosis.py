"""What a rule is made of. CONTRIBUTING.md shows how to add one."""

import enum
from collections.abc import Iterable, Iterator
from typing import ClassVar, Literal, NamedTuple

from msgspec import Struct

from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.focus_series import Subject
from hostforensics.records.report.verdict import Certainty, RanOut, Severity

# What the input must hold for a rule to be asked: the host's meminfo, a recording that `collect`
# made, or the end of a wrapped command.
Need = Literal["meminfo", "recording", "command"]
# The scope of a diagnosis about the host's RAM. Any other scope is a cgroup's path.
HOST = "host"


class Rank(enum.IntEnum):
    """Among diagnoses of one severity, the earlier rank leads."""

    KILL = enum.auto()
    # A limit refused a request, or a program said that one had.
    REFUSAL = enum.auto()
    JOB_END = enum.auto()
    RECORDING = enum.auto()
    GPU_FAULT = enum.auto()
    STRAIN = enum.auto()
    GPU = enum.auto()
    HOST = enum.auto()
    CGROUP = enum.auto()
    GROWTH = enum.auto()
    NOTE = enum.auto()


class RefusalWeight(enum.IntEnum):
    """The weights within `Rank.REFUSAL`. The more a sign explains, the later it is here."""

    BARE_SIGKILL = 0
    MENTION_OF_A_KILL = enum.auto()
    NAMED_SIGKILL = enum.auto()
    RECORDER_SAW_ROOM = enum.auto()
    REFUSED_REQUEST = enum.auto()
    RECORDER_SAW_SHORTAGE = enum.auto()
    # A program's word on the limit that it met, such as its own heap.
    NAMED_LIMIT = enum.auto()
    # A refused quota makes the program report a full device too.
    GPU_QUOTA = enum.auto()
    RECORDED_LIMIT = enum.auto()
    # A kill ends the story, and the cure for a full heap would only hasten the next one.
    OOM_KILL_AT_UNKNOWN_LIMIT = enum.auto()
    KILL_AT_NAMED_LIMIT = enum.auto()
    OOM_KILL_AT_KNOWN_LIMIT = enum.auto()


class Claim(NamedTuple):
    """Which limit ran out, by one diagnosis. Only `unknown` has no certainty."""

    ran_out: RanOut
    certainty: Certainty | None


UNKNOWN = Claim("unknown", None)


class Words(NamedTuple):
    """A diagnosis for people. Evidence that is None or empty is left out."""

    title: str
    evidence: Iterable[str | None]
    advice: str
    snippet: str | None = None


class Diagnosis(Struct, kw_only=True):
    """A subclass's fields are its facts. Its file's docstring is its entry in the manual."""

    # The finding ids that it can have. With several, `name` says which.
    ids: ClassVar[tuple[str, ...]]
    rank: ClassVar[Rank]
    needs: ClassVar[tuple[Need, ...]] = ()
    # It is dropped if a diagnosis of an earlier rank has the same scope, and so says more.
    gives_way: ClassVar[bool] = False
    # The most that are shown, the heaviest first.
    most: ClassVar[int | None] = None

    name: str | None = None
    severity: Severity = "warning"
    claim: Claim | None = None
    scope: str | None = None
    # Within a rank, the heavier leads.
    weight: float = 0
    # With a command, it is about others, and so no part of the verdict.
    is_next_door: bool = False
    # The headline may tell it, although it is only `info` and claims nothing.
    is_news: bool = False

    @property
    def id(self) -> str:
        """The id of its finding."""
        return self.name or self.ids[0]

    @classmethod
    def find(cls, measures: Measures) -> "Iterator[Diagnosis]":
        """Yield what this rule finds. All its thresholds and decisions are here."""
        raise NotImplementedError

    def words(self) -> Words:
        """Put the facts into words."""
        raise NotImplementedError

    def subject(self) -> Subject | None:
        """Return the memory that the page's first chart shows, if this is the verdict."""
        if self.scope == HOST or self.rank == Rank.HOST:
            return Subject(None)
        return Subject(self.scope) if self.scope else None

    def parts(self) -> Iterable[tuple[float, float]]:
        """Return each part that it gives as a share, with its whole, for the final check."""
        return ()
