"""A headline, some warnings and some tables, in every format: for comparisons and fleets."""

from typing import NamedTuple

import msgspec

from hostforensics.render import html, json, markdown
from hostforensics.render.charts.bars import BarChart
from hostforensics.render.table import Table
from hostforensics.render.text_page import Page


class Digest(NamedTuple):
    """`data` is the same answer for programs."""

    title: str
    headline: str
    is_bad: bool
    warnings: list[str]
    tables: list[Table]
    data: msgspec.Struct
    most_rows: int = 20
    footer: str | None = None
    chart: BarChart | None = None


def render(digest: Digest, format: str, colour: bool = False) -> str:
    """Return a digest as `text`, `md`, `html` or `json`."""
    digest = digest._replace(tables=[each for each in digest.tables if each.rows])
    if format == "json":
        return json.render(digest.data)
    if format == "md":
        return markdown.fitted("digest.md.j2", digest.most_rows, digest=digest)
    if format == "html":
        title, text = f"{digest.title}: {digest.headline}", render(digest, "md")
        return html.page("digest.html.j2", title, text, [], digest=digest)
    rows = (row for each in digest.tables for row in each.rows[: digest.most_rows])
    page = Page(colour, (row[0].text for row in rows if row[0].whole))
    page.say(digest.headline, "bold red" if digest.is_bad else "bold")
    for warning in digest.warnings:
        page.say(warning, lead="  Warning: ")
    for table in digest.tables:
        page.table(table, digest.most_rows)
    if digest.footer:
        page.say()
        page.say(digest.footer, "dim")
    return page.text()
