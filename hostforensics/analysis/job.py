"""How did the job end, and how much memory did it take?"""

import os
import signal

from hostforensics import kinds
from hostforensics.analysis.context import Context
from hostforensics.analysis.words import where
from hostforensics.parsers.cgroup_path import owner
from hostforensics.records.report import Command, Finding, Kill
from hostforensics.records.session import JobEnd, JobSignal, JobStart
from hostforensics.units import MIB, duration, size

_LARGEST_CLIENT_BYTES = 256 * MIB
_TIMEOUT_STATUS = 124
_WITH_THE_JOB_SECONDS = 5
_SIGKILL, _SIGTERM = 9, 15


def command(context: Context, kills: list[Kill]) -> Command | None:
    """Return the job's outcome, if there was a job."""
    recording = context.recording
    start, end = recording.last(JobStart), recording.last(JobEnd)
    if start is None and not (recording.host and recording.host.job_cgroups):
        return None
    found = Command(
        None, _measured_peak(context, kills), None, arguments=start.command if start else []
    )
    if start and end:
        found.exit_status, found.signal = end.exit_status, end.signal
        found.duration_seconds = round(end.t - start.t, 3)
        found.killed_by = "signal" if end.signal else "none"
        if _died_of_oom(context, kills, start, end):
            found.killed_by = "oom"
    elif start:
        context.miss("how the command ended", "the recording stops before the command does")
    return found


def _died_of_oom(context: Context, kills: list[Kill], start: JobStart, end: JobEnd) -> bool:
    """A job that outlived a child's kill, and then got a signal of its own, died of that signal."""
    own = [kill for kill in kills if kill.victim.in_job]
    if end.signal:
        return any(
            kill.victim.pid == start.pid
            or abs(end.t - (kill.seconds or 0)) <= _WITH_THE_JOB_SECONDS
            for kill in own
        )
    return bool(own and end.exit_status and not _timed_out(context, end))


def _timed_out(context: Context, end: JobEnd) -> bool:
    start = context.recording.last(JobStart)
    names = {each.name for each in context.processes.of_job}
    names.update(map(os.path.basename, start.command[:1] if start else []))
    return "timeout" in names and (end.exit_status == _TIMEOUT_STATUS or end.signal == _SIGKILL)


def _measured_peak(context: Context, kills: list[Kill]) -> int | None:
    recording = context.recording
    end, globs = recording.last(JobEnd), recording.host.job_cgroups if recording.host else []
    marks = [kill.victim.rss_bytes for kill in kills if kill.victim.in_job]
    peak = max(
        filter(None, [_polled_peak(context), end.max_rss_bytes if end else None, *marks]),
        default=None,
    )
    if globs:
        if context.processes.job_cgroups:
            return peak
        context.miss(
            "the job's memory",
            "the job was not measured: no process was in a cgroup that --job-cgroup names",
            "Compare the glob with /proc/PID/cgroup of one of the job's processes.",
        )
        return None
    is_small = (peak or 0) < _LARGEST_CLIENT_BYTES
    if why := _runs_elsewhere(context, peak if is_small else None):
        context.miss(
            "the job's memory",
            f"{'the job' if is_small else 'part of the job'} was not measured: {why}",
            "Name the container's cgroup with --job-cgroup GLOB, such as '*docker-*'.",
        )
        return None if is_small else peak
    if peak is None:
        context.miss(
            "the job's memory",
            "the command ended before a poll saw it, and stayed smaller than the recorder",
        )
    return peak


def _runs_elsewhere(context: Context, small_peak: int | None) -> str | None:
    """Return the reason to think that the work ran outside the command's own descendants."""
    recording, processes = context.recording, context.processes
    start = recording.last(JobStart)
    names = {each.name for each in processes.of_job}
    names.update(map(os.path.basename, start.command[:1] if start else []))
    # Podman's containers are the job's own descendants, through their monitor.
    if clients := names & (kinds.CLIENTS - ({"podman"} if "conmon" in names else set())):
        return f"{min(clients)} only asks a daemon to run it"
    if small_peak is None or recording.polls.empty:
        return None
    old = {each.cgroup for each in processes.alive_at(0)} | {
        each.cgroup for each in processes.of_job
    }
    ending = recording.poll_at(recording.t[-1] - _WITH_THE_JOB_SECONDS)
    for each in processes.ended(ending, len(recording.polls)):
        is_new_container = (
            each.cgroup and each.cgroup not in old and owner(each.cgroup).kind == "container"
        )
        if is_new_container and processes.peaks["peak_bytes"].get(each.id, 0) > 2 * small_peak:
            return (
                f"the command stayed small, while {each.name}{where(each.cgroup)} came and went"
                " with it"
            )
    return None


def _polled_peak(context: Context) -> int | None:
    """Return the most that the job held at once, counting a shared page once as far as is known."""
    processes = context.processes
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
        if not context.ledger.total.empty and (anon := context.ledger.at(poll)["anon"]):
            held = min(held, anon + (usage["rss_bytes"] - usage["anon_bytes"]).max())
        peak = max(peak, held)
    return int(peak) or None


def outcome(found: Command) -> str:
    """Return a sentence on the job, for the headline."""
    peak = (
        f"peaked at {size(found.peak_bytes)}" if found.peak_bytes else "its memory was not measured"
    )
    if found.exit_status is None:
        return f"The job {peak}." if found.peak_bytes else "The job was not measured."
    ending = f"exited with status {found.exit_status}" if found.exit_status else "succeeded"
    return (
        f"The command {ending}, and {peak}."
        if not found.peak_bytes
        else f"The command {ending} and {peak}."
    )


def findings(context: Context, found: Command | None, kills: list[Kill]) -> list[Finding]:
    """Return a finding for a job that a signal ended, where that was no OOM kill."""
    recording = context.recording
    end = recording.last(JobEnd)
    if found is None or end is None or found.killed_by == "oom":
        return []
    after = duration(found.duration_seconds or 0)
    evidence = _not_oom(context, kills)
    is_sure = "oom_kill" in recording.vmstat or "kernel log" not in context.not_measured
    verdict = "not by the OOM killer" if is_sure else "whether by the OOM killer is unknown"
    asked = [each for each in recording.all(JobSignal) if each.t <= end.t]
    if _timed_out(context, end):
        title = f"The command was stopped by its time-out after {after}, {verdict}."
        return [
            Finding(
                "job-timed-out",
                "warning",
                title,
                [f"It ran under timeout(1), and ended with status {end.exit_status}.", *evidence],
                "Raise the time-out, or find what hangs.",
            )
        ]
    if asked and end.exit_status:
        title = (
            f"The command was told to stop ({_name(asked[0].signal)}) after {after}, as a time-out"
            f" or a cancellation does; {verdict}."
        )
        return [
            Finding(
                "job-stopped",
                "warning",
                title,
                [f"The recorder got that signal too, at {asked[0].t:.1f} s.", *evidence],
                "Look at the time limit of whatever started the job.",
            )
        ]
    if end.signal:
        title = f"The command was killed by {_name(end.signal)} after {after}, {verdict}."
    elif end.exit_status == 128 + _SIGKILL:
        title = (
            "The command exited with status 137, as it does when a child is killed by SIGKILL;"
            f" {verdict}."
        )
    else:
        return []
    sender = (
        "Look for who sent it: a time-out, a supervisor, `docker kill`, or a killer in user space"
        " such as earlyoom."
    )
    advice = (
        sender
        if end.signal in (None, _SIGKILL, _SIGTERM)
        else "See the command's own output for the reason."
    )
    return [Finding("job-killed", "warning", title, evidence, advice)]


def _not_oom(context: Context, kills: list[Kill]) -> list[str]:
    if during := [kill for kill in kills if kill.earlier is False]:
        return [
            f"{len(during)} OOM kills happened meanwhile, but none that can be tied to its end."
        ]
    if "oom_kill" in context.recording.vmstat:
        did_rise = context.recording.vmstat["oom_kill"].nunique() > 1
        return [f"{'Its cgroup' if did_rise else 'The kernel'}'s count of OOM kills did not rise."]
    if "kernel log" in context.not_measured:
        return ["This kernel does not count OOM kills, and its log could not be read."]
    return ["The kernel logged no OOM kill."]


def _name(number: int) -> str:
    return next((each.name for each in signal.Signals if each == number), f"signal {number}")
