"""Which statements only repeat, or follow from, what another part of the input tells."""

import re

from hostforensics.analysis.evidence.elimination import IMPOSSIBLE_BYTES
from hostforensics.analysis.measures import program_statements
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.kills import gather
from hostforensics.analysis.measures.program_statements import ParsedMessage
from hostforensics.parsers.printout import Printout
from hostforensics.records.statements import Statement

# A kill follows its cause within a grace period, of which Kubernetes' can be many minutes.
CAUSE_SECONDS = 900


def look_alikes(measures: Measures) -> list[ParsedMessage]:
    """Return what a paste shows of causes other than memory."""
    said = program_statements.said(measures) if program_statements.is_paste(measures) else []
    return [each for each in said if each.printout.outcome == "not-memory"]


def is_impossible(said: ParsedMessage) -> bool:
    """Say whether a request was one that no machine could meet."""
    return said.statement.figures.get("requested_bytes", 0) >= IMPOSSIBLE_BYTES


def is_echo(measures: Measures, one: ParsedMessage, said: list[ParsedMessage]) -> bool:
    """Say whether a failure adds nothing to the kernel's log, or to the others that were `said`."""
    printout, others = one.printout, [each for each in said if each is not one]
    earlier = said[: said.index(one)]
    tells_of_kill = printout.outcome in ("killed", "oom-killed", "symptom")
    if (tells_of_kill or printout.is_echo_of_kill) and gather.cases(measures):
        return True
    if printout.outcome == "undeclared":
        return _is_told_in_known_words(measures, one, others)
    if printout.outcome == "symptom":
        return _has_a_cause(measures, one, said)
    if any(other.printout.refines == printout.kind for other in others):
        return True
    # A rank that has lost its peers goes on with whatever its buffers hold.
    if is_impossible(one) and any(each.printout.kind == "peer-lost" for each in earlier):
        return True
    if printout.outcome == "killed" and not program_statements.is_paste(measures):
        return True
    if any(_explains(cause, one) for cause in look_alikes(measures)):
        return True
    return printout.is_generic and any(
        _says_more(other.printout, printout, other in earlier)
        for other in others
        if not is_later(one, other)
    )


def is_later(said: ParsedMessage, earlier: ParsedMessage) -> bool:
    """Say whether a failure is of a later run than another, or came long after its last."""
    one, other = said.statement, earlier.statement
    if one.file != other.file:
        return False
    # In a host's whole log, a bare status 137 at some later time may be any program's.
    is_timed = (
        one.span and other.span and _share_a_clock(one, other) and not said.printout.is_generic
    )
    return one.run > other.run or bool(is_timed and one.span[0] > other.span[-1] + CAUSE_SECONDS)


def _share_a_clock(one: Statement, other: Statement) -> bool:
    """Two programs' times may be in different zones, or one may lack its year."""
    forms = {re.sub(r"[,.]\d+|[\w ]", "", each.logged_at or "") for each in (one, other)}
    return len(forms) == 1


def _is_told_in_known_words(
    measures: Measures, one: ParsedMessage, others: list[ParsedMessage]
) -> bool:
    if any(log.kills or log.unfinished or log.events for log in measures.logs):
        return True
    # Beside a tool's figures, a sentence such as "it runs out of memory" is only the question.
    has_figures = measures.recording.log.snapshots or len(measures.recording.polls)
    if one.statement.is_bare and has_figures:
        return True
    if not program_statements.is_paste(measures) and one.statement.line:
        return True
    causes = [each for each in look_alikes(measures) if not each.printout.is_generic]
    known = [each for each in others if each.printout.outcome not in ("undeclared", "symptom")]
    if one.statement.is_bare and any(each.printout.outcome == "symptom" for each in others):
        return True
    if one.printout.kind == "undeclared" and not one.statement.is_bare:
        # It says more than a bare status 137 does.
        known = [each for each in known if each.printout.kind != "sigkill"]
    return bool(known or causes)


def _has_a_cause(measures: Measures, one: ParsedMessage, said: list[ParsedMessage]) -> bool:
    for other in (*said, *look_alikes(measures)):
        if other.printout.outcome == "symptom":
            if one.printout.is_generic and not other.printout.is_generic:
                return True
        elif other.printout.outcome == "not-memory":
            if not other.printout.is_generic:
                return True
        else:
            # A reporter's own guess at memory is no cause.
            is_guess = other.printout.outcome == "undeclared" and other.statement.is_bare
            if not (is_guess or is_echo(measures, other, said)):
                return True
    return False


def _explains(cause: ParsedMessage, one: ParsedMessage) -> bool:
    if cause.printout.explains != one.printout.outcome:
        return False
    if not _may_be_one_event(cause.statement, one.statement):
        return False
    has_same_pid = "pid" in cause.statement.figures and "pid" in one.statement.figures
    # A proven other cause explains any SIGKILL, and a likely one a bare status or its own victim's.
    is_weak = one.printout.outcome == "killed" and cause.printout.is_likely
    is_of_launcher = cause.printout.reporter == one.printout.reporter in ("mpi", "slurm")
    return has_same_pid or is_of_launcher or one.printout.is_generic or not is_weak


def _may_be_one_event(cause: Statement, effect: Statement) -> bool:
    pids = cause.figures.get("pid"), effect.figures.get("pid")
    # A crash of one rank is the cause of the others' ends.
    pairs = [(cause.unit, effect.unit), *([] if cause.kind == "mpi-crash" else [pids])]
    if any(None not in pair and pair[0] != pair[1] for pair in pairs):
        return False
    if not (cause.span and effect.span and _share_a_clock(cause, effect)):
        return True
    # Each of the effect's times has to be near the cause, or one of them had another.
    return cause.span[0] - CAUSE_SECONDS <= effect.span[0] and (
        effect.span[-1] <= cause.span[-1] + CAUSE_SECONDS
    )


def _says_more(other: Printout, generic: Printout, is_earlier: bool) -> bool:
    """Say whether a message tells the failure that a generic one, such as `Killed`, repeats."""
    if other.outcome in ("undeclared", "symptom"):
        return False
    if other.outcome == generic.outcome:
        return not other.is_generic or (is_earlier and other is not generic)
    if other.is_generic:
        # Libraries pass a full GPU on as the language's own error for a failed allocation.
        return generic.outcome == "killed" or (generic.outcome, other.outcome) == ("refused", "gpu")
    return generic.outcome in ("killed", "refused", "threads") and other.outcome != "killed"
