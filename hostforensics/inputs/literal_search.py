"""Searching bytes for the registry's literals, and telling which hits are worth parsing around."""

import collections
import functools

from hostforensics.parsers import registry, scanner
from hostforensics.parsers.log import read

# How much is read to judge a hit: a few lines, or for a table enough to reach its first row.
_LINES_AROUND, _TABLE_LINES_ABOVE, _LONGEST_LINE = 4, 40, 4096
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
def _scanner() -> scanner.Scanner:
    return scanner.Scanner(anchors())


def has_anchor(text: bytes) -> bool:
    """Say whether a text holds any anchor."""
    return bool(_scanner().find(text))


class Search:
    """One pass over a log. Many anchors also stand in harmless lines, which open no window."""

    def __init__(self) -> None:
        self._judged = scanner.Judgements[read.Recognised](_MOST_REMEMBERED)
        self._counts: collections.Counter[str] = collections.Counter()

    def places(self, text: bytes) -> list[int]:
        """Return where something is recognised in a text, in order."""
        return [end for anchor, end in _scanner().find(text) if self._matters(text, anchor, end)]

    def _matters(self, text: bytes, anchor: bytes, end: int) -> bool:
        if anchor == b"MemTotal:":
            return True
        sentence = text[max(end - len(anchor) - 24, 0) : end].rpartition(b"\n")[2]
        sentence += text[end : end + 200].partition(b"\n")[0]
        if (found := self._judged.get(sentence)) is None:
            above = _TABLE_LINES_ABOVE if anchor in _of_tables() else _LINES_AROUND
            lines = scanner.lines_around(text, end, above, _LINES_AROUND, _LONGEST_LINE)
            found = read.recognised(lines)
            # At an edge of the text the lines around it are cut, so that judgement is not kept.
            if _LONGEST_LINE < end < len(text) - _LONGEST_LINE:
                self._judged.keep(sentence, found)
        self._counts.update(found.others)
        return found.has_log_line or any(
            self._counts[kind] <= _ENOUGH_OF_A_KIND for kind in found.others
        )
