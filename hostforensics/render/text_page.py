"""Paragraphs, labelled rows and tables in 80 columns, with colour only where it is wanted."""

import io
import re
from collections.abc import Iterable

from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text

from hostforensics.records.report.verdict import Finding
from hostforensics.render import text_bar
from hostforensics.render.charts.bars import Bar
from hostforensics.render.table import Table
from hostforensics.util.escaping import for_log, printable

_WIDTH, _LABEL_WIDTH = 80, 9
ROW_WIDTH = _WIDTH - _LABEL_WIDTH
_MOST_COLUMNS = 7
# Unicode has this many private-use characters to stand in for them.
_MOST_UNBROKEN = 6400
_LONGEST_WORD = 16
# A sentence that needs more lines than this in its column reads better in a list.
_MOST_CELL_LINES = 3
STYLES = {"critical": "bold red", "warning": "bold yellow", "info": "bold", "calm": "bold"}
_TONES = {"holder": "bold red", "anon": "blue", "c2": "cyan", "c3": "magenta", "shmem": "yellow",
    "hugetlb": "magenta", "kernel": "cyan", "unaccounted": "red", "free": "dim"}  # fmt: skip
# Commands, and sizes with their units, are not broken across lines.
_UNBROKEN = re.compile(r"`[^`]{1,60}`|\b\d[\d.]* [KMGT]iB\b")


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

    def say(self, text: str = "", style: str = "", lead: str = "", lead_style: str = "") -> None:
        """Add a paragraph. Its lines after the first are indented by the width of `lead`."""
        text, width, stand_ins = printable(text), _WIDTH - len(lead), dict[str, str]()
        for name in [*self._whole, *sorted(set(_UNBROKEN.findall(text)), key=len, reverse=True)]:
            # `printable` leaves no private-use character in a text, so these are free.
            if name in text and len(stand_ins) < _MOST_UNBROKEN:
                stand_in = chr(0xE000 + len(stand_ins)) * min(cell_len(name), width - 1)
                text, stand_ins[stand_in] = text.replace(name, stand_in), name
        for number, line in enumerate(Text(text).wrap(self._console, width)):
            plain = line.plain
            for stand_in, name in stand_ins.items():
                plain = plain.replace(stand_in, name)
            indent = Text.assemble((" " * len(lead), "") if number else (lead, lead_style))
            self._console.print(indent + Text(plain, style), soft_wrap=True)

    def row(self, label: str, text: str, style: str = "", bullet: str = "") -> None:
        """Add a paragraph behind a label."""
        self.say(text, style, label.ljust(_LABEL_WIDTH) + bullet, "bold blue")

    def points(self, label: str, texts: list[str]) -> None:
        """Add a list behind a label."""
        for number, text in enumerate(texts):
            self.row("" if number else label, text, bullet="- " * (len(texts) > 1))

    def paste(self, lines: str | None) -> None:
        """Add lines that are to be copied, and so are never wrapped."""
        for line in (lines or "").splitlines():
            indent = " " * (_LABEL_WIDTH + 2)
            self._console.print(
                Text.assemble(indent, (printable(line), "bold green")), soft_wrap=True
            )

    def picture(self, bar: Bar) -> None:
        """Add a bar with its legend. A long name is cut."""
        for runs in text_bar.lines(bar):
            parts = ((printable(text), _TONES.get(tone or "", "")) for text, tone in runs)
            line = Text.assemble(" " * _LABEL_WIDTH, *parts)
            self._console.print(line, no_wrap=True, overflow="crop")

    def finding(self, finding: Finding) -> None:
        """Add a finding."""
        self.say()
        self.say(f"{finding.severity.upper()}: {finding.title}", STYLES[finding.severity])
        self.points("Proof", finding.evidence)
        if finding.advice:
            self.row("Fix", finding.advice)
        self.paste(finding.snippet)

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
