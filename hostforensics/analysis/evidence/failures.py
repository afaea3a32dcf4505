"""Which statements tell of a failure, and which limit each one met, given the rest of the text."""

import itertools
from collections.abc import Iterator
from typing import Literal, NamedTuple, cast

from msgspec.structs import replace

from hostforensics.analysis.evidence import heap_room, job_messages, logged_warnings, seen_pools
from hostforensics.analysis.evidence.seen_pools import is_short
from hostforensics.analysis.measures import job_output, program_statements
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.kills import gather
from hostforensics.analysis.measures.program_statements import Said
from hostforensics.analysis.pools import Pool
from hostforensics.analysis.signs import UNKNOWN, Claim, Event, Sign
from hostforensics.domain import shortage
from hostforensics.parsers.printout import Printout
from hostforensics.records.report.limits import Failure
from hostforensics.records.report.verdict import RanOut, Severity
from hostforensics.records.session import JobEnd
from hostforensics.records.statements import HostMemory, Statement
from hostforensics.records.workload import Workload

# What settled a message that could not tell by itself.
Clue = Literal[
    "address-space-limit", "strict-overcommit", "host-short", "larger-than-host", "has-limit",
    "has-no-limit", "below-limit", "other-message", "recorded-limit", "no-recorded-limit",
    "warned",
]  # fmt: skip
_ULIMITS = ("address-space-limit", "address-space-lifted")


class Judged(NamedTuple):
    """A failure, with the limit that it met. `limit_bytes` may come from elsewhere in the text."""

    statement: Statement
    printout: Printout
    claim: Claim
    clue: Clue | None = None
    limit_bytes: int | None = None


def look_alikes(measures: Measures) -> list[Said]:
    """Return what a paste shows of causes other than memory."""
    said = program_statements.said(measures) if program_statements.is_paste(measures) else []
    return [each for each in said if each.printout.outcome == "not-memory"]


@cached
def judged(measures: Measures) -> list[Judged]:
    """Return the failures in order, without those that only echo a kill or another failure."""
    said = [
        each
        for each in program_statements.said(measures)
        if each.printout.outcome not in ("not-memory", "setting")
    ]
    # What a passing test printed is no echo of a real failure, and hides none.
    serious = [each for each in said if _bearing(measures, each.printout) in ("likely", "fatal")]
    found = [
        _judge_printed(measures, each)
        if job_output.prints_of(measures, each.printout.kind)
        else _judge(measures, each)
        for each in said
        if not _is_echo(measures, each, serious if each in serious else said)
    ]
    # A kill that says nothing itself is explained by a platform that owns up to one.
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


def kills(failure: Judged) -> bool:
    """Say whether a failure is of a kind that ends a process from outside."""
    return failure.printout.outcome in ("oom-killed", "cgroup", "host", "killed")


def by_kind(measures: Measures, *outcomes: str) -> Iterator[tuple[Judged, int]]:
    """Yield the most telling failure of each kind with one of these outcomes, and their number.

    A job's message is told by other rules if the job outlived it, or a recorded limit explains it.
    """
    kinds: dict[str, list[Judged]] = {}
    for each in judged(measures):
        is_outlived = _bearing(measures, each.printout) in ("survived", "went-on")
        # A GPU's figures are worth a note even then.
        is_told = each.clue == "recorded-limit" or (is_outlived and each.printout.outcome != "gpu")
        if each.printout.outcome in outcomes and not is_told:
            kinds.setdefault(each.printout.kind, []).append(each)
    for same in kinds.values():
        yield max(same, key=lambda each: len(each.statement.figures)), len(same)


def stands(measures: Measures, failure: Judged) -> bool:
    """Say whether a failure can be what ended the job. One that succeeded did not die of it."""
    end = measures.recording.last(JobEnd)
    has_succeeded = end and end.exit_status == 0
    return not has_succeeded and _bearing(measures, failure.printout) in ("likely", "fatal")


def sign(measures: Measures, failure: Judged) -> tuple[Severity, Sign]:
    """Return a failure's severity and its sign. A size counts only where a setting is known."""
    statement, printout, claim, *_ = failure
    if not stands(measures, failure):
        return "info", Sign(Event.HAD_ROOM, None)
    event = Event.KILLED if kills(failure) else Event.REFUSED
    found = Sign(Event.ENDED if printout.outcome == "killed" else event, claim)
    if claim.names_a_limit:
        figures, name = statement.figures, statement.name or statement.workload or statement.unit
        is_of_host = claim.ran_out == "host"
        name = name or (printout.reporter if claim.ran_out == "heap" else None)
        found.pool = pool = Pool(claim.ran_out, None if is_of_host else name)
        pool.is_fixed = printout.is_fixed or is_of_host or claim.ran_out == "gpu"
        if printout.platform and not is_of_host:
            pool.size, pool.used = figures.get("limit_bytes"), figures.get("used_bytes")
            pool.platform, pool.workload = printout.platform, workload(measures, statement)
            pool.size = pool.size or (pool.used if claim.ran_out == "heap" else None)
        if claim.ran_out == "heap" and not pool.is_fixed:
            heap_room.add_outer(measures, pool, printout.kind)
    return "warning", found


def _described(measures: Measures, statement: Statement) -> dict[Workload, int | None]:
    """Return the described containers that the kubelet's message fits, with their limits."""
    return {
        Workload(pod.namespace, pod.name, each.name, pod.qos): each.limit_bytes
        for pod in measures.workloads.described
        for each in pod.containers
        if each.name == statement.workload
        and (
            pod.was_evicted_for_memory
            if statement.kind == "eviction"
            else each.last_end and each.last_end.is_oom_killed
        )
    }


def workload(measures: Measures, statement: Statement) -> Workload | None:
    """Return the container that the kubelet's message is about, if only one fits it."""
    fitting = _described(measures, statement)
    return next(iter(fitting)) if len(fitting) == 1 else None


def table(measures: Measures) -> list[Failure]:
    """Return a report's `failures`. Nothing ran out by a bare SIGKILL, or in a test that passed."""
    return logged_warnings.failure_rows(measures) + [
        Failure(
            printout.reporter,
            statement.name or statement.workload or statement.unit,
            claim.ran_out,
            statement.figures.get("requested_bytes"),
            statement.figures.get("used_bytes"),
            statement.figures.get("limit_bytes", limit_bytes),
            workload(measures, statement),
        )
        for statement, printout, claim, _, limit_bytes in judged(measures)
        if not (printout.outcome == "killed" and printout.is_generic)
        and _bearing(measures, printout) != "survived"
    ]


def _bearing(measures: Measures, printout: Printout) -> job_messages.Bearing:
    """A text that the recorded job did not print is taken at its word."""
    is_of_job = job_output.prints_of(measures, printout.kind)
    return job_messages.bearing(measures, printout) if is_of_job else "fatal"


def _is_echo(measures: Measures, one: Said, said: list[Said]) -> bool:
    printout = one.printout
    tells_of_kill = printout.outcome in ("killed", "oom-killed") or printout.is_echo_of_kill
    if tells_of_kill and gather.cases(measures):
        return True
    if any(other.printout.refines == printout.kind for other in said):
        return True
    causes = [
        each.printout
        for each in look_alikes(measures)
        if each.printout.explains == printout.outcome
    ]
    if printout.outcome == "killed":
        # A proven other cause explains any SIGKILL, and a likely one explains a bare status.
        explained = any(printout.is_generic or not each.is_likely for each in causes)
        if explained or not program_statements.is_paste(measures):
            return True
    elif causes:
        return True
    return printout.is_generic and any(
        _says_more(other.printout, printout, said.index(other) < said.index(one)) for other in said
    )


def _says_more(other: Printout, generic: Printout, is_earlier: bool) -> bool:
    """Say whether a message tells the failure that a generic one, such as `Killed`, repeats."""
    if other.outcome == generic.outcome:
        return not other.is_generic or (is_earlier and other is not generic)
    if other.is_generic:
        # Libraries pass a full GPU on as the language's own error for a failed allocation.
        return generic.outcome == "killed" or (generic.outcome, other.outcome) == ("refused", "gpu")
    return generic.outcome in ("killed", "refused", "threads") and other.outcome != "killed"


def _judge_printed(measures: Measures, said: Said) -> Judged:
    """For the recorded job's message, the recording gives the clues that a paste's text would."""
    statement, printout = said
    figures = job_output.recorded_figures(measures, printout) | statement.figures
    said = Said(replace(statement, figures=figures), printout)
    is_refusal = printout.outcome == "refused"
    if is_refusal and job_messages.is_larger_than_host(measures, *said):
        found = Judged(*said, Claim("host", "likely"), "larger-than-host")
    elif met := job_messages.limit_met(measures, *said):
        limit = None if met.claim.ran_out in ("tasks", "mappings") else met.approach.use.allowed
        # A figure such as a heap's size is not that of the limit which refused.
        figures = {key: figures[key] for key in figures.keys() - {"limit_bytes"}}
        found = Judged(
            replace(statement, figures=figures), printout, met.claim, "recorded-limit", limit
        )
    elif is_refusal:
        found = Judged(*said, UNKNOWN, "no-recorded-limit")
    else:
        found = _judge(measures, said)
    if found.claim.certainty and _bearing(measures, printout) != "fatal":
        return found._replace(claim=Claim(found.claim.ran_out, "likely"))
    return found


def _judge(measures: Measures, said: Said) -> Judged:
    outcome = said.printout.outcome
    address_space = _address_space_limit(measures, said)
    if address_space and outcome in ("refused", "threads", "address-space"):
        # A thread's stack takes address space too, so for a thread it is only one more candidate.
        claim = UNKNOWN if outcome == "threads" else Claim("address-space", "likely")
        return Judged(*said, claim, "address-space-limit", address_space.figures.get("limit_bytes"))
    if outcome == "refused":
        return Judged(*said, *_refusal(measures, said.statement))
    if outcome == "oom-killed":
        statement, limits = said.statement, set(_described(measures, said.statement).values())
        # Among several pods, the text around a message does not show whose limit is whose.
        if len(limits) == 1 and (limit := limits.pop()):
            statement = replace(statement, figures={"limit_bytes": limit})
        return Judged(statement, said.printout, *_oom_kill(statement))
    if outcome == "killed":
        if warned := logged_warnings.ran_out(measures):
            return Judged(*said, Claim(warned.ran_out, "likely"), "warned")
        if is_short(_pasted_host(measures)):
            return Judged(*said, Claim("host", "likely"), "host-short")
        return Judged(*said, UNKNOWN)
    if outcome == "threads":
        return Judged(*said, Claim("tasks", "likely"))
    return Judged(
        *said, Claim(cast(RanOut, outcome), "likely" if said.printout.is_likely else "measured")
    )


def _address_space_limit(measures: Measures, failure: Said) -> Statement | None:
    """Return the text's `ulimit -v`, unless it was lifted again before the failure."""
    above = itertools.takewhile(lambda each: each != failure, program_statements.said(measures))
    kinds = [each.statement.kind for each in above if each.statement.kind in _ULIMITS]
    if tuple(kinds[-2:]) == _ULIMITS:
        return None
    return program_statements.setting(measures, "address-space-limit")


def _pasted_host(measures: Measures) -> HostMemory | None:
    return seen_pools.host(measures) if program_statements.is_paste(measures) else None


def _refusal(measures: Measures, statement: Statement) -> tuple[Claim, Clue | None]:
    if program_statements.setting(measures, "strict-overcommit"):
        return Claim("commit", "likely"), "strict-overcommit"
    info = program_statements.meminfo_lines(measures)
    # Only strict overcommit keeps the promises just under their limit. Otherwise they pass it.
    promised = info.get("Committed_AS", 0) / (info.get("CommitLimit") or 2**62)
    is_loose = program_statements.setting(measures, "loose-overcommit")
    if shortage.AT_LIMIT_SHARE <= promised <= 1 and not is_loose:
        return Claim("commit", "likely"), "strict-overcommit"
    host = _pasted_host(measures)
    if host and host.is_unit_known:
        whole = host.total_bytes + (host.swap_total_bytes or 0)
        if statement.figures.get("requested_bytes", 0) > whole:
            return Claim("host", "likely"), "larger-than-host"
    return (Claim("host", "likely"), "host-short") if is_short(host) else (UNKNOWN, None)


def _oom_kill(statement: Statement) -> tuple[Claim, Clue | None]:
    """Platforms say the same whether the workload's own limit was reached, or the host's."""
    figures = statement.figures
    if "is_unlimited" in figures:
        return Claim("host", "likely"), "has-no-limit"
    if (limit := figures.get("limit_bytes")) is None:
        return UNKNOWN, None
    if figures.get("used_bytes", limit) < shortage.AT_LIMIT_SHARE * limit:
        return Claim("host", "likely"), "below-limit"
    return Claim("cgroup", "likely"), "has-limit"
