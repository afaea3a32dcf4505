"""The limit to set for a job, and the table of workers that goes with it."""

from hostforensics.analysis.cure import Plan
from hostforensics.analysis.cures import needed_limit
from hostforensics.analysis.diagnosis import Diagnosis
from hostforensics.analysis.evidence import job_size
from hostforensics.analysis.measures import (
    coverage,
    growth_rates,
    job_ending,
    job_peak,
    job_steps,
    process_parts,
)
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.process_parts import Split
from hostforensics.analysis.signs import Event
from hostforensics.domain import heaps
from hostforensics.records.report.job import Workers
from hostforensics.records.session import End, JobEnd, JobSignal
from hostforensics.records.watched_job import JobPeak

# In another run the largest steps may meet that did not in this one. The limit allows for that up
# to this factor, since the full worst case of a long build is far above anything that it reaches.
_COINCIDENCE = 1.1
# A collector needs this much heap for each byte that outlives it.
_ROOM_TO_COLLECT = 1.5
# A heap is never quite full, and V8's is more than half garbage before it is collected.
_HEAP_MARGIN = {"jvm": 1.1, "node": 0.9}


def limit(measures: Measures, own: list[Diagnosis], settled: list[Plan]) -> Plan | None:
    """Return the job's limit: the cure for the one that it met, or else what its peak needs."""
    size = job_size.of(measures)
    if size is None or size.sizing.peak_bytes is None:
        return None
    signs = [each.sign for each in own if each.sign]
    raised = (e for e in settled if e.action == "raise" and e.pool.ran_out == "cgroup" and e.size)
    higher = next((e for e in raised if job_ending.includes(measures, e.pool.name)), None)
    if any(
        each.action == "fix-leak" and each.share and each.share.holder.in_job for each in settled
    ):
        return None
    if any(each.event == Event.KILLED and each.claim for each in signs):
        return higher
    if _died_at_its_limit(measures, size):
        return higher or needed_limit.first_try(size.pool)
    # A job that was held up lacked memory that no peak counts, such as cache.
    was_held_up = any(e.event in (Event.REFUSED, Event.STALLED) and e.claim for e in signs)
    was_held_up |= "stall" in coverage.blind_spots(measures)
    if was_held_up or _was_cut_short(measures) or growth_rates.is_job_growing(measures):
        return None
    found = _for_peak(measures, size)
    if higher and higher.size and found.size:
        # The job came near a limit, whose cure covers the others under it too.
        higher.size, higher.heap = max(higher.size, found.size), found.heap
        return higher
    return found


def is_wanted(measures: Measures) -> bool:
    """Say whether the job's limit is advice. One that failed may not have done all its work."""
    command = job_ending.command(measures)
    return bool(command and not command.exit_status)


def workers(measures: Measures, job: Plan | None) -> list[Workers]:
    """Return the limit for each number of workers. This run's number has the job's own limit."""
    parallel = job_steps.parallel(measures)
    if parallel is None or job_peak.is_unfinished(measures) or measures.recording.stretch:
        return []
    now = parallel.workers
    rows = {
        count: Workers(count, parallel.peak_with(count), needed_limit.for_workers(parallel, count))
        for count in sorted({1, 2, now // 4, now // 2, now * 3 // 4, now - 1, now, 2 * now} - {0})
    }
    if not (job and job.size):
        return list(rows.values())
    rows[now] = Workers(now, min(rows[now].peak_bytes, _expected_peak(measures)), job.size)
    # A worst case for fewer workers that is above this limit adds nothing to it.
    return [
        row
        for count, row in rows.items()
        if count == now
        or (row.limit_bytes < job.size if count < now else row.limit_bytes > job.size)
    ]


def _was_cut_short(measures: Measures) -> bool:
    recording, command = measures.recording, job_ending.command(measures)
    if recording.stretch:
        return True
    was_told = recording.last(JobSignal) and not recording.last(JobEnd)
    was_ended = command and command.killed_by not in ("none", None)
    attached = job_ending.attached_end(measures)
    was_ended = was_ended or bool(attached and attached.exit_status)
    was_stopped = job_ending.timed_out(measures) or job_ending.told_to_stop(measures)
    return bool(was_told or was_ended or was_stopped or job_peak.is_unfinished(measures))


def _died_at_its_limit(measures: Measures, size: job_size.JobSize) -> bool:
    """Say whether a job that had used most of its limit died together with its recorder."""
    recording = measures.recording
    has_ended = recording.is_live or recording.last(End) or recording.last(JobEnd)
    is_near = size.pool.size and 2 * (size.sizing.peak_bytes or 0) > size.pool.size
    return bool(is_near and not has_ended and not recording.last(JobSignal))


def _expected_peak(measures: Measures) -> int:
    peak, watched = job_peak.of(measures).bytes or 0, measures.recording.last(JobPeak)
    if (parallel := job_steps.parallel(measures)) is None:
        return peak
    # The programs and libraries that all steps share do not grow when steps meet.
    files, worst = watched.file_bytes if watched else 0, parallel.peak_with(parallel.workers)
    return max(peak, min(worst, int(_COINCIDENCE * (peak - files) + files)))


def _for_peak(measures: Measures, size: job_size.JobSize) -> Plan:
    """A runtime that takes a share of the limit for its heap has to be told its heap instead."""
    count = needed_limit.for_peak(_expected_peak(measures), measures.recording.last(JobPeak))
    found = Plan("set-limit", size.pool, size=count, basis="peak")
    for split in process_parts.splits(measures):
        heap = split.readings[-1].inside.heap
        if not (heap and split.process.in_job):
            continue
        is_default_node = heap.runtime == "node" and heap.limit_bytes is None
        if not (percent := heaps.NODE_PERCENT if is_default_node else heap.limit_percent):
            continue
        needed = int(_HEAP_MARGIN[heap.runtime] * _heap_needed(split))
        enough = needed * 100 / percent
        if needed <= heaps.SMALLEST_DEFAULT_BYTES[heap.runtime]:
            enough = 0 if is_default_node else min(enough, 2 * needed)
        if enough > count and needed > (found.heap[1] if found.heap else 0):
            found.heap = heap.runtime, needed_limit.rounded(needed)
    return found


def _heap_needed(split: Split) -> float:
    peak = split.heap.peak_bytes if split.heap else 0
    counted = [each.inside.heap for each in split.readings if each.inside.heap]
    retained = [heap.retained_bytes or 0 for heap in counted if heap.collections]
    return _ROOM_TO_COLLECT * max(retained) if retained else peak
