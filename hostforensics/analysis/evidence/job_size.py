"""How large was the job, what ran at its peak, and under which limit?"""

import dataclasses

from hostforensics.analysis.measures import job_budget, job_peak, job_steps
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.kills import gather
from hostforensics.analysis.pools import Pool
from hostforensics.domain import process_kinds
from hostforensics.parsers import cgroup_path
from hostforensics.records.report.job import AtPeak, Sizing, Step
from hostforensics.records.session import JobStart
from hostforensics.records.watched_job import JobPeak

_MOST_STEPS = 20


@dataclasses.dataclass
class JobSize:
    """The job's measured size.

    `sizing` is as the report shows it, but without any limit. `pool` is where one is set.
    """

    sizing: Sizing
    pool: Pool
    # What the recorder held, if it ran under the job's limit or in its container.
    recorder_bytes: int = 0


@cached
def of(measures: Measures) -> JobSize | None:
    """Return the job's size, if there was a command or a `--pid`."""
    start, watched = measures.recording.last(JobStart), measures.recording.last(JobPeak)
    if start is None:
        return None
    peak = job_peak.of(measures)
    sizing = Sizing(peak.bytes, peak.at_least, None, [], [], peak.most_bytes)
    if budget := job_budget.of(measures):
        sizing.budget_bytes, sizing.budget = budget.bytes, budget.outcome.answer
    found = JobSize(sizing, _pool(measures, start))
    if peak.bytes is None:
        return found
    peak_t, running = job_steps.at_peak(measures)
    sizing.peak_seconds = None if peak_t is None else round(max(peak_t - start.t, 0), 3)
    sizing.at_peak = [AtPeak(each.name, each.count, each.bytes) for each in running]
    if watched and watched.kernel_bytes is not None:
        sizing.kernel_bytes, sizing.mapped_bytes = watched.kernel_bytes, watched.mapped_bytes
    if watched and watched.tmpfs_bytes:
        sizing.at_peak.append(AtPeak("files in RAM", 0, watched.tmpfs_bytes))
        sizing.at_peak.sort(key=lambda each: -each.bytes)
    sizing.steps = [
        Step(
            e.name,
            e.subject,
            min(e.size_bytes or 0, peak.bytes),
            e.seconds,
            round(max(e.t - start.t, 0), 3),
        )
        for e in job_steps.largest(measures)[:_MOST_STEPS]
    ]
    if parallel := job_steps.parallel(measures):
        sizing.worker_name, sizing.worker_count = parallel.name, parallel.workers
        sizing.workers_are_threads = parallel.are_threads
    found.recorder_bytes = _recorder_bytes(measures, found.pool)
    return found


def _cgroups_of_job(measures: Measures) -> list[str | None]:
    """A job that no poll saw ran where the recorder did."""
    processes, ours = measures.processes, measures.processes.recorder_cgroups
    return [each.cgroup for each in processes.of_job] or (list(ours) if len(ours) == 1 else [])


def _pool(measures: Measures, start: JobStart) -> Pool:
    """The platform is told by the job's cgroup, or else by what the recorder ran under."""
    processes, host = measures.processes, measures.recording.host
    ours, homes = processes.recorder_cgroups, _cgroups_of_job(measures)
    home = next(filter(None, [*sorted(processes.job_cgroups), *homes]), None)
    named = cgroup_path.platform(home)
    is_vague = named in (None, "cgroupfs", "container")
    is_beside_us = not (start.is_attached or processes.job_cgroups) or ours.issuperset(homes)
    platform = (host and is_vague and is_beside_us and host.platform) or named
    limited, size = (home and measures.cgroups.limiting(home)) or (home, None)
    workloads = {each.workload for each in processes.of_job}
    workload = workloads.pop() if len(workloads) == 1 else None
    return Pool("cgroup", limited, size, None, platform, workload)


def _recorder_bytes(measures: Measures, pool: Pool) -> int:
    """In a login session or a CI runner's unit, the limit to set would be on the job alone."""
    is_shared = measures.processes.recorder_cgroups.intersection(_cgroups_of_job(measures))
    if not (is_shared and (pool.size or not measures.sees_host) and len(measures.recording.polls)):
        return 0
    tally = gather.at_poll(measures, len(measures.recording.polls) // 2, None).tally
    ours = [e for e in (tally.families if tally else []) if e.name == process_kinds.RECORDER]
    # It locks its code in RAM.
    code = max((row.rss_bytes - row.own_bytes for each in ours for row in each.rows), default=0)
    return int(sum(each.ram.best for each in ours)) + code
