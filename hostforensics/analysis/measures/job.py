"""How did the job end, and how much memory did it take?"""

import os
import re
from typing import Literal, NamedTuple

from hostforensics import kinds
from hostforensics.analysis.measures import coverage
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.kills import gather
from hostforensics.analysis.measures.processes import MARK_SLACK, Known
from hostforensics.parsers.cgroup_path import is_within, owner
from hostforensics.records.report import Command
from hostforensics.records.session import JobEnd, JobSignal, JobStart
from hostforensics.units import MIB, parse_duration

SIGKILL = 9
_LARGEST_CLIENT_BYTES = 256 * MIB
_TIMEOUT_STATUS = 124
# What happens within this time of the job's end can have caused it.
WITH_THE_JOB_SECONDS = 5
# A program that handles SIGINT or SIGTERM and then quits does so at once.
_STOP_SIGNALS, _OBEYS_WITHIN_SECONDS = (2, 15), 1
_TIME_LIMIT = re.compile(r"\btimeout((?: +-\S+(?: +(?<=-[sk] )\S+)?)*) +(\d+(?:\.\d+)?[smhd]?)\b")

Alibi = Literal["host-count", "cgroup-count", "log", "other-victims"]


class Peak(NamedTuple):
    """The job's peak. If its work ran elsewhere, `client` or `container` is the sign of that."""

    bytes: int | None
    client: str | None = None
    container: Known | None = None


@cached
def command(measures: Measures) -> Command | None:
    """Return the job's outcome, if there was a job."""
    recording = measures.recording
    start, end = recording.last(JobStart), recording.last(JobEnd)
    if start is None and not (recording.host and recording.host.job_cgroups):
        return None
    found = Command(None, peak(measures).bytes, None, arguments=start.command if start else [])
    if start and end:
        found.exit_status, found.signal = end.exit_status, end.signal
        found.duration_seconds = round(end.t - start.t, 3)
        found.killed_by = "signal" if end.signal else "none"
        if _died_of_oom(measures, start, end):
            found.killed_by = "oom"
    return found


def includes(measures: Measures, cgroup: str | None) -> bool:
    """Say whether the job ran inside a cgroup. None is the host, and without a job all counts."""
    homes = {each.cgroup for each in measures.processes.of_job}
    if cgroup is None or not homes or None in homes or peak(measures).client:
        return True
    return any(is_within(each or "", cgroup) for each in homes)


def _died_of_oom(measures: Measures, start: JobStart, end: JobEnd) -> bool:
    """A job that outlived a child's kill, and then got a signal of its own, died of that signal."""
    own = [case for case in gather.cases(measures) if case.in_job]
    if end.signal:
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
    if end.exit_status != 128 + SIGKILL:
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
        is_obeyed = end.exit_status == 128 + SIGKILL or (
            not end.signal and end.t - each.t <= _OBEYS_WITHIN_SECONDS
        )
        if end.exit_status == 128 + each.signal or (each.signal in _STOP_SIGNALS and is_obeyed):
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


@cached
def peak(measures: Measures) -> Peak:
    """Return the most that the job held at once."""
    recording = measures.recording
    end, globs = recording.last(JobEnd), recording.host.job_cgroups if recording.host else []
    victims = [case.victim_bytes or 0 for case in gather.cases(measures) if case.in_job]
    most = max(_polled_peak(measures) or 0, (end and end.max_rss_bytes) or 0)
    # A victim keeps the one figure that the kernel's log gives it.
    most = max(victims) if victims and most < MARK_SLACK * max(victims) else most
    if globs:
        return Peak((most or None) if measures.processes.job_cgroups else None)
    is_small = most < _LARGEST_CLIENT_BYTES
    found = _runs_elsewhere(measures, most if is_small and most else None)
    return found if is_small and any(found) else found._replace(bytes=most or None)


def _runs_elsewhere(measures: Measures, small_peak: int | None) -> Peak:
    """Return the sign that the work ran outside the command's own descendants."""
    recording, processes = measures.recording, measures.processes
    start = recording.last(JobStart)
    names = {each.name for each in processes.of_job}
    names.update(map(os.path.basename, start.command[:1] if start else []))
    # Podman's containers are the job's own descendants, through their monitor.
    if clients := names & (kinds.CLIENTS - ({"podman"} if "conmon" in names else set())):
        return Peak(None, client=min(clients))
    if small_peak is None or recording.polls.empty:
        return Peak(None)
    old = {each.cgroup for each in processes.alive_at(0)} | {
        each.cgroup for each in processes.of_job
    }
    ending = recording.poll_at(recording.t[-1] - WITH_THE_JOB_SECONDS)
    for each in processes.ended(ending, len(recording.polls)):
        is_new_container = (
            each.cgroup and each.cgroup not in old and owner(each.cgroup).kind == "container"
        )
        if is_new_container and processes.peaks["peak_bytes"].get(each.id, 0) > 2 * small_peak:
            return Peak(None, container=each)
    return Peak(None)


def _polled_peak(measures: Measures) -> int | None:
    """Return the most that the job held at once, counting a shared page once as far as is known."""
    processes = measures.processes
    ids = [each.id for each in processes.of_job]
    if not ids:
        return None
    peak = float(processes.peaks["peak_bytes"].reindex(ids).fillna(0).max())
    for poll in {
        int(processes.summed(ids, column).argmax()) for column in ("anon_bytes", "rss_bytes")
    }:
        usage = processes.usage_at(poll)
        usage = usage[usage.index.isin(ids)]
        if len(usage) < 2:
            continue
        shares = (
            usage.index.map(processes.pss_share(poll)).to_series(index=usage.index).astype(float)
        )
        rest = usage[shares.isna()]
        held = (usage["rss_bytes"] * shares).sum() + rest["anon_bytes"].sum()
        # Without PSS, take the libraries and shared segments to be those of the largest user.
        held += max(rest["rss_bytes"] - rest["anon_bytes"], default=0)
        if not measures.ledger.total.empty and (anon := measures.ledger.at(poll)["anon"]):
            held = min(held, anon + (usage["rss_bytes"] - usage["anon_bytes"]).max())
        peak = max(peak, held)
    return int(peak) or None
