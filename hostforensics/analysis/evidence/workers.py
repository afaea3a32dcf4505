"""Are the processes of one name workers? Only if they are alike in parent, size and history."""

import collections
import re
import statistics

from hostforensics.analysis.measures import job_steps, leaks
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.job_steps import FULL_SIZE, Parallel
from hostforensics.analysis.measures.kills import last_poll
from hostforensics.analysis.measures.kills.case import KillCase
from hostforensics.analysis.measures.kills.tally import Family, Row
from hostforensics.analysis.measures.largest_processes import Known
from hostforensics.domain import process_kinds
from hostforensics.records.watched_job import WORKER_SHARE

# Two namesakes may be a server and the fork that saves it, unless polls show their parent.
FEWEST_WITHOUT_PARENT = 3
_RUNTIME = re.compile(r"(?:java|node|python|ruby|perl|dotnet|php|bash|sh)[\d.]*")
# Each of a pool's workers may start this many threads before the next one is forked.
_PIDS_APART = 50
# The largest worker is at most this many times the middle one.
ALIKE_FACTOR = 3
# With less than this share of a pool left, reclaim holds all growth up, for at most so many polls.
_HELD_UP_SHARE, _HELD_UP_POLLS = 0.05, 20
# No more are being started if as many ran this long before.
_SAME_COUNT_SECONDS = 2


def of(measures: Measures, case: KillCase, family: Family, known: list[Known]) -> Parallel | None:
    """Return a family's workers. `base_bytes` is the part of the family that they did not hold."""
    parents = {each.ppid for each in known}
    peers = [each for each in known if each.pid not in parents]
    rows = [row for row in family.rows if row.pid not in parents]
    most = max(map(_own, rows), default=0)
    rows = [row for row in rows if _own(row) >= WORKER_SHARE * most]
    # What a fork inherited stays when it goes, and so does its parent.
    rest = sum(row.own_bytes for row in family.rows if row.pid in parents)
    held = int(min(sum(map(_own, rows)), max(family.ram.best - rest, family.ram.best / 2)))
    held += int(sum(row.gained_bytes for row in rows))
    base = max(int(family.ram.best) - held, 0)
    watched = job_steps.parallel(measures) if any(e.in_job for e in known) or case.in_job else None
    if watched and watched.name == family.name:
        is_known = (
            watched.is_size_known or _level(measures, case, peers) >= FULL_SIZE * watched.needs[0]
        )
        return watched._replace(
            base_bytes=0 if watched.are_threads else base, is_size_known=is_known
        )
    if not (held and _are_alike(measures, rows, known)):
        return None
    scale = held / sum(_own(row) + row.gained_bytes for row in rows)
    each = int(scale * max(_own(row) + row.gained_bytes for row in rows))
    found = Parallel(family.name, len(rows), False, [each], base, None, is_size_known=False)
    if not case.poll:
        return found
    now = max(row.own_bytes + row.gained_bytes for row in rows)
    # A peer that has finished, or that outlived the kill, shows what the others were going to take.
    peaks = measures.processes.peaks["anon_bytes"].reindex([each.id for each in peers]).fillna(0)
    peak = peaks.max() if peers else 0
    level = _level(measures, case, peers)
    before = measures.recording.poll_at(measures.recording.t[case.poll] - _SAME_COUNT_SECONDS)
    then = last_poll.sizes(measures, before).keys() & {each.id for each in peers}
    return found._replace(
        needs=[each + max(int(peak - now), 0)],
        is_size_known=bool(FULL_SIZE * peak > now or level >= FULL_SIZE * peak > 0),
        # Idle forks beside the workers may yet get work of their own.
        is_count_known=len(then) == len(rows),
    )


def _level(measures: Measures, case: KillCase, peers: list[Known]) -> float:
    """Return the size at which a worker had stopped growing while there was still room."""
    if not case.poll:
        return 0
    limited, least = case.logged.limited_cgroup, _HELD_UP_SHARE * (case.moment.total_bytes or 0)
    polls = range(case.poll, max(case.poll - _HELD_UP_POLLS, 0), -1)
    roomy = (each for each in polls if (last_poll.room(measures, each, limited) or 0) > least)
    return leaks.levelled_size(measures, peers, next(roomy, case.poll))


def _own(row: Row) -> int:
    return row.own_bytes - (row.inherited_bytes or 0)


def _are_alike(measures: Measures, rows: list[Row], known: list[Known]) -> bool:
    """Services that init started one by one have a parent in common too, which shows nothing."""
    sizes = [row.own_bytes for row in rows]
    if len(rows) < 2 or max(sizes) > ALIKE_FACTOR * statistics.median(sizes):
        return False
    pids = {row.pid for row in rows}
    seen = [each for each in known if each.pid in pids]
    if not seen:
        # A runtime's name is that of any program, unless they were started together.
        is_one_program = max(pids) - min(pids) <= _PIDS_APART * len(rows) or not _RUNTIME.fullmatch(
            rows[0].name
        )
        return len(rows) >= FEWEST_WITHOUT_PARENT and is_one_program
    parents = collections.Counter(
        parent.name if (parent := measures.processes.find(e.first_ppid, e.first_poll)) else None
        for e in seen
    )
    name, count = parents.most_common(1)[0]
    return count == len(seen) and not process_kinds.adopts(name)
