"""Asks every question of a recording, and gathers the answers."""

from hostforensics.analysis import (
    cgroup_findings,
    coverage,
    growth,
    headline,
    job,
    memory,
    memory_findings,
    quiet,
    shmem,
    tests,
    timeline,
)
from hostforensics.analysis.context import Context
from hostforensics.analysis.gpu import devices, events, vgpu
from hostforensics.analysis.gpu import findings as gpu_findings
from hostforensics.analysis.kills import findings as kill_findings
from hostforensics.analysis.kills import verdicts
from hostforensics.inputs.recording import Recording
from hostforensics.records.report import SCHEMA_VERSION, Finding, Report, Source

_SEVERITIES = ("critical", "warning", "info")


def analyse(recording: Recording, brief: bool = False) -> Report:
    """Return all that can be concluded. A brief report has no timeline or tables of processes."""
    context = Context(recording)
    coverage.note_missing(context)
    judged = verdicts.verdicts(context)
    kills = [each.kill for each in judged]
    tightest = context.ledger.tightest
    host = None if tightest is None else memory.at(context, tightest)
    command, cgroups = job.command(context, kills), context.cgroups.table()
    # What led up to a kill is the growth that matters, and the kill ends it.
    last_poll = min(
        (each.case.poll for each in judged if each.case.poll), default=len(recording.polls) - 1
    )
    grown = growth.table(context, last_poll)
    histories, gpu_events = devices.histories(context), events.events(recording)
    gpus = [devices.summary(context, each) for each in histories]
    regions = vgpu.peaks(context, histories)
    calm, ran = quiet.of(context), tests.table(context, kills, histories)
    findings: list[Finding] = [
        *kill_findings.findings(context, judged),
        *job.findings(context, command, kills),
        *coverage.findings(context),
        *events.findings(gpu_events),
        *gpu_findings.findings(context, histories, gpus),
        *vgpu.findings(context, regions),
        *(memory_findings.findings(context, host, kills) if host else []),
        *cgroup_findings.findings(cgroups, kills, host),
        *growth.findings(context, grown, last_poll),
        *quiet.findings(calm),
    ]
    report = Report(
        schema_version=SCHEMA_VERSION,
        headline="",
        findings=sorted(findings, key=lambda finding: _SEVERITIES.index(finding.severity)),
        not_measured=list(context.not_measured.values()),
        source=_source(recording),
        poll_count=len(recording.polls),
        longest_gap_seconds=coverage.longest_gap(recording),
        command=command,
        quiet=calm,
        memory=host,
        kills=kills,
        cgroups=cgroups,
        tmpfs=shmem.mounts(context),
        swap=memory.swap(context),
        growth=grown,
        gpus=gpus,
        gpu_events=gpu_events,
        vgpu=[each.shown for each in regions],
        tests=ran,
    )
    if not brief:
        report.processes = context.processes.singles()
        report.processes_by_name, report.processes_by_cgroup = map(
            context.processes.groups, ("name", "cgroup")
        )
        report.timeline = timeline.of(context, kills, histories, gpu_events)
        report.timeline.tests = tests.spans(ran)
    report.headline = headline.of(report)
    return report


def _source(recording: Recording) -> Source:
    source, host = Source(recording.kind), recording.host
    if len(recording.polls) and recording.timed:
        source.started, source.duration_seconds = recording.time(0), float(recording.t[-1])
    if host and recording.kind != "meminfo":
        source.label, source.kernel, source.cpus = host.label, host.kernel, host.cpus
        source.page_size, source.boot_id, source.view = host.page_size, host.boot_id, host.view
        source.cgroup_version, source.settings = host.cgroup_version, host.settings
    return source
