"""Does the recording bear out what the job printed? Anything can print such a message."""

from typing import Literal

from hostforensics.analysis.evidence import limits_met
from hostforensics.analysis.evidence.limits_met import LimitHit
from hostforensics.analysis.measures import job_ending, job_output, per_test, refusing_limits
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.refusing_limits import Approach
from hostforensics.parsers.cgroup_path import is_dev_shm
from hostforensics.parsers.printout import Printout
from hostforensics.records.refusals import LimitKind, OutputRead, Printed
from hostforensics.records.session import JobEnd
from hostforensics.records.statements import Statement

# How a message bears on the job's end, from the weakest: the job or the test succeeded all the
# same; the job went on and failed later; it most likely died of it; it died of it.
Bearing = Literal["survived", "went-on", "likely", "fatal"]
_BEARINGS: tuple[Bearing, ...] = ("survived", "went-on", "likely", "fatal")

# A program that dies of an error has printed its trace, and has usually ended, within this time.
AT_ONCE_SECONDS = 1.0
# Two streams are read one after the other, so a line's time is this uncertain beside a test's.
_STREAM_SECONDS = 0.005
# With this many tasks to spare at the last sample, a limit on tasks is not what refused a thread.
SPARE_TASKS = 1000

_SPACE: tuple[LimitKind, ...] = ("address-space", "data")
_MEMORY: tuple[LimitKind, ...] = (*_SPACE, "commit", "mappings")
_TASKS: tuple[LimitKind, ...] = ("user-tasks", "cgroup-tasks")
# The limits that can lie behind each outcome of a message.
_CANDIDATES: dict[str, tuple[LimitKind, ...]] = {
    "refused": _MEMORY,
    "threads": (*_TASKS, *_MEMORY),
    "address-space": _SPACE,
    "commit": ("commit",),
    "mappings": ("mappings",),
    "tasks": ("cgroup-tasks",),
    "shm": ("tmpfs",),
}


@cached
def bearing(measures: Measures, printout: Printout) -> Bearing:
    """Return how a kind of message bears on the job's end, by its most telling print."""
    prints = job_output.prints_of(measures, printout.kind)
    return max((_bearing(measures, printout, each) for each in prints), key=_BEARINGS.index)


def limit_met(measures: Measures, statement: Statement, printout: Printout) -> LimitHit | None:
    """Return the recorded limit that a message tells of, even if it names another or none."""
    approaches = limits_met.around(measures, job_output.prints_of(measures, printout.kind)[-1].t)
    if printout.kind == "node-heap":
        # V8 says that its heap is full when the kernel will not let the heap grow, too.
        found = limits_met.reached(approaches, _MEMORY)
        return LimitHit(found, "likely") if found else None
    limits = _CANDIDATES.get(printout.outcome, ())
    if found := limits_met.reached(approaches, limits):
        return LimitHit(found, "measured")
    if printout.outcome == "threads" and any(map(_has_few_tasks_left, approaches)):
        return None
    # A program that deletes its unfinished file can leave no sample of the full tmpfs.
    if printout.outcome == "shm" and (found := next(filter(_is_filling_shm, approaches), None)):
        return LimitHit(found, "likely" if printout.is_likely else "measured")
    # A single large request, or a large reservation, is refused while the use is still low.
    candidates = [
        each
        for each in approaches
        if each.use.limit in limits and each.use.limit in (*_SPACE, "commit")
    ]
    requested = statement.figures.get("requested_bytes", 0)
    found = min(candidates, key=_left, default=None)
    if found and requested > _left(found):
        return LimitHit(found, "measured")
    # Mappings are slow to count, so the last sample can fall well short of their limit.
    for each in approaches:
        is_nearest = each.share >= max(limits_met.NEAR_SHARE, found.share if found else 0)
        if each.use.limit == "mappings" and "mappings" in limits and is_nearest:
            found = each
    return LimitHit(found, "likely") if found else None


def ram_and_swap(measures: Measures) -> int:
    """Return the most that the recorded host had of both, or 0 if that is not known."""
    info = measures.recording.meminfo.reindex(columns=["MemTotal", "SwapTotal"])
    return int(max(info.sum(axis=1), default=0))


def is_larger_than_host(measures: Measures, statement: Statement, printout: Printout) -> bool:
    """Say whether one request exceeded RAM and swap together, so that no setting would help."""
    if statement.figures.get("requested_bytes", 0) > ram_and_swap(measures) > 0:
        return True
    # Unless overcommit is strict, that is the only request that the kernel logs as refused.
    t = job_output.prints_of(measures, printout.kind)[-1].t
    logged = refusing_limits.logged_refusals(measures, t - AT_ONCE_SECONDS, t + AT_ONCE_SECONDS)
    return bool(logged) and not refusing_limits.is_strict(measures)


def _left(approach: Approach) -> int:
    return approach.use.allowed - (approach.use.used or 0)


def _is_filling_shm(approach: Approach) -> bool:
    is_near = approach.share >= limits_met.NEAR_SHARE
    return is_dev_shm(approach.use.mount) and is_near and limits_met.has_grown(approach)


def _has_few_tasks_left(approach: Approach) -> bool:
    return approach.use.limit in _TASKS and _left(approach) < SPARE_TASKS


def _bearing(measures: Measures, printout: Printout, printed: Printed) -> Bearing:
    recording, t = measures.recording, printed.t
    end, read = recording.last(JobEnd), recording.last(OutputRead)
    if (end and not end.exit_status) or printed.is_in_passed_test or _tests_passed(measures, t):
        return "survived"
    if end is None:
        return "likely"
    # None if the recording cannot tell this program by its name.
    has_run = job_output.ran(measures, printout.reporter)
    if end.t - t <= AT_ONCE_SECONDS:
        return "likely" if has_run is False else "fatal"
    if has_run is None:
        was_last_word = read and read.t - read.quiet_seconds - t <= AT_ONCE_SECONDS
        return (
            "likely"
            if was_last_word and end.t - t <= job_ending.WITH_THE_JOB_SECONDS
            else "went-on"
        )
    # A build goes on with its other steps after one has died.
    has_died = printout.reporter in ("compiler", "linker") or job_output.ended(
        measures, printout.reporter, t, t + job_ending.WITH_THE_JOB_SECONDS
    )
    return "likely" if has_run and has_died else "went-on"


def _tests_passed(measures: Measures, t: float) -> bool:
    outcomes = {
        run.outcome
        for run in per_test.runs(measures)
        if run.t - _STREAM_SECONDS <= t
        and (run.seconds is None or t <= run.t + run.seconds + _STREAM_SECONDS)
    }
    return outcomes == {"passed"}
