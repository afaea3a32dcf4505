"""`--fit`: does the job fit a given limit, and how many workers do?"""

import dataclasses

from hostforensics.analysis import culprit as culprits
from hostforensics.analysis.cure import Plan
from hostforensics.analysis.cures import Cures, Prescribed, for_job, for_ram, needed_limit
from hostforensics.analysis.evidence import job_size
from hostforensics.analysis.measures import job_steps
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.job_steps import Parallel
from hostforensics.analysis.pools import RAM, Pool, Share
from hostforensics.errors import HostforensicsError
from hostforensics.records.report.job import Fit

_ON_THE_LIMIT = ("raise", "set-limit")


def of(measures: Measures, ran_out: Pool | None, cures: Cures, size: int) -> tuple[Fit, Cures]:
    """Return the answer, and the cures with the workers that fit in place of any other count."""
    blame = culprits.of(ran_out) if ran_out and ran_out.kind in RAM else None
    share, job = blame.share if blame else None, job_size.of(measures)
    if job and job.sizing.peak_bytes:
        pool = job.pool
        fit, parallel = _of_job(measures, job, cures.job, share, size)
    elif ran_out and share and share.workers:
        pool, parallel = ran_out, for_ram.beside_the_rest(ran_out, share)
        fit = _counted(Fit(size, None), parallel)
    else:
        raise HostforensicsError(
            "--fit needs a job that was measured, by `collect -- COMMAND` or --pid, or a shortage"
            " that workers caused. This input has neither"
        )
    if any(each.plan.action == "fix-leak" for each in cures.all):
        return Fit(size, False if fit.fits is False and not fit.workers else None), cures
    if parallel is None:
        return fit, cures
    share = dataclasses.replace(
        share if share and share.holder.name == parallel.name else _share_of(parallel),
        workers=parallel,
    )
    plan = Plan("fewer-workers", pool, share, size, "guess" if fit.is_guess else "peers")
    plan.workers = fit.workers
    replaced = [
        each
        for each in cures.all
        if (each.plan.workers and each.plan.target == plan.target)
        or (fit.workers and each.plan.action in _ON_THE_LIMIT and each.plan.pool.key == pool.key)
    ]
    callers = [caller for each in replaced for caller in each.diagnoses]
    kept = [each for each in cures.all if not any(each is other for other in replaced)]
    return fit, cures._replace(all=[Prescribed(plan, callers)] * bool(fit.workers) + kept)


def _share_of(parallel: Parallel) -> Share:
    return Share.of_process(parallel.name, None, sum(parallel.needs[: parallel.workers]), "likely")


def _of_job(
    measures: Measures, job: job_size.JobSize, limit: Plan | None, blamed: Share | None, size: int
) -> tuple[Fit, Parallel | None]:
    parallel, fit = job_steps.parallel(measures), Fit(size, None)
    is_measured = limit and limit.basis != "guess" and for_job.is_wanted(measures)
    if limit and (is_measured or limit.basis in ("asked", "copies")):
        fit.needed_bytes = limit.size
    if parallel and fit.needed_bytes is None:
        # Only the pool of a shortage can show that workers which were cut short had levelled off.
        own = blamed.workers if blamed and not blamed.leak else None
        is_known = bool(own and own.name == parallel.name and own.is_size_known)
        parallel = parallel._replace(is_size_known=is_known)
    if parallel:
        _counted(fit, parallel)
    if fit.needed_bytes:
        fit.fits = fit.needed_bytes <= size
    elif (job.sizing.peak_bytes or 0) >= size:
        fit.fits = False
    if parallel and fit.workers is not None and fit.fits is not None:
        # This run's count was measured, where any other is a worst case.
        now = parallel.workers
        fit.workers = max(fit.workers, now) if fit.fits else min(fit.workers, now - 1)
    return fit, parallel


def _counted(fit: Fit, parallel: Parallel) -> Fit:
    fit.worker_name, fit.workers_are_threads = parallel.name, parallel.are_threads
    fit.workers = needed_limit.workers_under(parallel, fit.limit_bytes, needed_limit.MOST_WORKERS)
    fit.is_guess = not parallel.is_size_known
    if not fit.is_guess:
        fit.fits = fit.workers >= parallel.workers
    return fit
