"""Searching bytes for the registry's literals, and telling which hits are worth parsing around."""

import collections
import functools
import re
from typing import TYPE_CHECKING

from hostforensics.parsers import registry
from hostforensics.parsers.log import read

if TYPE_CHECKING:
    import hyperscan

# How much is read to judge a hit: a few lines, or for a table enough to reach its first row.
_LINES_AROUND, _TABLE_LINES_ABOVE, _LONGEST_LINE = 4, 40, 4096
# Ordinary logs repeat a few sentences with other times and ids, so each is judged once.
_VARYING = re.compile(rb"\d\d:\d\d:\d\d|[0-9a-f]{8,}|\d{4,}")
_MOST_REMEMBERED = 50_000
# Only a few statements of a kind are reported, so a program in a loop need not be followed.
_ENOUGH_OF_A_KIND = 50


@functools.cache
def anchors() -> list[bytes]:
    """Return the strings that are searched for."""
    return [*registry.anchors(), b"MemTotal:"]


@functools.cache
def _of_tables() -> set[bytes]:
    return {literal.encode() for table in registry.tables() for literal in table.literals}


@functools.cache
def _database() -> "hyperscan.Database":
    import hyperscan

    database = hyperscan.Database()
    database.compile(anchors(), ids=list(range(len(anchors()))), literal=True)
    return database


def _hits(text: bytes) -> list[tuple[bytes, int]]:
    """Return each anchor in a text, with the place where it ends."""
    import hyperscan  # A bundle never needs it.

    found: list[tuple[bytes, int]] = []
    _database().scan(
        text,
        lambda number, start, end, flags, context: found.append((anchors()[number], end)),
        scratch=hyperscan.Scratch(_database()),  # Two threads may not share one.
    )
    return found


def has_anchor(text: bytes) -> bool:
    """Say whether a text holds any anchor."""
    return bool(_hits(text))


class Search:
    """One pass over a log. Many anchors also stand in harmless lines, which open no window."""

    def __init__(self) -> None:
        self._judged: dict[bytes, read.Recognised] = {}
        self._counts: collections.Counter[str] = collections.Counter()

    def places(self, text: bytes) -> list[int]:
        """Return where something is recognised in a text, in order."""
        return [end for anchor, end in _hits(text) if self._matters(text, anchor, end)]

    def _matters(self, text: bytes, anchor: bytes, end: int) -> bool:
        if anchor == b"MemTotal:":
            return True
        sentence = text[max(end - len(anchor) - 24, 0) : end].rpartition(b"\n")[2]
        sentence = _VARYING.sub(b"0", sentence + text[end : end + 200].partition(b"\n")[0])
        if (found := self._judged.get(sentence)) is None:
            above = _TABLE_LINES_ABOVE if anchor in _of_tables() else _LINES_AROUND
            found = read.recognised(_lines_around(text, end, above))
            # At an edge of the text the lines around it are cut, so that judgement is not kept.
            is_inside = _LONGEST_LINE < end < len(text) - _LONGEST_LINE
            if is_inside and len(self._judged) < _MOST_REMEMBERED:
                self._judged[sentence] = found
        self._counts.update(found.others)
        return found.has_log_line or any(
            self._counts[kind] <= _ENOUGH_OF_A_KIND for kind in found.others
        )


def _lines_around(text: bytes, place: int, above: int) -> bytes:
    before = text[max(place - _LONGEST_LINE, 0) : place].rsplit(b"\n", above + 1)[-above - 1 :]
    after = text[place : place + _LONGEST_LINE].split(b"\n", _LINES_AROUND + 1)
    return b"\n".join(before) + b"\n".join(after[: _LINES_AROUND + 1])
