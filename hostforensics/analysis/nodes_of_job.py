"""Recordings of one job on several nodes: which node failed first, and how its memory differed."""

import re
import statistics
from typing import NamedTuple

from hostforensics.records.report import Report
from hostforensics.records.report.source import unix_seconds
from hostforensics.records.report.verdict import Cure, Verdict, is_a_limit

# The nodes' clocks, and the moments at which their ends are noticed, differ by up to this much.
TOGETHER_SECONDS = 2.0
# A figure differs from the other nodes' median if it is this many times as large, or as small.
DIFFERENT = 1.25
# Of a host's figures, a difference under this share of its RAM is noise.
_NOTABLE_SHARE = 0.05


class Node(NamedTuple):
    """What is kept of one recording of a command. Times are Unix seconds."""

    label: str
    command: str
    started: float
    # At its first OOM kill, or else at its end. None if it succeeded or had not ended.
    failed: float | None
    has_succeeded: bool
    # Its job's peak, its RAM, the least that was available, and what was not the job's then.
    sizes: dict[str, int]
    headline: str
    verdict: Verdict
    cures: list[Cure]

    @property
    def ran_out(self) -> bool:
        """Whether its own report names a limit."""
        return is_a_limit(self.verdict.ran_out)


class FirstFailure(NamedTuple):
    """The node of a job that failed first.

    `lead_seconds` is None if no other node failed. `differences` has its size and the median.
    """

    node: Node
    others: list[Node]
    lead_seconds: float | None
    differences: dict[str, tuple[int, int]]


def node(label: str, report: Report) -> Node | None:
    """Return a recording as a node, if it is of a command."""
    command, source, memory = report.command, report.source, report.memory
    if not (command and command.arguments and source.started):
        return None
    started = unix_seconds(source.started)
    ended = started + (command.duration_seconds or source.duration_seconds or 0)
    own = (kill for kill in report.kills if not kill.earlier and kill.victim.in_job is not False)
    ends = [unix_seconds(kill.time) for kill in own if kill.time]
    # A node that loses its power or its recorder leaves a recording with no end.
    is_cut = command.exit_status is None and any(e.id == "abrupt-end" for e in report.findings)
    ends += [ended] * bool(command.exit_status or is_cut)
    sizes = {"peak": command.peak_bytes, "ram": memory and memory.total_bytes}
    if memory and (left := memory.available_bytes) is not None:
        rest = memory.total_bytes - left - (command.peak_bytes or 0)
        sizes |= {"available": left, "others": max(rest, 0) if command.peak_bytes else None}
    return Node(
        label,
        # A launcher's arguments differ from node to node only in a number, such as --node-rank.
        re.sub(r"\d+", "", " ".join(command.arguments)),
        started,
        None if command.exit_status == 0 else min(ends, default=None),
        command.exit_status == 0,
        {name: count for name, count in sizes.items() if isinstance(count, int)},
        report.headline,
        report.verdict,
        report.cures,
    )


def first_failure(nodes: list[Node]) -> FirstFailure | None:
    """Return the node that failed first, if all were running one command and none succeeded."""
    failed = sorted((each.failed, each.label, each) for each in nodes if each.failed is not None)
    is_one_job = len({each.command for each in nodes}) == 1 and len(
        {e.label for e in nodes}
    ) == len(nodes)
    if not (failed and is_one_job and len(nodes) > 1) or any(each.has_succeeded for each in nodes):
        return None
    earliest = failed[0][0]
    if any(each.started > earliest for each in nodes):
        return None
    # Of those that failed together, one that ran out of memory took the others with it.
    together = [each for at, _, each in failed if at <= earliest + TOGETHER_SECONDS]
    first = next((each for each in together if each.ran_out), together[0])
    others = [each for each in nodes if each is not first]
    later = [each.failed for each in others if each.failed is not None]
    differences = {}
    for name, own in first.sizes.items():
        if theirs := [each.sizes[name] for each in others if name in each.sizes]:
            median = int(statistics.median(theirs))
            least = 0 if name == "peak" else _NOTABLE_SHARE * first.sizes.get("ram", 0)
            is_notable = abs(own - median) > least
            if is_notable and max(own, median) > DIFFERENT * min(own, median):
                differences[name] = own, median
    return FirstFailure(
        first, others, min(later) - (first.failed or 0) if later else None, differences
    )
