"""The report's kills: who died, who asked for memory, and who held it."""

from typing import Literal

from msgspec import Struct

from hostforensics.records.oom import Killer, Scope
from hostforensics.records.report.memory import Buckets
from hostforensics.records.report.verdict import Certainty
from hostforensics.records.workload import Workload

Cause = Literal[
    "process", "many-processes", "shmem", "slab", "hugetlb", "page-tables", "unaccounted",
    "cgroup-limit", "node-limit", "fragmentation", "manual", "unknown",
]  # fmt: skip
# Which of a Kubernetes node's limits was reached. `kubepods` is that of all its pods together.
Level = Literal["container", "pod", "kubepods", "node"]


class Victim(Struct):
    """Who died."""

    pid: int | None
    name: str | None
    anon_rss_bytes: int | None
    cgroup: str | None
    oom_score_adj: int | None
    rss_bytes: int | None = None
    uid: int | None = None
    in_job: bool | None = None
    workload: Workload | None = None


class Trigger(Struct):
    """The thread whose request for memory failed. It need not hold much."""

    name: str
    cpuset: str | None
    pid: int | None = None
    order: int | None = None


class Holder(Struct):
    """Who really held the most: `process`, `processes`, `cgroup`, or a kind of memory.

    Beside the kinds that can be a `cause`, those are `locked` files and `protected-cache`. A
    `cgroup` has no `count` if its processes were out of view.
    """

    kind: str
    name: str | None
    cgroup: str | None
    bytes: int
    certainty: Certainty
    count: int | None = None
    pid: int | None = None
    in_job: bool | None = None
    # What it had in swap besides, if swap had run out too.
    swap_bytes: int | None = None
    workload: Workload | None = None


class TasksByName(Struct):
    """The rows of one name. `held_bytes` counts the pages that they share once."""

    name: str
    count: int
    rss_bytes: int
    held_bytes: int | None = None


class TasksByUser(Struct):
    """The rows of one user."""

    uid: int
    count: int
    rss_bytes: int


class TasksByCgroup(Struct):
    """The rows of one cgroup. It is null for rows that the recording never saw."""

    cgroup: str | None
    count: int
    rss_bytes: int
    workload: Workload | None = None


class Tasks(Struct):
    """The kernel's task table. The sums are plain, so a shared page counts once for each row."""

    count: int
    rss_bytes: int
    complete: bool
    by_name: list[TasksByName]
    by_user: list[TasksByUser]
    by_cgroup: list[TasksByCgroup] | None


class Kill(Struct, kw_only=True):
    """One death. It is `likely` when only counters, or a line before or after it, show it."""

    time: str | None
    host: str | None
    incident: int
    killer: Killer
    scope: Scope
    limited_cgroup: str | None
    page_size: int | None
    cause: Cause
    victim: Victim
    trigger: Trigger | None
    holder: Holder | None
    tasks: Tasks | None
    certainty: Certainty = "measured"
    summary: str = ""
    # The time as the log gives it, which may have no year or be an uptime.
    logged_time: str | None = None
    # Its place in the recording. Both are null for a kill that belongs to no recording.
    seconds: float | None = None
    earlier: bool | None = None
    page_size_assumed: bool = False
    # The RAM or the limit that ran out, and the ledger of it.
    total_bytes: int | None = None
    buckets: Buckets | None = None
    why_request_failed: str | None = None
    why_this_victim: str | None = None
    evidence: list[str] = []
    level: Level | None = None
    limited_workload: Workload | None = None
