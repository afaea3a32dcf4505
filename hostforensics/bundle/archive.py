"""The bundle: an ordinary zip of JSON Lines, with a manifest of checksums."""

import hashlib
import time
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import BinaryIO

import msgspec

from hostforensics.bundle import frames
from hostforensics.bundle.frames import Kind
from hostforensics.errors import HostforensicsError
from hostforensics.files import atomic_write
from hostforensics.records.base import FORMAT_VERSION
from hostforensics.records.stream import Observation
from hostforensics.version import __version__

MANIFEST = "manifest.json"
_FORMAT = "hostforensics-bundle"
# Events come first: they hold the host record, which the rest is read against.
_OBSERVATIONS = {
    "events.jsonl": (Kind.EVENT,),
    "polls.jsonl": frames.POLL_KINDS,
    "scans.jsonl": (Kind.SCAN,),
    "gpus.jsonl": (Kind.GPU,),
}
_BROKEN_ZIP = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    NotImplementedError,
    RuntimeError,
    ValueError,
)
_DECODER: msgspec.json.Decoder[Observation] = msgspec.json.Decoder(Observation)


class Member(msgspec.Struct):
    """A file in the bundle, unpacked."""

    bytes: int
    sha256: str


class _Identity(msgspec.Struct):
    """The part of the manifest that every format version has."""

    format: str
    format_version: int


class Manifest(_Identity):
    """What a bundle is, and what it holds."""

    written_by: str
    members: dict[str, Member]


def seal(spool: BinaryIO, path: str) -> None:
    """Write the spool's records to a bundle, which appears whole or not at all."""
    if next(frames.lines(spool, (Kind.FULL_POLL,)), None) is None:
        raise HostforensicsError("the spool holds no whole poll")
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        members = {
            name: _add(archive, name, (line + b"\n" for line in frames.lines(spool, kinds)))
            for name, kinds in _OBSERVATIONS.items()
        }
        _add_manifest(archive, members)


def add_reports(path: str, reports: Mapping[str, bytes]) -> None:
    """Replace a bundle by one that holds these reports too."""
    with (
        zipfile.ZipFile(path) as old,
        atomic_write(path) as file,
        zipfile.ZipFile(file, "w") as new,
    ):
        members = {name: _add(new, name, [content]) for name, content in reports.items()}
        for name in _OBSERVATIONS:
            members[name] = _add(new, name, _parts(old, name))
        _add_manifest(new, members)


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
    manifest = Manifest(_FORMAT, FORMAT_VERSION, f"hostforensics {__version__}", members)
    _add(archive, MANIFEST, [msgspec.json.format(msgspec.json.encode(manifest)), b"\n"])


def read_spool(spool: BinaryIO) -> Iterator[Observation]:
    """Yield every record that a spool still holds whole."""
    for kinds in _OBSERVATIONS.values():
        for line in frames.lines(spool, kinds):
            yield _decode(line, "the spool")


def read_bundle(file: BinaryIO) -> Iterator[Observation]:
    """Yield a bundle's records. Nothing is extracted, and the reports inside are never read."""
    try:
        with zipfile.ZipFile(file) as archive:
            manifest = _read_manifest(archive)
            for name in _OBSERVATIONS:
                if name not in manifest.members or name not in archive.namelist():
                    raise HostforensicsError(f"the bundle is damaged: {name} is missing")
                _verify(archive, name, manifest.members[name])
                with archive.open(name) as member:
                    while line := member.readline(frames.MAX_RECORD_BYTES):
                        yield _decode(line, name)
    except _BROKEN_ZIP as error:
        raise HostforensicsError(f"the zip is truncated or damaged ({error})") from error


def _read_manifest(archive: zipfile.ZipFile) -> Manifest:
    foreign = "it is a zip, but not a hostforensics bundle"
    if MANIFEST not in archive.namelist():
        raise HostforensicsError(f"{foreign}: it has no {MANIFEST}")
    with archive.open(MANIFEST) as member:
        raw = member.read(1 << 20)
    try:
        identity = msgspec.json.decode(raw, type=_Identity)
        if identity.format != _FORMAT:
            raise HostforensicsError(f"{foreign}: its {MANIFEST} is of another format")
        frames.refuse_newer(identity.format_version)
        return msgspec.json.decode(raw, type=Manifest)
    except (msgspec.DecodeError, RecursionError) as error:
        raise HostforensicsError(f"{foreign}, or its {MANIFEST} is damaged ({error})") from error


def _verify(archive: zipfile.ZipFile, name: str, expected: Member) -> None:
    digest = hashlib.sha256()
    for part in _parts(archive, name):
        digest.update(part)
    if digest.hexdigest() != expected.sha256:
        raise HostforensicsError(f"the bundle was changed or damaged: {name} fails its checksum")


def _decode(line: bytes, place: str) -> Observation:
    try:
        return _DECODER.decode(line)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise HostforensicsError(f"{place} holds a record that cannot be read ({error})") from error
