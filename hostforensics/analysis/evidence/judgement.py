"""Which limit one message met, given the rest of its text or the recording of its job."""

from typing import Literal, NamedTuple, cast

from msgspec.structs import replace

from hostforensics.analysis.evidence import (
    echoes,
    elimination,
    job_messages,
    logged_warnings,
)
from hostforensics.analysis.evidence.elimination import Candidate
from hostforensics.analysis.evidence.stated_limits import StatedLimits
from hostforensics.analysis.measures import job_output
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.program_statements import ParsedMessage
from hostforensics.analysis.pools import Pool
from hostforensics.analysis.signs import UNKNOWN, Claim
from hostforensics.domain import shortage
from hostforensics.parsers.printout import Printout
from hostforensics.records.report.verdict import RanOut
from hostforensics.records.statements import Statement
from hostforensics.records.workload import Workload

# What settled a message that could not tell by itself.
Clue = Literal[
    "impossible", "has-limit", "has-no-limit", "below-limit", "other-message", "recorded-limit",
    "no-recorded-limit", "warned", "roomy-shm",
]  # fmt: skip
# A /dev/shm of this size has been enlarged on purpose, and SIGBUS has other causes too.
AMPLE_SHM_BYTES = 8 << 30


class ClassifiedFailure(NamedTuple):
    """A failure, with the limit that it met. `limit_bytes` may come from elsewhere in the text."""

    statement: Statement
    printout: Printout
    claim: Claim
    clue: Clue | None = None
    limit_bytes: int | None = None
    # The limits that the message can mean, as the text's figures leave them.
    candidates: list[Candidate] = []  # noqa: RUF012


def described(measures: Measures, statement: Statement) -> dict[Workload, int | None]:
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


def bearing(measures: Measures, printout: Printout) -> job_messages.Bearing:
    """A text that the recorded job did not print is taken at its word."""
    is_of_job = job_output.prints_of(measures, printout.kind)
    return job_messages.bearing(measures, printout) if is_of_job else "fatal"


def of_printed(measures: Measures, said: ParsedMessage) -> ClassifiedFailure:
    """For the recorded job's message, the recording gives the clues that a paste's text would."""
    statement, printout = said
    figures = job_output.recorded_figures(measures, printout) | statement.figures
    as_printed, said = said, ParsedMessage(replace(statement, figures=figures), printout)
    is_refusal = printout.outcome == "refused"
    if echoes.is_impossible(said):
        found = of_text(measures, as_printed, said.statement)
    elif is_refusal and job_messages.is_larger_than_host(measures, *said):
        host = Pool("host", None, job_messages.ram_and_swap(measures))
        found = ClassifiedFailure(
            *said, Claim("host", "likely"), candidates=[Candidate(host, "over-size")]
        )
    elif met := job_messages.limit_met(measures, *said):
        limit = None if met.claim.ran_out in ("tasks", "mappings") else met.approach.use.allowed
        # A figure such as a heap's size is not that of the limit which refused.
        figures = {key: figures[key] for key in figures.keys() - {"limit_bytes"}}
        found = ClassifiedFailure(
            replace(statement, figures=figures), printout, met.claim, "recorded-limit", limit
        )
    elif is_refusal:
        found = ClassifiedFailure(*said, UNKNOWN, "no-recorded-limit")
    else:
        found = of_text(measures, as_printed, said.statement)
    if found.claim.certainty and bearing(measures, printout) != "fatal":
        return found._replace(claim=Claim(found.claim.ran_out, "likely"))
    return found


def of_text(measures: Measures, said: ParsedMessage, statement: Statement) -> ClassifiedFailure:
    """`statement` is that of `said`, with any figures that a recording adds."""
    printout, outcome = said.printout, said.printout.outcome

    def by(candidates: list[Candidate], claim: Claim | None = None) -> ClassifiedFailure:
        shown = elimination.shown(candidates)
        limit = shown.pool.size if shown and shown.reason == "limited" else None
        limit = None if shown and shown.pool.is_counted else limit
        return ClassifiedFailure(
            statement, printout, claim or elimination.claim(candidates), None, limit, candidates
        )

    if echoes.is_impossible(said):
        return ClassifiedFailure(statement, printout, Claim("nothing", "likely"), "impossible")
    if outcome == "symptom":
        return by([])
    if outcome == "killed" or printout.kind == "undeclared-kill":
        if warned := logged_warnings.ran_out(measures):
            return ClassifiedFailure(statement, printout, Claim(warned.ran_out, "likely"), "warned")
        candidates = elimination.of_kill(measures, said)
        return by(candidates, None if elimination.shown(candidates) else UNKNOWN)
    if outcome == "undeclared":
        if "is_on_gpu" in statement.figures and not statement.is_bare:
            return by([], Claim("gpu", "likely"))
        if statement.is_bare or "is_at_a_cap" in statement.figures:
            return by([])
        # It may be a cap of the program's own, which no figure rules out.
        candidates = elimination.of_refusal(measures, said)
        return by(candidates, None if elimination.shown(candidates) else UNKNOWN)
    if outcome == "refused":
        return by(elimination.of_refusal(measures, said))
    if outcome == "threads":
        *tasks, space = candidates = elimination.of_thread(measures, said)
        # Without a word on them, a limit on tasks is by far the commonest cause.
        is_usual = not (any(each.is_struck for each in tasks) or space.reason == "sized")
        is_usual = is_usual and not elimination.shown(candidates)
        return by(candidates, Claim("tasks", "likely") if is_usual else None)
    if outcome == "oom-killed":
        limits = set(described(measures, statement).values())
        # Among several pods, the text around a message does not show whose limit is whose.
        if len(limits) == 1 and (limit := limits.pop()):
            statement = replace(statement, figures={"limit_bytes": limit})
        heaps = elimination.heap_over(measures, said, statement.figures.get("limit_bytes"))
        return ClassifiedFailure(statement, printout, *_oom_kill(statement), candidates=list(heaps))
    is_likely = printout.is_likely or statement.is_bare
    claim = Claim(cast(RanOut, outcome), "likely" if is_likely else "measured")
    if outcome == "heap" and (outer := elimination.around_heap(measures, said)):
        return by([Candidate(outer, "sized")], claim)
    if outcome in ("address-space", "shm") and (pool := StatedLimits(measures, said).pool(outcome)):
        if outcome == "shm" and printout.is_likely and (pool.size or 0) >= AMPLE_SHM_BYTES:
            return by([Candidate(pool, "sized")], UNKNOWN)._replace(clue="roomy-shm")
        return by([Candidate(pool, "limited")] if pool.size else [], claim)
    return by([], claim)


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
