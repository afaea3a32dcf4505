"""A table that every format can draw."""

from typing import NamedTuple

from hostforensics.parsers.cgroup_path import owner
from hostforensics.records.workload import Workload
from hostforensics.util.units import percent, size

_PHONE_CHARACTERS, _LONGEST_WORD = 46, 20
# The limits that refuse whose figures are no sizes.
COUNTED_LIMITS = ("user-tasks", "cgroup-tasks", "mappings")


class Cell(NamedTuple):
    """Text, with the number that it sorts by and a longer form, where there are such.

    A `whole` cell is one that people copy, such as a test's name. It is never broken across lines.
    The page draws a bar behind a cell that is a `share` of a whole.
    """

    text: str
    value: float | None = None
    detail: str | None = None
    whole: bool = False
    share: float | None = None
    is_sentence: bool = False

    @property
    def has_long_word(self) -> bool:
        """Whether it has a word, such as a path, that a narrow page may have to break."""
        return any(len(word) > _LONGEST_WORD for word in self.text.split())


class Table(NamedTuple):
    """`note` explains the table's terms."""

    id: str
    title: str
    note: str
    columns: list[str]
    rows: list[list[Cell]]

    @property
    def numeric(self) -> list[bool]:
        """Whether each column holds figures."""
        return [
            any(row[i].value is not None for row in self.rows[:50])
            for i in range(len(self.columns))
        ]

    def brief(self, most_rows: int) -> "Table":
        """Return its first rows, without its note and its columns of sentences."""
        kept = [i for i, cell in enumerate(self.rows[0]) if not cell.is_sentence]
        rows = [[row[i] for i in kept] for row in self.rows[:most_rows]]
        return Table(self.id, self.title, "", [self.columns[i] for i in kept], rows)

    @property
    def is_wide(self) -> bool:
        """Whether its columns would not fit a phone, even with their text wrapped between words."""
        columns = zip(
            self.columns, *([cell.text for cell in row] for row in self.rows), strict=True
        )
        widths = (
            max(map(len, texts[1:] if is_numeric else " ".join(texts).split()))
            for texts, is_numeric in zip(columns, self.numeric, strict=True)
        )
        return sum(max(width, 5) + 2 for width in widths) > _PHONE_CHARACTERS


def table(
    name: str, title: str, note: str, columns: str, rows: list[list[Cell | str | None]]
) -> Table:
    """Return a table, less the columns in which nothing is known. `columns` is split at `|`."""
    cells = [[each if isinstance(each, Cell) else Cell(each or "") for each in row] for row in rows]
    names = columns.split("|")
    kept = [i for i in range(len(names)) if any(row[i].text for row in cells)]
    return Table(
        name, title, note, [names[i] for i in kept], [[row[i] for i in kept] for row in cells]
    )


def sized(count: int | None) -> Cell:
    """Return a cell of bytes, which is empty if they are unknown."""
    return Cell("" if count is None else size(count), count)


def counted(count: int | None) -> Cell:
    """Return a cell of a plain number, such as a pid."""
    return Cell("" if count is None else str(count), count)


def shared(part: int | None, whole: int | None) -> Cell:
    """Return a cell of a percentage."""
    if part is None or not whole:
        return Cell("")
    return Cell(percent(part, whole), part / whole, share=min(max(part / whole, 0), 1))


def bounded(count: int | None, is_lower_bound: bool) -> Cell:
    """Return a cell of bytes that may have been more."""
    return Cell(f"≥ {size(count)}", count) if is_lower_bound and count is not None else sized(count)


def date_and_time(iso: str) -> str:
    """Return a time of the report to the second, such as `2026-01-31 23:59:59`."""
    return iso[:19].replace("T", " ")


def place(cgroup: str | None, workload: Workload | None = None) -> Cell:
    """Return a cell that names a cgroup's owner."""
    return Cell(
        "" if cgroup in (None, "/") else str(owner(cgroup or "", workload)).removeprefix("cgroup "),
        detail=cgroup,
    )
