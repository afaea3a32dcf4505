"""Kills that only counters show, where the kernel's log could not be read."""

from collections.abc import Iterator

import numpy as np

from hostforensics.analysis.cgroups import ancestors, innermost
from hostforensics.analysis.context import Context
from hostforensics.analysis.kills.case import Case
from hostforensics.analysis.processes import Known
from hostforensics.records.oom import LoggedKill, Scope, Stamp
from hostforensics.records.session import JobEnd, JobStart

_NEAR_SECONDS = 3.0
_MOST_PER_POLL = 100
_SIGKILL = 9


def cases(context: Context, logged: list[Case]) -> Iterator[Case]:
    """Yield a likely kill for each rise of a counter that no logged kill explains."""
    recording, taken = context.recording, set[int]()
    times = np.sort(
        [
            each.t
            for each in logged
            if each.t is not None and each.poll is not None and each.logged.killer == "kernel"
        ]
    )
    for poll, count in _rises(context).items():
        start, end = recording.t[poll - 1] - _NEAR_SECONDS, recording.t[poll] + _NEAR_SECONDS
        if np.searchsorted(times, start) < np.searchsorted(times, end):
            continue
        counted = innermost(context.cgroups.rose("events_oom_kill", poll, poll))
        victims = _victims(context, poll, count, counted, taken)
        taken.update(each.id for each in victims)
        if not (victims or counted or context.sees_host):
            why = (
                "the host's counter of OOM kills rose, but no process or cgroup in our view was hit"
            )
            context.miss(
                "a kill elsewhere on the host", why, "Read the host's kernel log: sudo dmesg"
            )
            continue
        # A group kill counts its first victim twice, so a surplus over named victims is dropped.
        unnamed: list[Known | None] = [None] * min(count, _MOST_PER_POLL)
        for victim in victims or unnamed:
            yield _case(context, poll, victim, counted[0] if len(counted) == 1 else None)


def _rises(context: Context) -> dict[int, int]:
    """Return the kills between each poll and the one before it."""
    if "oom_kill" in context.recording.vmstat:
        rises = context.recording.vmstat["oom_kill"].ffill().diff()
    else:
        rises = context.cgroups.counts.groupby("poll")["events_oom_kill"].max()
    return {int(str(poll)): int(count) for poll, count in rises[rises > 0].items() if poll != 0}


def _victims(
    context: Context, poll: int, count: int, counted: list[str], taken: set[int]
) -> list[Known]:
    """Return the processes that ended then and that the kernel would have picked."""
    processes, recording = context.processes, context.recording
    usage, total = processes.usage_at(poll - 1), context.ledger.total.max()
    sizes = (usage["rss_bytes"] + usage["swap_bytes"].fillna(0)).to_dict()
    scores = {
        key: size + (processes.by_id[int(str(key))].oom_score_adj or 0) * total / 1000
        for key, size in sizes.items()
    }
    start, end = recording.last(JobStart), recording.last(JobEnd)
    ended_then = end and recording.t[poll - 1] - 1 <= end.t <= recording.t[poll] + _NEAR_SECONDS
    root = processes.job_root if start and end and ended_then else None
    found = []
    for process in processes.ended(poll, poll + 1):
        had_kill = context.cgroups.had_kill(process.cgroup, poll, poll + 1)
        if process.id in taken or had_kill is False or (counted and not had_kill):
            continue
        if end and process is root:
            # We saw how this one ended.
            if end.signal == _SIGKILL:
                found.append((np.inf, process))
            continue
        score = scores.get(process.id, 0)
        if had_kill or (context.sees_host and 2 * score >= max(scores.values(), default=0)):
            found.append((score, process))
    found.sort(key=lambda each: -each[0])
    # Others may have ended by themselves, so a victim has to stand out from them.
    runner_up = found[count][0] if len(found) > count else 0
    return [process for score, process in found[:count] if score >= 1.5 * runner_up]


def _case(context: Context, poll: int, victim: Known | None, cgroup: str | None) -> Case:
    recording = context.recording
    cgroup = victim.cgroup if victim else cgroup
    scope, limited = _scope(context, poll, cgroup)
    t = float(recording.t[poll])
    stamp = Stamp(t=t, has_year=True, has_zone=True)
    if recording.host:
        stamp.host, stamp.wall = recording.host.label, recording.host.started_unix_seconds + t
    kill = LoggedKill(
        stamp, "kernel", scope, cgroup=cgroup, limited_cgroup=limited, confirmed=False
    )
    kill.evidence = [
        f"The kernel's count of OOM kills rose between {recording.t[poll - 1]:.1f} s and {t:.1f} s."
    ]
    case = Case(kill, t, poll - 1, victim, victim.in_job if victim else None, inferred=True)
    end = recording.last(JobEnd)
    if victim:
        kill.pid, kill.name, kill.uid, kill.oom_score_adj = (
            victim.pid,
            victim.name,
            victim.uid,
            victim.oom_score_adj,
        )
        kill.evidence.append(f"{victim.name} (pid {victim.pid}) ended then.")
    elif end and end.exit_status and abs(end.t - t) <= _NEAR_SECONDS:
        counts = [
            context.cgroups.had_kill(each.cgroup, poll, poll + 1)
            for each in context.processes.of_job
        ]
        if any(counts) or (cgroup is None and False not in counts):
            case.in_job = True
            kill.evidence.append("The job failed then.")
    return case


def _scope(context: Context, poll: int, cgroup: str | None) -> tuple[Scope, str | None]:
    cgroups = context.cgroups
    # v2 counts the times that a limit led to the OOM killer; v1 only the times that it was met.
    is_v2 = bool(context.recording.host and context.recording.host.cgroup_version == "v2")
    columns = ["events_oom"] if is_v2 else ["events_failcnt", "events_memsw_failcnt"]
    hit = {path for column in columns for path in cgroups.rose(column, poll - 1, poll)}
    for path in ancestors(cgroup) if cgroup else innermost(sorted(hit)):
        # A parent counts its descendants' events too, so the innermost is the one.
        if path in hit:
            return "cgroup", path
    ledger = context.ledger
    is_short = (
        not ledger.total.empty and ledger.available[ledger.near(poll - 1)] < ledger.total.max() / 4
    )
    no_limit = cgroup is not None and context.sees_host and cgroups.limiting(cgroup) is None
    return "global" if is_short or no_limit else "unknown", None
