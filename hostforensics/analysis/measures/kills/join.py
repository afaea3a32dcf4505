"""Giving each logged kill its place in a recording, and its rows their cgroups."""

from collections.abc import Iterator

from msgspec.structs import replace

from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.kills import last_poll
from hostforensics.analysis.measures.kills.case import KillCase
from hostforensics.analysis.measures.largest_processes import Known
from hostforensics.domain.process_kinds import OURS
from hostforensics.parsers.cgroup_path import is_within
from hostforensics.parsers.log import dates, number_incidents
from hostforensics.records.oom import LoggedKill, Stamp
from hostforensics.records.session import End, Host, JobEnd, JobStart

# A process can start just before a kill, or take a while to die after it.
_SLACK_POLLS = 3
_TOLERANCE_SECONDS = 5.0
_READ_WITHIN_SECONDS = 0.5
# The kernel log's clock is not disciplined, and drifts from the monotonic one.
_DRIFT = 1e-4
# A date and an uptime that differ by less than this are of one boot.
_SAME_BOOT_SECONDS = 300
_ZONE_STEP, _FARTHEST_ZONE = 900, 14 * 3600


@cached
def logged_kills(measures: Measures) -> tuple[list[LoggedKill], list[LoggedKill]]:
    """Return the input's own kills with those of another log that agree with it; and the rest."""
    recording = measures.recording
    own, apart = list(recording.log.kills), []
    for kill in recording.other_log.kills if recording.other_log else []:
        t = next((t for t in _times(measures, kill.stamp) if _agrees(measures, kill, t)), None)
        if t is not None and recording.host:
            stamp = replace(
                kill.stamp, t=t, host=recording.host.label, has_year=True, has_zone=True
            )
            stamp.wall = recording.host.started_unix_seconds + t
            own.append(replace(kill, stamp=stamp))
        elif not any(_is_recorded_as(kill, each) for each in recording.log.kills):
            apart.append(replace(kill))
    if recording.other_log:
        own = number_incidents.group([replace(kill) for kill in own])
    return own, apart


def is_apart(measures: Measures, stamp: Stamp) -> bool:
    """Say whether a line of another log lies outside a recording that came to an orderly end.

    One that was cut short may have ended of what that line tells, as at a panic.
    """
    recording = measures.recording
    has_ended = recording.is_recorded and recording.last(End) is not None
    return has_ended and stamp.t is None and next(_times(measures, stamp), None) is None


def _is_recorded_as(kill: LoggedKill, recorded: LoggedKill) -> bool:
    return (kill.pid, kill.name, kill.sizes) == (recorded.pid, recorded.name, recorded.sizes)


def _times(measures: Measures, stamp: Stamp) -> Iterator[float]:
    """Yield the times inside the recording that a stamp can stand for."""
    recording, host = measures.recording, measures.recording.host
    if host is None or recording.polls.empty:
        return
    end, walls = float(recording.t[-1]), list(_wall_times(host, stamp, recording.t[-1]))
    candidates = walls
    if stamp.uptime is not None and host.monotonic_seconds is not None:
        by_uptime = stamp.uptime - host.monotonic_seconds
        # Every boot has this uptime, so a date beside it has to fit as well.
        fits = stamp.wall is None or any(
            abs(each - by_uptime) < _SAME_BOOT_SECONDS for each in walls
        )
        candidates = [by_uptime, *walls] if fits else walls
    for t in candidates:
        if -_tolerance(host) <= t <= end + _tolerance(host):
            yield round(min(max(t, 0), end), 3)


def _wall_times(host: Host, stamp: Stamp, end: float) -> Iterator[float]:
    if stamp.wall is None:
        return
    wall = stamp.wall if stamp.has_year else dates.in_year_of(stamp.wall, host.started_unix_seconds)
    zones = [0] if stamp.has_zone else range(-_FARTHEST_ZONE, _FARTHEST_ZONE + 1, _ZONE_STEP)
    for zone in sorted(zones, key=abs):
        t = wall - zone - host.started_unix_seconds
        if -_SAME_BOOT_SECONDS <= t <= end + _SAME_BOOT_SECONDS:
            yield t


def _tolerance(host: Host) -> float:
    return _TOLERANCE_SECONDS + _DRIFT * (host.monotonic_seconds or 0)


def _agrees(measures: Measures, kill: LoggedKill, t: float) -> bool:
    recording = measures.recording
    assert recording.host
    tolerance = _tolerance(recording.host)
    first = recording.poll_at(t - tolerance)
    last = min(recording.poll_at(t + tolerance) + 1, len(recording.t) - 1)
    counter = recording.vmstat.get("oom_kill")
    if kill.killer == "kernel" and counter is not None and counter[first] == counter[last]:
        return False
    middle, slack = (first + last) // 2, (last - first + 1) // 2
    victim = measures.processes.find(kill.pid, middle, slack)
    if (
        victim
        and measures.sees_host
        and (victim.name != kill.name or victim.end_poll > last + _SLACK_POLLS)
    ):
        return False
    rows = kill.dump.rows if kill.dump else []
    if not rows or not measures.sees_host:
        return _victim(measures, kill, middle, slack) is not None or (
            kill.pid is None and kill.cgroup in measures.cgroups.at(first).index
        )
    seen = [
        row
        for row in rows
        if (p := measures.processes.find(row.tgid, middle, slack)) and p.name == row.name
    ]
    seen_pages, all_pages = (sum(row.rss_pages for row in each) for each in (seen, rows))
    return 2 * len(seen) > len(rows) or 2 * seen_pages > all_pages


def process_of_row(measures: Measures, pid: int, name: str, poll: int) -> Known | None:
    """Return the recorded process behind a row. In a container, equal pids may be chance."""
    process = measures.processes.find(pid, poll, _SLACK_POLLS)
    return process if process and (measures.sees_host or process.name == name) else None


def _victim(measures: Measures, kill: LoggedKill, poll: int, slack: int) -> Known | None:
    if measures.sees_host:
        rows = kill.dump.rows if kill.dump else []
        pid = next((row.tgid for row in rows if row.pid == kill.pid), kill.pid)
        return measures.processes.find(pid, poll, slack)
    # The log has the host's pids. A namesake that ended then, in a cgroup with a kill, is the one.
    ended = [
        each
        for each in measures.processes.ended(poll - slack + 1, poll + slack)
        if each.name == kill.name
        and measures.cgroups.had_kill(each.cgroup, poll - slack, poll + slack) is not False
    ]
    return min(ended, key=lambda each: abs(each.end_poll - poll - 1), default=None)


def place(measures: Measures, kill: LoggedKill) -> KillCase:
    """Return the case of a kill, with its poll and its victim where the recording has them."""
    case, recording = KillCase(kill, kill.stamp.t), measures.recording
    if case.t is None or not recording.is_recorded:
        case.t = None
    elif case.t < 0:
        case.in_job = False
    elif len(recording.polls):
        case.poll = _poll_before(measures, kill, case.t)
        case.process = _victim(measures, kill, case.poll, _SLACK_POLLS)
        case.in_job = case.process.in_job if case.process else _is_of_job(measures, kill, case.t)
    return case


def _poll_before(measures: Measures, kill: LoggedKill, t: float) -> int:
    """A line is dated when it is read, by which time a poll may have seen the memory freed."""
    poll = measures.recording.poll_at(t)
    is_just_after = t - measures.recording.t[poll] < _READ_WITHIN_SECONDS
    return last_poll.before_free(measures, poll, kill.limited_cgroup) if is_just_after else poll


def _is_of_job(measures: Measures, kill: LoggedKill, t: float) -> bool | None:
    """Judge a victim that no poll saw."""
    recording = measures.recording
    start, end = recording.last(JobStart), recording.last(JobEnd)
    if start and start.pid == kill.pid and measures.sees_host:
        return True
    if kill.name in OURS:
        return False
    if kill.cgroup in measures.processes.job_cgroups:
        return True
    if start is None:
        return False if kill.cgroup else None
    cgroups = {each.cgroup for each in measures.processes.of_job}
    # A job that no poll saw began in the recorder's cgroup.
    cgroups = cgroups or {e.cgroup for e in measures.processes.alive_at(0) if e.name in OURS}
    # A process can end before its cgroup is read, and then likely ran where the others did.
    cgroups = cgroups - {None} or cgroups
    if None in cgroups:
        return None  # A kill next door would look the same.
    if (
        kill.cgroup
        and measures.sees_host
        and cgroups
        and not any(
            is_within(each or "", kill.cgroup) or is_within(kill.cgroup, each or "")
            for each in cgroups
        )
    ):
        return False
    failed_then = bool(end and end.exit_status and -1 <= end.t - t <= _TOLERANCE_SECONDS)
    poll = recording.poll_at(t)
    counted = [measures.cgroups.had_kill(each, poll - 1, poll + _SLACK_POLLS) for each in cgroups]
    if counted and all(each is False for each in counted) and recording.t[-1] >= t:
        return False
    is_at_home = measures.sees_host and kill.cgroup in cgroups and recording.t[-1] >= t >= start.t
    if is_at_home and measures.processes.has_only_the_job(kill.cgroup or "/", poll):
        return True
    return True if failed_then and (any(counted) or measures.sees_host) else None
