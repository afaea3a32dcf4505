"""The lines on standard error that are all that is left when the CI runner goes down too.

It sees the records after the privacy filter, so it can print nothing that a bundle would not hold.
"""

import math
from collections.abc import Iterable

from hostforensics.collectors.source import Source
from hostforensics.parsers import registry
from hostforensics.parsers.cgroup_path import is_within
from hostforensics.parsers.log import victims
from hostforensics.parsers.programs import own_warnings
from hostforensics.recorder import console
from hostforensics.recorder.shortage.headroom import Gauge
from hostforensics.recorder.shortage.present_state import PresentState
from hostforensics.recorder.shortage.trend import LimitSample, Trend
from hostforensics.records.memory_warnings import Event, MemoryWarning
from hostforensics.records.oom import Line, LoggedKill, Stamp
from hostforensics.records.poll import Poll
from hostforensics.records.session import JobEnd, JobStopped, KernelLine, Warned
from hostforensics.records.stream import Observation
from hostforensics.util.token_bucket import TokenBucket

# Of each kind, this many lines may come at once, and after them one every so often.
_BURST_LINES, _SECONDS_FOR_A_LINE = 6, 120
_SECONDS_BETWEEN_WARNINGS = 1.0
# Within this time, the kernel's count and its log tell of the same kill.
_SAME_KILL_SECONDS = 2.0
# A runner sends its second signal 7.5 s after the first.
_SAME_STOP_SECONDS = 30.0


class Warner:
    """Watches the host, and each limit above the job. None stands for the host."""

    def __init__(self, source: Source, warns: bool) -> None:
        """Unless it `warns`, it tells only of `--stop-below`."""
        self._source, self._warns, self._state = source, warns, PresentState()
        self._watched: dict[str | None, tuple[Gauge, Trend]] = {}
        # The last warning about each limit that has not had room since.
        self._warned: dict[str | None, LimitSample] = {}
        self._homes: set[str] = set()
        self._has_job = self._has_failed = False
        self._kill_counts: dict[str | None, int] = {}
        self._limits_met: dict[str, int] = {}
        self._logged_kill: LoggedKill | None = None
        self._warnings, self._kills = (
            TokenBucket(1 / _SECONDS_FOR_A_LINE, _BURST_LINES) for _ in range(2)
        )
        self._to_record: list[Warned] = []
        self._last_poll_t = self._kill_told_at = self._stop_told_at = -math.inf
        console.start_background()

    def see(self, record: Observation) -> None:
        """Take in the next record. A fault of ours ends the warnings, and never the recording."""
        try:
            if not self._has_failed:
                self._see(record)
        except Exception as error:
            self._has_failed, self._watched = True, {}
            console.say_in_background(f"warning: no more warnings, after a {type(error).__name__}")

    def _see(self, record: Observation) -> None:
        if isinstance(record, Poll):
            self._after_poll(record)
        elif isinstance(record, KernelLine) and record.t >= 0 and "Killed process" in record.text:
            self._after_kill_line(record)
        elif isinstance(record, JobStopped):
            sample = self._tightest(self._watched.keys() & {None})
            largest = sample.largest if sample else []
            self._say("stop-below", record.t, LimitSample(record.t, record.room, largest, 0))
            self._warns = False
        elif isinstance(record, JobEnd) and record.exit_status == 0 and self._warned:
            self._say("succeeded", record.t, self._watched[next(iter(self._warned))][1].now)
            self._warns = False

    def take_warnings(self) -> list[Warned]:
        """Return the warnings given since the last call, for the recording."""
        taken, self._to_record = self._to_record, []
        return taken

    def told_to_stop(self, t: float) -> None:
        """Say at once how things stood, since there may be no time for a verdict."""
        if t - self._stop_told_at > _SAME_STOP_SECONDS and (
            sample := self._tightest(self._watched)
        ):
            self._stop_told_at = t
            self._say("told-to-stop", t, sample)

    def _after_poll(self, poll: Poll) -> None:
        state = self._state
        state.update(poll)
        if "MemTotal" not in poll.meminfo:
            return
        self._find_homes()
        limits = self._limits(poll.meminfo["MemTotal"])
        for path in self._watched.keys() - {None, *limits}:
            del self._watched[path]
            self._warned.pop(path, None)
        homes = self._homes if self._has_job else set()
        above = [
            cgroup
            for path, cgroup in state.cgroups.items()
            if cgroup.swap_limit_bytes is not None and any(is_within(e, path) for e in homes)
        ]
        for path in (None, *limits):
            if path not in self._watched:
                self._watched[path] = Gauge(self._source), Trend()
            gauge, trend = self._watched[path]
            if path is None:
                trend.add(poll.t, gauge.of_host(poll, above), state.largest_on_host(poll))
            else:
                cgroup, stat = state.cgroups[path], state.stats[path]
                room = gauge.of_cgroup(poll, cgroup, stat, limits[path], above)
                trend.add(poll.t, room, state.largest_in(poll, path))
        self._count_kills(poll)
        self._last_poll_t = poll.t
        for path, (_, trend) in self._watched.items():
            self._judge(path, trend)

    def _find_homes(self) -> None:
        """Note the job's cgroups, which stay its own once it has died. Without a job, take ours."""
        processes = self._state.processes.values()
        members = [each for each in processes if each.in_job]
        self._has_job |= bool(members)
        if not self._has_job:
            members = [each for each in processes if each.pid == self._source.own_pid]
        homes = self._homes.union(each.cgroup for each in members if each.cgroup)
        self._homes = homes & self._state.cgroups.keys()

    def _limits(self, total_bytes: int) -> dict[str, int]:
        """In a container, the root of what is in view has a limit too."""
        return {
            path: limit
            for path, limit in self._state.limits(total_bytes).items()
            if any(is_within(home, path) for home in self._homes or ["/"])
        }

    def _neighbours(self) -> list[str]:
        """Return the cgroups that have a limit of their own, and do not hold the job."""
        limited = (path for path, each in self._state.cgroups.items() if each.limit_bytes)
        return [path for path in limited if path not in self._watched]

    def _judge(self, path: str | None, trend: Trend) -> None:
        now, last = trend.now, self._warned.get(path)
        if last and trend.has_recovered():
            del self._warned[path]
            self._say("recovered", now.t, now._replace(largest=[], falling_bytes_per_second=0))
        elif trend.is_running_out() and _is_news(now, last) and self._warnings.take(now.t):
            self._warned[path] = now
            self._say("running-out", now.t, now)
            self._to_record += [Warned(now.t, now.room)] * self._warns

    def _count_kills(self, poll: Poll) -> None:
        """The host's count rises for a kill in any container, which may be nothing to the job."""
        counts: dict[str | None, int] = {None: poll.vmstat.get("oom_kill", 0)}
        for path in self._homes:
            counts[path] = self._state.cgroups[path].events.get("oom_kill", 0)
        risen = {path for path, n in counts.items() if n > self._kill_counts.get(path, n)}
        self._kill_counts = counts
        met = {path: self._state.cgroups[path].events.get("oom", 0) for path in self._neighbours()}
        is_next_door = any(n > self._limits_met.get(path, n) for path, n in met.items())
        self._limits_met = met
        if is_next_door:
            risen.discard(None)
        # A cgroup's count can rise a poll before the host's, and a poll can stall for long.
        if risen and self._kill_told_at < min(poll.t - _SAME_KILL_SECONDS, self._last_poll_t):
            self._tell_of_kill(poll.t, bool(risen - {None}), self._logged_kill)
        self._logged_kill = None

    def _after_kill_line(self, line: KernelLine) -> None:
        fact = registry.recognise(Line(line.text, Stamp(source=line.source)))
        # Without /dev/kmsg, the line comes from the journal long after the count has told of it.
        is_fresh = line.t >= self._last_poll_t - 1 > -math.inf
        if fact and fact.kind == "killed" and is_fresh:
            kill = self._logged_kill = victims.from_kernel(fact)
            processes = self._state.processes.values()
            is_jobs = any(each.in_job and each.pid == kill.pid for each in processes)
            self._tell_of_kill(line.t, is_jobs or kill.scope == "global", kill)

    def _tell_of_kill(self, t: float, is_ours: bool, kill: LoggedKill | None) -> None:
        sample = self._tightest(self._may_have_killed(kill, is_ours))
        if not (
            sample and (is_ours or sample.is_tight or not self._has_job) and self._kills.take(t)
        ):
            return
        self._kill_told_at = t
        if sample.room.cgroup in self._warned:
            self._warned[sample.room.cgroup] = sample
        self._say("kill", t, sample, kill)

    def _may_have_killed(self, kill: LoggedKill | None, is_ours: bool) -> list[str | None]:
        """Return the watched limits whose figures may go with a kill."""
        if kill is None or kill.scope not in ("global", "cgroup"):
            return list(self._watched)
        if kill.scope == "global":
            return [None]
        cgroups = [path for path in self._watched if path is not None]
        if not is_ours:
            processes = self._state.processes.values()
            home = next((each.cgroup for each in processes if each.pid == kill.pid), None)
            is_apart = not home or any(is_within(home, path) for path in self._neighbours())
            cgroups = [] if is_apart else [path for path in cgroups if is_within(home or "", path)]
        # The line says which limit killed, so a reader does not take the host's figures for it.
        return [*cgroups] or [None] * (is_ours or not self._has_job)

    def _tightest(self, paths: Iterable[str | None]) -> LimitSample | None:
        samples = (self._watched[path][1].just_before() for path in paths)
        return min(samples, key=lambda sample: sample.room.left_share, default=None)

    def _say(
        self, event: Event, t: float, sample: LimitSample, kill: LoggedKill | None = None
    ) -> None:
        warning = MemoryWarning(event, round(t), sample.room, sample.largest)
        # A slower fall is the noise of a host at rest.
        if sample.falling_bytes_per_second * 1000 > sample.room.limit_bytes:
            warning.falling_bytes_per_second = sample.falling_bytes_per_second
        if kill:
            warning.victim, warning.victim_bytes = kill.name, kill.sizes.get("anon-rss", 0)
            if kill.scope in ("global", "cgroup"):
                warning.killed_at = "host" if kill.scope == "global" else "cgroup"
        if self._warns or event == "stop-below":
            console.say_in_background(own_warnings.line(warning))


def _is_news(now: LimitSample, last: LimitSample | None) -> bool:
    """A warning is repeated once half of what was left has gone, or another holder leads."""
    if last is None:
        return True
    leaders = {(each.name, each.other) for sample in (now, last) for each in sample.largest[:1]}
    fall = last.room.left_bytes - now.room.left_bytes
    has_halved = fall > max(now.room.left_bytes, now.room.limit_bytes / 50)
    return now.t - last.t >= _SECONDS_BETWEEN_WARNINGS and (has_halved or len(leaders) > 1)
