"""Finding bundles where people leave them: unpacked, in a folder, or inside another zip."""

import os
import posixpath
import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, BinaryIO

from hostforensics import limits
from hostforensics.bundle import frames, reading
from hostforensics.bundle.manifest import MANIFEST
from hostforensics.bundle.reading import Opener
from hostforensics.inputs import sos, streams

ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    NotImplementedError,
    RuntimeError,
    UnicodeError,
    struct.error,
    OverflowError,
)
BUNDLE_ENDINGS = (".zip", ".partial")
# What an entry of the zip's table of contents takes, with a long name.
_ENTRY_BYTES = 300


def open_zip(file: BinaryIO) -> zipfile.ZipFile:
    """Return a zip that is within the limits, going by its own table of contents."""
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - 70_000, 0))
    _, has_end, end = file.read().rpartition(ZIP_MAGIC[1])
    if has_end:
        limits.ZIP_MEMBERS.check(int.from_bytes(end[8:12], "little") // _ENTRY_BYTES)
    archive = zipfile.ZipFile(file)
    limits.ZIP_MEMBERS.check(len(archive.filelist))
    limits.check_unpacked(sum(each.file_size for each in archive.filelist), size)
    return archive


def _names(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """Return the files, less a Mac's notes on them. Other methods unpack without bounds."""
    files = {
        each.filename.replace("\\", "/"): each
        for each in archive.filelist
        if each.filename and not each.is_dir()
    }
    return {
        name: each
        for name, each in files.items()
        if not posixpath.basename(name).startswith("._")
        and each.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    }


def bundles_in(archive: zipfile.ZipFile) -> Iterator[tuple[str, Opener]]:
    """Yield the folder and the members of each bundle that a zip holds unpacked."""
    files = _names(archive)
    for name in sorted(files):
        if posixpath.basename(name) == MANIFEST and reading.is_manifest(
            archive.open(files[name]).read(4096)
        ):
            folder = name.removesuffix(MANIFEST)

            def open_member(member: str, folder: str = folder) -> IO[bytes] | None:
                return archive.open(files[folder + member]) if folder + member in files else None

            yield folder.rstrip("/"), open_member


def packed_in(archive: zipfile.ZipFile) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield the zips and spools inside a zip."""
    for name, info in sorted(_names(archive).items()):
        with archive.open(info) as member:
            if member.peek(4).startswith((*ZIP_MAGIC, frames.MAGIC)):  # type: ignore[attr-defined]
                yield name, member


def unpacked_bundle(folder: str) -> Opener | None:
    """Return the members of a bundle that was unpacked here. No link is followed."""

    def open_member(name: str) -> IO[bytes] | None:
        path = os.path.join(folder, name)
        if os.path.islink(path) or not os.path.isfile(path):
            return None
        limits.UNPACKED_BYTES.check(os.path.getsize(path))
        return open(path, "rb")

    if manifest := open_member(MANIFEST):
        with manifest:
            return open_member if reading.is_manifest(manifest.read(4096)) else None
    return None


def paths_in(top: str) -> Iterator[str]:
    """Yield each bundle, spool and unpacked report at or below a folder."""
    for folder, inner, names in os.walk(top):
        if unpacked_bundle(folder) or sos.is_report(folder):
            inner.clear()
            yield folder
            continue
        inner[:] = sorted(name for name in inner if not name.startswith(".") and name != "__MACOSX")
        paths = (os.path.join(folder, name) for name in sorted(names) if not name.startswith("."))
        yield from (
            path for path in paths if path.lower().endswith(BUNDLE_ENDINGS) and os.path.isfile(path)
        )


def in_memory(stream: streams.Stream) -> bytes:
    """Return the rest of a stream that has to be sought in. Nothing is written to the disk."""
    content = bytearray()
    for chunk in stream.chunks():
        content += chunk
        limits.INNER_BYTES.check(len(content))
    return bytes(content)
