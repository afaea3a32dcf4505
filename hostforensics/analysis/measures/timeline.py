"""The series that charts draw. A long recording is thinned, keeping its peaks, kills and gaps."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hostforensics.analysis.measures import (
    coverage,
    focus_series,
    job_series,
    process_parts,
    refusing_limits,
    timeline_lines,
)
from hostforensics.analysis.measures.changes import Array, integers
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.focus_series import Subject
from hostforensics.analysis.measures.kills import gather, kernel_figures
from hostforensics.analysis.measures.kills.case import KillCase
from hostforensics.analysis.measures.timeline_lines import Line
from hostforensics.records.report.timeline import KillMoment, Mark, Readings, Series, Timeline
from hostforensics.records.session import JobStart

_MOST_MARKS, _MOST_KILLS, _MOST_HEAPS = 2000, 200, 4
_UNTHINNED_POLLS, _BINS = 1500, 500
_PEAKS_PER_SERIES = 50


def of(measures: Measures, marks: list[Mark], subject: Subject | None) -> Timeline:
    """Return the timeline of a recording, with marks at the moments that matter."""
    recording = measures.recording
    if recording.polls.empty:
        return Timeline(timed=recording.timed)
    subject = subject if subject and focus_series.is_recorded(measures, subject) else None
    numbered = _kills(measures, subject)
    kills = list(numbered.values())
    every = range(len(recording.polls))
    buckets = measures.ledger.series
    available = measures.ledger.available.reindex(every).to_numpy()
    info = recording.meminfo.reindex(columns=["SwapTotal", "SwapFree"])
    swap = (info["SwapTotal"] - info["SwapFree"]).to_numpy()
    waited = recording.polls.reindex(columns=["memory_some"])["memory_some"].diff() / 1e4
    stall = (waited / recording.polls["t"].diff()).clip(0, 100).to_numpy()
    lines = {
        "processes": timeline_lines.processes(measures, kills),
        "process_names": timeline_lines.process_names(measures, kills),
        "cgroups": timeline_lines.cgroups(measures, kills),
    }
    lines["gpus"], lines["gpu_processes"] = timeline_lines.gpus(measures)
    marks, gaps = _thinned_marks(measures, marks), coverage.gaps(recording)
    moments = [mark.seconds for mark in marks] + [gap.start_seconds for gap in gaps]
    series = [-available, swap, stall, *buckets.values()]
    series += [line.values for each in lines.values() for line in each]
    if subject and subject.cgroup and subject.cgroup in measures.cgroups.paths:
        series.append(measures.cgroups.series(subject.cgroup, "usage_bytes"))
    before = [kernel_figures.poll_before(measures, case) for case in kills]
    told = [subject and subject.poll, *before]
    kept = thin(series, recording.polls_at(moments) + [poll for poll in told if poll])

    def shown(line: Line) -> Series:
        values, at_kills = integers(line.values[kept]), list(line.at_kills)
        return Series(line.name, values, line.pid, line.device, line.limit_bytes, at_kills)

    seconds = recording.t[kept].tolist()
    buckets = {name: values for name, values in buckets.items() if np.nan_to_num(values).any()}
    found = Timeline(
        times=list(map(recording.time, seconds)),
        seconds=seconds,
        timed=recording.timed,
        thinned=len(kept) < len(every) or bool(recording.polls["skipped"].any()),
        buckets={name: integers(values[kept]) for name, values in buckets.items()},
        available_bytes=integers(available[kept]),
        swap_used_bytes=integers(swap[kept]),
        memory_stall_percent=[
            None if value != value else round(value, 1) for value in stall[kept].tolist()
        ],
        runnable=integers(recording.polls["runnable"].to_numpy()[kept]),
        marks=marks,
        gaps=gaps,
        kills=[
            KillMoment(
                number, case.t or 0, float(recording.t[poll]), kernel_figures.is_reported(case)
            )
            for (number, case), poll in zip(numbered.items(), before, strict=True)
        ],
        buckets_at_kills={
            name: [kernel_figures.ledger(case, None).get(name) for case in kills]
            for name in buckets
        },
        focus=subject and focus_series.of(measures, subject, kills, kept),
        job_start_seconds=start.t if (start := recording.last(JobStart)) else None,
        readings=[*_heaps(measures), *_refusing_limits(measures)],
    )
    if size := job_series.of(measures):
        found.job_size = size
        found.job = [Series(e.name, list(e.bytes)) for e in job_series.at_polls(size, seconds)]
    for key, group in lines.items():
        setattr(found, key, list(map(shown, group)))
    return found


def _kills(measures: Measures, subject: Subject | None) -> dict[int, KillCase]:
    """Return the kills in the recording by their number: of a storm, the last and the verdict's."""
    placed = [each for each in enumerate(gather.cases(measures)) if each[1].poll is not None]
    return {
        number: case
        for place, (number, case) in enumerate(placed)
        if place >= len(placed) - _MOST_KILLS or (subject and case is subject.case)
    }


def _readings(kind: str, name: str, points: list[tuple[float, int]], most: int | None) -> Readings:
    kept = thin([np.array([used for _, used in points], dtype=float)], [])
    return Readings(kind, name, [points[i][0] for i in kept], [points[i][1] for i in kept], most)


def _heaps(measures: Measures) -> Iterator[Readings]:
    """Yield the largest heaps. With a job, a neighbour's heap could be taken for its own."""
    has_job = bool(measures.processes.of_job)
    splits = [e for e in process_parts.splits(measures) if e.process.in_job or not has_job]
    for split, heap in [(each, heap) for each in splits if (heap := each.heap)][:_MOST_HEAPS]:
        name = f"{split.process.name} (pid {split.process.pid})"
        points = [(t, min(used, heap.peak_bytes)) for t, used in split.heap_use]
        yield _readings("heap", name, points, heap.limit_bytes)


def _refusing_limits(measures: Measures) -> Iterator[Readings]:
    """Yield the use of each limit of which half was reached, the nearest first."""
    for each in sorted(refusing_limits.between(measures), key=lambda each: -each.share):
        top = each.use
        if each.share >= 0.5:
            uses = next(
                uses for uses in refusing_limits.histories(measures) if uses[0].key == top.key
            )
            points = [(use.t, top.used if use.t == top.t else use.used) for use in uses]
            known = [(t, used) for t, used in points if used is not None]
            name = top.name or top.mount or top.cgroup or "the host"
            yield _readings(top.limit, name, known, top.allowed)


def thin(series: list[Array], moments: list[int]) -> "np.ndarray[Any, np.dtype[np.intp]]":
    """Return the polls to keep: an even spread, the polls around each moment, and every peak.

    The first series leads: its highest poll of each stretch is part of the spread.
    """
    count = len(series[0])
    if count <= _UNTHINNED_POLLS:
        return np.arange(count)
    width = -(-count // _BINS)
    starts = np.arange(0, count, width)

    def highest(values: Array) -> Any:
        padded = np.pad(values, (0, len(starts) * width - count), constant_values=-np.inf)
        return starts + padded.reshape(-1, width).argmax(axis=1)

    series = [
        np.nan_to_num(values, nan=float(np.nanmin(values)))
        for values in series
        if not np.isnan(values).all()
    ]
    leading = highest(series[0]) if series else starts
    kept = [
        starts,
        leading,
        np.array([count - 1]),
        *(np.array(moments, dtype=int) + step for step in (-1, 0, 1)),
    ]
    for values in series:
        tops = highest(values)
        lost = values[tops] - np.maximum(values[starts], values[leading])
        worst = np.argsort(-lost)[:_PEAKS_PER_SERIES]
        kept += [tops[worst[lost[worst] > 0.05 * np.ptp(values)]], np.array([values.argmax()])]
    return np.unique(np.concatenate(kept).clip(0, count - 1))


def _thinned_marks(measures: Measures, marks: list[Mark]) -> list[Mark]:
    marks = sorted((mark for mark in marks if mark.seconds >= 0), key=lambda mark: mark.seconds)
    if len(marks) > _MOST_MARKS:
        # A storm needs one mark a poll.
        polls = measures.recording.polls_at([mark.seconds for mark in marks])
        marks = list(
            {(poll, mark.kind): mark for poll, mark in zip(polls, marks, strict=True)}.values()
        )
    return marks
