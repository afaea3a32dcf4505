"""How much does the job need? The limit to set, and a table of workers against memory."""

from hostforensics.analysis.facts import Sized
from hostforensics.analysis.measures import job_budget, job_peak, job_steps, process_parts
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.job_steps import Parallel
from hostforensics.analysis.measures.process_parts import Split
from hostforensics.analysis.rules.shared import kill_verdicts, needed_limit, strain
from hostforensics.domain import shortage
from hostforensics.parsers import cgroup_path
from hostforensics.records.report.job import AtPeak, Sizing, Step, Workers
from hostforensics.records.session import End, JobEnd, JobSignal, JobStart, JobStopped
from hostforensics.records.watched_job import JobPeak
from hostforensics.util.units import MIB

_MOST_STEPS = 20
# In another run the largest steps may meet that did not in this one. The limit allows for that up
# to this factor, since the full worst case of a long build is far above anything that it reaches.
_COINCIDENCE = 1.1
# A collector needs this much heap for each byte that outlives it.
_ROOM_TO_COLLECT = 1.5
# A runtime that sizes its own heap takes at least this much, however small its limit is. The JVM's
# is half of a limit below twice that.
_SMALLEST_DEFAULT_HEAP_BYTES = {"jvm": 126 * MIB, "node": 259 * MIB}
_NODE_PERCENT = 50
# What the recorder and its helpers hold, and the limit from which the margin covers that twice.
_RECORDER_BYTES, _ROOM_FOR_RECORDER_BYTES = 50 * MIB, 1024 * MIB
# A heap is never quite full, and V8's is more than half garbage before it is collected.
_HEAP_MARGIN = {"jvm": 1.1, "node": 0.9}


@cached
def of(measures: Measures) -> Sized | None:
    """Return the sizing, if there was a command or a `--pid`."""
    start, watched = measures.recording.last(JobStart), measures.recording.last(JobPeak)
    if start is None:
        return None
    peak = job_peak.of(measures)
    sizing = Sizing(peak.bytes, peak.at_least, None, [], [], peak.most_bytes)
    if budget := job_budget.of(measures):
        sizing.budget_bytes, sizing.budget = budget.bytes, budget.outcome.answer
    found = Sized(sizing, _platform(measures, start))
    workloads = {each.workload for each in measures.processes.of_job}
    found.workload = workloads.pop() if len(workloads) == 1 else None
    if peak.bytes is None:
        return found
    peak_t, running = job_steps.at_peak(measures)
    sizing.peak_seconds = None if peak_t is None else round(max(peak_t - start.t, 0), 3)
    sizing.at_peak = [AtPeak(each.name, each.count, each.bytes) for each in running]
    if watched and watched.kernel_bytes is not None:
        sizing.kernel_bytes, sizing.mapped_bytes = watched.kernel_bytes, watched.mapped_bytes
        room = needed_limit.room_for_files(peak.bytes, watched.mapped_bytes)
        found.maps_data = watched.mapped_bytes > 2 * room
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
    expected: float = peak.bytes
    files = watched.file_bytes if watched else 0
    if parallel := job_steps.parallel(measures):
        _add_workers(sizing, parallel)
        worst = parallel.peak_with(parallel.workers)
        # The programs and libraries that all steps share do not grow when steps meet.
        expected = max(peak.bytes, min(worst, _COINCIDENCE * (peak.bytes - files) + files))
    sizing.limit_bytes = needed_limit.for_peak(expected, watched)
    recording = measures.recording
    if own := [each for each in kill_verdicts.judged(measures) if each.case.in_job]:
        # What the job needs is not known, and the kill's own advice has a first try.
        higher = own[-1].higher_limit_bytes
        sizing.limit_bytes = needed_limit.rounded(higher) if higher else None
        found.was_cut_short = True
    elif recording.last(JobStopped) or (recording.last(JobSignal) and not recording.last(JobEnd)):
        sizing.limit_bytes = None  # The job did not get to show what it needs.
    elif limit := _limit_at_abrupt_end(measures, peak.bytes):
        sizing.limit_bytes = needed_limit.rounded(shortage.FIRST_TRY * limit)
        found.was_cut_short = True
    elif job_peak.is_unfinished(measures):
        sizing.limit_bytes, sizing.workers = None, []  # Its peak may have come later.
    elif any(each.is_of_job for each in strain.strains(measures)):
        # It lacked memory that no peak counts, such as cache. The strain has a first try.
        sizing.limit_bytes = None
    else:
        _allow_for_heaps(measures, found, sizing.limit_bytes)
        is_shared = measures.processes.recorder_cgroups.intersection(_cgroups_of_job(measures))
        if is_shared and sizing.limit_bytes < _ROOM_FOR_RECORDER_BYTES:
            found.recorder_bytes = _RECORDER_BYTES
    return found


def _limit_at_abrupt_end(measures: Measures, peak_bytes: int) -> int | None:
    """Return the limit that a job had used most of, if it died together with its recorder."""
    recording, homes = measures.recording, [each.cgroup for each in measures.processes.of_job]
    if recording.is_live or recording.last(End) or recording.last(JobEnd) or not any(homes):
        return None
    limited = measures.cgroups.limiting(next(filter(None, homes)))
    return limited[1] if limited and 2 * peak_bytes > limited[1] else None


def _cgroups_of_job(measures: Measures) -> list[str | None]:
    """A job that no poll saw ran where the recorder did."""
    processes, ours = measures.processes, measures.processes.recorder_cgroups
    return [each.cgroup for each in processes.of_job] or (list(ours) if len(ours) == 1 else [])


def _platform(measures: Measures, start: JobStart) -> str | None:
    """Return what sets the job's limit: by its cgroup, or else by what the recorder ran under."""
    processes, host = measures.processes, measures.recording.host
    ours, homes = processes.recorder_cgroups, _cgroups_of_job(measures)
    named = cgroup_path.platform(next(filter(None, [*sorted(processes.job_cgroups), *homes]), None))
    is_vague = named in (None, "cgroupfs", "container")
    is_beside_us = not (start.is_attached or processes.job_cgroups) or ours.issuperset(homes)
    return (host and is_vague and is_beside_us and host.platform) or named


def _add_workers(sizing: Sizing, parallel: Parallel) -> None:
    now = parallel.workers
    counts = {1, 2, now // 4, now // 2, now * 3 // 4, now - 1, now, 2 * now}
    sizing.workers = [
        Workers(count, parallel.peak_with(count), needed_limit.for_workers(parallel, count))
        for count in sorted(counts - {0})
    ]
    sizing.worker_name, sizing.worker_count = parallel.name, now
    sizing.workers_are_threads = parallel.are_threads


def _allow_for_heaps(measures: Measures, found: Sized, limit_bytes: int) -> None:
    """A runtime that takes a share of the limit for its heap needs a limit to match."""
    for split in process_parts.splits(measures):
        heap = split.readings[-1].inside.heap
        if not (heap and split.process.in_job):
            continue
        is_default_node = heap.runtime == "node" and heap.limit_bytes is None
        if not (percent := _NODE_PERCENT if is_default_node else heap.limit_percent):
            continue
        needed = int(_HEAP_MARGIN[heap.runtime] * _heap_needed(split))
        enough = needed * 100 / percent
        if needed <= _SMALLEST_DEFAULT_HEAP_BYTES[heap.runtime]:
            enough = 0 if is_default_node else min(enough, 2 * needed)
        if enough > (found.sizing.limit_bytes or 0):
            found.sizing.limit_bytes = needed_limit.rounded(enough)
            found.own_heap = heap.runtime, needed_limit.rounded(needed), limit_bytes


def _heap_needed(split: Split) -> float:
    peak = split.heap.peak_bytes if split.heap else 0
    counted = [each.inside.heap for each in split.readings if each.inside.heap]
    retained = [heap.retained_bytes or 0 for heap in counted if heap.collections]
    return _ROOM_TO_COLLECT * max(retained) if retained else peak
