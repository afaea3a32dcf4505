"""Which process leaks, nears a limit or has died of one, as the records are written.

The flight recorder seals bundles by it, `--on-incident` runs its command, and the metrics give the
growth. With a job, only the job's processes count.
"""

import collections
import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

from hostforensics.collectors.source import Source
from hostforensics.domain import growth, heaps, process_kinds, shortage
from hostforensics.parsers.cgroup_path import is_within
from hostforensics.recorder.growth.history import STEP_SECONDS, History
from hostforensics.recorder.kills_and_faults import Trouble, victim_pid
from hostforensics.recorder.shortage.headroom import Gauge
from hostforensics.recorder.shortage.present_state import PresentState
from hostforensics.records.composition import InsideScan
from hostforensics.records.memory_warnings import Headroom
from hostforensics.records.poll import Poll, Process
from hostforensics.records.session import Host, KernelLine
from hostforensics.records.stream import Observation
from hostforensics.util.units import MIB

Reason = Literal["leak", "near-limit", "heap-full", "oom-kill"]

# A smaller process is not followed, and one below the second size is not looked into.
_FOLLOWED_BYTES, _READ_BYTES = 8 * MIB, 32 * MIB
# Each process's growth is judged at every so many points.
_JUDGED_EVERY = 3
# A process has had a part in filling a limit if it grew by this share of that.
_GREW_SHARE = 0.05
# A heap is read this often, and this often while it fills or grows.
_HEAP_SECONDS, _FILLING_HEAP_SECONDS, _MOST_READ = 30, 1, 16
# Within this time, the kernel's count, its log and a process's end tell of the same kill.
_SAME_KILL_SECONDS = 3


class Alert(NamedTuple):
    """A process that leaks, nears a limit or has died of one.

    `since` is when it began. `pid` is None for a kill whose victim is not known.
    """

    reason: Reason
    t: float
    since: float
    pid: int | None
    name: str | None = None


class Growing(NamedTuple):
    """A process that grows steadily, and the limit that it will reach first."""

    process: Process
    bytes_per_second: float
    seconds_until_full: float
    limit: Literal["host", "cgroup", "heap"]


class ProcessWatch:
    """Raises alerts about processes from the records, after the privacy filter."""

    def __init__(self, source: Source, has_job: bool, tells_near_limits: bool = True) -> None:
        """Unless it `tells_near_limits`, the limits are read only with each point of growth."""
        self._tells_near_limits = tells_near_limits
        self._source, self._has_job, self._sees_host = source, has_job, True
        self._state, self._trouble = PresentState(), Trouble()
        self._histories: dict[int, History] = {}
        self._gauges: dict[str | None, Gauge] = {}
        self._rooms: list[Headroom] = []
        self._poll: Poll | None = None
        self._points, self._point_due = 0, 0.0
        self._ended: collections.deque[tuple[float, Process, int]] = collections.deque(maxlen=64)
        # When a kill was counted that no line has told of yet, and when the last one was told.
        self._counted_at: float | None = None
        self._kill_told_at = -math.inf

    def see(self, record: Observation) -> list[Alert]:
        """Take in the next record, and return the alerts that it gives."""
        is_kill = self._trouble.of(record) == "oom-kill"
        if isinstance(record, Host):
            self._sees_host = record.view in ("host", None)
        elif isinstance(record, InsideScan):
            return list(self._after_scan(record))
        elif isinstance(record, KernelLine) and is_kill:
            return list(self._after_kill_line(record))
        elif isinstance(record, Poll) and "MemTotal" in record.meminfo:
            counted = self.counted_kill()
            self._counted_at = record.t if is_kill else None
            return [*counted, *self._after_poll(record, is_kill)]
        return []

    def counted_kill(self) -> list[Alert]:
        """Return the alert for a kill that only the count showed. Its victim is a likely one."""
        t, self._counted_at = self._counted_at, None
        if t is None or abs(t - self._kill_told_at) <= _SAME_KILL_SECONDS:
            return []
        ended = [each for each in self._ended if abs(each[0] - t) <= _SAME_KILL_SECONDS]
        if not ended:
            return [] if self._has_job else [Alert("oom-kill", t, t, None)]
        victim = max(ended, key=lambda each: each[2])[1]
        return [Alert("oom-kill", t, t, victim.pid, victim.name)]

    def heaps_to_read(self, t: float) -> list[int]:
        """Return the pids whose heaps are due to be read, and those not yet known to have none."""
        found: list[int] = []
        for key, history in self._histories.items():
            if history.readings:
                has_grown = history.size - history.size_at_reading >= growth.LEAST_BYTES
                is_urgent = has_grown or heaps.is_filling(history.readings[-1][1])
                last = max(history.asked_at or 0, history.readings[-1][0])
                is_due = t - last >= (_FILLING_HEAP_SECONDS if is_urgent else _HEAP_SECONDS)
            else:
                is_due = history.asked_at is None and history.size >= _READ_BYTES
            if is_due and len(found) < _MOST_READ:
                history.asked_at = t
                found.append(self._state.processes[key].pid)
        return found

    def growing(self) -> list[Growing]:
        """Return the processes that are growing steadily."""
        found = []
        for key, history in self._histories.items():
            if history.climb and self._poll:
                process, rate = self._state.processes[key], history.climb.bytes_per_second
                times: list[tuple[float, Literal["host", "cgroup", "heap"]]] = [
                    (room.available_bytes / rate, "cgroup" if room.cgroup else "host")
                    for room in self._rooms_of(process)
                ]
                if cap := self._heap_cap(process, history):
                    seconds = heaps.seconds_until_full(history.readings, cap, self._poll.t)
                    times += [] if seconds is None else [(seconds, "heap")]
                found.append(Growing(process, rate, *min(times)))
        return found

    def _after_poll(self, poll: Poll, saw_kill: bool) -> Iterator[Alert]:
        for key in self._histories.keys() & poll.exited:
            process, history = self._state.processes[key], self._histories.pop(key)
            self._ended.append((poll.t, process, history.size))
            was_killed = saw_kill or poll.t - self._kill_told_at <= _SAME_KILL_SECONDS
            if not was_killed and self._heap_has_reached(process, history, heaps.FULL_SHARE):
                yield Alert("heap-full", poll.t, poll.t, process.pid, process.name)
        self._state.update(poll)
        is_first, self._poll = self._poll is None, poll
        for usage in poll.usage:
            size, known = (
                usage.anon_bytes + (usage.swap_bytes or 0),
                self._state.processes.get(usage.id),
            )
            if usage.id not in self._histories and size >= _FOLLOWED_BYTES and self._counts(known):
                self._histories[usage.id] = History(poll.t, size if is_first else 0)
            if usage.id in self._histories:
                self._histories[usage.id].size = size
        if self._tells_near_limits or poll.t >= self._point_due:
            self._rooms = list(self._headrooms(poll))
        if self._tells_near_limits:
            yield from self._near_limits(poll.t)
        if poll.t >= self._point_due:
            self._points, self._point_due = self._points + 1, poll.t + STEP_SECONDS
            yield from self._leaks(poll)

    def _counts(self, process: Process | None) -> bool:
        if process is None or process.name in process_kinds.OURS:
            return False
        return process.in_job or not self._has_job

    def _headrooms(self, poll: Poll) -> Iterator[Headroom]:
        state = self._state
        limits = state.limits(poll.meminfo["MemTotal"])
        self._gauges = {e: self._gauges.get(e) or Gauge(self._source) for e in (None, *limits)}
        yield self._gauges[None].of_host(poll, [])
        for path, limit in limits.items():
            yield self._gauges[path].of_cgroup(
                poll, state.cgroups[path], state.stats[path], limit, []
            )

    def _rooms_of(self, process: Process) -> list[Headroom]:
        return [each for each in self._rooms if _is_under(process, each)]

    def _near_limits(self, t: float) -> Iterator[Alert]:
        """At a limit that has little left, the alert is for the process that grew the most."""
        for room in (each for each in self._rooms if each.is_below(shortage.ROOMY_SHARE)):
            inside = (key for key in self._histories if _is_under(self._state.processes[key], room))
            key = max(inside, key=lambda key: self._histories[key].grew_bytes, default=None)
            if (
                key is not None
                and self._histories[key].grew_bytes >= _GREW_SHARE * room.limit_bytes
            ):
                yield from self._once(key, "near-limit", t, t)

    def _leaks(self, poll: Poll) -> Iterator[Alert]:
        for key, history in self._histories.items():
            history.add_point(poll.t)
            if (self._points + key) % _JUDGED_EVERY == 0:
                history.judge(poll.meminfo["MemTotal"])
                is_lasting = history.climb and history.climb.seconds >= growth.LASTING_SECONDS
                is_compiler = process_kinds.is_compiler(self._state.processes[key].name)
                if history.climb and is_lasting and not is_compiler:
                    yield from self._once(key, "leak", poll.t, poll.t - history.climb.seconds)

    def _after_scan(self, scan: InsideScan) -> Iterator[Alert]:
        read = {each.pid: each for each in scan.processes if each.heap}
        for key, history in self._histories.items() if read else ():
            if inside := read.get((process := self._state.processes[key]).pid):
                history.add_reading(scan.t, inside)
                if self._heap_has_reached(process, history, heaps.NEAR_SHARE):
                    yield from self._once(key, "near-limit", scan.t, scan.t)

    def _after_kill_line(self, line: KernelLine) -> Iterator[Alert]:
        # In a container, the log's pids are not ours. The count follows.
        if not (self._sees_host and (pid := victim_pid(line))):
            return
        self._kill_told_at = line.t
        known = (*(each[1] for each in reversed(self._ended)), *self._state.processes.values())
        victim = next((each for each in known if each.pid == pid), None)
        if self._counts(victim) or not (victim or self._has_job):
            yield Alert("oom-kill", line.t, line.t, pid, victim.name if victim else None)

    def _once(self, key: int, reason: Reason, t: float, since: float) -> Iterator[Alert]:
        if reason not in (alerted := self._histories[key].alerted):
            alerted.add(reason)
            process = self._state.processes[key]
            yield Alert(reason, t, since, process.pid, process.name)

    def _heap_cap(self, process: Process, history: History) -> int | None:
        heap = history.readings[-1][1].heap if history.readings else None
        ram = min((each.limit_bytes for each in self._rooms_of(process)), default=None)
        return heaps.cap_bytes(heap, ram) if heap else None

    def _heap_has_reached(self, process: Process, history: History, share: float) -> bool:
        cap, gained = self._heap_cap(process, history), history.size - history.size_at_reading
        return bool(cap and heaps.has_reached(history.readings[-1][1], cap, share, max(gained, 0)))


def _is_under(process: Process, room: Headroom) -> bool:
    return room.cgroup is None or is_within(process.cgroup or "", room.cgroup)
