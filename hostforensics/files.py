"""Writing a file so that it appears whole or not at all."""

import contextlib
import os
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
        draft = os.path.join(os.path.dirname(target), f".hostforensics-{os.urandom(6).hex()}.tmp")
        try:
            with open(draft, "xb+") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            os.replace(draft, target)
            sync_folder_of(target)
        finally:
            with contextlib.suppress(OSError):
                os.unlink(draft)
    except OSError as error:
        raise HostforensicsError(f"cannot write {path}: {reason(error)}") from error


def sync_folder_of(path: str) -> None:
    """Make a file's name survive a power cut, where the file system allows it."""
    with contextlib.suppress(OSError):
        folder = os.open(os.path.dirname(path) or ".", os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
