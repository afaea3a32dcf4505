"""The report for a terminal: 80 columns, and colour only where it is wanted."""

import io
import os
import sys
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text

from hostforensics.plain import for_log, printable
from hostforensics.records.report import Finding, Report
from hostforensics.render import sections
from hostforensics.render.table import Table

_WIDTH = 80
_MOST_ROWS = 10
_MOST_COLUMNS = 7
_LONGEST_WORD = 16
_STYLES = {"critical": "bold red", "warning": "bold yellow", "info": "bold"}


class Page:
    """Gathers paragraphs and tables. Names are never read as markup."""

    def __init__(self, colour: bool) -> None:
        self._buffer = io.StringIO()
        self._console = Console(
            file=self._buffer,
            width=_WIDTH,
            force_terminal=colour,
            color_system="standard" if colour else None,
            highlight=False,
            emoji=False,
            markup=False,
            legacy_windows=False,
            force_jupyter=False,
        )

    def say(self, text: str = "", style: str = "", lead: str = "") -> None:
        """Add a paragraph. Its lines after the first are indented by the width of `lead`."""
        lines = Text(printable(text), style).wrap(self._console, _WIDTH - len(lead))
        for number, line in enumerate(lines):
            self._console.print(Text(" " * len(lead) if number else lead) + line, soft_wrap=True)

    def finding(self, finding: Finding, with_title: bool = True) -> None:
        """Add a finding."""
        if with_title:
            self.say()
            self.say(f"{finding.severity.upper()}: {finding.title}", _STYLES[finding.severity])
        for line in finding.evidence:
            self.say(line, lead="  - ")
        self.say(finding.advice, lead="  Do: ")

    def table(self, table: Table, most_rows: int = _MOST_ROWS) -> None:
        """Add a table. One too wide for the page becomes a list."""
        self.say()
        self.say(table.title, "bold")
        if table.note:
            self.say(table.note, "dim")
        rows = table.rows[:most_rows]
        if len(table.columns) > _MOST_COLUMNS:
            for row in rows:
                self.say(
                    ", ".join(
                        f"{name} {cell.text}"
                        for name, cell in zip(table.columns, row, strict=True)
                        if cell.text
                    ),
                    lead="  - ",
                )
        else:
            grid = RichTable(box=None, pad_edge=False, header_style="underline")
            texts = [[printable(cell.text) for cell in row] for row in rows]
            widths = _widths([table.columns, *texts], table.numeric)
            for name, numeric, width in zip(table.columns, table.numeric, widths, strict=True):
                justify: JustifyMethod = "right" if numeric else "left"
                grid.add_column(name, justify=justify, overflow="fold", width=width)
            for line in texts:
                grid.add_row(*map(Text, line))
            self._console.print(Padding(grid, (0, 0, 0, 2), expand=False))
        if more := len(table.rows) - len(rows):
            self.say(f"and {more:,} more, in the HTML and JSON reports", "dim", lead="  ")

    def text(self) -> str:
        """Return the page."""
        return "".join(
            for_log(line.rstrip()) + "\n" for line in self._buffer.getvalue().splitlines()
        )


def _widths(lines: list[list[str]], numeric: list[bool]) -> list[int]:
    """Narrow the widest columns until all fit: between words while that is possible."""
    columns = list(zip(*lines, strict=True))
    widths = [min(max(map(cell_len, column)), _WIDTH) for column in columns]
    words = [
        width if is_figure else max(cell_len(word) for text in column for word in text.split(" "))
        for column, width, is_figure in zip(columns, widths, numeric, strict=True)
    ]
    while sum(widths) + 2 * len(widths) > _WIDTH:
        loose = [i for i, width in enumerate(widths) if width > min(words[i], _LONGEST_WORD)]
        widths[max(loose or range(len(widths)), key=widths.__getitem__)] -= 1
    return widths


def wants_colour(stream: TextIO | None) -> bool:
    """Say whether a stream is a terminal whose user has not turned colour off."""
    is_off = bool(os.environ.get("NO_COLOR")) or os.environ.get("TERM") == "dumb"
    return bool(stream and stream.isatty()) and not is_off


def _verdict(page: Page, report: Report, findings: list[Finding]) -> None:
    lead = report.findings[0] if report.verdict.finding else None
    page.say(report.headline, _STYLES[lead.severity] if lead else "bold")
    for finding in findings:
        page.finding(finding, with_title=finding is not lead)


def render(report: Report, colour: bool = False) -> str:
    """Return the whole report."""
    page = Page(colour)
    _verdict(page, report, report.findings)
    for table in (*sections.fleet(report), *sections.ledger(report.memory)):
        page.table(table, len(table.rows) if table.id == "ledger" else _MOST_ROWS)
    if report.kills:
        page.table(sections.kills(report))
        tallied = sorted(report.kills, key=lambda kill: (kill.tasks is None, bool(kill.earlier)))
        for table in sections.tallies(tallied[0]):
            page.table(table, 5)
    for table in sections.details(report):
        page.table(table)
    if report.not_measured:
        page.say()
        page.say("Not measured", "bold")
        for each in report.not_measured:
            page.say(f"{each.what}: {each.why}. {each.remedy or ''}", lead="  - ")
    page.say()
    page.say(sections.about(report), "dim")
    return page.text()


def verdict(report: Report) -> str:
    """Return the headline and the serious findings, for standard output."""
    page = Page(wants_colour(sys.stdout))
    _verdict(page, report, [each for each in report.findings if each.severity != "info"][:3])
    return page.text()
