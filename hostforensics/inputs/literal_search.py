"""Searching bytes for the registry's literals, and telling which hits are worth parsing around."""

import collections
import functools
from typing import NamedTuple

from hostforensics.parsers import registry, scanner, sysstat
from hostforensics.parsers.decoding import decode
from hostforensics.parsers.log import read
from hostforensics.parsers.printout import regex

# How much is read to judge a hit: a few lines, or for a table enough to reach its first row.
_LINES_AROUND, _TABLE_LINES_ABOVE, _LONGEST_LINE = 4, 40, 4096
_WORDING_BYTES, _SENTENCE_BYTES, _FIGURE_BYTES = 600, 300, 24
_MOST_REMEMBERED = 50_000
# Only a few statements of a kind are reported, so a program in a loop need not be followed.
_ENOUGH_OF_A_KIND, _ENOUGH_OF_A_SETTING = 50, 10
# Each copy of these is a point of a timeline.
_OF_SERIES = (b"MemTotal:", sysstat.TABLE_ANCHOR, sysstat.JSON_ANCHOR)


@functools.cache
def anchors() -> list[bytes]:
    """Return the strings that are searched for."""
    return [*registry.anchors(), *_OF_SERIES]


@functools.cache
def _of_tables() -> set[bytes]:
    return {literal.encode() for table in registry.tables() for literal in table.literals}


@functools.cache
def _scanner() -> scanner.Scanner:
    return scanner.Scanner(anchors())


@functools.cache
def _of_several_lines(anchor: bytes) -> list[tuple[str, str]]:
    """Return the kind and the pattern of each wording that an anchor's own line cannot decide."""
    return [
        wording
        for literal, wordings in registry.wordings_of_several_lines().items()
        if anchor in literal
        for wording in wordings
    ]


def _is_setting(kind: str) -> bool:
    return registry.has_outcome(kind, "setting")


def _enough(kind: str) -> int:
    return _ENOUGH_OF_A_SETTING if _is_setting(kind) else _ENOUGH_OF_A_KIND


class Hits(NamedTuple):
    """Pages by their number. Of a kind that has had enough pages, only the last place is given."""

    events: set[int]
    settings: set[int]
    passed_over: dict[str, int]


class Search:
    """One pass over a log. Many anchors also stand in harmless lines, which open no window."""

    def __init__(self, page_bytes: int) -> None:
        self._page_bytes = page_bytes
        self._judged = scanner.Judgements[read.Recognised](_MOST_REMEMBERED)
        self._counts: collections.Counter[str] = collections.Counter()

    def pages(self, text: bytes, start: int) -> Hits:
        """Return the pages from `start` on where something is recognised."""
        hits = Hits(set(), set(), {})
        for anchor, end in _scanner().find(text):
            if (page := max(end - start - 1, 0) // self._page_bytes) in hits.events:
                continue
            is_wanted, kinds = self._recognised(text, anchor, end)
            self._counts.update(kinds)
            wanted = [kind for kind in kinds if self._counts[kind] <= _enough(kind)]
            if is_wanted or not all(map(_is_setting, wanted)):
                hits.events.add(page)
            elif wanted:
                hits.settings.add(page)
            else:
                hits.passed_over.update(dict.fromkeys(kinds, end))
        return hits

    def _recognised(self, text: bytes, anchor: bytes, end: int) -> read.Recognised:
        if anchor in _OF_SERIES:
            return read.Recognised(True, set())
        before = text[max(end - _SENTENCE_BYTES, 0) : end].rpartition(b"\n")[2]
        near = len(anchor) + _FIGURE_BYTES
        # Any word before it can make it a mention, but only the nearest digits matter.
        sentence = before[:-near].translate(None, b"0123456789") + before[-near:]
        sentence += text[end : end + _SENTENCE_BYTES].partition(b"\n")[0]
        if (found := self._judged.get(sentence)) is None:
            above = _TABLE_LINES_ABOVE if anchor in _of_tables() else _LINES_AROUND
            lines = scanner.lines_around(text, end, above, _LINES_AROUND, _LONGEST_LINE)
            found = read.recognised(lines)
            # At an edge of the text the lines around it are cut, so that judgement is not kept.
            if _LONGEST_LINE < end < len(text) - _LONGEST_LINE:
                self._judged.keep(sentence, found)
        if long := _of_several_lines(anchor):
            around = decode(text[max(end - _WORDING_BYTES, 0) : end + _WORDING_BYTES])
            kinds = {kind for kind, pattern in long if regex(pattern).search(around)}
            return found._replace(others=found.others | kinds)
        return found
