"""What every format opens with: what ran out, who is to blame, the proof and the fix."""

import shlex
from typing import NamedTuple

from hostforensics.analysis.wording import holders, sizing_sentences
from hostforensics.analysis.wording.terms import RAN_OUT, capitalised
from hostforensics.records.report import Report
from hostforensics.records.report.verdict import FixStep, Severity, is_a_limit
from hostforensics.render.charts import bars
from hostforensics.render.charts.bars import BarChart
from hostforensics.util.units import size


class Answer(NamedTuple):
    """Each field is one row of the opening, which is left out where it is empty."""

    headline: str
    severity: Severity | None
    command: str | None
    ran_out: str | None
    picture: BarChart | None
    culprit: str | None
    proof: list[str]
    fix: list[FixStep]


def of(report: Report) -> Answer:
    """Return the opening of a report."""
    lead, command = report.findings[0] if report.verdict.finding else None, report.command
    severity, proof = (lead.severity, lead.evidence) if lead else (None, [])
    sizing = report.sizing
    is_sized = command and not command.exit_status and not report.source.stretch
    if sizing and is_sized and not is_a_limit(report.verdict.ran_out):
        sized = sizing_sentences.moment(sizing), sizing_sentences.workers(sizing)
        both = [*proof, *sized] if report.limit else [*sized, *proof]
        proof = list(dict.fromkeys(filter(None, both)))
    if report.hosts and not lead and (worst := report.hosts[0]).severity:
        severity, proof = worst.severity, [f"{worst.worst_recording}: {worst.headline}"]
    return Answer(
        report.headline,
        severity,
        quoted(command.arguments) if command and command.arguments else None,
        _ran_out(report),
        bars.leading(report),
        _culprit(report),
        proof,
        report.fix,
    )


def quoted(arguments: list[str]) -> str:
    """Quote as for a shell. shlex alone would spell each apostrophe with five quotes."""
    return " ".join(
        f'"{each}"' if "'" in each and not set(each) & set('"$`\\!') else shlex.quote(each)
        for each in arguments
    )


def _ran_out(report: Report) -> str | None:
    verdict, limit = report.verdict, report.limit
    if not is_a_limit(verdict.ran_out):
        return None
    text = limit.name if limit else RAN_OUT[verdict.ran_out]
    if limit and limit.allowed:
        text += f", {limit.allowed:,}" if limit.is_counted else f", {size(limit.allowed)}"
    return f"{capitalised(text)} ({verdict.certainty})"


def _culprit(report: Report) -> str | None:
    culprit, focus = report.verdict.culprit, report.focus
    if culprit is None:
        if not (focus and focus.kill is not None and is_a_limit(report.verdict.ran_out)):
            return None
        is_seen = report.kills[focus.kill].holder is not None
        return "No single holder stands out" if is_seen else "Not shown by this input"
    return holders.blamed(culprit, report.verdict.ran_out in ("host", "cgroup"))
