"""Records about the recording itself: the host, the wrapped command and the ending."""

from typing import Annotated, Literal

import msgspec

from hostforensics.records.base import Count, Record, Seconds
from hostforensics.records.memory_warnings import Headroom
from hostforensics.records.text_kinds import CgroupGlob, Command, Label, LogLine, ProcessName, Word

View = Literal["host", "container", "own-processes"]
Platform = Literal["kubernetes", "slurm", "nomad", "podman", "docker"]
Emulation = Literal["lxcfs", "gVisor", "WSL1"]
PageTracer = Literal["allocation-profiling", "page-owner"]


class Host(Record, tag="host"):
    """Facts that hold for a whole recording."""

    started_unix_seconds: Seconds
    interval_seconds: Seconds
    page_size: Annotated[int, msgspec.Meta(ge=1024, le=2**20)]
    # The clock of the kernel log's stamps, at t = 0.
    monotonic_seconds: Seconds | None = None
    recorder_version: Word | None = None
    label: Label | None = None
    kernel: Word | None = None
    cpus: Count | None = None
    boot_id: Word | None = None
    settings: dict[Word, Word] = {}
    view: View | None = None
    emulation: Emulation | None = None
    cgroup_version: Literal["v1", "v2", "hybrid"] | None = None
    vmap_stack: bool | None = None
    balloon_inside_total: bool | None = None
    job_cgroups: list[CgroupGlob] = []
    follows_tests: bool = False
    is_profiled: bool = False
    is_private: bool = False
    max_bundle_bytes: Count | None = None
    # The bound on a flight recorder's folder.
    keep_bytes: Count | None = None
    # A container's entry point chose this bundle's name, so a later run may remove the bundle.
    is_rotated: bool = False
    # What the recorder itself, and so a command that it wraps, runs under.
    platform: Platform | None = None
    # What the kernel was built with. It is None if its configuration cannot be read.
    page_tracers: list[PageTracer] | None = None


class JobStart(Record, tag="job_start"):
    """The wrapped command began. With `--pid`, the job was running already and has no command."""

    command: Command
    pid: Count
    is_attached: bool = False
    # What `--fail-above` allows.
    budget_bytes: Count | None = None


class JobSignal(Record, tag="job_signal"):
    """Somebody signalled the recorder, or its process group, while the command ran."""

    signal: Count


class JobStopped(Record, tag="job_stopped"):
    """`--stop-below` ended the command. The poll before this shows the job as it was paused."""

    threshold_bytes: Count
    room: Headroom


class Warned(Record, tag="warned"):
    """The recorder warned on standard error that memory was running out."""

    room: Headroom


class JobEnd(Record, tag="job_end"):
    """The wrapped command ended. `max_rss_bytes` is the kernel's mark for its largest process."""

    exit_status: Count
    signal: Count | None = None
    max_rss_bytes: Count | None = None
    did_not_start: bool = False


class ClockStep(Record, tag="clock_step"):
    """From here on the wall clock differs by `offset_seconds` from the start time plus `t`."""

    offset_seconds: Seconds


class Damage(Record, tag="damage"):
    """Part of the spool could not be read back. Holes in the polls' numbers show where."""

    lost_bytes: Count


class Thinned(Record, tag="thinned"):
    """What was left out to keep the bundle under its size."""

    polls_recorded: Count
    polls_kept: Count
    lines_dropped: Count = 0
    tests_dropped: Count = 0


class Altered(Record, tag="altered"):
    """A ready-made report that fails its checksum. Only a reader makes this record."""

    member: Word


class End(Record, tag="end"):
    """The recorder stopped in good order. A recording without this record ended abruptly."""

    reason: Literal["done", "job", "signal", "finish", "cut", "error", "unknown"]
    # How the process of `--pid` ended, as a shell would show it, where the kernel tells.
    exit_status: Count | None = None


class KernelLine(Record, tag="kernel_line"):
    """A log line about memory, a GPU or a crash. `t` is negative if it predates the recording."""

    text: LogLine
    source: ProcessName = "kernel"
    uptime_seconds: Seconds | None = None
    undated: bool = False
