"""Writing the bundle: an ordinary zip of JSON Lines, with a manifest of checksums."""

import hashlib
import io
import itertools
import math
import os
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import BinaryIO, cast

import msgspec

from hostforensics.bundle import reading, spool_format
from hostforensics.bundle.manifest import (
    FORMAT,
    MANIFEST,
    OBSERVATIONS,
    Manifest,
    Member,
    member_of,
)
from hostforensics.bundle.thinning import Thinner
from hostforensics.errors import HostforensicsError
from hostforensics.records.base import FORMAT_VERSION
from hostforensics.records.session import Host
from hostforensics.records.stream import Observation
from hostforensics.util.atomic_files import atomic_write
from hostforensics.util.units import MIB
from hostforensics.version import __version__

# The room that sealing leaves for the page and the other reports.
_REPORTS_BYTES = 2 * MIB
_LARGEST_STRIDE = 1 << 16


_Lines = Iterable[tuple[str, Iterable[bytes]]]
_Records = Callable[[], Iterable[Observation]]


def seal(spool: BinaryIO, path: str) -> None:
    """Write the spool's records to a bundle, which appears whole or not at all."""
    if next(spool_format.lines(spool, (spool_format.Kind.FULL_POLL,)), None) is None:
        raise HostforensicsError("the spool holds no whole poll")
    host = next((each for each in reading.read_spool(spool) if isinstance(each, Host)), None)
    if host is None:
        raise HostforensicsError("the spool holds no whole host record")
    lines = ((name, spool_format.lines(spool, kinds)) for name, kinds in OBSERVATIONS.items())
    _seal(lines, lambda: reading.read_spool(spool), host, path)


def seal_records(records: _Records, host: Host, path: str) -> None:
    """Like `seal`, for records that come in the order of the members, as often as asked."""
    _seal(_encoded(records()), records, host, path)


def _encoded(records: Iterable[Observation]) -> _Lines:
    groups = itertools.groupby(records, key=member_of)
    return ((name, map(msgspec.json.encode, group)) for name, group in groups)


def _seal(lines: _Lines, records: _Records, host: Host, path: str) -> None:
    most = host.max_bundle_bytes or 2**62
    room = most - min(_REPORTS_BYTES, most // 2)
    with atomic_write(path) as file:
        written, stride = _write_within(file, lines, room), 1
        thinner = Thinner(records) if written > room else None
        while thinner and written > room:
            stride = math.ceil(stride * max(1.2 * written / room, 1.5))
            # What cannot be thinned any further is kept, even over the size.
            room = room if stride < _LARGEST_STRIDE else 2**62
            written = _write_within(
                file, _encoded(thinner.thinned(min(stride, _LARGEST_STRIDE))), room
            )


def _write_within(file: BinaryIO, lines: _Lines, room: int) -> int:
    """Write a bundle, and return its size. What is beyond the room never reaches the disk."""
    file.truncate(0)
    bounded = _Bounded(file, room)
    _write(cast(BinaryIO, bounded), lines)
    return bounded.tell()


class _Bounded:
    """A file that counts all that is written to it, but stores only what fits the room."""

    def __init__(self, file: BinaryIO, room: int) -> None:
        self._file, self._room, self._position = file, room, file.seek(0)
        self.flush = file.flush

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        self._position = position
        self._file.seek(min(position, self._room))

    def write(self, data: bytes) -> None:
        self._position += len(data)
        if self._position <= self._room:
            self._file.write(data)


def _write(file: BinaryIO, lines: _Lines) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        members = {
            name: _add(archive, name, (line + b"\n" for line in each)) for name, each in lines
        }
        members.update(
            (name, _add(archive, name, [])) for name in OBSERVATIONS if name not in members
        )
        _add_manifest(archive, members)


def add_reports(
    bundle: BinaryIO, path: str, reports: Mapping[str, bytes], most_bytes: int | None
) -> None:
    """Replace a bundle by one that holds these reports too, or the first of them that fit."""
    sealed = os.fstat(bundle.fileno())
    with atomic_write(path) as file:
        with zipfile.ZipFile(bundle) as old, zipfile.ZipFile(file, "w") as new:
            _copy_with(old, new, reports, (most_bytes or 2**62) - sealed.st_size)
        # Syncing first leaves only a moment between the check and the replacement.
        file.flush()
        os.fsync(file.fileno())
        if os.path.exists(path) and not os.path.samestat(os.stat(path), sealed):
            raise HostforensicsError(f"{path} is another recording by now")


def _copy_with(
    old: zipfile.ZipFile, new: zipfile.ZipFile, reports: Mapping[str, bytes], room: int
) -> None:
    members = {}
    # Packing twice is slow, so sizes are tried only where the fit is in doubt.
    all_fit = sum(map(len, reports.values())) + 4096 < room
    for name, content in reports.items():
        needed = 0 if all_fit else _packed_size(name, content) + 256
        if needed <= room:
            members[name], room = _add(new, name, [content]), room - needed
    for name in OBSERVATIONS:
        members[name] = _add(new, name, _parts(old, name))
    _add_manifest(new, members)


def _packed_size(name: str, content: bytes) -> int:
    with zipfile.ZipFile(trial := io.BytesIO(), "w") as archive:
        _add(archive, name, [content])
    return trial.tell()


def _add(archive: zipfile.ZipFile, name: str, parts: Iterable[bytes]) -> Member:
    # UTC, because the local time would tell a reader where the host is.
    info = zipfile.ZipInfo(name, max(time.gmtime()[:6], (1980, 1, 1, 0, 0, 0)))
    info.compress_type, info.external_attr = zipfile.ZIP_DEFLATED, 0o100644 << 16
    digest, size = hashlib.sha256(), 0
    with archive.open(info, "w", force_zip64=name == "polls.jsonl") as member:
        for part in parts:
            member.write(part)
            digest.update(part)
            size += len(part)
    return Member(size, digest.hexdigest())


def _parts(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    with archive.open(name) as member:
        while part := member.read(1 << 20):
            yield part


def _add_manifest(archive: zipfile.ZipFile, members: dict[str, Member]) -> None:
    manifest = Manifest(FORMAT, FORMAT_VERSION, f"hostforensics {__version__}", members)
    _add(archive, MANIFEST, [msgspec.json.format(msgspec.json.encode(manifest)), b"\n"])
