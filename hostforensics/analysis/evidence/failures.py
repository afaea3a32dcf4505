"""The statements that tell of a failure, without their echoes, and the sign and pool of each."""

import dataclasses
from collections.abc import Iterator

from msgspec.structs import replace

from hostforensics.analysis.evidence import (
    echoes,
    elimination,
    heap_room,
    judgement,
    logged_warnings,
)
from hostforensics.analysis.evidence.judgement import ClassifiedFailure
from hostforensics.analysis.measures import job_output, program_statements
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.program_statements import ParsedMessage
from hostforensics.analysis.pools import Pool
from hostforensics.analysis.signs import UNKNOWN, Claim, Event, Sign
from hostforensics.records.base import LARGEST_COUNT
from hostforensics.records.report.limits import Failure
from hostforensics.records.report.verdict import Severity
from hostforensics.records.session import JobEnd
from hostforensics.records.statements import Statement
from hostforensics.records.workload import Workload

# What overflows a container's 64 MiB, such as a batch of images, seldom fits in twice that.
_USEFUL_SHM_BYTES = 1 << 30
# No size is advised for a host, or for a commit limit, which follows from a ratio.
_UNSIZED = ("host", "commit")


@cached
def judged(measures: Measures) -> list[ClassifiedFailure]:
    """Return the failures in order, without those that only echo a kill or another failure."""
    said = [
        each
        for each in program_statements.said(measures)
        if each.printout.outcome not in ("not-memory", "setting")
    ]
    # What a passing test printed is no echo of a real failure, and hides none.
    serious = [
        each for each in said if judgement.bearing(measures, each.printout) in ("likely", "fatal")
    ]
    found = [
        judgement.of_printed(measures, each)
        if job_output.prints_of(measures, each.printout.kind)
        else judgement.of_text(measures, each, each.statement)
        for each in said
        if not echoes.is_echo(measures, each, serious if each in serious else said)
    ]
    found = [each._replace(statement=_placed(measures, each)) for each in found]
    # A bare SIGKILL takes the verdict of a platform's message, such as OOMKilled, in the same text.
    owners = (each.claim for each in found if each.printout.outcome != "killed" and kills(each))
    if owner := next(owners, None):
        claim = Claim(owner.ran_out, owner.certainty and "likely")
        return [
            each._replace(claim=claim, clue="other-message")
            if each.printout.outcome == "killed"
            else each
            for each in found
        ]
    return found


def kills(failure: ClassifiedFailure) -> bool:
    """Say whether a failure is of a kind that ends a process from outside."""
    return failure.printout.outcome in ("oom-killed", "cgroup", "host", "killed")


def by_kind(measures: Measures, *outcomes: str) -> Iterator[tuple[ClassifiedFailure, int]]:
    """Yield the most telling failure of each kind with one of these outcomes, and their number.

    A job's message is told by other rules if the job outlived it, or a recorded limit explains it.
    """
    kinds: dict[str, list[ClassifiedFailure]] = {}
    for each in judged(measures):
        is_outlived = judgement.bearing(measures, each.printout) in ("survived", "went-on")
        # A GPU's figures are worth a note even then.
        is_told = each.clue in ("recorded-limit", "impossible") or (
            is_outlived and each.printout.outcome != "gpu"
        )
        if each.printout.outcome in outcomes and not is_told:
            kinds.setdefault(each.printout.kind, []).append(each)
    for same in kinds.values():
        yield max(same, key=_telling), len(same)


def _telling(failure: ClassifiedFailure) -> tuple[object, ...]:
    """The rank that a launcher names as the first, or else the earliest rank, tells for a job."""
    statement, figures = failure.statement, failure.statement.figures
    time = statement.span[0] if statement.span and "rank" in figures else 0
    # Of several tries, the one with the highest limit shows what is not enough.
    tried = figures.get("limit_bytes", 0) if failure.printout.platform else 0
    return "first_rank" in figures, -time, tried, not statement.is_bare, len(figures)


def _placed(measures: Measures, failure: ClassifiedFailure) -> Statement:
    """Return a failure with the rank and the node that torchrun's summary gives for it."""
    statement = failure.statement
    first = program_statements.setting(measures, "torchrun-first-failure")
    if first is None or failure.printout.outcome in ("symptom", "killed") or statement.node:
        return statement
    rank = first.figures["first_rank"]
    if statement.figures.get("rank", rank) != rank:
        return statement
    return replace(statement, figures=statement.figures | {"first_rank": rank}, node=first.node)


def stands(measures: Measures, failure: ClassifiedFailure) -> bool:
    """Say whether a failure can be what ended the job. One that succeeded did not die of it."""
    end = measures.recording.last(JobEnd)
    has_succeeded = end and end.exit_status == 0
    return not has_succeeded and judgement.bearing(measures, failure.printout) in (
        "likely",
        "fatal",
    )


def _was_got_past(measures: Measures, failure: ClassifiedFailure) -> bool:
    """Say whether a pasted job went on, or was changed, and then failed in another way."""
    return program_statements.is_paste(measures) and any(
        echoes.is_later(ParsedMessage(*each[:2]), ParsedMessage(*failure[:2]))
        and each.printout.is_known
        and each.printout.outcome not in (failure.printout.outcome, "symptom")
        for each in judged(measures)
    )


def sign(measures: Measures, failure: ClassifiedFailure) -> tuple[Severity, Sign]:
    """Return a failure's severity and its sign. A size counts only where a setting is known."""
    if not stands(measures, failure) or _was_got_past(measures, failure):
        return "info", Sign(Event.HAD_ROOM, None)
    event = Event.KILLED if kills(failure) else Event.REFUSED
    is_open = failure.printout.outcome == "undeclared" and not failure.claim.names_a_limit
    found = Sign(
        Event.ENDED if failure.printout.outcome == "killed" or is_open else event, failure.claim
    )
    if failure.claim.names_a_limit:
        found.pool = _pool(measures, failure)
    return "warning", found


def _pool(measures: Measures, failure: ClassifiedFailure) -> Pool:
    statement, printout, claim, *_ = failure
    figures, name = statement.figures, statement.name or statement.workload or statement.unit
    is_of_host = claim.ran_out == "host"
    name = name or (printout.reporter if claim.ran_out == "heap" else None)
    pool = Pool(claim.ran_out, None if is_of_host else name)
    pool.is_fixed = printout.is_fixed or is_of_host or claim.ran_out == "gpu"
    if printout.platform and not is_of_host:
        pool.size, pool.used = figures.get("limit_bytes"), figures.get("used_bytes")
        pool.platform, pool.workload = printout.platform, workload(measures, statement)
        pool.size = pool.size or (pool.used if claim.ran_out == "heap" else None)
        pool.wanted = figures.get("wanted_bytes")
        if claim.ran_out == "heap" and pool.size and (asked := figures.get("requested_bytes")):
            pool.wanted = pool.size + asked if asked > pool.size else None
    elif (shown := elimination.shown(failure.candidates)) and claim.ran_out not in _UNSIZED:
        pool = dataclasses.replace(shown.pool, name=shown.pool.name or name)
        if claim.ran_out == "shm" and (pool.size or 0) < _USEFUL_SHM_BYTES // 2:
            pool.wanted = _USEFUL_SHM_BYTES
    if heap := next((e.asked for e in failure.candidates if e.reason == "heap-over-size"), None):
        is_beyond_guess = pool.size and heap > 2 * heap_room.HEAP_SHARE * pool.size
        pool.wanted = int(heap / heap_room.HEAP_SHARE) if is_beyond_guess else None
    if claim.ran_out == "heap" and not pool.is_fixed:
        heap_room.add_outer(measures, pool, printout.kind)
        if pool.size and not pool.outer and failure.candidates:
            pool.outer = dataclasses.replace(failure.candidates[0].pool, used=pool.size)
    return pool


def workload(measures: Measures, statement: Statement) -> Workload | None:
    """Return the container that the kubelet's message is about, if only one fits it."""
    fitting = judgement.described(measures, statement)
    return next(iter(fitting)) if len(fitting) == 1 else None


def table(measures: Measures) -> list[Failure]:
    """Return a report's `failures`. Nothing ran out by a bare SIGKILL, or in a test that passed."""
    return logged_warnings.failure_rows(measures) + [
        Failure(
            printout.reporter,
            statement.name or statement.workload or statement.unit,
            claim.ran_out,
            # The largest count stands for any larger one too.
            asked if (asked := statement.figures.get("requested_bytes")) != LARGEST_COUNT else None,
            statement.figures.get("used_bytes"),
            statement.figures.get("limit_bytes", limit_bytes),
            workload(measures, statement),
            *map(statement.figures.get, ("free_bytes", "cached_bytes", "allowed_bytes")),
        )
        for statement, printout, claim, _, limit_bytes, _ in judged(measures)
        if not (printout.outcome == "killed" and printout.is_generic)
        and not (printout.outcome in ("undeclared", "symptom") and claim == UNKNOWN)
        and judgement.bearing(measures, printout) != "survived"
    ]
