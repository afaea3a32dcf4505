"""How did the job end?"""

import os
import re
from typing import Literal

from msgspec.structs import replace

from hostforensics.analysis.measures import coverage, job_peak
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.kills import gather
from hostforensics.parsers.cgroup_path import is_within, owner
from hostforensics.records import signals
from hostforensics.records.report.job import Command
from hostforensics.records.session import End, JobEnd, JobSignal, JobStart, JobStopped
from hostforensics.util.units import parse_duration

_TIMEOUT_STATUS = 124
# What happens within this time of the job's end can have caused it.
WITH_THE_JOB_SECONDS = 5
# A program that handles SIGINT or SIGTERM and then quits does so at once.
_OBEYS_WITHIN_SECONDS = 1
_TIME_LIMIT = re.compile(r"\btimeout((?: +-\S+(?: +(?<=-[sk] )\S+)?)*) +(\d+(?:\.\d+)?[smhd]?)\b")

Alibi = Literal["host-count", "cgroup-count", "log", "other-victims"]


@cached
def command(measures: Measures) -> Command | None:
    """Return the job's outcome, if there was a job."""
    recording = measures.recording
    start, end = recording.last(JobStart), recording.last(JobEnd)
    if start is None and not (recording.host and recording.host.job_cgroups):
        return None
    found = Command(
        None, job_peak.of(measures).bytes, None, arguments=start.command if start else []
    )
    found.peak_is_lower_bound = job_peak.of(measures).at_least
    if start and start.is_attached:
        found.pid = start.pid
        if any(case.logged.pid == start.pid for case in gather.cases(measures) if case.in_job):
            found.killed_by = "oom"
    if start and end:
        found.exit_status, found.signal = end.exit_status, end.signal
        found.duration_seconds = round(end.t - start.t, 3)
        found.killed_by = "signal" if end.signal else "none"
        if recording.last(JobStopped):
            found.killed_by = "stop-below"
        elif _died_of_oom(measures, start, end):
            found.killed_by = "oom"
        elif not _is_seen_whole(measures, start, end):
            found.killed_by = None
    return found


def _is_seen_whole(measures: Measures, start: JobStart, end: JobEnd) -> bool:
    """What ended the job may lie before a stretch, or show only in the poll after it."""
    recording, close = measures.recording, measures.recording.last(End)
    if recording.stretch is None:
        return True
    is_cut_early = close and close.reason == "cut" and recording.t[-1] < end.t
    return recording.stretch.start_seconds <= start.t and not is_cut_early


def is_attached(measures: Measures) -> bool:
    """Say whether the job is that of `--pid`."""
    start = measures.recording.last(JobStart)
    return bool(start and start.is_attached)


def attached_end(measures: Measures) -> End | None:
    """Return the end of the process of `--pid`, dated halfway between two polls."""
    recording, root = measures.recording, measures.processes.job_root
    end = recording.last(End)
    if not (is_attached(measures) and root and end and end.reason == "job"):
        return None
    return replace(end, t=float(recording.t[root.end_poll - 1 : root.end_poll + 1].mean()))


def end_of(measures: Measures) -> JobEnd | End | None:
    """Return the end of the command, or of the process of `--pid`."""
    return measures.recording.last(JobEnd) or attached_end(measures)


def did_its_work(measures: Measures) -> bool:
    """Say whether the job succeeded by itself. A service that is told to stop succeeds too."""
    end = end_of(measures)
    orders = (each.signal in signals.STOP_ORDERS for each in measures.recording.all(JobSignal))
    return bool(end and end.exit_status == 0 and not any(orders))


def includes(measures: Measures, cgroup: str | None) -> bool:
    """Say whether the job ran inside a cgroup. None is the host, and without a job all counts."""
    homes = {each.cgroup for each in measures.processes.of_job}
    if cgroup is None or not homes or None in homes:
        return True
    if job_peak.of(measures).client and owner(cgroup).kind == "container":
        # The job is only a client, so a container that began after it is likely its work.
        return cgroup not in measures.cgroups.at(0).index
    return any(is_within(each or "", cgroup) for each in homes)


def _died_of_oom(measures: Measures, start: JobStart, end: JobEnd) -> bool:
    """A job that outlived a child's kill, and then got a signal, died of that signal."""
    own = [case for case in gather.cases(measures) if case.in_job]
    if end.signal or told_to_stop(measures):
        return any(
            case.logged.pid == start.pid or abs(end.t - (case.t or 0)) <= WITH_THE_JOB_SECONDS
            for case in own
        )
    return bool(own and end.exit_status and not timed_out(measures))


def timed_out(measures: Measures) -> bool:
    """Say whether timeout(1) ended the job. One that outlived the job did not."""
    recording = measures.recording
    start, end = recording.last(JobStart), recording.last(JobEnd)
    if start is None or end is None:
        return False
    timers = [each for each in measures.processes.of_job if each.name == "timeout"]
    is_root = os.path.basename(next(iter(start.command), "")) == "timeout"
    ending = recording.poll_at(end.t - WITH_THE_JOB_SECONDS)
    if not (is_root or any(ending <= each.end_poll < len(recording.polls) for each in timers)):
        return False
    if end.exit_status != signals.KILLED_STATUS:
        return end.exit_status == _TIMEOUT_STATUS
    # It passes on a SIGKILL from anybody else too, so its time has to be up.
    limits = _TIME_LIMIT.findall(" ".join(start.command))
    return any(
        options and float(limit.rstrip("smhd")) and parse_duration(limit) <= end.t - start.t + 0.1
        for options, limit in limits
    )


def told_to_stop(measures: Measures) -> JobSignal | None:
    """Return the signal to our process group that the job ended of. It may have handled others."""
    end = measures.recording.last(JobEnd)
    if end is None or not end.exit_status:
        return None
    for each in measures.recording.all(JobSignal):
        is_obeyed = end.exit_status == signals.KILLED_STATUS or (
            not end.signal and end.t - each.t <= _OBEYS_WITHIN_SECONDS
        )
        has_died_of_it = end.exit_status == signals.STATUS_BASE + each.signal
        if has_died_of_it or (each.signal in signals.STOP_ORDERS and is_obeyed):
            return each
    return None


def oom_alibi(measures: Measures) -> Alibi | None:
    """Return what shows that the OOM killer did not end the job, if anything does."""
    recording, end = measures.recording, measures.recording.last(JobEnd)
    if end is None:
        return None
    near = [
        case
        for case in gather.cases(measures)
        if case.poll is not None and abs(end.t - (case.t or 0)) <= WITH_THE_JOB_SECONDS
    ]
    if near:
        return "other-victims" if all(case.in_job is False for case in near) else None
    if "oom_kill" in recording.vmstat and recording.t[-1] >= end.t - 1:
        first = recording.poll_at(end.t - WITH_THE_JOB_SECONDS)
        did_rise = recording.vmstat["oom_kill"][first:].nunique() > 1
        # A rise that is no kill of ours is one that our container's own count has ruled out.
        return "cgroup-count" if did_rise else "host-count"
    return "log" if coverage.has_kernel_log(recording) else None
