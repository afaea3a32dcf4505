"""The report. Its JSON form is an interface: keys and values may be added, never renamed.

Sizes are bytes, times are UTC ISO 8601, unknown is null, and holders are sorted largest first.
"""

from msgspec import Struct, field

from hostforensics.records.report.allocations import Allocation, Profiling
from hostforensics.records.report.fleet import HostSummary, Recurring
from hostforensics.records.report.gpus import Gpu, GpuEvent, Vgpu
from hostforensics.records.report.history import Reboot, Samples
from hostforensics.records.report.job import Command, Fit, Quiet, Sizing, Test
from hostforensics.records.report.kills import Kill
from hostforensics.records.report.limits import Failure, Limit, RefusingLimit
from hostforensics.records.report.memory import Cgroup, Growth, Memory, Swap, Tmpfs
from hostforensics.records.report.processes import Process, ProcessGroup, ProcessInside
from hostforensics.records.report.source import Source
from hostforensics.records.report.timeline import Focus, Timeline
from hostforensics.records.report.verdict import Cure, Finding, FixStep, NotMeasured, Verdict

SCHEMA_VERSION = 1


class Report(Struct, kw_only=True):
    """Everything that hostforensics concludes from one input."""

    schema_version: int
    headline: str
    verdict: Verdict
    findings: list[Finding]
    not_measured: list[NotMeasured]
    source: Source
    poll_count: int
    limit: Limit | None = None
    cures: list[Cure] = []
    # The advice that the report opens with.
    fix: list[FixStep] = []
    longest_gap_seconds: float | None = None
    command: Command | None = None
    sizing: Sizing | None = None
    fit: Fit | None = None
    quiet: Quiet | None = None
    memory: Memory | None = None
    kills: list[Kill] = []
    failures: list[Failure] = []
    limits: list[RefusingLimit] = []
    processes: list[Process] = []
    inside: list[ProcessInside] = []
    allocations: list[Allocation] = []
    profiling: Profiling | None = None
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
    previous_boot: Reboot | None = None
    samples: Samples | None = None
    focus: Focus | None = None
    timeline: Timeline = field(default_factory=Timeline)
