"""A log and its rotated copies as one text, which is searched without being read into memory."""

import collections
import functools
import itertools
import mmap
import os
import re

from hostforensics.collectors.source import Source

_PACKED = (".gz", ".xz", ".bz2", ".zst")
_ROTATED = re.compile(rf"(?:[.-]\d+)?(?:{'|'.join(_PACKED)})?")
_MOST_FILES = 4
# A compressed file has to be unpacked from its start to reach its end, which is all that is kept.
_MOST_PACKED_BYTES, _CHUNK_BYTES, _KEPT_CHUNKS = 4 << 20, 1 << 20, 8


class JoinedFiles:
    """The newest files of one log, oldest first, as far back as they can be read."""

    def __init__(self, source: Source, name: str) -> None:
        names = (e for e in source.glob(f"{name}*") if _ROTATED.fullmatch(e[len(name) :]))
        paths = sorted(filter(os.path.isfile, map(source.path, names)), key=os.path.getmtime)
        self._parts: list[bytes | mmap.mmap] = []
        self.was_denied = False
        for path in paths[::-1][:_MOST_FILES]:
            if path.endswith(_PACKED) and os.path.getsize(path) > _MOST_PACKED_BYTES:
                break
            try:
                self._parts.insert(0, _unpacked(path) if path.endswith(_PACKED) else _mapped(path))
            except Exception as error:  # Each format has errors of its own.
                self.was_denied = isinstance(error, PermissionError)
                break
        self._starts = list(itertools.accumulate(map(len, self._parts), initial=0))
        self.size = self._starts[-1]

    def lines(self, start: int, end: int) -> list[bytes]:
        """Return the lines between two places. A power cut leaves NULs where lines were to go."""
        pieces = (
            part[max(start - at, 0) : max(end - at, 0)]
            for at, part in zip(self._starts, self._parts, strict=False)
        )
        return list(filter(None, b"\n".join(pieces).replace(b"\0", b"\n").splitlines()))

    def rfind(self, text: bytes, start: int, end: int) -> int | None:
        """Return the last place of a text between two places."""
        for at, part in reversed(list(zip(self._starts, self._parts, strict=False))):
            if end > at and (found := part.rfind(text, max(start - at, 0), end - at)) >= 0:
                return at + found
        return None

    def line_start(self, place: int) -> int:
        """Return where the line around a place begins."""
        newline = self.rfind(b"\n", max(place - _CHUNK_BYTES, 0), place)
        return max(at for at in (*self._starts, (newline or -1) + 1) if at <= place)


def _mapped(path: str) -> bytes | mmap.mmap:
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.read(1) else b""


def _unpacked(path: str) -> bytes:
    from xopen import xopen  # Few hosts need it, and the recorder is to stay small.

    with xopen(path, "rb", threads=0) as file:
        chunks = iter(functools.partial(file.read, _CHUNK_BYTES), b"")
        return b"".join(collections.deque(chunks, _KEPT_CHUNKS))
