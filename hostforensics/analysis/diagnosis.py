"""What a rule is made of. CONTRIBUTING.md shows how to add one."""

import enum
from collections.abc import Iterable, Iterator
from typing import ClassVar, Literal, NamedTuple

from msgspec import Struct

from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.focus_series import Subject
from hostforensics.analysis.pools import RAM
from hostforensics.analysis.signs import Claim, Sign
from hostforensics.records.report.verdict import Severity

# What the input must hold for a rule to be asked: the host's meminfo, a recording that `collect`
# made, or the end of a wrapped command.
Need = Literal["meminfo", "recording", "command"]


class Rank(enum.IntEnum):
    """Among diagnoses of one severity, the earlier rank leads."""

    KILL = enum.auto()
    # A limit refused a request, or a program said that one had.
    REFUSAL = enum.auto()
    JOB_END = enum.auto()
    RECORDING = enum.auto()
    GPU_FAULT = enum.auto()
    STRAIN = enum.auto()
    # What keeps a GPU's memory explains why that GPU is full.
    GPU_HOLDER = enum.auto()
    GPU = enum.auto()
    HOST = enum.auto()
    CGROUP = enum.auto()
    GROWTH = enum.auto()
    NOTE = enum.auto()
    # A pasted list, which shows sizes and no shortage.
    LISTING = enum.auto()


class Words(NamedTuple):
    """A diagnosis for people. Evidence that is None or empty is left out.

    `advice` follows the sentences of its cures, and has no figure.
    """

    title: str
    evidence: Iterable[str | None]
    advice: str = ""


class Diagnosis(Struct, kw_only=True):
    """A subclass's fields are its facts. Its file's docstring is its entry in the manual."""

    # The finding ids that it can have. With several, `name` says which.
    ids: ClassVar[tuple[str, ...]]
    rank: ClassVar[Rank]
    needs: ClassVar[tuple[Need, ...]] = ()
    # The most that are shown.
    most: ClassVar[int | None] = None

    name: str | None = None
    severity: Severity = "warning"
    # What happened, and at which pool. The verdict, the culprit and the cures all follow from it.
    sign: Sign | None = None
    # For a part of the host's RAM: how much of that it is.
    ram_bytes: int = 0
    # It is from before the recording, or from a log that could not be tied to it.
    is_past: bool = False
    # With a command, it is about others, and so no part of the verdict.
    is_next_door: bool = False
    # The headline may tell it, although it is only `info` and claims nothing.
    is_news: bool = False

    @property
    def id(self) -> str:
        """The id of its finding."""
        return self.name or self.ids[0]

    @property
    def claim(self) -> Claim | None:
        """Which limit it says ran out."""
        return self.sign.claim if self.sign else None

    @classmethod
    def find(cls, measures: Measures) -> "Iterator[Diagnosis]":
        """Yield what this rule finds. All its thresholds and decisions are here."""
        raise NotImplementedError

    def words(self) -> Words:
        """Put the facts into words."""
        raise NotImplementedError

    def subject(self) -> Subject | None:
        """Return the memory that the page's first chart shows, if this is the verdict."""
        pool = self.sign.pool if self.sign else None
        if self.rank == Rank.HOST or (pool and pool.kind == "host"):
            return Subject(None)
        return Subject(pool.name) if pool and pool.name and pool.kind in RAM else None

    def parts(self) -> Iterable[tuple[float, float]]:
        """Return each part that it gives as a share, with its whole, for the final check."""
        return ()
