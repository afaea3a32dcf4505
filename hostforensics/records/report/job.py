"""The job: how it ended, how much it needs, its tests, and how quiet the host was around it."""

from typing import Literal

from msgspec import Struct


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
    """One of the job's processes. Its peak counts as the job's does, and it ran for `seconds`."""

    name: str
    subject: str | None
    peak_bytes: int
    seconds: float
    start_seconds: float | None = None


class Workers(Struct):
    """The job with this many workers, and its limit. Any count but this run's is a worst case."""

    count: int
    peak_bytes: int
    limit_bytes: int


class Sizing(Struct):
    """How much the job needs. Its peak is what a cgroup could not reclaim, with shared pages once.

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
    # The part of the peak in kernel stacks, page tables and task structures, and the most that a
    # process had in mapped files beside the peak. Both are null where the peak is from RSS, and so
    # has mapped files and no kernel memory: in a bundle of release 0.1.0, or without the watcher.
    kernel_bytes: int | None = None
    mapped_bytes: int | None = None
    budget_bytes: int | None = None
    budget: Literal["within", "over", "unchecked"] | None = None
    workers: list[Workers] = []
    worker_name: str | None = None
    worker_count: int | None = None
    workers_are_threads: bool = False
    # The heap to give a runtime that would otherwise take too small a share of the limit.
    heap_bytes: int | None = None
    # The limit in the words of the platform, and a sentence or two around that.
    setting: str | None = None
    advice: str | None = None
    snippet: str | None = None


class Fit(Struct):
    """The answer to `--fit`. `fits` is about the work as it ran, and is null if that is not known.

    `needed_bytes` is the limit that it needs. `workers` is how many fit, and may be 0.
    """

    limit_bytes: int
    fits: bool | None
    needed_bytes: int | None = None
    workers: int | None = None
    worker_name: str | None = None
    workers_are_threads: bool = False
    # The workers may have been growing, so each counts as twice its size.
    is_guess: bool = False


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


class Test(Struct):
    """One test. Its figures are the size of its process and that one's children, as in `Sizing`.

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
