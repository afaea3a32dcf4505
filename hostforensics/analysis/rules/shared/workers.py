"""How many workers would have fitted? A kill catches them while they grow, so go by their peaks."""

from hostforensics.analysis.facts import JudgedKill, WorkerNeed
from hostforensics.analysis.measures import job_steps
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.kills.tally import Row
from hostforensics.analysis.measures.largest_processes import Known
from hostforensics.analysis.rules.shared import needed_limit
from hostforensics.records.report.kills import Holder

# If no worker passed their size at the kill by this share, none may have been seen at its peak.
_GREW_SHARE = 0.1


def after_kill(measures: Measures, judged: JudgedKill) -> tuple[WorkerNeed | None, int | None]:
    """Return the holder's workers, and how many of them fit. That is zero if not even one does."""
    kill, holder, room = judged.kill, judged.kill.holder, judged.cap_bytes
    if not (holder and holder.count and holder.bytes and room):
        return None, None
    parallel = job_steps.parallel(measures) if judged.case.in_job else None
    if parallel and parallel.name == holder.name:
        is_own_limit = kill.scope == "cgroup" and kill.total_bytes
        others = sum(
            each.ram.best
            for each in (judged.case.tally.families if judged.case.tally else [])
            if each.name not in {step.name for step in job_steps.largest(measures)}
        )
        room = int((kill.total_bytes or 0) - others) if is_own_limit else room
        need = WorkerNeed(parallel.name, parallel.workers, parallel.needs[0], parallel.are_threads)
        return need, needed_limit.workers_under(parallel, room)
    if holder.kind != "processes" or not holder.name:
        return None, None
    namesakes = [
        each
        for each in measures.processes.by_id.values()
        if each.name == holder.name and holder.cgroup in (None, each.cgroup)
    ]
    rows = _rows(judged, holder)
    # A pool's parent has the name of its workers. Only polls show which one it is.
    parents = {each.ppid for each in namesakes}
    workers = [row for row in rows if row.pid not in parents]
    if len(workers) < 2:
        workers = rows
    count = holder.count - len(rows) + len(workers)
    share = sum(row.own_bytes for row in workers) / (sum(row.own_bytes for row in rows) or 1) or 1
    mean = int(holder.bytes * share) // count
    later = _later_growth(measures, namesakes, workers) if judged.kill.tasks else 0
    each = mean + later if later >= _GREW_SHARE * mean else mean
    need = WorkerNeed(holder.name, count, each, is_size_so_far=each == mean)
    return need, max(int(room - holder.bytes * (1 - share)) // each, 1)


def _rows(judged: JudgedKill, holder: Holder) -> list[Row]:
    families = judged.case.tally.families if judged.case.tally else []
    own = (e for e in families if e.name == holder.name and holder.cgroup in (None, e.cgroup))
    return [row for each in own for row in each.rows][: holder.count]


def _later_growth(measures: Measures, namesakes: list[Known], workers: list[Row]) -> int:
    """Return how far the largest peak of a worker passed their mean size at the kill."""
    parents = {each.ppid for each in namesakes}
    ids = [each.id for each in namesakes if each.pid not in parents]
    if not (ids and workers):
        return 0
    peak = measures.processes.peaks["peak_bytes"].reindex(ids).fillna(0).max()
    return max(int(peak) - sum(row.rss_bytes for row in workers) // len(workers), 0)
