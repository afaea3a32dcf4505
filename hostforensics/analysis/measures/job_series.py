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
from hostforensics.util.units import MIB

_OTHERS, _TMPFS = "its other processes", "files in RAM"
_MOST_NAMES, _MOST_POINTS, _MOST_POLLS, _MOST_SCANS = 5, 400, 4000, 20
# A poll is drawn if it can be off by no more than this.
_ERROR_SHARE, _ERROR_BYTES = 0.05, 4 * MIB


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
    if peak is None:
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


def _point(t: float, total: int, running: list[Running], tmpfs_bytes: int = 0) -> _Point:
    names = {each.name: each.bytes for each in running}
    others = max(total - tmpfs_bytes - sum(names.values()), 0)
    return _Point(t, names, {_OTHERS: others, _TMPFS: tmpfs_bytes})


def _of_peak(peak: JobPeak, total: int) -> _Point:
    return _point(peak.peak_t or 0, total, peak.running, peak.tmpfs_bytes)


def _polled(measures: Measures, after: float, has_files: bool) -> Iterator[_Point]:
    """Yield the polls that can tell: where little can be shared, or where a scan read PSS.

    With `has_files`, mapped files are in the names' shares, as they are in a peak from RSS.
    """
    known, times = measures.processes, measures.recording.t
    job = known.table[known.table["in_job"]]
    if job.empty:
        return
    names, peaks = job["name"], known.peaks.reindex(job.index).fillna(0)
    largest = peaks["peak_bytes"].groupby(names).max().nlargest(2 * _MOST_NAMES).index
    groups = job.groupby(names.where(names.isin(largest), "")).groups
    anon = {str(name): known.summed(ids, "anon_bytes") for name, ids in groups.items()}
    summed = np.sum(list(anon.values()), axis=0)
    # A poll does not tell a fork from a child that runs its own program.
    of_parent = job["ppid"].map(peaks["anon_bytes"].groupby(job["pid"]).max()).fillna(0)
    may_share = job.index[of_parent > _ERROR_SHARE * peaks["anon_bytes"]]
    is_clear = known.summed(may_share, "anon_bytes") <= _ERROR_SHARE * summed + _ERROR_BYTES
    # Processes map the same libraries and segments, so only the largest user's are sure to count.
    mappers = (peaks["rss_bytes"] - peaks["anon_bytes"]).nlargest(_MOST_NAMES).index
    mapped = np.max([known.summed([e]) - known.summed([e], "anon_bytes") for e in mappers], axis=0)
    scale = 1 + has_files * mapped / np.maximum(summed, 1)
    for poll in np.flatnonzero(is_clear & (times > after))[:: len(times) // _MOST_POLLS + 1]:
        sizes = {name: int(scale[poll] * values[poll]) for name, values in anon.items()}
        others = sizes.pop("", 0)
        yield _Point(float(times[poll]), sizes, {_OTHERS: others})
    scans = measures.recording.all(ProcessScan)
    for poll in {measures.recording.poll_at(e.t) for e in scans[:: len(scans) // _MOST_SCANS + 1]}:
        if times[poll] > after and not is_clear[poll]:
            rss, shares = known.usage_at(poll)["rss_bytes"], known.pss_share(poll)
            rss = rss[rss.index.isin(job.index)]
            pss = rss * rss.index.map(shares).astype(float)
            if rss[pss.isna()].sum() <= _ERROR_SHARE * rss.sum():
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
        Part(label, [each.rest.get(label, 0) for each in points]) for label in (_OTHERS, _TMPFS)
    ]
    parts = [each for each in parts if any(each.bytes)]
    return JobSize([each.t for each in points], parts) if parts else None
