"""The job in a stretch. Its peak, steps and tests were recorded for their whole lives."""

from collections.abc import Iterator

from msgspec.structs import replace

from hostforensics.inputs.recording import Recording
from hostforensics.records.base import Record
from hostforensics.records.measured_tests import TestRun
from hostforensics.records.report.source import Stretch
from hostforensics.records.session import JobEnd, JobStart
from hostforensics.records.watched_job import JobPeak, JobSample, JobStep

KINDS = (JobStart, JobEnd, JobPeak, JobSample, JobStep, TestRun)


def records(whole: Recording, part: Recording) -> Iterator[Record]:
    """Yield those records, with only the figures that the stretch shows."""
    stretch, start, end = part.stretch, whole.last(JobStart), whole.last(JobEnd)
    assert stretch
    yield from _tests(whole, stretch)
    if not (start and _overlaps(start.t, end.t if end else float("inf"), stretch)):
        return
    yield replace(start, budget_bytes=None)
    is_from_its_start = stretch.start_seconds <= start.t
    if end and end.t <= stretch.end_seconds:
        yield end if is_from_its_start else replace(end, max_rss_bytes=None)
    samples = _samples(whole, stretch)
    yield from samples
    yield from _steps(whole, part, stretch, samples)
    peak = whole.last(JobPeak)
    if peak and peak.peak_t is not None and _is_within(peak.peak_t, peak.peak_t, stretch):
        yield replace(peak, budget_bytes=None, left_running=None)
    elif samples:
        top = max(samples, key=lambda each: each.size_bytes)
        yield JobPeak(
            stretch.end_seconds, top.size_bytes, top.size_bytes, top.t, top.running,
            tmpfs_bytes=top.tmpfs_bytes, kernel_bytes=top.kernel_bytes, is_final=True,
        )  # fmt: skip


def _overlaps(start: float, end: float, stretch: Stretch) -> bool:
    return start <= stretch.end_seconds and end >= stretch.start_seconds


def _is_within(start: float, end: float, stretch: Stretch) -> bool:
    return stretch.start_seconds <= start and end <= stretch.end_seconds


def _samples(whole: Recording, stretch: Stretch) -> list[JobSample]:
    """A sample is written only if it differs from the one before, which holds until then."""
    samples, start = whole.all(JobSample), stretch.start_seconds
    stood = [replace(each, t=start) for each in samples if each.t <= start][-1:]
    return stood + [each for each in samples if start < each.t <= stretch.end_seconds]


def _steps(
    whole: Recording, part: Recording, stretch: Stretch, samples: list[JobSample]
) -> Iterator[JobStep]:
    """A step that reaches beyond the stretch has the largest size at which that saw it."""
    sampled: dict[int, int] = {}
    for process in (e for sample in samples for group in sample.running for e in group.processes):
        sampled[process.pid] = max(sampled.get(process.pid, 0), process.share_bytes)
    usage, pids = part.usage_changes, part.processes["pid"].to_numpy()
    anon, rss = (usage.sizes(name, slice(None)) for name in ("anon_bytes", "rss_bytes"))
    for step in {each.id: each for each in whole.all(JobStep)}.values():
        end = step.t + step.seconds if step.has_ended else float("inf")
        if _is_within(step.t, min(end, whole.t[-1]), stretch):
            yield step
        elif _overlaps(step.t, end, stretch):
            rows = pids[usage.processes] == step.pid
            if size := sampled.get(step.pid) or int(anon[rows].max(initial=0)):
                yield replace(
                    step,
                    peak_bytes=max(size, int(rss[rows].max(initial=0))),
                    size_bytes=size,
                    own_bytes=min(step.own_bytes, size),
                    seconds=round(min(end, stretch.end_seconds) - step.t, 3),
                    has_ended=end <= stretch.end_seconds,
                )


def _tests(whole: Recording, stretch: Stretch) -> Iterator[TestRun]:
    for run in {each.id: each for each in whole.all(TestRun)}.values():
        end = run.t + (run.seconds or 0)
        if _is_within(run.t, end, stretch):
            yield run
        elif _overlaps(run.t, end, stretch):
            yield replace(
                run,
                outcome="running" if end > stretch.end_seconds else run.outcome,
                seconds=round(min(end, stretch.end_seconds) - run.t, 3),
                peak_bytes=None,
                end_bytes=None,
            )
