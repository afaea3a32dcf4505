"""Limits that refuse a request, and what programs said when they met one."""

from msgspec import Struct

from hostforensics.records.report.kills import Holder
from hostforensics.records.report.verdict import RanOut
from hostforensics.records.workload import Workload


class Limit(Struct):
    """The limit that the verdict is about, in words, and what filled it.

    `allowed` and `used` are bytes, unless it `is_counted`. `holders` are the largest few, and
    always include the culprit.
    """

    name: str
    allowed: int | None
    used: int | None
    is_counted: bool = False
    holders: list[Holder] = []


class Failure(Struct):
    """What a program said when it ran out, other than a kill in `kills`. Echoes are merged.

    `name` is the process, container or unit that it was said of. The sizes are those of the memory
    that ran out, where the text gives them.
    """

    reporter: str
    name: str | None
    ran_out: RanOut
    requested_bytes: int | None
    used_bytes: int | None
    limit_bytes: int | None
    workload: Workload | None = None
    # On a GPU: what was free, what the program had reserved but not used, and its own cap.
    free_bytes: int | None = None
    cached_bytes: int | None = None
    allowed_bytes: int | None = None


class RefusingLimit(Struct):
    """A limit that refuses requests, and the most of it that the job was seen to use.

    `kind` is address-space, data, commit or tmpfs, whose figures are bytes; or user-tasks,
    cgroup-tasks or mappings, whose figures are counts. `name` is the process that came nearest, and
    `path` the cgroup or the mount point. `refusals` is given where the kernel counts or logs them.
    """

    kind: str
    allowed: int
    peak_used: int | None
    name: str | None = None
    path: str | None = None
    refusals: int | None = None
