"""A limit in words: its name, and how near the job came to one that refuses."""

from hostforensics.analysis import culprit
from hostforensics.analysis.diagnosis import Words
from hostforensics.analysis.evidence.job_limit import JobLimit
from hostforensics.analysis.measures.refusing_limits import Approach
from hostforensics.analysis.pools import Pool
from hostforensics.analysis.wording import failure_sentences
from hostforensics.analysis.wording.terms import (
    RAN_OUT,
    cgroup_name,
    first_clause,
    tmpfs_name,
    workload_name,
)
from hostforensics.records import signals
from hostforensics.records.refusals import LimitKind, LimitUse
from hostforensics.records.report.limits import Limit
from hostforensics.util.units import plural, size

_NAMES: dict[LimitKind, str] = {
    "address-space": "its limit on address space (`ulimit -v`)",
    "data": "its limit on private memory (`ulimit -d`)",
    "commit": "the host's commit limit (strict overcommit)",
    "tmpfs": "the size of the tmpfs at {mount}",
    "user-tasks": "its user's limit on processes and threads (`ulimit -u`)",
    "cgroup-tasks": "its cgroup's limit on processes and threads (pids.max)",
    "mappings": "the limit on a process's memory mappings (vm.max_map_count)",
}
_COUNTED = ("user-tasks", "cgroup-tasks", "mappings")
_POOLS = {
    "cgroup": "the memory limit",
    "high": "the memory.high",
    "heap": "the runtime's own cap",
    "address-space": "the address space",
    "data": "the data size (`ulimit -d`)",
    "commit": "the host's commit limit",
    "user-tasks": "the user's limit on tasks (`ulimit -u`)",
    "tasks": "the pids.max",
    "mappings": "the limit on mappings (vm.max_map_count)",
}
_MOST_HOLDERS = 3


def shown(pool: Pool | None) -> Limit | None:
    """Return a pool as a report gives it. A budget is the user's wish, and no limit."""
    if pool is None or pool.ran_out is None:
        return None
    blame = culprit.of(pool)
    first = sorted(pool.shares, key=lambda each: not (blame and each is blame.share))
    largest = sorted((each.holder for each in first[:_MOST_HOLDERS]), key=lambda e: -e.bytes)
    return Limit(_pool_name(pool), pool.size, pool.used, pool.is_counted, largest)


def _pool_name(pool: Pool) -> str:
    name, is_path = _POOLS.get(pool.kind), (pool.name or "").startswith("/")
    if pool.kind == "shm" and is_path:
        return tmpfs_name(pool.name, pool.workload)
    if name is None:
        return RAN_OUT[pool.ran_out or "unknown"]
    if is_path:
        return f"{name} of {cgroup_name(pool.name, pool.workload)}"
    if pool.workload:
        return f"{name} of {workload_name(pool.workload)}"
    if pool.kind in ("cgroup", "tasks"):
        return f"{name} of {pool.name or 'a container, unit or job'}"
    return name


def name(use: LimitUse) -> str:
    """Return a phrase that names a limit."""
    return _NAMES[use.limit].format(mount=use.mount)


def figures(use: LimitUse) -> str:
    """Return a clause on how much of a limit was in use."""
    amount = "{:,}".format if use.limit in _COUNTED else size
    if not use.used:
        return f"it allows {amount(use.allowed)}"
    if use.name:
        return f"{use.name} had {amount(use.used)} of {amount(use.allowed)}"
    return f"{amount(use.used)} of {amount(use.allowed)} were in use"


def of_job(limit: JobLimit) -> list[str | None]:
    """Return what shows that the job failed at a limit, with its own message if it had one."""
    said: Words | None = None
    if limit.failure:
        statement, printout, *_ = limit.failure
        said = failure_sentences.of(statement, printout)._replace(
            evidence=failure_sentences.filled(printout.evidence, statement)
        )
    return evidence(limit.met.approach, limit.met.signal, said)


def evidence(approach: Approach, number: int | None, said: Words | None) -> list[str | None]:
    """Return what shows that a limit refused the job. `number` is the signal that ended it."""
    use = approach.use
    return [
        f"The kernel refused {plural(approach.refusals, 'request')} at that limit."
        if approach.refusals
        else None,
        f"The limit is that of {use.cgroup}." if use.cgroup else None,
        "Its use was still rising when it was last seen." if approach.step else None,
        None if use.used else "The process ended before its use could be read.",
        f"The command was killed by {signals.name(number)}, which often follows a refusal at"
        " that limit."
        if number
        else None,
        f"Its output says: {first_clause(said.title)}." if said else None,
        *(said.evidence if said else ()),
    ]
