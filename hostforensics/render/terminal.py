"""The report for a terminal: the answer in at most 40 lines, or all of it."""

import os
import sys
from typing import TextIO

from hostforensics.analysis.wording.terms import at_most
from hostforensics.records.report import Report
from hostforensics.render import outline
from hostforensics.render.answer import Answer
from hostforensics.render.outline import Outline
from hostforensics.render.text_page import ROW_WIDTH, STYLES, Page
from hostforensics.util.escaping import printable

SHORT_LINES = 40
_COMMAND_LINES, _LONGEST_LIST = 10, 130


def wants_colour(stream: TextIO | None) -> bool:
    """Say whether a stream is a terminal whose user has not turned colour off."""
    is_off = bool(os.environ.get("NO_COLOR")) or os.environ.get("TERM") == "dumb"
    return bool(stream and stream.isatty()) and not is_off


def _opening(page: Page, answer: Answer, is_full: bool) -> None:
    page.say(answer.headline, STYLES[answer.severity or "calm"])
    rows = answer.command, answer.ran_out, answer.picture, answer.culprit, answer.proof, answer.fix
    if any(rows):
        page.say()
    if command := printable(answer.command or ""):
        most = ROW_WIDTH * (_COMMAND_LINES if is_full else 1)
        page.row("Job", command if len(command) <= most else command[: most - 3] + "...")
    if answer.ran_out:
        page.row("Ran out", answer.ran_out, "bold")
    if chart := answer.picture:
        if not answer.ran_out:
            page.row("Memory", chart.title)
        if chart.bars[0].label:
            page.row("", chart.bars[0].label)
        page.picture(chart.bars[0])
    if answer.culprit:
        page.row("Culprit", answer.culprit, "bold")
    page.points("Proof", answer.proof)
    for number, step in enumerate(answer.fix):
        page.row("" if number else "Fix", step.text)
        page.paste(step.paste)


def _not_measured(items: list[str]) -> str:
    forms = ("; ".join(at_most(items, most)) for most in range(len(items), 0, -1))
    return f"Not measured: {next((e for e in forms if len(e) <= _LONGEST_LIST), items[0])}."


def _draw(report: Report, shown: Outline, colour: bool) -> str:
    page = Page(colour, (each.name for each in report.tests if each.peak_is_lower_bound))
    _opening(page, shown.answer, not shown.is_short)
    page.points("Also", shown.also)
    for finding in [] if shown.is_short else shown.findings:
        page.finding(finding)
    for table in shown.tables:
        most = len(table.rows) if table.id == "ledger" else shown.most_rows
        page.table(table, most, counts_rest=not shown.is_short)
    if report.not_measured and not shown.is_short:
        page.say()
        page.say("Not measured", "bold")
        for each in report.not_measured:
            page.say(f"{each.what}: {each.why}. {each.remedy or ''}", lead="  - ")
    notes = [shown.footer] if shown.footer else []
    if report.not_measured and shown.is_short:
        notes.insert(0, _not_measured([each.what for each in report.not_measured]))
    for note in [""] * bool(notes) + notes:
        page.say(note, "dim")
    return page.text()


def _fitted(report: Report, start: Outline, colour: bool, most_lines: int) -> str:
    """Return the longest form that fits, or else the shortest."""
    for shown in outline.shortened(start):
        if (text := _draw(report, shown, colour)).count("\n") <= most_lines:
            break
    return text


def render(report: Report, colour: bool = False, full: bool = True) -> str:
    """Return the report."""
    if full:
        return _draw(report, outline.whole(report), colour)
    return _fitted(report, outline.short(report), colour, SHORT_LINES)


def verdict(report: Report) -> str:
    """Return the short form for the end of a recording, where a notice takes the footer's place."""
    start = outline.short(report)._replace(footer="")
    return _fitted(report, start, wants_colour(sys.stdout), SHORT_LINES - 2)
