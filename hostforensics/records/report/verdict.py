"""What the report concludes, and what it could not measure."""

from typing import Literal

from msgspec import Struct

from hostforensics.records.workload import Workload

Severity = Literal["critical", "warning", "info"]
Certainty = Literal["measured", "likely"]
RanOut = Literal[
    "host", "cgroup", "heap", "address-space", "commit", "shm", "gpu", "tasks", "mappings",
    "nothing", "unknown",
]  # fmt: skip
Reason = Literal["largest", "grew", "protected"]
Action = Literal["raise", "set-limit", "cap", "fewer-workers", "fix-leak", "free", "inspect"]


def is_a_limit(ran_out: RanOut) -> bool:
    """Say whether something is said to have run out."""
    return ran_out not in ("nothing", "unknown")


class Culprit(Struct):
    """Who is at fault. `kind` is that of a kill's holder, and is the name too where it has none."""

    name: str
    cgroup: str | None
    bytes: int
    reason: Reason
    kind: str
    certainty: Certainty
    count: int | None = None
    pid: int | None = None
    grew_bytes: int | None = None
    workload: Workload | None = None


class Verdict(Struct):
    """Which limit ran out, how sure that is, and the id of the finding that the headline tells.

    With a command, it is about that command. Only `unknown` has no certainty.
    """

    ran_out: RanOut
    certainty: Certainty | None
    finding: str | None
    # It is null if nobody stands out.
    culprit: Culprit | None = None


class Cure(Struct):
    """One thing to do. `target` is a process's name, a cgroup, a mount or a device.

    `bytes` is the size to set, and `setting` is the line to paste.
    """

    action: Action
    ran_out: RanOut | None
    target: str | None
    bytes: int | None
    workers: int | None
    setting: str | None
    advice: str
    # The id of the first finding that calls for it. The limit for a healthy job has none.
    finding: str | None = None
    # Nothing in the input shows the need, so the figure is a first try.
    is_guess: bool = False
    # How long the higher limit would last against a leak.
    lasts_seconds: int | None = None
    # The runtime's heap that has to be set with this limit.
    heap_bytes: int | None = None
    snippet: str | None = None


class FixStep(Struct):
    """One step of the advice, with its setting apart as lines to `paste`."""

    text: str
    paste: str | None = None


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
