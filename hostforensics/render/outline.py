"""What the text and the Markdown show of a report, and in which order."""

import shlex
from collections.abc import Callable, Iterator
from typing import NamedTuple

from hostforensics.analysis.wording import allocation_sentences, sizing_sentences
from hostforensics.records.report import Report
from hostforensics.records.report.job import Sizing
from hostforensics.records.report.verdict import Finding, is_a_limit
from hostforensics.render import sections
from hostforensics.render.table import Table
from hostforensics.util.units import plural, size

SCREEN_LINES = 24
_LONGEST_COMMAND, _LONGEST_LIST = 110, 130
# The tables of a healthy run, the most telling first, with a job and without one.
_OF_A_JOB, _OF_A_HOST = ("allocations", "tests", "steps", "gpus"), ("gpus", "processes")
# These only regroup other tables.
_ONLY_IN_FULL = ("names", "owners", "at-peak")


class Outline(NamedTuple):
    """`notes` are single sentences that stand for sections which are left out."""

    command: str | None
    lead: Finding | None
    advice: str | None
    evidence: list[str]
    findings: list[Finding]
    tables: list[Table]
    most_rows: int | None
    notes: list[str]
    is_one_screen: bool
    footer: str
    snippet: str | None = None


def quoted(arguments: list[str]) -> str:
    """Quote as for a shell. shlex alone would spell each apostrophe with five quotes."""
    return " ".join(
        f'"{each}"' if "'" in each and not set(each) & set('"$`\\!') else shlex.quote(each)
        for each in arguments
    )


def fit(report: Report, full: bool, draw: Callable[[Outline], str]) -> str:
    """Draw a report. A healthy recording gets as much as fits one screen."""
    whole = of(report)
    if full or not sections.is_recorded(report):
        return draw(whole)
    whole = whole._replace(footer=f"{whole.footer} `report --full` gives the rest.")
    is_healthy = all(each.severity == "info" for each in report.findings) and all(
        kill.earlier for kill in report.kills
    )
    if not is_healthy or is_a_limit(report.verdict.ran_out):
        tables = [each for each in whole.tables if each.id not in _ONLY_IN_FULL]
        return draw(whole._replace(tables=tables, most_rows=5))
    return _first_that_fits(map(draw, _shorter(report, whole)))


def _first_that_fits(texts: Iterator[str]) -> str:
    """Return the first text that fits a screen, or else the last."""
    for text in texts:
        if text.count("\n") <= SCREEN_LINES:
            break
    return text


def of(report: Report) -> Outline:
    """Return the whole of a report."""
    lead, command = report.findings[0] if report.verdict.finding else None, report.command
    advice, evidence = (lead.advice, lead.evidence) if lead else (None, [])
    sizing, snippet = report.sizing, lead.snippet if lead else None
    if sizing and command and not command.exit_status and any(not e.finding for e in report.cures):
        advice = " ".join(filter(None, [advice, sizing.advice])) or None
        snippet = snippet or sizing.snippet
        said = [*evidence, sizing_sentences.moment(sizing), _workers(sizing)]
        evidence = list(dict.fromkeys(filter(None, said)))
    if report.hosts and (worst := report.hosts[0]).advice:
        advice, snippet = f"On {worst.label}: {worst.advice}", worst.snippet
        evidence = [f"{worst.worst_recording}: {worst.headline}"]
    tallied = sorted(report.kills, key=lambda kill: (kill.tasks is None, bool(kill.earlier)))
    tables = [*sections.fleet(report), *([sections.kills(report)] if report.kills else [])]
    tables += [*sections.ledger(report), *(sections.tallies(tallied[0]) if tallied else [])]
    return Outline(
        _cut(quoted(command.arguments), _LONGEST_COMMAND)
        if command and command.arguments
        else None,
        lead,
        advice,
        evidence,
        [each for each in report.findings if each is not lead],
        [*tables, *sections.details(report)],
        None,
        [],
        False,
        sections.about(report),
        snippet,
    )


def _workers(sizing: Sizing) -> str | None:
    if not sizing.workers:
        return None
    first, *others = sizing.workers
    worker = f"{sizing.worker_name}{' thread' if sizing.workers_are_threads else ''}"
    rest = "".join(f", {each.count} in {size(each.limit_bytes)}" for each in others)
    return f"{first.count} {worker} fits in {size(first.limit_bytes)}{rest}."


def _shorter(report: Report, whole: Outline) -> Iterator[Outline]:
    by_id = {each.id: each._replace(note="") for each in whole.tables}
    tables = [by_id[name] for name in (_OF_A_JOB if report.sizing else _OF_A_HOST) if name in by_id]
    # What grew inside a process says more than that it grew.
    findings = sorted(whole.findings, key=lambda each: each.id != "grew-inside")
    # The headline has that one.
    findings = [each for each in findings if each.id != "allocated-in"]
    notes = [
        f"{each.title} {each.advice}" if number == 0 else each.title
        for number, each in enumerate(findings[:2])
    ]
    more = [f"And {plural(len(findings) - 2, 'more note')}."] * (len(findings) > 2)
    more += [allocation_sentences.cost(report.profiling)] if report.profiling else []
    unmeasured = "; ".join(each.what for each in report.not_measured)
    rest = [_cut(f"Not measured: {unmeasured}.", _LONGEST_LIST)] * bool(unmeasured)
    short = whole._replace(findings=[], notes=[*notes, *more, *rest], is_one_screen=True)
    for count in range(len(tables), 0, -1):
        for rows in (5, 3) if count > 1 else (5, 3, 2, 1):
            yield short._replace(tables=tables[:count], most_rows=rows)
    yield short._replace(tables=[])
    yield short._replace(tables=[], notes=[*notes[:1], *rest])
    yield short._replace(tables=[], notes=rest)


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else (text[:most].rpartition(" ")[0] or text[:most]) + " ..."
