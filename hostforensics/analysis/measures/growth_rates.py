"""What grew, how fast, and when does memory run out at that rate? Caches are not looked at."""

import functools
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from hostforensics.analysis.measures import (
    job_ending,
    leaks,
    process_parts,
    refusing_limits,
    sar_history,
)
from hostforensics.analysis.measures.buckets import RECLAIMABLE
from hostforensics.analysis.measures.cgroup_usage import ancestors
from hostforensics.analysis.measures.changes import Array, integer
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.kills import gather
from hostforensics.analysis.measures.largest_processes import Known
from hostforensics.domain import growth, heaps
from hostforensics.domain.growth import Shape
from hostforensics.records.report.memory import Growth
from hostforensics.records.report.verdict import RanOut
from hostforensics.records.scan import TmpfsScan
from hostforensics.records.watched_job import JobSample

_FEWEST_POLLS = 3
_CANDIDATES = 8
# Under this time, any start-up grows.
TREND_SECONDS = 5


class _Candidate(NamedTuple):
    kind: Literal["bucket", "process", "cgroup"]
    name: str
    values: Array
    pid: int | None = None
    cgroup: str | None = None
    process: Known | None = None


@cached
def until(measures: Measures) -> int:
    """Return the last poll that counts. A kill, or the job's end, ends the growth before it."""
    recording, job = measures.recording, measures.processes.of_job
    kills = [case.poll for case in gather.cases(measures) if case.poll]
    end, last = job_ending.end_of(measures), len(recording.polls) - 1
    # Growth that a short job has completed was its work.
    is_done = end and job_ending.did_its_work(measures) and end.t < growth.LASTING_SECONDS
    if job and end is not None and not is_done:
        # A job gives its memory back as it ends.
        first = recording.poll_at(end.t - job_ending.WITH_THE_JOB_SECONDS)
        sizes = leaks.sizes(measures, job)[first:]
        last -= int(sizes[::-1].argmax())
    return min([*kills, last])


@cached
def is_job_growing(measures: Measures) -> bool:
    """Say whether the job was still growing when it was last seen, so that no peak is known."""
    recording, last = measures.recording, until(measures)
    least = growth.LASTING_SECONDS if job_ending.did_its_work(measures) else TREND_SECONDS
    for each in table(measures):
        process = measures.processes.find(each.pid, last, slack=0)
        if process and process.in_job and each.bytes_per_second and (each.seconds or 0) >= least:
            return True
    # Its processes may each grow by little, or copy pages that their RSS had already.
    samples = [
        each for each in recording.all(JobSample) if last >= 0 and each.t <= recording.t[last]
    ]
    if not samples:
        return False
    sizes = [each.size_bytes for each in (*samples, samples[-1])]
    climb = growth.final_climb([*(each.t for each in samples), recording.t[last]], sizes)
    return bool(
        climb
        and climb.seconds >= least
        and growth.is_notable(climb.gained_bytes, sizes[climb.first], 0)
    )


@cached
def table(measures: Measures) -> list[Growth]:
    """Return what grew, the most first."""
    recording, ledger, last_poll = measures.recording, measures.ledger, until(measures)
    if recording.kind == "sar" and (history := sar_history.of(measures)):
        return sar_history.growth_of(history)
    if last_poll < 1 or ledger.total.empty:
        return []
    near = ledger.near(last_poll)
    found = []
    for candidate in _candidates(measures, last_poll):
        values = candidate.values[: last_poll + 1]
        known = ~np.isnan(values)
        t, values = recording.t[: last_poll + 1][known], values[known]
        ram = ledger.total[near]
        if (
            len(t) < 2
            or t[-1] <= t[0]
            or not growth.is_notable(values[-1] - values[0], values[0], ram)
        ):
            continue
        shape, first = _shape(t.tolist(), values.tolist(), ram)
        t, values = t[first:], values[first:]
        each = Growth(
            candidate.kind, candidate.name, shape, int(values[-1] - values[0]), candidate.pid
        )
        each.workload = measures.workloads.of(each.name) if each.kind == "cgroup" else None
        each.seconds = round(float(t[-1] - t[0]), 3) if recording.timed else None
        if shape == "steady" and each.seconds and (rate := np.polyfit(t - t[0], values, 1)[0]) >= 1:
            each.bytes_per_second = int(rate)
            if nearest := min(_times_left(measures, candidate, rate, near), default=None):
                each.seconds_until_full, each.nearest_limit = int(nearest[0]), nearest[1]
        found.append(each)
    return sorted(found, key=lambda each: -each.grew_bytes)


def _shape(t: list[float], values: list[float], ram_bytes: float) -> tuple[Shape, int]:
    """Return the shape of a series, and from which point. A start-up can hide a later climb."""
    shape = growth.shape_of(t, values) if len(t) >= _FEWEST_POLLS else "step"
    climb = growth.final_climb(t, values) if shape in ("step", "plateau") else None
    is_long = climb and climb.seconds >= TREND_SECONDS
    if climb and is_long and growth.is_notable(climb.gained_bytes, values[climb.first], ram_bytes):
        return "steady", climb.first
    return shape, 0


def _candidates(measures: Measures, last_poll: int) -> Iterator[_Candidate]:
    for name, values in measures.ledger.series.items():
        if name not in RECLAIMABLE:
            yield _Candidate("bucket", name, values)
    now = measures.processes.usage_at(last_poll)
    start = measures.processes.first("anon_bytes").reindex(now.index)
    for key in (
        (now["anon_bytes"] + now["swap_bytes"].fillna(0) - start).nlargest(_CANDIDATES).index
    ):
        process = measures.processes.by_id[key]
        values = leaks.sizes(measures, [process])
        values[: process.first_poll] = np.nan
        yield _Candidate("process", process.name, values, process.pid, process.cgroup, process)
    for path in measures.cgroups.owners(2 * _CANDIDATES):
        yield _Candidate("cgroup", path, measures.cgroups.series(path, "held_bytes"), cgroup=path)


def _until_tmpfs_is_full(
    measures: Measures, rate: float, poll: int
) -> Iterator[tuple[float, RanOut]]:
    """Yield the time for each mount that grew by half of that rate or more."""
    scans = [
        each for each in measures.recording.all(TmpfsScan) if each.t <= measures.recording.t[poll]
    ]
    before = {each.device: each.used_bytes for scan in scans[:1] for each in scan.mounts}
    for mount in scans[-1].mounts if scans else ():
        gained = mount.used_bytes - before.get(mount.device, 0)
        if mount.size_bytes and 2 * gained >= rate * (scans[-1].t - scans[0].t) > 0:
            yield max(mount.size_bytes - mount.used_bytes, 0) / rate, "shm"


def _times_left(
    measures: Measures, candidate: _Candidate, rate: float, poll: int
) -> Iterator[tuple[float, RanOut]]:
    """Yield the seconds until each limit that growth at this rate will reach."""
    if (available := integer(measures.ledger.available[poll])) is not None:
        yield available / rate, "host"
    for path in ancestors(candidate.cgroup) if candidate.cgroup else ():
        series = functools.partial(measures.cgroups.series, path)
        if (room := integer(series("lowest_limit")[poll] - series("held_bytes")[poll])) is not None:
            yield max(room, 0) / rate, "cgroup"
    if candidate.name == "shmem" and candidate.kind == "bucket":
        yield from _until_tmpfs_is_full(measures, rate, poll)
    if (process := candidate.process) is None:
        return
    now = float(measures.recording.t[poll])
    for split in process_parts.splits(measures):
        if split.process == process and (cap := process_parts.heap_cap(measures, split)):
            readings = [(t, inside) for t, inside in split.readings if inside.heap and t <= now + 1]
            if (seconds := heaps.seconds_until_full(readings, cap, now)) is not None:
                yield seconds, "heap"
    for use, *_ in refusing_limits.between(measures, now, now) if process.in_job else ():
        if use.limit in ("address-space", "data") and use.name == process.name and use.used:
            yield max(use.allowed - use.used, 0) / rate, "address-space"
