"""The report as an issue comment. Names cannot mention anybody, link anywhere or break a table."""

import re

from hostforensics.analysis.wording.terms import lines_at_most
from hostforensics.records.report import Report
from hostforensics.render import outline, templates, text_bar
from hostforensics.render.charts.bars import Bar
from hostforensics.render.table import Table
from hostforensics.util.escaping import printable

# GitHub refuses a longer comment.
MOST_CHARACTERS = 65_536
_LONGEST_CELL = 300
# GitHub finds these after Markdown's escapes are gone, but not inside code.
_ACTIVE = re.compile(r"(?i)@|#\d|GH-\d|://|www\.|mailto:|xmpp:|:(?!\d\d:)[\w+-]+:|\$")
_MARKUP = re.compile(r"[\\`*\[\]<>&~!#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)[.)](?!\d)")


def code(text: str) -> str:
    """Return a code span that no content can end."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def _span(text: str) -> str:
    return code(printable(text))


def escaped(text: str) -> str:
    """Return text that shows as it is."""
    words = printable(text).split(" ")
    return " ".join(
        code(word) if _ACTIVE.search(word) else _MARKUP.sub(r"\\\g<0>", word) for word in words
    )


def with_code(text: str) -> str:
    """Like `escaped`, for advice, whose commands stand between backticks."""
    parts = re.split(r"(?<![^ (])`([^`]+)`(?![^ .,;:)])", printable(text))
    return "".join(code(part) if index % 2 else escaped(part) for index, part in enumerate(parts))


def cell(text: str) -> str:
    """Like `escaped`, for a table, which takes its bars and their escapes before all else."""
    cut = text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…"
    return escaped(cut).replace("|", "\\|")


def grid(table: Table, most_rows: int) -> str:
    """Return a table's rows."""
    lines = [table.columns, ["--:" if numeric else "--" for numeric in table.numeric]]
    lines += [[cell(each.text) for each in row] for row in table.rows[:most_rows]]
    more = f"\n\nAnd {len(table.rows) - most_rows:,} more." if len(table.rows) > most_rows else ""
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + more


def block(lines: str) -> str:
    """Return a code block that no content can end."""
    shown = "\n".join(map(printable, lines.split("\n")))
    fence = "`" * max([3, *(len(each) + 1 for each in re.findall("`+", shown))])
    return f"{fence}text\n{shown}\n{fence}"


def _picture(bar: Bar) -> str:
    lines = ("".join(printable(run.text) for run in runs) for runs in text_bar.lines(bar))
    return block("\n".join(line[:_LONGEST_CELL].rstrip() for line in lines))


def fitted(template: str, most_rows: int, **values: object) -> str:
    """Return a template with as many rows as GitHub takes. What it opens with is cut last."""
    page = templates.environment(
        md=escaped,
        md_code=with_code,
        code=_span,
        block=block,
        picture=_picture,
        grid=grid,
        at_most=lines_at_most,
    ).get_template(template)
    for most in (most_rows, min(most_rows, 5), 1):
        text = page.render(most=most, **values)
        if len(text.encode("utf-16-le")) // 2 <= MOST_CHARACTERS:
            return text
    opening = text.partition("\n<details")[0]
    if len(opening) > MOST_CHARACTERS // 4:
        opening = text.partition("\n")[0][: MOST_CHARACTERS // 4].rpartition(" ")[0]
    return opening + "\n\nThe rest is too long for a comment.\n"


def render(report: Report, full: bool = True) -> str:
    """Return the comment. Its short form has the whole answer too, and folds the other findings."""
    shown = outline.whole(report) if full else outline.short(report)
    return fitted("report.md.j2", shown.most_rows, report=report, shown=shown)
