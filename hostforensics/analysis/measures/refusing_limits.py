"""How near did the job come to each limit that refuses requests, and when?"""

import bisect
import collections
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.records.refusals import LimitKind, LimitUse
from hostforensics.records.report.limits import RefusingLimit
from hostforensics.records.report.verdict import RanOut
from hostforensics.records.scan import TmpfsScan
from hostforensics.records.session import JobEnd, JobStart

RAN_OUT: dict[LimitKind, RanOut] = {
    "address-space": "address-space",
    "data": "address-space",
    "commit": "commit",
    "tmpfs": "shm",
    "user-tasks": "tasks",
    "cgroup-tasks": "tasks",
    "mappings": "mappings",
}
# A smaller change than this share of the limit is noise, and no step towards it.
_STEP_SHARE = 0.004
# A use is still rising if it ends before this many of its steps were due, plus the time that a
# process takes to die.
_STEPS_DUE, _DYING_SECONDS = 2, 0.3
# A refusal at pids.max may be read only once the refused program has finished dying.
_COUNTED_LATE_SECONDS = 3
_MOST_LISTED = 20


class Approach(NamedTuple):
    """The nearest that a limit was approached within a stretch of time.

    `step` is by how much its use was still rising between samples when it ended, and `grown` is
    how far it had risen since the recording began.
    """

    use: LimitUse
    step: int
    grown: int
    refusals: int

    @property
    def share(self) -> float:
        """The part of the limit that was in use, as far as that was seen."""
        return (self.use.used or 0) / self.use.allowed


def is_strict(measures: Measures) -> bool:
    """Say whether the host had strict overcommit on."""
    host = measures.recording.host
    return bool(host and host.settings.get("vm.overcommit_memory") == "2")


def between(measures: Measures, start: float = -math.inf, end: float = math.inf) -> list[Approach]:
    """Return the approach to each limit that was known by the end of a stretch."""
    found = []
    for uses in histories(measures):
        times = [each.t for each in uses]
        late = _COUNTED_LATE_SECONDS if uses[0].limit == "cgroup-tasks" else 0
        first, stop = max(bisect.bisect(times, start) - 1, 0), bisect.bisect(times, end + late)
        # A ulimit goes with the last process that had it.
        is_gone = uses[0].limit in ("address-space", "data") and all(
            each.used == 0 for each in uses[first:stop]
        )
        if is_gone or not stop:
            continue
        top = max(range(first, stop), key=lambda index: (uses[index].used or 0, index))
        use = uses[top]
        refusals = max(each.refusals for each in uses[:stop])
        refusals -= uses[first].refusals if times[first] <= start else 0
        if refusals:
            use = replace(use, used=use.allowed)  # pids.max refuses only when it is used up.
        if use.limit == "commit":
            refusals = logged_refusals(measures, start, end)
        grown = (use.used or 0) - min(each.used or 0 for each in uses[: top + 1])
        found.append(Approach(use, _last_step(measures, uses, top), grown, refusals))
    return found


def logged_refusals(measures: Measures, start: float, end: float) -> int:
    """Return how often the kernel logged that it would not promise memory to the job."""

    def is_of_job(pid: int, t: float) -> bool:
        # No poll knows a thread's id, or a process that was refused at once.
        process = measures.processes.find(pid, measures.recording.poll_at(t))
        return process is None or process.in_job or not measures.recording.last(JobStart)

    return sum(
        start <= t <= end and is_of_job(int(event.fields["pid"]), t)
        for event in measures.logged("commit-refused")
        if (t := event.stamp.t) is not None
    )


def table(measures: Measures) -> list[RefusingLimit]:
    """Return a report's `limits`, the nearest first. Of the tmpfs, only those that grew count."""
    if not measures.recording.all(LimitUse):
        return []
    found = [each for each in between(measures) if each.use.limit != "tmpfs" or each.grown]
    return [
        RefusingLimit(
            use.limit, use.allowed, use.used, use.name, use.cgroup or use.mount, refusals or None
        )
        for use, _, _, refusals in sorted(found, key=lambda each: -each.share)[:_MOST_LISTED]
    ]


@cached
def histories(measures: Measures) -> list[list[LimitUse]]:
    """Return each limit's uses in order of time, whether a sample, a poll or a scan saw them."""
    found = collections.defaultdict(list)
    uses = itertools.chain(_sampled(measures), _polled(measures), _scanned(measures))
    for use in sorted(uses, key=lambda each: each.t):
        if use.allowed > 0:
            # The kernel lets a mapping that replaces another pass `ulimit -d` by a little.
            is_over = use.limit == "data" and (use.used or 0) > use.allowed
            found[use.key].append(replace(use, used=use.allowed) if is_over else use)
    return list(found.values())


def _sampled(measures: Measures) -> Iterator[LimitUse]:
    recording = measures.recording
    start, end = recording.last(JobStart), recording.last(JobEnd)
    for use in recording.all(LimitUse):
        # A job that was over between two samples took at least the address space that it touched.
        is_unseen = use.used is None and use.limit == "address-space"
        if is_unseen and start and end and end.t - start.t <= _DYING_SECONDS:
            mark = end.max_rss_bytes
            yield replace(use, used=mark if mark and mark <= use.allowed else None)
        else:
            yield use


def _polled(measures: Measures) -> Iterator[LimitUse]:
    if is_strict(measures):
        info = measures.recording.meminfo.reindex(columns=["CommitLimit", "Committed_AS"]).dropna()
        for t, (allowed, used) in zip(measures.recording.t[info.index], info.values, strict=True):
            yield LimitUse(float(t), "commit", int(allowed), int(used))


def _scanned(measures: Measures) -> Iterator[LimitUse]:
    """A scan leaves out the mounts that are empty, or that are not there yet."""
    scans = measures.recording.all(TmpfsScan)
    sampled = (each for each in measures.recording.all(LimitUse) if each.limit == "tmpfs")
    known = {(each.mount, each.allowed) for each in sampled}
    for scan in scans:
        for mount in scan.mounts:
            known.add((mount.path, mount.size_bytes))
            yield LimitUse(scan.t, "tmpfs", mount.size_bytes, mount.used_bytes, mount=mount.path)
    for scan in scans[:1]:
        for path, allowed in known - {(each.path, each.size_bytes) for each in scan.mounts}:
            yield LimitUse(scan.t, "tmpfs", allowed, 0, mount=path)


def _last_step(measures: Measures, uses: list[LimitUse], top: int) -> int:
    """Return the smaller of the last two steps up to a peak, since one alone shows no trend."""
    least = _STEP_SHARE * uses[top].allowed
    levels = [uses[top]]
    for use in reversed(uses[:top]):
        drop = (levels[-1].used or 0) - (use.used or 0)
        if drop <= -least or (drop >= least and len(levels) == 3):
            break
        if drop >= least:
            levels.append(use)
        else:
            levels[-1] = replace(levels[-1], t=use.t)
    if len(levels) < 3 or (end := measures.recording.last(JobEnd)) is None:
        return 0
    last, middle, first = (each.used or 0 for each in levels)
    ended = next((each.t for each in uses[top:] if (each.used or 0) < last - least), end.t)
    is_rising = ended - levels[0].t <= _STEPS_DUE * (levels[0].t - levels[1].t) + _DYING_SECONDS
    return min(last - middle, middle - first) if is_rising else 0
