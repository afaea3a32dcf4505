"""A headline, some warnings and some tables, in every format: for comparisons and fleets."""

from typing import NamedTuple

import msgspec

from hostforensics.render import html, json, markdown, terminal
from hostforensics.render.table import Table

_MOST_ROWS = 20


class Digest(NamedTuple):
    """`data` is the same answer for programs."""

    title: str
    headline: str
    is_bad: bool
    warnings: list[str]
    tables: list[Table]
    data: msgspec.Struct


def render(digest: Digest, format: str, colour: bool = False) -> str:
    """Return a digest as `text`, `md`, `html` or `json`."""
    digest = digest._replace(tables=[each for each in digest.tables if each.rows])
    if format == "json":
        return json.render(digest.data)
    if format == "md":
        return markdown.fitted("digest.md.j2", digest=digest)
    if format == "html":
        return html.page("digest.html.j2", [], digest=digest)
    page = terminal.Page(colour)
    page.say(digest.headline, "bold red" if digest.is_bad else "bold")
    for warning in digest.warnings:
        page.say(warning, lead="  Warning: ")
    for table in digest.tables:
        page.table(table, _MOST_ROWS)
    return page.text()
