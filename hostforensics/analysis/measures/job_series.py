"""The job's size over time, by name. Its highest point is the peak that the report gives."""

import collections
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hostforensics.analysis.measures import job_peak, job_steps
from hostforensics.analysis.measures.core import Measures
from hostforensics.records.report.timeline import JobSize, Part
from hostforensics.records.scan import ProcessScan
from hostforensics.records.session import JobEnd, JobStart
from hostforensics.records.watched_job import JobPeak, JobSample, Running

_OTHERS, _TMPFS, _FILES = "its other processes", "files in RAM", "mapped files"
_MOST_NAMES, _MOST_POINTS = 5, 400


class _Point(NamedTuple):
    t: float
    names: dict[str, int]
    # What is in no name's share, by the labels above.
    rest: dict[str, int]

    @property
    def total(self) -> int:
        return sum(self.names.values()) + sum(self.rest.values())


def of(measures: Measures) -> JobSize | None:
    """Return the series. Where the watcher wrote none, it has what the polls and the peaks show."""
    recording, peak = measures.recording, job_peak.of(measures).bytes
    if not peak:
        return None
    samples, watched = recording.all(JobSample), recording.last(JobPeak)
    points = [_point(e.t, e.size_bytes, e.running, e.tmpfs_bytes) for e in samples]
    if not (samples and watched and watched.is_final):
        has_files = not (watched and watched.kernel_bytes is not None)
        points += _polled(measures, samples[-1].t if samples else -1, has_files)
        points += [_of_peak(e, e.peak_bytes) for e in recording.all(JobPeak) if e.running]
    peak_t, running = job_steps.at_peak(measures)
    if peak_t is not None:
        points.append(_of_peak(watched, peak) if watched else _point(peak_t, peak, running))
    start, end = recording.last(JobStart), recording.last(JobEnd)
    if samples and start and not start.is_attached:
        points.insert(0, _Point(start.t, {}, {}))
    if samples and end and not (watched and watched.left_running):
        points.insert(0, _Point(max(end.t, *(each.t for each in points)), {}, {}))
    in_order = sorted({each.t: each for each in points}.values(), key=lambda each: each.t)
    return _stacked([_within(each, peak) for each in _thinned(in_order, peak_t)])


def at_polls(size: JobSize, seconds: list[float]) -> list[Part]:
    """Return the parts at the polls. Each takes the largest sample that is nearest to it."""
    totals = np.sum([each.bytes for each in size.parts], axis=0)
    edges = (np.array(seconds[1:]) + seconds[:-1]) / 2
    chosen = dict(enumerate(np.searchsorted(size.seconds, seconds, side="right") - 1))
    nearest = np.searchsorted(edges, size.seconds)
    chosen.update((nearest[place], place) for place in np.argsort(totals, kind="stable"))
    return [
        Part(each.name, [each.bytes[place] if place >= 0 else 0 for place in chosen.values()])
        for each in size.parts
    ]


def _point(t: float, total: int, running: list[Running], tmpfs: int = 0, files: int = 0) -> _Point:
    """`files` are mapped files that the names' shares include, as in an older release's peak."""
    scale = 1 - min(files / max(total - tmpfs, 1), 1)
    names = {each.name: int(scale * each.bytes) for each in running}
    others = max(total - tmpfs - files - sum(names.values()), 0)
    return _Point(t, names, {_OTHERS: others, _TMPFS: tmpfs, _FILES: files})


def _of_peak(peak: JobPeak, total: int) -> _Point:
    return _point(peak.peak_t or 0, total, peak.running, peak.tmpfs_bytes, peak.file_bytes)


def _polled(measures: Measures, after: float, has_files: bool) -> Iterator[_Point]:
    """Yield the polls that can tell: those without forks, and those at which a scan read PSS."""
    known, times = measures.processes, measures.recording.t
    job = known.table[known.table["in_job"]]
    if job.empty:
        return
    names = job["name"]
    largest = known.peaks["peak_bytes"].reindex(job.index).fillna(0).groupby(names).max()
    named = names.where(names.isin(largest.nlargest(2 * _MOST_NAMES).index), "")
    anon = {
        str(name): known.summed(ids, "anon_bytes")
        for name, ids in job.groupby(named).groups.items()
    }
    parents = set(zip(job["pid"], names, strict=True))
    forks = job.index[[each in parents for each in zip(job["ppid"], names, strict=True)]]
    forked = known.summed(forks, "anon_bytes")
    # Processes map the same libraries and segments, so only the largest user's are sure to count.
    peaks = known.peaks.reindex(job.index).fillna(0)
    mappers = (peaks["rss_bytes"] - peaks["anon_bytes"]).nlargest(_MOST_NAMES).index
    mapped = np.max([known.summed([e]) - known.summed([e], "anon_bytes") for e in mappers], axis=0)
    summed = np.sum(list(anon.values()), axis=0)
    is_clear = (times > after) & (forked <= summed / 20)
    step = -(-len(times) // (10 * _MOST_POINTS))
    for poll in np.flatnonzero(is_clear)[::step]:
        sizes = {name: int(values[poll]) for name, values in anon.items()}
        rest = {_OTHERS: sizes.pop("", 0), _FILES: int(mapped[poll]) * has_files}
        yield _Point(float(times[poll]), sizes, rest)
    scans = measures.recording.all(ProcessScan)
    for poll in {measures.recording.poll_at(e.t) for e in scans[:: len(scans) // 20 + 1]}:
        if times[poll] > after and not is_clear[poll]:
            rss, shares = known.usage_at(poll)["rss_bytes"], known.pss_share(poll)
            rss = rss[rss.index.isin(job.index)]
            pss = rss * rss.index.map(shares).astype(float)
            if rss[pss.isna()].sum() <= rss.sum() / 20:
                sizes = {str(name): int(each) for name, each in pss.groupby(names).sum().items()}
                yield _Point(float(times[poll]), sizes, {})


def _thinned(points: list[_Point], peak_t: float | None) -> list[_Point]:
    """Keep the first and the largest of each stretch, and the peak."""
    width = -(-2 * len(points) // _MOST_POINTS) if len(points) > _MOST_POINTS else 1
    stretches = (points[start : start + width] for start in range(0, len(points), width))
    kept = {e.t for each in stretches for e in (each[0], max(each, key=lambda e: e.total))}
    return [each for each in points if each.t in kept or each.t in (peak_t, points[-1].t)]


def _within(point: _Point, peak: int) -> _Point:
    """An estimate from a poll may not pass the peak, which was measured."""
    if (total := point.total) <= peak:
        return point
    names, rest = ({key: n * peak // total for key, n in each.items()} for each in point[1:])
    return _Point(point.t, names, rest)


def _stacked(points: list[_Point]) -> JobSize | None:
    largest = collections.Counter[str]()
    for point in points:
        largest |= collections.Counter(point.names)
    shown = [name for name, _ in largest.most_common(_MOST_NAMES)]
    parts = [Part(name, [each.names.get(name, 0) for each in points]) for name in shown]
    for point in points:
        unnamed = sum(count for name, count in point.names.items() if name not in shown)
        point.rest[_OTHERS] = point.rest.get(_OTHERS, 0) + unnamed
    parts += [
        Part(label, [each.rest.get(label, 0) for each in points])
        for label in (_OTHERS, _TMPFS, _FILES)
    ]
    parts = [each for each in parts if any(each.bytes)]
    return JobSize([each.t for each in points], parts) if parts else None
