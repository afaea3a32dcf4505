"""Writing a file so that it appears whole or not at all."""

import contextlib
import json
import os
import stat
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from hostforensics.errors import HostforensicsError, reason


@contextlib.contextmanager
def atomic_write(path: str) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block has ended well."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A device or a pipe, such as /dev/stdout, must be written to and not replaced.
            with open(path, "wb") as stream:
                yield stream
            return
        target = os.path.realpath(path)
        draft = discard_draft(target, os.getpid())
        try:
            with open(draft, "xb+") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            os.replace(draft, target)
            sync_folder_of(target)
        finally:
            discard_draft(target, os.getpid())
    except OSError as error:
        raise HostforensicsError(f"cannot write {path}: {reason(error)}") from error


def discard_draft(path: str, writer_pid: int) -> str:
    """Remove what a process left of its attempt to write `path`, and return the draft's name."""
    folder, name = os.path.split(os.path.realpath(path))
    draft = os.path.join(folder, f".hostforensics-{zlib.crc32(os.fsencode(name)):x}-{writer_pid}")
    with contextlib.suppress(OSError):
        os.unlink(draft)
    return draft


def sync_folder_of(path: str) -> None:
    """Make a file's name survive a power cut, where the file system allows it."""
    with contextlib.suppress(OSError):
        folder = os.open(os.path.dirname(path) or ".", os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def read_text(path: str) -> str:
    """Return a small text file, however it was saved. A pipe or a device is refused."""
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise OSError("it is not a regular file")
        raw = file.read()
    return raw.decode(json.detect_encoding(raw), "replace")
