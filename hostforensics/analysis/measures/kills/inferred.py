"""Kills that only counters show, where the kernel's log could not be read."""

import collections
import statistics
from collections.abc import Iterator

import numpy as np

from hostforensics.analysis.measures import pressure
from hostforensics.analysis.measures.cgroup_usage import ancestors, innermost
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.kills import last_poll
from hostforensics.analysis.measures.kills.case import KillCase
from hostforensics.analysis.measures.largest_processes import Known
from hostforensics.domain import shortage
from hostforensics.parsers.cgroup_path import is_within
from hostforensics.records import signals
from hostforensics.records.oom import LoggedKill, Scope, Stamp
from hostforensics.records.session import JobEnd
from hostforensics.records.watched_job import JobPeak

# A job ends, and a line is logged, within this time of the poll that counts its kill.
_NEAR_SECONDS = 3.0
_MOST_PER_POLL = 100
# The oom_score_adj of a process that the kernel spares.
_NEVER_KILLED = -1000
# Others may have ended by themselves, so a victim has to lead them by this share of its size.
_LEAD_SHARE = 1 / 3
# With less than this share left, one more worker or request brings a kill at any moment.
_NO_ROOM_SHARE = 0.1


@cached
def rises(measures: Measures) -> list[tuple[int, str | None, int]]:
    """Return each rise of a count of kills as poll, cgroup and count. None is any other cgroup."""
    vmstat = measures.recording.vmstat.reindex(columns=["oom_kill"])
    on_host = [*vmstat["oom_kill"].ffill().diff().fillna(0).astype(int).tolist(), 0]
    by_poll: dict[int, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for poll, counts in measures.cgroups.rises("events_oom_kill").items():
        # A poll reads the host's count first, so a cgroup's can be one poll ahead of it.
        is_ahead = on_host[poll] <= 0 < on_host[poll + 1]
        by_poll[poll + is_ahead].update(counts if poll else {})
    found: list[tuple[int, str | None, int]] = []
    ahead = 0
    for poll in sorted({*by_poll, *np.flatnonzero(np.array(on_host) > 0).tolist()}):
        placed = [(poll, path, by_poll[poll][path]) for path in innermost(list(by_poll[poll]))]
        rest = on_host[poll] - sum(count for _, _, count in placed) - ahead * (poll - 1 in by_poll)
        found += [*placed, (poll, None, rest)] if rest > 0 else placed
        ahead = max(-rest, 0)
    return found


def is_out_of_view(measures: Measures, poll: int, cgroup: str | None) -> bool:
    """Say whether a rise is that of a kill outside our container, whose own count stood still."""
    if cgroup is not None or measures.sees_host:
        return False
    homes = {each.cgroup for each in measures.processes.alive_at(poll - 1)}
    counts = [measures.cgroups.had_kill(each, poll, poll) for each in homes]
    return bool(counts) and None not in counts


def cases(measures: Measures, logged: list[KillCase]) -> Iterator[KillCase]:
    """Yield a likely kill for each rise of a counter that no logged kill explains."""
    t, taken = measures.recording.t, {each.process.id for each in logged if each.process}
    times = np.sort(
        [c.t for c in logged if c.t is not None and c.t >= 0 and c.logged.killer == "kernel"]
    )
    for poll, cgroup, count in rises(measures):
        # A line is dated when it is read, and a starved poll can keep that waiting until the next.
        until = max(t[poll] + _NEAR_SECONDS, t[min(poll + 1, len(t) - 1)])
        first, last = np.searchsorted(times, [t[poll - 1] - _NEAR_SECONDS, until])
        if first < last or is_out_of_view(measures, poll, cgroup):
            continue
        gone = _removed_at_its_limit(measures, poll, cgroup)
        cgroup = gone or cgroup
        scope, limited = ("cgroup", gone) if gone else _scope(measures, poll, cgroup)
        before = last_poll.before_free(measures, poll - 1, limited)
        victims = _victims(measures, before, (poll, cgroup, count), scope, limited, taken)
        taken.update(each.id for each, _ in victims)
        # A group kill counts its first victim twice, so a surplus over named victims is dropped.
        unnamed: list[tuple[Known | None, bool]] = [(None, False)] * min(count, _MOST_PER_POLL)
        for victim, is_certain in victims or unnamed:
            when = stamp(measures, poll)
            kill = LoggedKill(when, "kernel", scope, limited_cgroup=limited, confirmed=False)
            kill.cgroup = victim.cgroup if victim else cgroup
            case = KillCase(kill, when.t, before, counted_between=(t[poll - 1], t[poll]))
            case.by_timing = cgroup is None
            if victim:
                kill.name, kill.uid, case.in_job = victim.name, victim.uid, victim.in_job
                kill.oom_score_adj = victim.oom_score_adj
                kill.pid, case.process = (victim.pid, victim) if is_certain else (None, None)
            else:
                case.in_job = _is_of_job(measures, poll, cgroup)
            yield case


def stamp(measures: Measures, poll: int) -> Stamp:
    """Return a poll's time as a log would give it."""
    host, t = measures.recording.host, float(measures.recording.t[poll])
    label, wall = (host.label, host.started_unix_seconds + t) if host else (None, None)
    return Stamp(host=label, wall=wall, has_year=True, has_zone=True, t=t)


def _ending_at(measures: Measures, poll: int) -> JobEnd | None:
    end, t = measures.recording.last(JobEnd), measures.recording.t
    return end if end and t[poll - 1] - 1 <= end.t <= t[poll] + _NEAR_SECONDS else None


def _victims(
    measures: Measures,
    before: int,
    rise: tuple[int, str | None, int],
    scope: Scope,
    limited: str | None,
    taken: set[int],
) -> list[tuple[Known, bool]]:
    """Return those who ended then and whom the kernel would have picked.

    Each comes with whether it was that very process, and not a namesake of the same size.
    """
    poll, cgroup, count = rise
    pool = (limited or cgroup) if scope == "cgroup" else None
    moment, table, known = last_poll.evidence(measures, before, pool, measures.recording.t[poll])
    # The kernel scales the adjustment by the memory that ran out, and the score may be negative.
    scale = (moment.total_bytes or sum(moment.buckets.values()) + moment.unseen_bytes) / 1000
    end, root = _ending_at(measures, poll), measures.processes.job_root
    watched, is_ours = measures.recording.last(JobPeak), measures.processes.is_ours

    def can_be_victim(process: Known) -> bool:
        if process.name == "hf-watch" and watched and watched.is_final:
            return False  # It ends with the job, and lived to give its last record.
        if cgroup:
            return is_within(process.cgroup or "", cgroup)
        return measures.cgroups.had_kill(process.cgroup, poll, poll + 1) is None

    suspects, rivals, root_score = [], [], 0.0
    for row, process in zip(table.rows, known, strict=True):
        size = row.rss_bytes + row.swap_bytes + row.gained_bytes
        score = size + (process.oom_score_adj or 0) * scale
        if process.oom_score_adj == _NEVER_KILLED or process.id in taken:
            continue
        root_score = score if process is root else root_score
        if not row.has_ended:
            rivals.append(score - row.gained_bytes)
        elif can_be_victim(process) and not (end and process is root):
            suspects.append((score, size, process))
    # A poll that finds no room can already miss the victim, and leave its count to the next one.
    departed = []
    if before and (last_poll.room(measures, before, pool) or 0) < _NO_ROOM_SHARE * 1000 * scale:
        for process in filter(can_be_victim, measures.processes.ended(before, before)):
            size = last_poll.sizes(measures, before - 1).get(process.id, (0,))[0]
            if process.id not in taken:
                departed.append((size + (process.oom_score_adj or 0) * scale, size, process))
    if all(is_ours(each) for _, _, each in suspects):
        suspects, departed = suspects + departed, []
    suspects.sort(key=lambda each: -each[0])
    found = []
    # We saw how the job's own process ended. Without its cgroup's count, a stranger fits as well.
    if (
        root
        and end
        and end.signal == signals.SIGKILL
        and root.id not in taken
        and can_be_victim(root)
    ):
        strangers = [score for score, _, e in suspects if not e.in_job and not is_ours(e)]
        if not cgroup and strangers and (scope != "global" or strangers[0] > root_score):
            return []
        found.append((root, True))
    if cgroup in measures.cgroups.rose("events_oom_group_kill", poll - 1, poll):
        return found + [(process, True) for _, _, process in suspects]
    if not (cgroup or measures.sees_host):
        return found
    # A process that no poll saw may have taken all the unseen growth, and been the victim.
    usual = statistics.median_low([each.oom_score_adj or 0 for _, _, each in suspects] or [0])
    unseen, chosen = moment.unseen_bytes, count - len(found)
    if pool and not table.complete:
        unseen += max(moment.buckets.get("anon", 0) - sum(row.own_bytes for row in table.rows), 0)
    # The kernel counts a process's page tables too, and no poll shows whose they are.
    on_host = last_poll.ledger(measures, before, None).buckets.get("page_tables", 0)
    tables = moment.buckets.get("page_tables", min(on_host, moment.buckets.get("kernel_other", 0)))
    for score, size, process in suspects[:chosen]:
        ties = [
            each
            for other, _, each in suspects[chosen:] + departed
            if other > score - max(_LEAD_SHARE * size, tables)
        ]
        is_likeliest = score >= unseen + min(usual, 0) * scale and all(
            score + unseen + _LEAD_SHARE * size >= each for each in rivals
        )
        if is_likeliest and all(each.name == process.name for each in ties):
            found.append((process, not ties))
    return found


def _is_of_job(measures: Measures, poll: int, cgroup: str | None) -> bool | None:
    """Judge a victim that has no name, by its cgroup and by whether the job failed then."""
    processes, end = measures.processes, _ending_at(measures, poll)
    homes = {each.cgroup for each in processes.of_job}
    if cgroup is None:
        counts = [measures.cgroups.had_kill(each, poll, poll + 1) for each in homes]
        if counts and None not in counts:
            return False
        return True if end and end.exit_status == signals.KILLED_STATUS else None
    if not any(is_within(each or "", cgroup) for each in homes):
        return False if homes and None not in homes else None
    is_alone = processes.has_only_the_job(cgroup, poll - 1)
    return True if is_alone or (end and end.exit_status) else None


def _removed_at_its_limit(measures: Measures, poll: int, cgroup: str | None) -> str | None:
    """Return a cgroup that went with its victim, and left its counts to its parent if to any."""
    cgroups, first = measures.cgroups, max(poll - 2, 0)
    was_a_limit = pressure.had_direct_reclaim(measures, first, poll) is False or (
        cgroup is not None and cgroups.own_rise("events_oom", cgroup, poll - 1, poll) > 0
    )
    shares = {
        path: (last_poll.room(measures, poll - 1, path) or 0) / limit
        for path in {cgroup, *cgroups.removals.get(poll, [])}
        if path
        and was_a_limit
        and is_within(path, cgroup or "/")
        and (limit := cgroups.limit_at(path, poll - 1))
    }
    fullest = min(shares, key=shares.__getitem__, default=None)
    return fullest if fullest != cgroup and fullest and 2 * shares[fullest] < 1 else None


def _scope(measures: Measures, poll: int, cgroup: str | None) -> tuple[Scope, str | None]:
    """Return which memory ran out, and the cgroup whose limit it was if that is in view."""
    cgroups, ledger, first = measures.cgroups, measures.ledger, max(poll - 2, 0)
    # The host runs out only after direct reclaim, which a cgroup's limit never counts as.
    reclaimed = pressure.had_direct_reclaim(measures, first, poll)
    available = last_poll.room(measures, poll - 1, None)
    # v2 counts the times that a limit led to the OOM killer; v1 only the times that it was met.
    met = cgroups.rose("events_failcnt", poll - 1, poll)
    met |= cgroups.rose("events_memsw_failcnt", poll - 1, poll)
    for path in ancestors(cgroup) if cgroup else []:
        left = last_poll.room(measures, poll - 1, path)
        if cgroups.own_rise("events_oom", path, poll - 1, poll) > 0:
            if cgroups.limit_at(path, poll):
                return "cgroup", path
            if path == cgroup:
                return "cgroup", None  # It was that of a child which no poll saw.
        elif path in met and not (reclaimed and (available or 0) < (left or 0)):
            return "cgroup", path
    is_unlimited = cgroup is not None and measures.sees_all_limits and not cgroups.limiting(cgroup)
    if reclaimed is False:
        return ("unknown" if is_unlimited else "cgroup"), None
    is_short = available is not None and available < shortage.ROOMY_SHARE * ledger.total.max()
    no_limit_was_met = cgroup is not None and measures.sees_all_limits
    is_global = is_short or is_unlimited or (reclaimed and no_limit_was_met)
    return ("global" if is_global else "unknown"), None
