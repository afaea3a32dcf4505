"""The spool's format: checksummed frames, each holding one deflated JSON record.

A frame that is cut or damaged is detected and skipped. Polls share a deflate stream that starts
anew at each full poll, so a bad frame costs the polls up to the next full one, and nothing else.
"""

import enum
import io
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import msgspec

from hostforensics.errors import HostforensicsError
from hostforensics.records.base import FORMAT_VERSION
from hostforensics.records.poll import Poll
from hostforensics.records.session import Damage
from hostforensics.records.stream import GpuRecord, Observation, ScanRecord
from hostforensics.util import input_limits

MAGIC = b"\x89HFs"
# Magic and checksum; then, covered by the checksum: version, kind, poll number, length.
_LEAD = struct.Struct("<4sI")
_HEAD = struct.Struct("<BBII")
_OVERHEAD = _LEAD.size + _HEAD.size
MAX_RECORD_BYTES = input_limits.LINE_BYTES.most
# Every flush ends with these bytes, so they are not stored.
_FLUSH_MARK = b"\0\0\xff\xff"


class Kind(enum.IntEnum):
    """What a frame holds."""

    EVENT = 0
    SCAN = 1
    GPU = 2
    FULL_POLL = 3
    NEXT_POLL = 4


POLL_KINDS = (Kind.FULL_POLL, Kind.NEXT_POLL)
_LAST_KIND = max(Kind)


class _Frame(NamedTuple):
    kind: int
    number: int
    payload: bytes


def refuse_newer(version: int) -> None:
    """Raise the error for a format that this release does not know."""
    if version > FORMAT_VERSION:
        raise HostforensicsError(
            f"it has format version {version}, which is newer than this release reads "
            f"({FORMAT_VERSION}): upgrade hostforensics"
        )


def kind_of(record: Observation) -> Kind:
    """Return the kind of frame that holds a record."""
    if isinstance(record, Poll):
        return Kind.FULL_POLL if record.full else Kind.NEXT_POLL
    if isinstance(record, ScanRecord):
        return Kind.SCAN
    return Kind.GPU if isinstance(record, GpuRecord) else Kind.EVENT


class Encoder:
    """Turns records into frames, in the order in which they will be stored."""

    def __init__(self) -> None:
        self._json = msgspec.json.Encoder()
        self._polls = zlib.compressobj(wbits=-15)

    def frame(self, record: Observation) -> bytes:
        """Return the frame of one record."""
        kind, number = kind_of(record), record.n % 2**32 if isinstance(record, Poll) else 0
        stream = self._polls if kind == Kind.NEXT_POLL else zlib.compressobj(wbits=-15)
        if kind == Kind.FULL_POLL:
            self._polls = stream
        payload = stream.compress(self._json.encode(record)) + stream.flush(zlib.Z_SYNC_FLUSH)
        payload = payload.removesuffix(_FLUSH_MARK)
        body = _HEAD.pack(FORMAT_VERSION, kind, number, len(payload)) + payload
        return _LEAD.pack(MAGIC, zlib.crc32(body)) + body


def lines(spool: BinaryIO, kinds: tuple[Kind, ...]) -> Iterator[bytes]:
    """Yield the JSON of each whole record of these kinds. With events comes a note of any loss."""
    polls = zlib.decompressobj(-15)
    expected: int | None = None
    lost = 0
    for frame in _frames(spool):
        if isinstance(frame, int):
            lost += frame
            continue
        # A newer release's kind of frame holds a record like any other, which readers then skip.
        if (frame.kind if frame.kind <= _LAST_KIND else Kind.EVENT) not in kinds:
            continue
        if frame.kind == Kind.FULL_POLL:
            polls = zlib.decompressobj(-15)
        elif frame.kind == Kind.NEXT_POLL and frame.number != expected:
            expected = None
            continue
        stream = zlib.decompressobj(-15)
        if frame.kind in POLL_KINDS:
            stream, expected = polls, (frame.number + 1) % 2**32
        try:
            line = stream.decompress(frame.payload + _FLUSH_MARK, MAX_RECORD_BYTES)
        except zlib.error as error:
            if frame.kind > _LAST_KIND:
                yield b'{"type":"frame-%d","t":0}' % frame.kind
                continue
            raise HostforensicsError(f"a record cannot be unpacked: {error}") from error
        input_limits.LINE_BYTES.check(len(line) + len(stream.unconsumed_tail))
        yield line
    if lost and Kind.EVENT in kinds:
        yield msgspec.json.encode(Damage(0, lost))


def has_frame(start: bytes) -> bool:
    """Say whether the start of a file holds a whole frame, even behind a damaged one."""
    return MAGIC in start and any(not isinstance(each, int) for each in _frames(io.BytesIO(start)))


def _frames(spool: BinaryIO) -> Iterator[_Frame | int]:
    """Yield each good frame, and the length of each stretch that is not one."""
    position, size = 0, spool.seek(0, 2)
    while position < size:
        spool.seek(position)
        head = spool.read(_OVERHEAD)
        if len(head) == _OVERHEAD and head.startswith(MAGIC):
            version, kind, number, length = _HEAD.unpack_from(head, _LEAD.size)
            payload = (
                spool.read(length) if length <= min(MAX_RECORD_BYTES, size - position) else b""
            )
            checksum = zlib.crc32(payload, zlib.crc32(head[_LEAD.size :]))
            if len(payload) == length and checksum == _LEAD.unpack_from(head)[1]:
                refuse_newer(version)
                position += _OVERHEAD + length
                yield _Frame(kind, number, payload)
                continue
        following = _find_magic(spool, position + 1, size)
        yield following - position
        position = following


def _find_magic(spool: BinaryIO, position: int, size: int) -> int:
    while position < size:
        spool.seek(position)
        found = spool.read(4096 + len(MAGIC)).find(MAGIC)
        if found >= 0:
            return position + found
        position += 4096
    return size
