"""The spool of one bundle, which has to outlast whatever the job does to its folder.

A job may clean, remove or rename that folder, or fill its disk. Putting the file back could make
the job's own `mkdir` or `git clone` fail. So the recording moves to a refuge outside the job's
tree, where `finish` finds it by the bundle's path, and the folder is made again only for sealing.
"""

import contextlib
import glob
import hashlib
import os
import stat
import time
from collections.abc import Callable

from hostforensics.bundle import locks
from hostforensics.bundle.spool import SUFFIX
from hostforensics.errors import reason
from hostforensics.recorder import console
from hostforensics.util.atomic_files import sync_folder_of

_REFUGES = ("/var/tmp", "/tmp")
_RETRY_SECONDS = 30
# The first frame holds the moment at which a recording began.
_TELLING_BYTES = 256


def is_at(fd: int, path: str) -> bool:
    """Say whether a path leads to an open file."""
    try:
        return os.path.samestat(os.stat(path), os.fstat(fd))
    except OSError:
        return False


def copy(source: int, target: int) -> None:
    """Write all of one open file to another."""
    offset = 0
    while part := os.pread(source, 1 << 16, offset):
        offset += os.write(target, part)


def folder_maker(folder: str) -> Callable[[], None]:
    """Return a function that makes a folder again, even if the current one has gone with it."""
    start = None if os.path.isabs(folder) else os.getcwd()

    def make() -> None:
        try:
            os.getcwd()
        except FileNotFoundError:
            if start:
                os.makedirs(start, exist_ok=True)
                os.chdir(start)
        os.makedirs(folder or ".", exist_ok=True)

    return make


def _refuge_stem(bundle: str) -> str:
    return "hostforensics-" + hashlib.sha256(os.fsencode(os.path.realpath(bundle))).hexdigest()[:16]


def _present_path(fd: int) -> str | None:
    """Return where an open spool is now, if it still has a spool's name."""
    with contextlib.suppress(OSError):
        if (path := os.readlink(f"/proc/self/fd/{fd}")).endswith(SUFFIX) and is_at(fd, path):
            return path
    return None


class SpoolFile:
    """The spool of one bundle, which outlasts what the job does to its folder.

    `fd` and `path` are those of the file that has the whole recording.
    """

    def __init__(self, bundle: str, fd: int, path: str) -> None:
        self.bundle, self.fd, self.path = bundle, fd, path
        self.make_folder = folder_maker(os.path.dirname(bundle))
        self._stem = _refuge_stem(bundle)
        # Files that it has left stay open and locked, since `finish` may be waiting on one.
        self._files = {fd: path}
        self._stopped_through: int | None = None
        self._retry_at = 0.0

    def is_lost(self) -> bool:
        """Say whether the file is no longer where `finish` and `report` would look."""
        return not is_at(self.fd, self.path)

    def stop_requested(self) -> bool:
        """Say whether `finish` asks the recorder to stop."""
        for fd in list(self._files):
            if locks.stop_requested(fd):
                self._stopped_through = fd
        return self.was_stopped

    @property
    def was_stopped(self) -> bool:
        """Whether `finish` has asked for the bundle."""
        return self._stopped_through is not None

    def rescue(self, error: OSError | None = None) -> bool:
        """Move a file that is lost, or that cannot be written, to a refuge. Say whether it did."""
        if time.monotonic() < self._retry_at:
            return False
        old = self.path
        for folder in _REFUGES:
            with contextlib.suppress(OSError):
                if not (error and os.stat(folder).st_dev == os.fstat(self.fd).st_dev):
                    self._move_to(folder)
                    problem = f"cannot write {old}: {reason(error)}" if error else f"{old} is gone"
                    console.warn(
                        f"{problem}. What is written is kept, and recording goes on in {self.path}"
                    )
                    return True
        self._retry_at = time.monotonic() + _RETRY_SECONDS
        return False

    def _move_to(self, folder: str) -> None:
        # Anybody can write to the folder, so the name cannot be foreseen and the file is private.
        path = os.path.join(folder, f"{self._stem}-{os.urandom(4).hex()}{SUFFIX}")
        fd = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            locks.own_soon(fd)
            copy(self.fd, fd)
            os.fdatasync(fd)
        except OSError:
            os.close(fd)
            os.unlink(path)
            raise
        sync_folder_of(path)
        self._files[fd] = path
        self.fd, self.path = fd, path

    def destination(self) -> str:
        """Return the bundle's path. `finish` may have named it in a folder that was renamed."""
        first, path = next(iter(self._files.items()))
        is_renamed = self._stopped_through == first and not is_at(first, path)
        found = _present_path(first) if is_renamed else None
        return found.removesuffix(SUFFIX) if found else self.bundle

    def remove(self) -> None:
        """Remove each file of this recording, wherever it is now, and no other recording's."""
        beside = self.bundle + SUFFIX
        paths = [path if is_at(fd, path) else _present_path(fd) for fd, path in self._files.items()]
        if beside not in self._files.values() and self._begins_as(beside):
            paths.append(beside)  # A recorder that died had moved on from it.
        for path in filter(None, paths):
            with contextlib.suppress(OSError):
                os.unlink(path)

    def _begins_as(self, path: str) -> bool:
        if (fd := _open(path)) is None:
            return False
        with open(fd, "rb") as file:
            return os.pread(self.fd, _TELLING_BYTES, 0).startswith(file.read(_TELLING_BYTES))

    def close(self) -> None:
        """Give up the locks, which lets a waiting `finish` go on."""
        while self._files:
            os.close(self._files.popitem()[0])


def _open(path: str) -> int | None:
    """Open a plain file of ours. Another user could plant one that looks like a spool."""
    with contextlib.suppress(OSError):
        found = os.lstat(path)
        if stat.S_ISREG(found.st_mode) and found.st_uid == os.geteuid():
            return os.open(path, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK)
    return None


def find(bundle: str) -> SpoolFile | None:
    """Return a bundle's spool: the one that is being written, or else the newest."""
    pattern = f"{_refuge_stem(bundle)}-*{SUFFIX}"
    paths = [path for folder in _REFUGES for path in glob.glob(os.path.join(folder, pattern))]
    sealed_at = os.path.getmtime(bundle) if os.path.exists(bundle) else 0
    opened = {fd: path for path in paths if (fd := _open(path)) is not None}
    beside = bundle + SUFFIX
    with contextlib.suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
        opened[os.open(beside, os.O_RDWR | os.O_NONBLOCK)] = beside
    ranks = {fd: (locks.is_owned(fd), os.fstat(fd).st_mtime, os.fstat(fd).st_size) for fd in opened}
    # A refuge that is older than the bundle is left over from an earlier run.
    wanted = (fd for fd in opened if opened[fd] == beside or ranks[fd][:2] > (False, sealed_at))
    best = max(wanted, key=ranks.__getitem__, default=None)
    for fd in opened.keys() - {best}:
        os.close(fd)
    return None if best is None else SpoolFile(bundle, best, opened[best])
