"""What the report concludes, and what it could not measure."""

from typing import Literal

from msgspec import Struct

Severity = Literal["critical", "warning", "info"]
Certainty = Literal["measured", "likely"]
RanOut = Literal[
    "host", "cgroup", "heap", "address-space", "commit", "shm", "gpu", "tasks", "mappings",
    "nothing", "unknown",
]  # fmt: skip


class Verdict(Struct):
    """Which limit ran out, how sure that is, and the id of the finding that the headline tells.

    With a command, it is about that command. Only `unknown` has no certainty.
    """

    ran_out: RanOut
    certainty: Certainty | None
    finding: str | None


class Finding(Struct):
    """One conclusion, what it rests on, and what to do about it.

    `snippet` has lines to paste for the advice: entries of a pod's `containers`, in YAML.
    """

    id: str
    severity: Severity
    title: str
    evidence: list[str]
    advice: str
    snippet: str | None = None


class NotMeasured(Struct):
    """Something that the input does not show, and what would allow it."""

    what: str
    why: str
    remedy: str | None = None
