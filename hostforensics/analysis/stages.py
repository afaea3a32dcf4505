"""Takes a recording through the stages: measures, evidence, rules, verdict, cures and wording."""

import dataclasses

from msgspec.structs import replace

from hostforensics.analysis import culprit, cures, history_section, verdict
from hostforensics.analysis.cures import Cures, fitting, for_job
from hostforensics.analysis.diagnosis import Diagnosis, Words
from hostforensics.analysis.evidence import (
    allocations,
    job_limit,
    job_size,
    kill_verdicts,
    notable_part,
)
from hostforensics.analysis.measures import (
    coverage,
    cpu_load,
    focus_series,
    growth_rates,
    job_ending,
    job_steps,
    ledger_at_poll,
    per_test,
    pod_usage,
    process_parts,
    refusing_limits,
    shmem_holders,
    timeline,
)
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.gpu import devices, events, vgpu_quotas
from hostforensics.analysis.measures.kills import join, kernel_figures
from hostforensics.analysis.wording import (
    cure_sentences,
    headline,
    holders,
    kill_sentences,
    limit_sentences,
    not_measured,
    part_advice,
    sizing_sentences,
    slab_caches,
    timeline_events,
)
from hostforensics.inputs.recording import Recording
from hostforensics.records.report import SCHEMA_VERSION, Report
from hostforensics.records.report.job import Sizing
from hostforensics.records.report.source import Source
from hostforensics.records.report.verdict import Cure, Finding, FixStep, Verdict


def analyse(recording: Recording, brief: bool = False, fit_bytes: int | None = None) -> Report:
    """Return all that can be concluded. A brief report has no timeline or tables of processes.

    With `fit_bytes`, it also says whether the job fits that limit, and how many of its workers do.
    """
    measures = Measures(recording)
    judged = kill_verdicts.judged(measures)
    withdrawn = ["holder" for each in judged if not verdict.check_holder(each.kill)]
    found = verdict.of(measures)
    prescribed = cures.of(measures, found.diagnoses)
    fit = None
    if fit_bytes is not None:
        fit, prescribed = fitting.of(measures, found.pool, prescribed, fit_bytes)
    words = {id(each): each.words() for each in found.diagnoses}
    findings = [_finding(each, words[id(each)], prescribed) for each in found.diagnoses]
    sizing = _sizing(measures, prescribed)
    report = Report(
        schema_version=SCHEMA_VERSION,
        headline="",
        verdict=Verdict(*found.claim, found.lead.id if found.lead else None, found.culprit),
        findings=findings,
        limit=limit_sentences.shown(found.pool),
        cures=_cures(prescribed, words, sizing),
        fix=_fix(measures, found.lead, words, prescribed),
        not_measured=not_measured.of(measures, judged, withdrawn + found.withdrawn),
        source=_source(recording),
        poll_count=len(recording.polls),
        longest_gap_seconds=coverage.longest_gap(recording),
        command=job_ending.command(measures),
        sizing=sizing,
        fit=fit,
        quiet=cpu_load.of(measures),
        memory=slab_caches.explained(ledger_at_poll.tightest(measures)),
        kills=list(map(kill_sentences.with_sentences, judged)),
        failures=job_limit.failures_table(measures),
        limits=refusing_limits.table(measures),
        cgroups=kernel_figures.with_kills(measures, pod_usage.cgroup_table(measures)),
        tmpfs=shmem_holders.mounts(measures),
        swap=ledger_at_poll.swap(measures),
        growth=growth_rates.table(measures),
        gpus=[device for _, device in devices.summaries(measures)],
        gpu_events=events.of(measures),
        vgpu=[each.shown for each in vgpu_quotas.peaks(measures)],
        tests=per_test.table(measures),
        previous_boot=history_section.previous_boot(measures),
    )
    if allocated := allocations.of(measures):
        report.allocations, report.profiling = allocated.rows, allocated.profiling
    if not brief:
        report.processes = measures.processes.singles(job_steps.peaks_between_polls(measures))
        heaps = {
            (each.pid, each.name): heap for each, heap in process_parts.heaps(measures).items()
        }
        for process in report.processes:
            process.heap = heaps.get((process.pid, process.name))
        report.inside = list(map(part_advice.with_advice, notable_part.table(measures)))
        report.processes_by_name, report.processes_by_cgroup = (
            kernel_figures.groups(measures, report.processes, column)
            for column in ("name", "cgroup")
        )
        subject = found.subject
        report.focus = subject and focus_series.shown(measures, subject)
        report.timeline = timeline.of(measures, timeline_events.of(report, measures), subject)
        for series in report.timeline.cgroups:
            series.workload = measures.workloads.of(series.name)
        is_of_past = recording.kind == "sar" or bool(found.lead and found.lead.is_past)
        report.samples = history_section.samples(measures, report.kills, is_of_past)
        report.timeline.tests = per_test.spans(report.tests)
    report.headline = headline.of(report, found.diagnoses, coverage.blind_spots(measures))
    return report


def with_log_joined(recording: Recording) -> Recording:
    """Return a recording that has the kills of a log beside it as its own."""
    if recording.other_log is None:
        return recording
    kills, _ = join.logged_kills(Measures(recording))
    return dataclasses.replace(recording, log=replace(recording.log, kills=kills), other_log=None)


def _finding(diagnosis: Diagnosis, words: Words, prescribed: Cures) -> Finding:
    title, said, own = words
    if huge := culprit.inflated_bytes(diagnosis.sign.pool if diagnosis.sign else None):
        said = list(filter(None, said))
        said.insert(2, f"{holders.huge_pages(huge)} {holders.WITHOUT_HUGE_PAGES}")
    plans = prescribed.of(diagnosis)
    advice = cure_sentences.advice(plans, own)
    snippet = "\n".join(filter(None, map(cure_sentences.snippet, plans))) or None
    return Finding(
        diagnosis.id, diagnosis.severity, title, list(filter(None, said)), advice, snippet
    )


def _cures(prescribed: Cures, words: dict[int, Words], sizing: Sizing | None) -> list[Cure]:
    found = []
    for plan, diagnoses in prescribed.all:
        first = next(iter(diagnoses), None)
        found.append(
            cure_sentences.shown(
                plan, first.id if first else None, words[id(first)].advice if first else ""
            )
        )
        if plan is prescribed.job and sizing and sizing.advice:
            found[-1].advice = sizing.advice
    return found


def _fix(
    measures: Measures, lead: Diagnosis | None, words: dict[int, Words], prescribed: Cures
) -> list[FixStep]:
    """Return the advice of the headline's finding, and the limit for a job that succeeded."""
    steps = cure_sentences.steps(prescribed.of(lead), words[id(lead)].advice) if lead else []
    for step in steps[:1] if lead and lead.is_next_door else ():
        step.text = f"Outside the job: {step.text}"
    job, size = prescribed.job, job_size.of(measures)
    for plan in (each.plan for each in prescribed.all if not each.diagnoses):
        text = cure_sentences.sentence(plan, is_inline=False)
        if plan is job and size:
            text = sizing_sentences.advice(plan, size.sizing, size.recorder_bytes, is_inline=False)
        is_first = plan is not job or (lead and lead.is_next_door)
        steps.insert(0 if is_first else len(steps), FixStep(text, cure_sentences.paste(plan)))
    return steps


def _sizing(measures: Measures, prescribed: Cures) -> Sizing | None:
    if (size := job_size.of(measures)) is None:
        return None
    job, sizing = prescribed.job, size.sizing
    sizing.workers = for_job.workers(measures, job)
    if job:
        sizing.limit_bytes, sizing.heap_bytes = job.size, job.heap[1] if job.heap else None
        sizing.setting, sizing.snippet = cure_sentences.setting(job), cure_sentences.snippet(job)
        sizing.advice = sizing_sentences.advice(job, sizing, size.recorder_bytes)
    return sizing


def _source(recording: Recording) -> Source:
    source, host = Source(recording.kind), recording.host
    if len(recording.polls) and recording.timed:
        source.started, source.duration_seconds = recording.time(0), float(recording.t[-1])
    if stretch := recording.stretch:
        source.stretch, source.started = stretch, recording.time(stretch.start_seconds)
        source.duration_seconds = round(stretch.end_seconds - stretch.start_seconds, 3)
    if host and recording.kind not in ("meminfo", "sar"):
        source.label, source.kernel, source.cpus = host.label, host.kernel, host.cpus
        source.page_size, source.boot_id, source.view = host.page_size, host.boot_id, host.view
        source.cgroup_version, source.settings = host.cgroup_version, host.settings
    return source
