"""The report. Its JSON form is an interface: keys and values may be added, never renamed.

Sizes are bytes, times are UTC ISO 8601, unknown is null, and holders are sorted largest first.
"""

from typing import Literal

from msgspec import Struct, field

from hostforensics.records.oom import Killer, Scope
from hostforensics.records.workload import Workload

SCHEMA_VERSION = 1

Severity = Literal["critical", "warning", "info"]
Certainty = Literal["measured", "likely"]
Cause = Literal[
    "process", "many-processes", "shmem", "slab", "hugetlb", "page-tables", "unaccounted",
    "cgroup-limit", "node-limit", "fragmentation", "manual", "unknown",
]  # fmt: skip
RanOut = Literal[
    "host", "cgroup", "heap", "address-space", "commit", "shm", "gpu", "tasks", "mappings",
    "nothing", "unknown",
]  # fmt: skip
InsidePart = Literal["heap", "malloc", "arenas", "stacks", "other_anon", "files", "shared"]
# Which of a Kubernetes node's limits was reached. `kubepods` is that of all its pods together.
Level = Literal["container", "pod", "kubepods", "node"]
Buckets = dict[str, int | None]


class Verdict(Struct):
    """Which limit ran out, how sure that is, and the id of the finding that the headline tells.

    With a command, it is about that command. Only `unknown` has no certainty.
    """

    ran_out: RanOut
    certainty: Certainty | None
    finding: str | None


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


class Source(Struct):
    """What the report was made from."""

    kind: str
    label: str | None = None
    started: str | None = None
    duration_seconds: float | None = None
    kernel: str | None = None
    cpus: int | None = None
    page_size: int | None = None
    boot_id: str | None = None
    view: str | None = None
    cgroup_version: str | None = None
    settings: dict[str, str] = {}


class Command(Struct):
    """The job. Without a wrapped command, only a peak from `--job-cgroup` is known."""

    exit_status: int | None
    peak_bytes: int | None
    killed_by: Literal["oom", "signal", "stop-below", "none"] | None
    signal: int | None = None
    arguments: list[str] = []
    duration_seconds: float | None = None
    peak_is_lower_bound: bool = False
    # The process that `--pid` named.
    pid: int | None = None


class AtPeak(Struct):
    """The job's processes of one name, with their share of its peak. Files in RAM count none."""

    name: str
    count: int
    bytes: int


class Step(Struct):
    """One of the job's processes. `peak_bytes` is its RSS, and `seconds` is how long it ran."""

    name: str
    subject: str | None
    peak_bytes: int
    seconds: float
    start_seconds: float | None = None


class Workers(Struct):
    """The job with this many workers if its largest steps peak together, and its limit."""

    count: int
    peak_bytes: int
    limit_bytes: int


class Sizing(Struct):
    """How much the job needs. Its peak counts each shared page once.

    `at_least` says that a higher peak may have been missed, and `most_bytes` then bounds it, where
    anything does. Seconds count from the job's start.
    """

    peak_bytes: int | None
    at_least: bool
    limit_bytes: int | None
    at_peak: list[AtPeak]
    steps: list[Step]
    most_bytes: int | None = None
    peak_seconds: float | None = None
    budget_bytes: int | None = None
    workers: list[Workers] = []
    worker_name: str | None = None
    worker_count: int | None = None
    workers_are_threads: bool = False
    # The limit in the words of the platform, and a sentence or two around that.
    setting: str | None = None
    advice: str | None = None
    snippet: str | None = None


class Heap(Struct):
    """A runtime's own heap, against the limit that the runtime puts on it."""

    peak_bytes: int
    limit_bytes: int | None
    runtime: Literal["jvm", "node"]


class ProcessInside(Struct):
    """A large process at its largest reading. Its `parts` sum to `rss_bytes`.

    `growth` is over the `seconds` since its first reading, and `grew` names the part that grew.
    """

    pid: int
    name: str
    in_job: bool
    rss_bytes: int
    parts: dict[InsidePart, int]
    largest_part: InsidePart
    growth: dict[InsidePart, int] | None
    grew: InsidePart | None
    seconds: float
    threads: int
    threads_added: int
    arenas: int
    heap: Heap | None
    advice: str = ""


class Quiet(Struct):
    """Whether the host was quiet around the job: each figure is held against `max_runnable`."""

    max_runnable: float
    precheck_passed: bool | None = None
    refusals: list[str] = []
    reaped: list[str] = []
    before: bool | None = None
    during: bool | None = None
    after: bool | None = None
    runnable_before: float | None = None
    other_cpus_during: float | None = None
    runnable_after: float | None = None
    compilers_during: list[str] = []


class HiddenHolder(Struct):
    """A part of the unaccounted remainder. `overlaps` says where else some of it is counted."""

    name: str
    bytes: int
    cgroup: str | None = None
    pid: int | None = None
    process: str | None = None
    certainty: Certainty = "measured"
    overlaps: str | None = None
    workload: Workload | None = None


class ShmemHolder(Struct):
    """A part of Shmem. `deleted_open` lists files that are already inside a tmpfs's bytes."""

    kind: str
    name: str | None
    bytes: int
    pid: int | None = None
    process: str | None = None
    abandoned: bool = False
    deleted_open: "list[ShmemHolder]" = []
    workload: Workload | None = None


class Part(Struct):
    """A part of a bucket, such as a slab cache or a process's page tables."""

    name: str
    bytes: int
    meaning: str | None = None
    pid: int | None = None


class Memory(Struct):
    """The host at the poll with the least available memory."""

    total_bytes: int
    buckets: Buckets
    time: str | None = None
    seconds: float | None = None
    available_bytes: int | None = None
    unaccounted_holders: list[HiddenHolder] = []
    unexplained_bytes: int | None = None
    shmem_holders: list[ShmemHolder] = []
    shmem_unexplained_bytes: int | None = None
    # Anonymous memory by process name. Pages that forked processes share count once.
    anon_by_name: list[Part] = []
    slab_caches: list[Part] = []
    page_tables: list[Part] = []
    allocation_sites: list[Part] = []
    hugetlb_unused_bytes: int | None = None
    dying_cgroups: int | None = None


class Process(Struct):
    """One process. `pss_bytes` is known if a scan saw it near its peak."""

    pid: int
    name: str
    cgroup: str | None
    peak_rss_bytes: int
    in_job: bool
    ppid: int | None = None
    uid: int | None = None
    oom_score_adj: int | None = None
    peak_anon_bytes: int | None = None
    peak_swap_bytes: int | None = None
    pss_bytes: int | None = None
    heap: Heap | None = None
    workload: Workload | None = None


class ProcessGroup(Struct):
    """Processes of one name or cgroup, at the poll where their summed RSS was largest."""

    name: str | None
    count: int
    peak_rss_bytes: int
    workload: Workload | None = None


class Cgroup(Struct):
    """A cgroup with its descendants. `limit_bytes` is the lowest limit on it or above it."""

    path: str
    peak_bytes: int
    limit_bytes: int | None
    owner: str | None = None
    own_limit_bytes: int | None = None
    # The ledger, at the poll where the most could not be reclaimed.
    usage_bytes: int | None = None
    buckets: Buckets = {}
    swap_bytes: int | None = None
    limit_hits: int | None = None
    oom_kills: int | None = None
    workload: Workload | None = None
    # The most that `kubectl top` would have shown, and the most that could not be reclaimed.
    working_set_bytes: int | None = None
    unreclaimable_bytes: int | None = None
    # A pod's or its container's. One that is not exact is worked out from an oom_score_adj.
    request_bytes: int | None = None
    request_is_exact: bool | None = None


class Tmpfs(Struct):
    """A memory file system."""

    path: str
    peak_used_bytes: int
    size_bytes: int
    pid: int | None = None
    workload: Workload | None = None


class Swap(Struct):
    """A swap area, or zswap. `ram_bytes` is what its compressed data takes."""

    name: str
    size_bytes: int | None
    peak_used_bytes: int | None
    ram_bytes: int | None = None


class Growth(Struct):
    """Something that ended larger than it began. Only steady growth has a rate."""

    kind: Literal["bucket", "process", "cgroup"]
    name: str
    shape: Literal["steady", "step", "plateau", "sawtooth"]
    grew_bytes: int
    pid: int | None = None
    bytes_per_second: int | None = None
    seconds_until_full: int | None = None
    workload: Workload | None = None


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
    """Who really held the most: `process`, `processes`, `cgroup`, or a kind of memory."""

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


class GpuProcess(Struct):
    """A user of a GPU. It has no name where its pid could not be tied to a recorded process."""

    pid: int
    name: str | None
    peak_bytes: int | None
    kinds: list[str] = []
    cgroup: str | None = None
    in_job: bool | None = None
    mig_instance: int | None = None
    orphaned: bool | None = None
    deleted_executable: bool | None = None
    workload: Workload | None = None


class MigInstance(Struct):
    """A partition of a GPU."""

    id: int | None
    uuid: str | None
    total_bytes: int | None
    peak_used_bytes: int | None


class Gpu(Struct):
    """A device. `processes` is null when the list is unknown."""

    uuid: str
    name: str | None
    total_bytes: int | None
    peak_used_bytes: int | None
    processes: list[GpuProcess] | None
    index: int | None = None
    driver: str | None = None
    unified: bool = False
    reserved_bytes: int | None = None
    peak_utilization_percent: int | None = None
    peak_temperature_celsius: int | None = None
    peak_power_milliwatts: int | None = None
    throttle_reasons: list[str] | None = None
    ecc_corrected: int | None = None
    ecc_uncorrected: int | None = None
    mig: list[MigInstance] = []


class GpuEvent(Struct):
    """A GPU fault or a GPU's own out-of-memory error. Repeats are counted, not listed."""

    kind: str
    time: str | None
    seconds: float | None
    text: str
    count: int = 1
    xid: int | None = None
    points_at: str | None = None
    device: str | None = None
    pid: int | None = None
    name: str | None = None


class VgpuDevice(Struct):
    """A container's share of a device, at its peak. `limit_bytes` is 0 where there is no limit."""

    index: int
    uuid: str | None
    limit_bytes: int
    used_bytes: int
    context_bytes: int
    module_bytes: int
    buffer_bytes: int
    offset_bytes: int
    sm_util: int
    stale_bytes: int = 0
    dead_bytes: int = 0
    nvml_bytes: int | None = None


class Vgpu(Struct):
    """One container's HAMi region. `dead_slots` are live slots whose process is gone."""

    pod: str | None
    container: str | None
    layout: str | None
    live_slots: int | None
    exited_slots: int | None
    error: str | None
    devices: list[VgpuDevice]
    dead_slots: int | None = None
    workload: Workload | None = None


class Test(Struct):
    """One test. Its figures are the RSS of its process and that one's children.

    They are null where `unmeasured` says why. Growth is the peak less the start.
    """

    name: str
    peak_bytes: int | None
    growth_bytes: int | None
    outcome: str = "unknown"
    runner: str | None = None
    suite: str | None = None
    start_seconds: float | None = None
    duration_seconds: float | None = None
    start_bytes: int | None = None
    left_bytes: int | None = None
    gpu_peak_bytes: int | None = None
    unmeasured: str | None = None
    peak_is_lower_bound: bool = False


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
    # The anonymous memory of the job's processes by name, and last the files that they map.
    job: list[Series] = []
    job_start_seconds: float | None = None
    readings: list[Readings] = []


class HostSummary(Struct):
    """One host of a fleet. The headline is that of its worst recording."""

    label: str
    headline: str
    total_bytes: int | None
    least_available_bytes: int | None
    kill_count: int
    recording_count: int = 0
    worst_recording: str | None = None
    # The gravest finding of that recording, and what to do about it.
    severity: Severity | None = None
    advice: str | None = None
    snippet: str | None = None


class Recurring(Struct):
    """A `victim` of several kills, or the `holder` in several incidents."""

    role: str
    name: str
    count: int
    hosts: list[str]
    first: str | None
    last: str | None


class Report(Struct, kw_only=True):
    """Everything that hostforensics concludes from one input."""

    schema_version: int
    headline: str
    verdict: Verdict
    findings: list[Finding]
    not_measured: list[NotMeasured]
    source: Source
    poll_count: int
    longest_gap_seconds: float | None = None
    command: Command | None = None
    sizing: Sizing | None = None
    quiet: Quiet | None = None
    memory: Memory | None = None
    kills: list[Kill] = []
    failures: list[Failure] = []
    limits: list[RefusingLimit] = []
    processes: list[Process] = []
    inside: list[ProcessInside] = []
    processes_by_name: list[ProcessGroup] = []
    processes_by_cgroup: list[ProcessGroup] = []
    cgroups: list[Cgroup] = []
    tmpfs: list[Tmpfs] = []
    swap: list[Swap] = []
    growth: list[Growth] = []
    gpus: list[Gpu] = []
    gpu_events: list[GpuEvent] = []
    vgpu: list[Vgpu] = []
    tests: list[Test] = []
    # These two are for an overview of several recordings.
    hosts: list[HostSummary] = []
    recurring: list[Recurring] = []
    focus: Focus | None = None
    timeline: Timeline = field(default_factory=Timeline)
