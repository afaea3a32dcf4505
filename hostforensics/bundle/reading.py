"""Reading records from a spool or a bundle. A bundle is a stranger's file."""

import contextlib
import hashlib
import itertools
from collections.abc import Callable, Generator, Iterator
from typing import IO, BinaryIO, TypeVar, cast

import msgspec

from hostforensics.bundle import spool_format
from hostforensics.bundle.manifest import (
    FORMAT,
    MANIFEST,
    OBSERVATIONS,
    REPORTS,
    Identity,
    Manifest,
)
from hostforensics.bundle.newer import Skipped
from hostforensics.errors import HostforensicsError
from hostforensics.records.session import Altered
from hostforensics.records.stream import Observation
from hostforensics.util import input_limits
from hostforensics.util.units import MIB

# Returns a bundle's member, or None if it has none of that name.
Opener = Callable[[str], IO[bytes] | None]
# Makes something of a line more cheaply than a record, or returns None to have it decoded as usual.
_T = TypeVar("_T")
Shortcut = Callable[[bytes], _T | None]

_DECODER: msgspec.json.Decoder[Observation] = msgspec.json.Decoder(Observation)
# Up to this size, a member that cannot be read is first checked against its checksum.
_QUICKLY_CHECKED_BYTES = 256 * MIB
_BLOCK_BYTES = MIB


def read_spool(spool: BinaryIO, shortcut: Shortcut[_T] | None = None) -> Iterator[Observation | _T]:
    """Yield every record that a spool still holds whole."""
    unpacked, packed, skipped = 0, spool.seek(0, 2), Skipped()
    for kinds in OBSERVATIONS.values():
        for line in spool_format.lines(spool, kinds):
            input_limits.check_unpacked(unpacked := unpacked + len(line), packed)
            if record := (shortcut and shortcut(line)) or decode_known(line, "the spool", skipped):
                yield record
    yield from skipped.note()


def is_manifest(raw: bytes) -> bool:
    """Say whether the start of a manifest.json is ours, even if the rest is damaged."""
    return FORMAT.encode() in raw


def read_bundle(
    open_member: Opener, shortcut: Shortcut[_T] | None = None
) -> Iterator[Observation | _T]:
    """Yield a bundle's records. The reports inside are only checked, and never used."""
    manifest, skipped = _read_manifest(open_member), Skipped()
    for name in OBSERVATIONS:
        if name not in manifest.members or (member := open_member(name)) is None:
            raise HostforensicsError(f"the bundle is damaged: {name} is missing")
        with member:
            yield from _records(member, name, manifest.members[name].sha256, skipped, shortcut)
    for name in sorted(manifest.members.keys() - OBSERVATIONS.keys() - REPORTS.keys()):
        skipped.add("the member {}", name)
    yield from skipped.note()
    for name in REPORTS:
        if member := open_member(name):
            with member:
                listed = manifest.members.get(name)
                if (
                    listed is None
                    or hashlib.sha256(member.read(_QUICKLY_CHECKED_BYTES)).hexdigest()
                    != listed.sha256
                ):
                    yield Altered(0, name)


def _records(
    member: IO[bytes], name: str, checksum: str, skipped: Skipped, shortcut: Shortcut[_T] | None
) -> Iterator[Observation | _T]:
    digest = hashlib.sha256()

    def read_block() -> bytes:
        digest.update(block := member.read(_BLOCK_BYTES))
        return block

    with contextlib.closing(_read_ahead(read_block)) as blocks:
        try:
            for line in _lines(blocks):
                if record := (shortcut and shortcut(line)) or decode_known(line, name, skipped):
                    yield record
        except _Unreadable:
            rest = itertools.islice(blocks, _QUICKLY_CHECKED_BYTES // _BLOCK_BYTES, None)
            if next(rest, None) or digest.hexdigest() == checksum:
                raise
    if digest.hexdigest() != checksum:
        raise HostforensicsError(f"the bundle was changed or damaged: {name} fails its checksum")


def _read_ahead(read_block: Callable[[], bytes]) -> Generator[bytes, None, None]:
    """Yield the blocks. Inflating and hashing free the GIL, so a thread prepares the next one."""
    from concurrent.futures import ThreadPoolExecutor  # The recorder reads no bundle.

    with ThreadPoolExecutor(1) as thread:
        block = read_block()
        while block:
            # A small member starts no thread, since the host may be at its limit on those.
            coming = thread.submit(read_block).result if len(block) == _BLOCK_BYTES else read_block
            yield block
            block = coming()


def _lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        lines = block.split(b"\n")
        lines[0] = rest + lines[0]
        input_limits.LINE_BYTES.check(max(map(len, lines)))
        rest = lines.pop()
        yield from lines
    if rest:
        yield rest


def _read_manifest(open_member: Opener) -> Manifest:
    if (member := open_member(MANIFEST)) is None:
        raise HostforensicsError(f"it is not a hostforensics bundle: it has no {MANIFEST}")
    with member:
        raw = member.read(MIB).removeprefix(b"\xef\xbb\xbf")
    try:
        spool_format.refuse_newer(msgspec.json.decode(raw, type=Identity).format_version)
        return msgspec.json.decode(raw, type=Manifest)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise HostforensicsError(f"the bundle's {MANIFEST} is damaged ({error})") from error


class _Unreadable(HostforensicsError):
    pass


def decode(line: bytes, place: str) -> Observation:
    """Return the record of one line that this release wrote."""
    if record := decode_known(line, place, Skipped()):
        return record
    raise _Unreadable(f"{place} holds a record of a kind that this release does not know")


def decode_known(line: bytes, place: str, skipped: Skipped) -> Observation | None:
    """Return what this release knows of one line's record, and note the rest."""
    try:
        try:
            return _DECODER.decode(line)
        except msgspec.ValidationError:
            return cast(Observation | None, skipped.decode(line, Observation))
    except RecursionError as error:
        raise _Unreadable(f"{place} holds a record that is over the nesting limit") from error
    except (msgspec.DecodeError, UnicodeError) as error:
        raise _Unreadable(f"{place} holds a record that cannot be read ({error})") from error
