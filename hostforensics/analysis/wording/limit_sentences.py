"""A limit that refuses, in words: how near the job came to it, and what moves it."""

from hostforensics.analysis.diagnosis import Words
from hostforensics.analysis.measures.refusing_limits import Approach
from hostforensics.analysis.wording import settings
from hostforensics.analysis.wording.terms import first_clause, is_dev_shm
from hostforensics.parsers.cgroup_path import EMPTY_DIR
from hostforensics.records import signals
from hostforensics.records.refusals import LimitKind, LimitUse
from hostforensics.records.workload import Workload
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
_NOT_RAM = "More RAM does not move this limit."
_ADVICE: dict[LimitKind, str] = {
    "address-space": (
        "Lift that limit: `ulimit -v unlimited`, or LimitAS= for a unit. It counts what is only"
        " reserved too, so cap a job with a cgroup instead. More RAM or a larger heap will not"
        " help."
    ),
    "data": (
        "Lift that limit: `ulimit -d unlimited`, or LimitDATA= for a unit. It counts pages that"
        " were never touched too, so cap a job with a cgroup instead."
    ),
    "commit": "Raise the limit ({setting}), add swap, or set vm.overcommit_memory=0.",
    "tmpfs": "Make it larger ({setting}), or keep less in it.",
    "user-tasks": (
        "Start fewer threads and processes, or raise the limit: `ulimit -u {twice}`, or LimitNPROC="
        f" for a unit. It counts all that the user runs. {_NOT_RAM}"
    ),
    "cgroup-tasks": f"Start fewer threads and processes, or raise it ({{setting}}). {_NOT_RAM}",
    "mappings": (
        "Raise it on the host with `sysctl vm.max_map_count={twice}`. If the count only ever grows,"
        f" mappings or threads leak: see /proc/PID/maps. {_NOT_RAM}"
    ),
}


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


def advice(use: LimitUse, job_cgroup: str | None = None, workload: Workload | None = None) -> str:
    """Return what to change. The job's cgroup shows which platform sets the size of /dev/shm."""
    twice, setting = 2 * use.allowed, ""
    if use.limit == "commit":
        setting = settings.on("commit", None)
    elif EMPTY_DIR.search(use.mount or ""):
        setting = settings.on("shm", "emptyDir", twice)
    elif workload and workload.qos and is_dev_shm(use.mount):
        setting = settings.on("shm", "kubernetes", twice)
    elif use.limit == "tmpfs":
        setting = settings.of("shm", job_cgroup if use.mount == "/dev/shm" else None, twice)
    elif use.limit == "cgroup-tasks":
        setting = settings.of("tasks", use.cgroup, twice)
    return _ADVICE[use.limit].format(setting=setting, twice=twice)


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
        f"The command ended of {signals.name(number)}, as a program that is refused there"
        " often does."
        if number
        else None,
        f"Its output says: {first_clause(said.title)}." if said else None,
        *(said.evidence if said else ()),
    ]
