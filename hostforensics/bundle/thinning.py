"""Making a recording smaller: quiet stretches lose polls, and kills and peaks keep theirs."""

import bisect
import collections
import heapq
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator

from hostforensics.bundle.replay import Replay
from hostforensics.parsers import registry
from hostforensics.records.base import Missing
from hostforensics.records.gpu import GpuFault, GpuPoll, VgpuPoll
from hostforensics.records.history import SarSample
from hostforensics.records.measured_tests import TestRun
from hostforensics.records.oom import Line, Stamp
from hostforensics.records.poll import Poll
from hostforensics.records.profiles import Profile
from hostforensics.records.refusals import LimitUse, Printed
from hostforensics.records.scan import TmpfsScan
from hostforensics.records.session import Host, JobEnd, JobStopped, KernelLine, Thinned
from hostforensics.records.stream import Observation, ScanRecord
from hostforensics.records.watched_job import JobSample

# Past this stride, the detail around kills and peaks shrinks too.
_ROOMY_STRIDE = 64
_AROUND_POLLS, _MOST_PEAKS, _MOST_MOMENTS, _MOST_LINES, _MOST_TESTS = 30, 200, 100, 200_000, 200_000
# Of a job's messages, its profiles and its use of limits, the first and the last say the most.
_MOST_USES, _FEWEST_USES = 20_000, 40
_MOST_SAR_SAMPLES = 3000


class Thinner:
    """Reads the records once to learn which polls matter, and again for each attempt."""

    def __init__(self, records: Callable[[], Iterable[Observation]]) -> None:
        self._records = records
        self._times: list[float] = []
        self._available: list[int] = []
        self._moments: list[float] = []
        self._gap_edges: list[int] = []
        self._peaks: dict[Hashable, tuple[int, float]] = {}
        self._counts: collections.Counter[type] = collections.Counter()
        self._interval = 1.0
        self._missing: list[Missing] = []
        self._study()

    def _peak(self, key: Hashable, count: int | None, t: float) -> None:
        if (count or 0) > self._peaks.get(key, (0, 0))[0]:
            self._peaks[key] = count or 0, t

    def _study(self) -> None:
        replay, last = Replay(), None
        for record in self._records():
            self._counts[type(record)] += 1
            if isinstance(record, Poll):
                replay.follow(record)
                self._study_poll(record, last, replay)
                last = record
            elif isinstance(record, Missing):
                self._missing.append(record)
            elif isinstance(record, Host):
                self._interval = record.interval_seconds
            elif _is_an_event(record):
                self._moments.append(record.t)
            elif isinstance(record, GpuPoll):
                for device in record.devices:
                    self._peak(("gpu", device.uuid), device.used_bytes, record.t)
                    for user in device.processes or []:
                        self._peak(("gpu", device.uuid, user.pid), user.bytes, record.t)
            elif isinstance(record, TmpfsScan):
                for mount in record.mounts:
                    self._peak(("tmpfs", mount.device), mount.used_bytes, record.t)
            elif isinstance(record, VgpuPoll):
                for region in record.regions:
                    self._peak(
                        ("vgpu", region.pod, region.container),
                        sum(each.used_bytes for each in region.devices),
                        record.t,
                    )

    def _study_poll(self, poll: Poll, last: Poll | None, replay: Replay) -> None:
        if last and (poll.n != last.n + 1 or poll.t - last.t > 2 * self._interval):
            self._gap_edges += [len(self._times) - 1, len(self._times)]
        if last and poll.vmstat.get("oom_kill") != last.vmstat.get("oom_kill"):
            self._moments.append(poll.t)
        self._times.append(poll.t)
        self._available.append(poll.meminfo.get("MemAvailable", poll.meminfo.get("MemFree", 0)))
        for each in poll.usage:
            self._peak(
                each.id,
                max(
                    each.anon_bytes + each.file_bytes + (each.shmem_bytes or 0), each.hwm_bytes or 0
                ),
                poll.t,
            )
        for cgroup in poll.cgroups:
            self._peak(cgroup.path, max(cgroup.usage_bytes, cgroup.peak_bytes or 0), poll.t)
        if any(
            replay.processes[each.id].in_job for each in poll.usage if each.id in replay.processes
        ):
            job = (
                each.anon_bytes
                for key, each in replay.usage.items()
                if key in replay.processes and replay.processes[key].in_job
            )
            self._peak(("job",), sum(job), poll.t)

    def _index(self, t: float) -> int:
        return max(bisect.bisect_right(self._times, t) - 1, 0)

    def thinned(self, stride: int) -> Iterator[Observation]:
        """Yield the records with one quiet poll in `stride`: the one with the least memory."""
        squeeze = max(stride // _ROOMY_STRIDE, 1)
        every = range(len(self._times))
        peaks = heapq.nlargest(_MOST_PEAKS // squeeze + 2, self._peaks.values())
        # The peaks of the job, of each GPU and of each tmpfs stay, however small they are.
        peaks += [
            peak for key, peak in self._peaks.items() if isinstance(key, tuple) and len(key) < 3
        ]
        moments = sorted(set(map(self._index, self._moments)))
        centres = [
            *_ends(moments, _MOST_MOMENTS // squeeze + 2),
            every[-1],
            min(every, key=self._available.__getitem__),
        ]
        around = _AROUND_POLLS // squeeze + 1
        kept = {
            0,
            every[-1],
            *_ends(self._gap_edges, 2 * (_MOST_MOMENTS // squeeze)),
            *(self._index(t) for _, t in peaks),
        }
        kept.update(
            index
            for centre in centres
            for index in every[max(centre - around, 0) : centre + around + 1]
        )
        kept.update(
            min(every[start : start + stride], key=self._available.__getitem__)
            for start in every[::stride]
        )
        wanted = {self._index(t) for _, t in peaks}.union(
            centre + step for centre in centres for step in (-2, -1, 0, 1)
        )
        yield from self._filtered(kept, wanted, stride, squeeze)

    def _filtered(
        self, kept: set[int], wanted: set[int], stride: int, squeeze: int
    ) -> Iterator[Observation]:
        replay, skipped, note = Replay(), 0, Thinned(0, len(self._times), len(kept))
        numbers: dict[type, Iterator[int]] = collections.defaultdict(itertools.count)
        most = {KernelLine: _MOST_LINES // squeeze**2, TestRun: _MOST_TESTS // squeeze**2}
        most |= dict.fromkeys(
            (LimitUse, Printed, Profile), max(_MOST_USES // squeeze**2, _FEWEST_USES)
        )
        most[SarSample] = max(_MOST_SAR_SAMPLES // squeeze, _FEWEST_USES)
        note.lines_dropped, note.tests_dropped = (
            max(self._counts[kind] - most[kind], 0) for kind in (KernelLine, TestRun)
        )
        yield note
        # A reader's own note comes after all the members, but belongs with the events.
        yield from self._missing
        # A scan that is left out comes back if it was the latest at a poll that matters.
        waiting: dict[type, Observation] = {}
        for record in self._records():
            kind, number = type(record), next(numbers[type(record)])
            if isinstance(record, Poll):
                replay.follow(record)
                if number in kept:
                    record = replay.take(record)
                    record.skipped, skipped = record.skipped + skipped, 0
                    yield record
                else:
                    skipped += 1 + record.skipped
            elif isinstance(record, GpuPoll):
                yield from [record] if self._index(record.t) in kept else []
            elif isinstance(record, ScanRecord | VgpuPoll):
                before, index = waiting.pop(kind, None), self._index(record.t)
                if before and any(self._index(before.t) <= each < index for each in wanted):
                    yield before
                if index in wanted or number % stride == 0 or number == self._counts[kind] - 1:
                    yield record
                else:
                    waiting[kind] = record
            elif kind is JobSample:
                # The job's peak has a record of its own.
                yield from [record] * (number % stride == 0 or number == self._counts[kind] - 1)
            elif kind is SarSample:
                yield from [record] * (self._counts[kind] - number <= most[kind])
            elif kind in most:
                yield from (
                    [record]
                    if min(number, self._counts[kind] - 1 - number) < most[kind] / 2
                    else []
                )
            elif not (kind is Missing or (kind is Host and number)):
                yield record


def _is_an_event(record: Observation) -> bool:
    """Say whether a record tells of a kill, an eviction, a GPU fault or the job's end."""
    if isinstance(record, KernelLine) and record.t >= 0:
        fact = registry.recognise(Line(record.text, Stamp(source=record.source)))
        return bool(fact and fact.message.trouble)
    return isinstance(record, GpuFault | JobStopped | JobEnd)


def _ends(items: list[int], most: int) -> list[int]:
    """Return the first and the last of too many."""
    return items if len(items) <= most else items[: most // 2] + items[len(items) - most // 2 :]
