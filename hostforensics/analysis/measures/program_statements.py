"""What programs said in the input's text, and what tools such as `free` showed there."""

from typing import NamedTuple, TypeVar

from hostforensics.analysis.measures import job_output, pod_endings
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.parsers import registry
from hostforensics.parsers.printout import Printout
from hostforensics.records.statements import MeminfoLines, Statement

_S = TypeVar("_S")


class ParsedMessage(NamedTuple):
    """A statement, with the declaration that says what it means."""

    statement: Statement
    printout: Printout


@cached
def said(measures: Measures) -> list[ParsedMessage]:
    """Return the statements of the input's text, of a log beside it, and of the job's output."""
    return [
        ParsedMessage(statement, printout)
        for found in (*(log.statements for log in measures.logs), job_output.merged(measures))
        for statement in found
        if (printout := registry.printout(statement.kind))
        and not _tells_of_another_node(measures, statement)
    ]


def _tells_of_another_node(measures: Measures, statement: Statement) -> bool:
    """Say whether an OOMKilled in kubectl's output fits only pods that the recorded host lacks."""
    fitting = [
        pod
        for pod in (measures.workloads.described if statement.kind == "kubelet-oom-killed" else [])
        for each in pod.containers
        if each.last_end and each.last_end.is_oom_killed and statement.workload in (None, each.name)
    ]
    return bool(fitting) and all(pod_endings.is_of_another_node(measures, pod) for pod in fitting)


def setting(measures: Measures, kind: str) -> Statement | None:
    """Return the last statement of a setting, such as the output of `ulimit -v`."""
    return next((each for each, _ in reversed(said(measures)) if each.kind == kind), None)


def is_paste(measures: Measures) -> bool:
    """Say whether the text is all that there is. A host's whole log tells of much else."""
    return measures.recording.kind in ("log", "meminfo", "sar")


def shown(measures: Measures, kind: type[_S]) -> list[_S]:
    """Return the rows of one kind that tools showed in a paste."""
    rows = measures.recording.log.snapshots if is_paste(measures) else []
    return [row for row in rows if isinstance(row, kind)]


def meminfo_lines(measures: Measures) -> dict[str, int]:
    """Return the last value of each line of /proc/meminfo in a paste."""
    lines = shown(measures, MeminfoLines)
    return {key: value for each in lines for key, value in each.values.items()}
