"""The report for a terminal: 80 columns, and colour only where it is wanted."""

import io
import os
import sys
from collections.abc import Iterable
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text

from hostforensics.records.report import Report
from hostforensics.records.report.verdict import Finding
from hostforensics.render import outline
from hostforensics.render.outline import Outline
from hostforensics.render.table import Table
from hostforensics.util.escaping import for_log, printable

_WIDTH = 80
_MOST_ROWS = 20
_MOST_COLUMNS = 7
_LONGEST_WORD = 16
# A sentence that needs more lines than this in its column reads better in a list.
_MOST_CELL_LINES = 3
_STYLES = {"critical": "bold red", "warning": "bold yellow", "info": "bold"}


class Page:
    """Gathers paragraphs and tables. Names are never read as markup."""

    def __init__(self, colour: bool, whole: Iterable[str] = ()) -> None:
        """`whole` are names that people copy, and that a paragraph must keep on one line."""
        self._whole = sorted(filter(None, map(printable, whole)), key=len, reverse=True)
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
        text, width, stand_ins = printable(text), _WIDTH - len(lead), dict[str, str]()
        for name in self._whole:
            # `printable` leaves no private-use character in a text, so these are free.
            if name in text:
                stand_in = chr(0xE000 + len(stand_ins)) * min(cell_len(name), width - 1)
                text, stand_ins[stand_in] = text.replace(name, stand_in), name
        for number, line in enumerate(Text(text).wrap(self._console, width)):
            plain = line.plain
            for stand_in, name in stand_ins.items():
                plain = plain.replace(stand_in, name)
            indent = Text(" " * len(lead) if number else lead)
            self._console.print(indent + Text(plain, style), soft_wrap=True)

    def reasons(self, said: Finding | Outline) -> None:
        """Add what to do, and then why."""
        if said.advice:
            self.say(said.advice, lead="  Do: ")
        for line in (said.snippet or "").splitlines():
            self._console.print(Text(f"        {printable(line)}"), soft_wrap=True)
        for line in said.evidence:
            self.say(line, lead="  - ")

    def finding(self, finding: Finding) -> None:
        """Add a finding."""
        self.say()
        self.say(f"{finding.severity.upper()}: {finding.title}", _STYLES[finding.severity])
        self.reasons(finding)

    def table(self, table: Table, most_rows: int, counts_rest: bool = True) -> None:
        """Add a table. One too wide for the page becomes a list."""
        self.say()
        self.say(table.title, "bold")
        if table.note:
            self.say(table.note, "dim")
        rows = table.rows[:most_rows]
        texts = [[printable(cell.text) for cell in row] for row in rows]
        widths = _widths([table.columns, *texts], table.numeric)
        would_break = any(
            row[0].whole and cell_len(line[0]) > widths[0]
            for row, line in zip(rows, texts, strict=True)
        )
        is_cramped = any(
            cell.is_sentence and cell_len(cell.text) > _MOST_CELL_LINES * width
            for row in rows
            for cell, width in zip(row, widths, strict=True)
        )
        if would_break or is_cramped or len(table.columns) > _MOST_COLUMNS:
            for row in rows:
                cells = list(zip(table.columns, row, strict=True))
                if row[0].whole:
                    self._console.print(
                        Text(f"  {printable(cells.pop(0)[1].text)}"), soft_wrap=True
                    )
                short = [(name, cell) for name, cell in cells if not cell.is_sentence]
                figures = ", ".join(f"{name} {cell.text}" for name, cell in short if cell.text)
                self.say(figures, lead="    " if row[0].whole else "  - ")
                for _, cell in cells:
                    if cell.is_sentence:
                        self.say(cell.text, lead="    ")
        else:
            grid = RichTable(box=None, pad_edge=False, header_style="underline")
            for name, numeric, width in zip(table.columns, table.numeric, widths, strict=True):
                justify: JustifyMethod = "right" if numeric else "left"
                grid.add_column(name, justify=justify, overflow="fold", width=width)
            for line in texts:
                grid.add_row(*map(Text, line))
            self._console.print(Padding(grid, (0, 0, 0, 2), expand=False))
        if counts_rest and (more := len(table.rows) - len(rows)):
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


def _opening(report: Report, shown: Outline, colour: bool) -> Page:
    page = Page(colour, (each.name for each in report.tests if each.peak_is_lower_bound))
    page.say(report.headline, _STYLES[shown.lead.severity] if shown.lead else "bold")
    if shown.command:
        page.say(shown.command, lead="  Command: ")
    page.reasons(shown)
    for finding in shown.findings:
        page.finding(finding)
    return page


def render(report: Report, colour: bool = False, full: bool = True) -> str:
    """Return the report."""

    def draw(shown: Outline) -> str:
        page = _opening(report, shown, colour)
        for table in shown.tables:
            most = len(table.rows) if table.id == "ledger" else shown.most_rows or _MOST_ROWS
            page.table(table, most, counts_rest=not shown.is_one_screen)
        if report.not_measured and not shown.is_one_screen:
            page.say()
            page.say("Not measured", "bold")
            for each in report.not_measured:
                page.say(f"{each.what}: {each.why}. {each.remedy or ''}", lead="  - ")
        page.say()
        for note in shown.notes:
            page.say(note)
        page.say(shown.footer, "dim")
        return page.text()

    return outline.fit(report, full, draw)


def verdict(report: Report) -> str:
    """Return the headline, what to do and the serious findings, for the end of a recording."""
    shown = outline.of(report)
    serious = [each for each in shown.findings if each.severity != "info"][: 2 if shown.lead else 3]
    shown = shown._replace(command=None, findings=serious)
    return _opening(report, shown, wants_colour(sys.stdout)).text()
