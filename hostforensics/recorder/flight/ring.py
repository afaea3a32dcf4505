"""The open files of a flight recorder's run, from which its folder is made again if it goes."""

import os
import time

from hostforensics.bundle import locks
from hostforensics.bundle.segments import Folder
from hostforensics.errors import HostforensicsError, reason
from hostforensics.recorder import console
from hostforensics.recorder.spool_file import copy, folder_maker, is_at
from hostforensics.util.atomic_files import atomic_write, sync_folder_of

# Each takes one of the descriptors that the recorder keeps for itself.
_MOST_HELD_SEGMENTS = 48
# An `rm -r` fails if the folder fills again under it.
_REMOVAL_SECONDS = 0.2
_RETRY_SECONDS = 30


class Ring:
    """Owns the folder from its creation. `fd` keeps its number as the segments change."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self.path = folder, folder.ring
        self._make_folder = folder_maker(folder.ring)
        self._make_folder()
        self._lock = os.open(folder.lock, os.O_RDWR | os.O_CREAT, 0o666)
        if not locks.own_soon(self._lock):
            raise HostforensicsError(
                f"another recorder is using {folder.path}; end it with: hostforensics finish"
                f" {folder.path}"
            )
        folder.discard_drafts()
        self.earlier_runs = folder.runs()
        self.run = max(self.earlier_runs, default=0) + 1
        self._held: dict[str, int] = {}
        self._retry_at = 0.0
        self.fd = os.dup(self._create(0))

    def _create(self, t: float) -> int:
        self._newest, fd = self._folder.create(self.run, t)
        self._held[self._newest] = fd
        sync_folder_of(self._newest)
        return fd

    def begin_segment(self, t: float, needed_from: float, most_bytes: int) -> None:
        """Remove the segments that are no longer needed, and go on in a new one."""
        if self.is_lost() and not self.rescue():
            raise OSError("its folder is gone")
        self._folder.trim_segments(self.run, needed_from, most_bytes)
        os.dup2(self._create(t), self.fd, inheritable=False)
        for age, path in enumerate(reversed(list(self._held))):
            if age and (age >= _MOST_HELD_SEGMENTS or not os.path.exists(path)):
                os.close(self._held.pop(path))

    def is_lost(self) -> bool:
        """Say whether the lock or the newest segment is no longer in the folder."""
        return not (is_at(self._lock, self._folder.lock) and is_at(self.fd, self._newest))

    def stop_requested(self) -> bool:
        """Say whether `finish` asks the recorder to stop."""
        return locks.stop_requested(self._lock)

    def rescue(self, error: OSError | None = None) -> bool:
        """Put the folder, the segments and the lock back, and say whether that was done."""
        if error or time.monotonic() < self._retry_at:
            return False
        time.sleep(_REMOVAL_SECONDS)
        try:
            self._restore()
        except (HostforensicsError, OSError) as failure:
            if not self._retry_at:
                console.warn(f"{self.path} is gone, and cannot be made again: {reason(failure)}")
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            return False
        console.warn(f"{self.path} was gone. It is back, with the recording")
        return True

    def _restore(self) -> None:
        self._make_folder()
        lock, has_lock = self._folder.lock, is_at(self._lock, self._folder.lock)
        if not has_lock and os.path.exists(lock):
            with open(lock, "rb") as other:
                if locks.is_owned(other.fileno()):
                    raise HostforensicsError("another recorder is using it")
        for path, fd in self._held.items():
            if not is_at(fd, path):
                with atomic_write(path) as file:
                    copy(fd, file.fileno())
                _replace(fd, os.open(path, os.O_RDWR | os.O_APPEND))
        os.dup2(self._held[self._newest], self.fd, inheritable=False)
        if not has_lock:
            # It appears last, and locked, so that `finish` never takes the run for an ended one.
            _replace(self._lock, os.open(f"{lock}.new", os.O_RDWR | os.O_CREAT, 0o666))
            locks.own_soon(self._lock)
            os.replace(f"{lock}.new", lock)


def _replace(fd: int, new: int) -> None:
    """Give a new file the old one's number, which another thread may be using."""
    os.dup2(new, fd, inheritable=False)
    os.close(new)
