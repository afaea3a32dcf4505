"""The series and moments that the report's charts draw."""

from typing import Literal

from msgspec import Struct

from hostforensics.records.report.kills import Holder
from hostforensics.records.workload import Workload


class Series(Struct):
    """One line of a chart, with a value for each of the timeline's times.

    `at_kills` is empty, or has the figure at each of the timeline's `kills`.
    """

    name: str
    bytes: list[int | None]
    pid: int | None = None
    device: str | None = None
    limit_bytes: int | None = None
    at_kills: list[int | None] = []
    workload: Workload | None = None


class KillMoment(Struct):
    """A kill on the timeline. `kill` is its place in the report's `kills`, from 0.

    A poll between `last_poll_seconds` and the kill had already seen the memory freed. Unless the
    kernel `reported` its figures, those at the kill are estimates from the last poll.
    """

    kill: int
    seconds: float
    last_poll_seconds: float
    reported: bool


class Focus(Struct):
    """The memory that the verdict is about: a cgroup's, a GPU `device`'s, or else the host's.

    `kill` is the place in `kills`, from 0, of the kill that the verdict tells. `seconds` is the
    moment in the recording at which the holder had its `bytes`.
    """

    cgroup: str | None
    holder: Holder | None
    kill: int | None
    seconds: float | None
    workload: Workload | None = None
    device: str | None = None


class FocusSeries(Struct):
    """The report's `focus` over time. The holder and the buckets add up to what was in use.

    The holder's share is an estimate where processes share pages. The victim's series is its RSS.
    Unless the cgroup was `polled`, its limit and its buckets are known only at kills.
    """

    limit: Series
    high: Series | None
    polled: bool
    holder: Series | None = None
    buckets: list[Series] = []
    victim: Series | None = None


class Readings(Struct):
    """The use of a heap or of a limit that refuses, which is read apart from the polls.

    `kind` is heap, or the kind of one of the report's `limits`.
    """

    kind: str
    name: str
    seconds: list[float]
    used: list[int]
    allowed: int | None


class Part(Struct):
    """The job's processes of one name, or what it holds beside them."""

    name: str
    bytes: list[int]


class JobSize(Struct):
    """The job's size, which is sampled apart from the polls. The parts add up to it."""

    seconds: list[float]
    parts: list[Part]


class Mark(Struct):
    """A moment on the timeline."""

    seconds: float
    kind: Literal["kill", "gpu", "job", "warning", "stop"]
    label: str


class Gap(Struct):
    """A stretch without polls."""

    start_seconds: float
    end_seconds: float


class Span(Struct):
    """A test on the timeline."""

    name: str
    start_seconds: float
    end_seconds: float
    outcome: str
    peak_bytes: int | None


class Timeline(Struct):
    """Per-poll series.

    A long recording is `thinned`, keeping peaks, kills and the edges of gaps.
    """

    times: list[str | None] = []
    # Since the start. Pasted snapshots without dates are numbered instead, and `timed` is false.
    seconds: list[float] = []
    timed: bool = True
    thinned: bool = False
    buckets: dict[str, list[int | None]] = {}
    available_bytes: list[int | None] = []
    swap_used_bytes: list[int | None] = []
    memory_stall_percent: list[float | None] = []
    runnable: list[int | None] = []
    processes: list[Series] = []
    process_names: list[Series] = []
    cgroups: list[Series] = []
    gpus: list[Series] = []
    gpu_processes: list[Series] = []
    marks: list[Mark] = []
    gaps: list[Gap] = []
    tests: list[Span] = []
    kills: list[KillMoment] = []
    buckets_at_kills: dict[str, list[int | None]] = {}
    focus: FocusSeries | None = None
    job_size: JobSize | None = None
    # The same at each poll, from the largest sample near it.
    job: list[Series] = []
    job_start_seconds: float | None = None
    readings: list[Readings] = []
