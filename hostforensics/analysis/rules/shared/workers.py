"""How many workers would have fitted? A kill catches them while they grow, so go by their peaks."""

from hostforensics.analysis.facts import JudgedKill, WorkerNeed
from hostforensics.analysis.measures import job_steps
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.rules.shared import needed_limit
from hostforensics.records.report import Holder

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
    mean, later = holder.bytes // holder.count, _later_growth(measures, judged, holder)
    each = mean + later if later >= _GREW_SHARE * mean else mean
    need = WorkerNeed(holder.name, holder.count, each, is_size_so_far=each == mean)
    return need, max(room // each, 1)


def _later_growth(measures: Measures, judged: JudgedKill, holder: Holder) -> int:
    """Return how far the largest peak of the holder's name passed their mean size at the kill."""
    processes, tasks = measures.processes, judged.kill.tasks
    ids = [
        each.id
        for each in processes.by_id.values()
        if each.name == holder.name and holder.cgroup in (None, each.cgroup)
    ]
    row = (
        next((each for each in tasks.by_name if each.name == holder.name), None) if tasks else None
    )
    if not (ids and row):
        return 0
    peak = processes.peaks["peak_bytes"].reindex(ids).fillna(0).max()
    return max(int(peak) - row.rss_bytes // row.count, 0)
