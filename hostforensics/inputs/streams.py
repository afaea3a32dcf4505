"""Byte streams: looking at the start of one, unpacking it, and making it UTF-8."""

import bz2
import codecs
import gzip
import io
import itertools
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, cast

from hostforensics import limits

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# More than the largest vGPU region, which is recognised by its size.
HEAD_BYTES = 2 << 20
CHUNK_BYTES = 256 << 10
# A log of one repeated line packs as well as a bomb does, and up to this size is let through.
_REPETITIVE_LOG_BYTES = 2 << 30
_UNPACKERS: list[tuple[tuple[bytes, ...], Callable[[Any], Any]]] = [
    ((b"\x1f\x8b",), lambda file: gzip.GzipFile(fileobj=file)),
    ((b"\xfd7zXZ\0",), lzma.LZMAFile),
    (tuple(b"BZh%d" % level for level in range(1, 10)), bz2.BZ2File),
    ((b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"), zstd.ZstdFile),
]
UNPACKING_ERRORS = (EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, gzip.BadGzipFile)
_BYTE_ORDER_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]


class Stream(io.RawIOBase):
    """A stream whose `head` can be looked at, and is still there to be read."""

    def __init__(self, file: BinaryIO, on_read: Callable[[int], None] | None = None) -> None:
        self._file, self._on_read, self.bytes_read = file, on_read, 0
        parts: list[bytes] = []
        while (missing := HEAD_BYTES - sum(map(len, parts))) and (part := self._next(missing)):
            parts.append(part)
        self.head = b"".join(parts)
        self._unread = io.BytesIO(self.head)

    @property
    def is_all_head(self) -> bool:
        """Whether the head is the whole stream."""
        return len(self.head) < HEAD_BYTES

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        if size < 0:
            return b"".join(self.chunks())
        part = self._unread.read(size)
        return part + self._next(size - len(part)) if len(part) < size else part

    def chunks(self) -> Iterator[bytes]:
        """Yield the rest of the stream."""
        while chunk := self.read(CHUNK_BYTES):
            yield chunk

    def _next(self, size: int) -> bytes:
        part = self._file.read(size)
        self.bytes_read += len(part)
        if self._on_read:
            self._on_read(len(part))
        return part


def unpacked(stream: Stream) -> Stream:
    """Return the stream without any layers of gzip, xz, bzip2 or zstd."""
    packed, unpacked_bytes = stream, 0

    def count(step: int) -> None:
        nonlocal unpacked_bytes
        unpacked_bytes += step
        limits.check_unpacked(unpacked_bytes, packed.bytes_read, _REPETITIVE_LOG_BYTES)

    for depth in itertools.count(1):
        unpack = next((how for magic, how in _UNPACKERS if stream.head.startswith(magic)), None)
        if unpack is None:
            break
        limits.NESTING.check(depth)
        stream = Stream(cast(BinaryIO, unpack(stream)), count)
    return stream


def wide_encoding(head: bytes) -> str | None:
    """Return the name of a UTF-16 or UTF-32 encoding, if the text is in one."""
    for mark, name in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return name
    sample = head[:4096]
    zeros = [sample[start::2].count(0) / max(len(sample[start::2]), 1) for start in (0, 1)]
    if max(zeros) > 0.7 and min(zeros) < 0.1:
        return "utf-16-le" if zeros[1] > zeros[0] else "utf-16-be"
    return None


def utf8_chunks(stream: Stream) -> Iterator[bytes]:
    """Yield a text's bytes, recoded if it is in a wide encoding."""
    encoding = wide_encoding(stream.head)
    if encoding is None:
        return stream.chunks()
    return (text.encode() for text in codecs.iterdecode(stream.chunks(), encoding, "replace"))
