"""Finding the parts of a large log that are worth parsing, at about the speed of grep.

The registry's literals are searched for, and only the pages around them are passed on.
"""

import collections
import itertools
import re
from collections.abc import Iterable, Iterator

from hostforensics.inputs import literal_search
from hostforensics.util import input_limits

# Each chunk is searched with this much of the one before, so that no message lies across the edge.
_OVERLAP = 4096
# A task table has no anchor in it and can be of any length, so its rows keep a window open.
_ROW = re.compile(rb"\d\] +-?\d+ +\d+ +\d+ +\d+ ")
_PAGE_BYTES = 8 << 10
_MARGIN_PAGES = 2
# Anchors this near may be the two ends of one report, so all that lies between is kept.
_NEAR_BYTES = 256 << 10
_LOOK_BACK_BYTES = 32 << 20
_BLOCK_BYTES = 2 << 20
# In a paste, wrapping may have broken any anchor, so a text this short is parsed whole.
_SMALL_BYTES = 1 << 20


def blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the parts of a log that may matter, each of a bounded size."""
    rest, start, size = iter(chunks), [], 0
    for chunk in rest:
        start.append(chunk)
        if (size := size + len(chunk)) > _SMALL_BYTES:
            break
    else:
        yield b"".join(start)
        return
    block = bytearray()
    for page in _wanted_pages(itertools.chain(start, rest)):
        block += page or b"\n"
        if len(block) >= _BLOCK_BYTES:
            # A blank line ends an entry of the journal's export form.
            cut = block.rfind(b"\n\n", -_NEAR_BYTES) + 1 or block.rfind(b"\n") + 1 or len(block)
            yield bytes(block[:cut])
            del block[:cut]
    yield bytes(block)


def _wanted_pages(chunks: Iterable[bytes]) -> Iterator[bytes | None]:
    """Yield the pages around anchors, and None where something was left out between them."""
    skipped: collections.deque[bytes] = collections.deque()
    skipped_bytes, pages_to_go, tail, is_first = 0, 0, b"", True
    line_bytes, search = 0, literal_search.Search()
    for chunk in chunks:
        line_bytes = 0 if b"\n" in chunk or b"\r" in chunk else line_bytes + len(chunk)
        input_limits.LINE_BYTES.check(line_bytes)
        hot = {
            max(place - len(tail) - 1, 0) // _PAGE_BYTES for place in search.places(tail + chunk)
        }
        tail = (tail + chunk[-_OVERLAP:])[-_OVERLAP:]
        for number, page in enumerate(_pages(chunk) if hot or pages_to_go else [chunk]):
            is_hot = number in hot
            if is_hot:
                near = skipped_bytes <= _NEAR_BYTES and not is_first
                yield from skipped if near else (None, *_look_back(skipped))
                skipped.clear()
                skipped_bytes, is_first = 0, False
            if is_hot or pages_to_go:
                pages_to_go = _MARGIN_PAGES if is_hot or _ROW.search(page) else pages_to_go - 1
                yield page
                continue
            skipped.append(page)
            skipped_bytes += len(page)
            # Holding on to old chunks slows the search, so only a table is remembered for long.
            if skipped_bytes > 4 * _NEAR_BYTES and not _ROW.search(page, len(page) - 1024):
                skipped = collections.deque([skipped[-2], page] if len(skipped) > 1 else [page])
            elif len(skipped) * _NEAR_BYTES > _LOOK_BACK_BYTES:
                skipped.popleft()


def _pages(chunk: bytes) -> list[bytes]:
    return [chunk[start : start + _PAGE_BYTES] for start in range(0, len(chunk), _PAGE_BYTES)]


def _look_back(skipped: collections.deque[bytes]) -> list[bytes]:
    found: list[bytes] = []
    pages_to_go = _MARGIN_PAGES
    for page in (page for chunk in reversed(skipped) for page in reversed(_pages(chunk))):
        found.append(page)
        pages_to_go = _MARGIN_PAGES if _ROW.search(page) else pages_to_go - 1
        if not pages_to_go:
            break
    return found[::-1]
