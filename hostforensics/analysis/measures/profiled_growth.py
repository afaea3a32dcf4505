"""What did each place in the code gain, by the tables of `--why`, and what did the job gain?

The largest holder is often what a program loads as it starts. So where the job went on growing
later, only that growth counts.
"""

import bisect
import collections
import itertools
import operator
from typing import NamedTuple

from msgspec.structs import replace

from hostforensics.analysis.measures import job_ending, job_peak, process_parts
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.domain import growth
from hostforensics.records.profiles import Place, Profile
from hostforensics.records.watched_job import JobSample
from hostforensics.util.units import KIB, MIB

# A series is at its peak within this share of it.
_PEAK_SLACK = 0.01
# Growth counts from these shares of the time to the peak, if enough came after.
_LATER_PARTS = (3 / 4, 1 / 2)
# It is enough from these bytes if it is gradual: it took these seconds, and no one step has this
# share of it. In a job that failed, one step of this share of the whole is enough too.
_GRADUAL_BYTES, _GRADUAL_SECONDS, _STEP_SHARE, _SUDDEN_SHARE = 6 * MIB, 2.5, 0.7, 0.1
# It then counts from as early as the same place leads by this share of as much.
_SAME_LEAD, _MOST_STARTS = 0.95, 32
# A sample of small objects speaks for their pools from these bytes, and this share of them.
_LEAST_SAMPLE_BYTES, _LEAST_SAMPLE_SHARE = 16 * KIB, 0.001
# A sample of the job can show this long after a table what that had already.
_SAMPLE_SECONDS = 0.25
# Growth that is this much in a collected heap may be garbage, so only the tables can date it.
_COLLECTED_SHARE = 0.5

_Key = tuple[str | None, str | None, int | None, str | None]


class _Series(NamedTuple):
    """One process's tables, oldest first. They stand until `end`."""

    tables: list[Profile]
    end: float

    def until(self, t: float) -> list[Profile]:
        return self.tables[: bisect.bisect(self.tables, t, key=lambda each: each.t)]

    def size_at(self, t: float) -> int:
        tables = self.until(t) if t <= self.end else []
        return tables[-1].total_bytes + tables[-1].pooled_bytes if tables else 0


class Gain(NamedTuple):
    """What the places gained since `start`, the most first. `tables` has each process's last."""

    start: float
    places: list[Place]
    total_bytes: int
    tables: list[Profile]

    @property
    def leader(self) -> tuple[_Key | None, float]:
        """The first place, and its share."""
        if not self.places:
            return None, 0
        return _function(self.places[0]), self.places[0].bytes / self.total_bytes


class ProfiledGrowth(NamedTuple):
    """What each place in the code gained, by the tables of `--why`.

    `job_bytes` is what the job was measured to gain from the same start to its peak. Of that,
    `heap_share` was in a runtime's heap, and `unseen_bytes` came after the last table.
    """

    gain: Gain
    seconds: float
    is_from_the_start: bool
    job_bytes: int
    heap_share: float
    unseen_bytes: int


@cached
def of(measures: Measures) -> ProfiledGrowth | None:
    """Return the gain up to the peak of the tables, for the runtime with the largest table."""
    series, samples = _series(measures), measures.recording.all(JobSample)
    if not (series and samples):
        return None
    times = sorted({table.t for each in series for table in each.tables})
    totals = [sum(each.size_at(t) for each in series) for t in times]
    job_times, job_sizes = [each.t for each in samples], [each.size_bytes for each in samples]

    def largest_until(t: float, more: int = 0) -> int:
        return max(job_sizes[: bisect.bisect(job_times, t) + more], default=0)

    top, has_failed = times[_first_at_peak(totals)], not job_ending.did_its_work(measures)
    series = [each for each in series if each.size_at(top)]
    later = _start_of_later_growth(times, totals, has_failed)
    measured = _start_of_later_growth(job_times, job_sizes, has_failed)
    if measured is not None and _heap_share(measures, series, measured) < _COLLECTED_SHARE:
        # A large block is in the tables before its pages are touched.
        then = largest_until(measured)
        untouched = sum(each.size_at(measured) for each in series) - then
        later = later if 2 * untouched >= max(job_sizes) - then else max(later or 0, measured)
    gain = (
        _gain(series, times[0], top) if later is None else _since_it_led(series, times, later, top)
    )
    if not gain.tables:
        return None

    peak = max(job_peak.of(measures).bytes or 0, *job_sizes)
    is_whole = gain.start == times[0] and gain.tables[0].since is not None
    is_first = is_whole and gain.start <= job_times[0] + _SAMPLE_SECONDS
    gained = peak - (0 if is_first else largest_until(gain.start + _SAMPLE_SECONDS))
    # A sample is the largest of a stretch, so the one after a table has its size.
    unseen = peak - largest_until(max(each.tables[-1].t for each in series), 1)
    heap_share = _heap_share(measures, series, gain.start)
    return ProfiledGrowth(gain, max(top - gain.start, 0), is_whole, gained, heap_share, unseen)


def _series(measures: Measures) -> list[_Series]:
    """A profiler that started with its process, or anew in it, began with an empty table."""
    recording, tables = (
        measures.recording,
        sorted(measures.recording.all(Profile), key=lambda e: e.t),
    )
    largest = max(tables, key=lambda each: each.total_bytes + each.pooled_bytes, default=None)
    groups = collections.defaultdict(list)
    for each in tables:
        if largest and each.method == largest.method:
            groups[each.pid, each.since].append(each)
    found = []
    for (pid, since), group in groups.items():
        if since is not None:
            group.insert(
                0, Profile(min(since, group[0].t), pid, group[0].runtime, group[0].method, since, 0)
            )
        process, end = measures.processes.find(pid, recording.poll_at(group[-1].t)), group[-1].t
        if process and not any(key[0] == pid and (key[1] or 0) > (since or 0) for key in groups):
            end = max(end, float(recording.t[min(process.end_poll, len(recording.t) - 1)]))
        found.append(_Series(group, end))
    return found


def _first_at_peak(sizes: list[int]) -> int:
    least = (1 - _PEAK_SLACK) * max(sizes)
    return next(n for n, each in enumerate(sizes) if each >= least)


def _start_of_later_growth(t: list[float], sizes: list[int], has_failed: bool) -> float | None:
    """Only a new largest size is growth, so that what comes and goes is none."""
    top = _first_at_peak(sizes)
    highs = list(itertools.accumulate(sizes[: top + 1], max))
    for part in _LATER_PARTS:
        start = t[0] + part * (t[top] - t[0])
        later = highs[max(bisect.bisect(t, start) - 1, 0) :] or highs[-1:]
        gained, step = later[-1] - later[0], max(map(operator.sub, later[1:], later), default=0)
        is_gradual = t[top] - start >= _GRADUAL_SECONDS and step <= _STEP_SHARE * gained
        is_sudden = has_failed and gained >= max(_SUDDEN_SHARE * later[-1], growth.LEAST_BYTES)
        if is_sudden or (is_gradual and gained >= _GRADUAL_BYTES):
            return start
    return None


def _since_it_led(series: list[_Series], times: list[float], later: float, top: float) -> Gain:
    last = _gain(series, later, top)
    earlier = times[: bisect.bisect(times, later)] if last.places else []
    for start in earlier[:: len(earlier) // _MOST_STARTS + 1]:
        place, share = (found := _gain(series, start, top)).leader
        if place == last.leader[0] and share >= _SAME_LEAD * last.leader[1]:
            return found
    return last


def _gain(series: list[_Series], start: float, end: float) -> Gain:
    places, total, tables = list[Place](), 0, []
    for each in series:
        last = each.until(end)[-1]
        gained, unlisted = _between(each.until(start) or each.tables[:1], last)
        places += gained
        total += sum(place.bytes for place in gained) + unlisted
        tables.append(last)
    return Gain(start, _by_function(places), total, tables)


def _between(earlier: list[Profile], last: Profile) -> tuple[list[Place], int]:
    """Return what each place gained over the most that it had held, and what no listed place did.

    Python's pools go to the places by their part of the sampled objects.
    """
    before = collections.defaultdict[_Key, Place](lambda: Place(0))
    for each in (place for table in earlier for place in table.places):
        most = before[_line(each)]
        most.bytes, most.objects = (
            max(most.bytes, each.bytes),
            max(most.objects or 0, each.objects or 0),
        )
        most.sampled_bytes = max(most.sampled_bytes, each.sampled_bytes)
    pooled = max(last.pooled_bytes - max(each.pooled_bytes for each in earlier), 0)
    samples = [
        max(each.sampled_bytes - before[_line(each)].sampled_bytes, 0) for each in last.places
    ]
    is_enough = sum(samples) >= max(_LEAST_SAMPLE_BYTES, _LEAST_SAMPLE_SHARE * pooled)
    unlisted, unlisted_sample = (
        max(a - b, 0) for a, b in zip(_unlisted(last), _unlisted(earlier[-1]), strict=True)
    )
    scale = 1 + (pooled / (sum(samples) + unlisted_sample) if is_enough else 0)
    places = [
        replace(
            each,
            bytes=int(max(each.bytes - before[_line(each)].bytes, 0) + scale * sample),
            objects=each.objects and max(each.objects - (before[_line(each)].objects or 0), 0),
        )
        for each, sample in zip(last.places, samples, strict=True)
    ]
    unlisted += int(scale * unlisted_sample) + (0 if is_enough else pooled)
    return [each for each in places if each.bytes], unlisted


def _unlisted(table: Profile) -> tuple[int, int]:
    return (
        table.total_bytes - sum(each.bytes for each in table.places),
        table.sampled_bytes - sum(each.sampled_bytes for each in table.places),
    )


def _line(place: Place) -> _Key:
    return place.function, place.file, place.line, place.type


def _function(place: Place) -> _Key:
    """The lines of one function are one place. A module's top level and a lambda have no name."""
    is_nameless = (place.function or "").startswith("<")
    return place.function, place.file, place.line if is_nameless else None, place.type


def _by_function(places: list[Place]) -> list[Place]:
    """Return each function once, at its line with the most, and the largest first."""
    found: dict[_Key, Place] = {}
    for each in sorted(places, key=lambda each: -each.bytes):
        if (same := found.setdefault(_function(each), each)) is not each:
            objects = each.objects and each.objects + (same.objects or 0)
            found[_function(each)] = replace(same, bytes=same.bytes + each.bytes, objects=objects)
    return sorted(found.values(), key=lambda each: -each.bytes)


def _heap_share(measures: Measures, series: list[_Series], start: float) -> float:
    """Return the share of the processes' growth that was in a collected heap, garbage included."""
    pids, heap, whole = {each.tables[0].pid for each in series}, 0, 0
    for split in process_parts.splits(measures):
        if split.process.pid in pids and split.heap:
            first = [each for each in split.readings if each.t <= start][-1:]
            for sign, each in zip((1, -1), [split.largest, *first], strict=False):
                heap += sign * each.inside.heap_bytes
                whole += sign * (each.total_bytes - each.inside.file_bytes)
    return min(max(heap / whole, 0), 1) if whole > 0 else 0
