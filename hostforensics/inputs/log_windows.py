"""Finding the parts of a large log that are worth parsing, at about the speed of grep.

The registry's literals are searched for, and only the pages around them are passed on.
"""

import bisect
import collections
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hostforensics.inputs import literal_search
from hostforensics.parsers import sysstat
from hostforensics.parsers.log import journal
from hostforensics.util import input_limits

# Each chunk is searched with this much of the one before, so that no message lies across the edge.
_OVERLAP = 4096
# A task table, or one of sar, has no anchor in it and can be of any length. Its rows keep a window.
_ROW = re.compile(rb"\d\] +-?\d+ +\d+ +\d+ +\d+ |" + sysstat.ROW)
_PAGE_BYTES = 8 << 10
_MARGIN_PAGES = 2
# Anchors this near may be the two ends of one report, so all that lies between is kept.
_NEAR_BYTES = 256 << 10
_LOOK_BACK_BYTES = 32 << 20
_BLOCK_BYTES = 2 << 20
# In a paste, wrapping may have broken any anchor, so a text this short is parsed whole.
_SMALL_BYTES = 1 << 20


class _Stretch(NamedTuple):
    """Bytes of the log, and the number of lines that end before them."""

    lines_before: int
    text: bytes

    def pages(self) -> list["_Stretch"]:
        cut = [self.text[at : at + _PAGE_BYTES] for at in range(0, len(self.text), _PAGE_BYTES)]
        starts = itertools.accumulate(map(_line_count, cut), initial=self.lines_before)
        return list(map(_Stretch, starts, cut))


class Windows:
    """Yields the parts of a log that may matter, each of a bounded size."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        # At the start of each window: the lines that were yielded, and those of the log.
        self._starts = [(0, 0)]

    def line_number(self, yielded: int) -> int:
        """Return the number in the log of a line, given its number among those yielded."""
        kept, real = self._starts[bisect.bisect(self._starts, (yielded,)) - 1]
        return real + yielded - kept

    def __iter__(self) -> Iterator[bytes]:
        start, size = [], 0
        for chunk in self._chunks:
            start.append(chunk)
            if (size := size + len(chunk)) > _SMALL_BYTES:
                break
        else:
            yield b"".join(start)
            return
        block, lines, is_new = bytearray(), 0, False
        chunks: Iterable[bytes] = itertools.chain(start, self._chunks)
        # The parser skips NULs, but for the lengths of the journal's fields. So must the search.
        if not journal.is_export(start[0]):
            chunks = (each.replace(b"\0", b"") for each in chunks)
        for page in _wanted_pages(chunks):
            if page and is_new:
                self._starts.append((lines, page.lines_before))
            text, is_new = page.text if page else b"\n", page is None
            block += text
            lines += _line_count(text)
            if len(block) >= _BLOCK_BYTES:
                # A blank line ends an entry of the journal's export form.
                cut = block.rfind(b"\n\n", -_NEAR_BYTES) + 1 or block.rfind(b"\n") + 1 or len(block)
                yield bytes(block[:cut])
                del block[:cut]
        yield bytes(block)


def _line_count(text: bytes) -> int:
    """It is several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))


def _wanted_pages(chunks: Iterable[bytes]) -> Iterator[_Stretch | None]:
    """Yield the pages around anchors, and None where something was left out between them."""
    skipped: collections.deque[_Stretch] = collections.deque()
    skipped_bytes, pages_to_go, tail, is_first = 0, 0, b"", True
    line_bytes, lines, search = 0, 0, literal_search.Search(_PAGE_BYTES)
    # For each kind that has had enough windows, the text around its latest message.
    latest: dict[str, _Stretch] = {}
    for chunk in chunks:
        line_bytes = 0 if b"\n" in chunk or b"\r" in chunk else line_bytes + len(chunk)
        input_limits.LINE_BYTES.check(line_bytes)
        whole, text = _Stretch(lines, chunk), tail + chunk
        events, settings, passed_over = search.pages(text, len(tail))
        hot = events | settings
        for kind, place in passed_over.items():
            start = text.find(b"\n", max(place - _OVERLAP, 0), place) + 1 or max(
                place - _OVERLAP, 0
            )
            end = text.rfind(b"\n", place, place + _OVERLAP) + 1 or place + _OVERLAP
            before = lines - _line_count(tail) + _line_count(text[:start])
            latest[kind] = _Stretch(before, text[start:end])
        tail, lines = text[-_OVERLAP:], lines + _line_count(chunk)
        for number, page in enumerate(whole.pages() if hot or pages_to_go else [whole]):
            is_hot = number in hot
            if is_hot:
                # A setting is whole by itself, and is no end of a report.
                reach = _NEAR_BYTES if number in events else _MARGIN_PAGES * _PAGE_BYTES
                near = skipped_bytes <= reach and not is_first
                yield from skipped if near else (None, *_look_back(skipped))
                skipped.clear()
                skipped_bytes, is_first = 0, False
            if is_hot or pages_to_go:
                pages_to_go = _MARGIN_PAGES if is_hot or _ROW.search(page.text) else pages_to_go - 1
                yield page
                # What is yielded anyway is not yielded again.
                for kind in [k for k, each in latest.items() if _overlap(each, page)]:
                    del latest[kind]
                continue
            skipped.append(page)
            skipped_bytes += len(page.text)
            # Holding on to old chunks slows the search, so only a table is remembered for long.
            if skipped_bytes > 4 * _NEAR_BYTES and not _ROW.search(page.text[-1024:]):
                skipped = collections.deque([skipped[-2], page] if len(skipped) > 1 else [page])
            elif len(skipped) * _NEAR_BYTES > _LOOK_BACK_BYTES:
                skipped.popleft()
    for each in sorted(set(latest.values())):
        yield from (None, each)


def _overlap(one: _Stretch, other: _Stretch) -> bool:
    first, second = sorted((one, other))
    return second.lines_before <= first.lines_before + _line_count(first.text)


def _look_back(skipped: collections.deque[_Stretch]) -> list[_Stretch]:
    found: list[_Stretch] = []
    pages_to_go = _MARGIN_PAGES
    for page in (page for chunk in reversed(skipped) for page in reversed(chunk.pages())):
        found.append(page)
        pages_to_go = _MARGIN_PAGES if _ROW.search(page.text) else pages_to_go - 1
        if not pages_to_go:
            break
    return found[::-1]
