"""From a spool to a bundle.

Sealing comes first; the reports are added by a process that may die.
"""

import contextlib
import os
import time
from collections.abc import Callable

from hostforensics.bundle import archive, locks
from hostforensics.bundle.segments import Folder
from hostforensics.bundle.spool import SUFFIX
from hostforensics.errors import HostforensicsError, reason
from hostforensics.recorder import analyst, console, spool_file
from hostforensics.recorder.children import Children
from hostforensics.recorder.spool_file import SpoolFile, is_at
from hostforensics.util.atomic_files import atomic_write, discard_draft
from hostforensics.util.units import size

_RENDER_SECONDS = 600
_STOP_SECONDS = 90
_NOTICE_SECONDS = 2


class Sealed:
    """A bundle that is held open, since a job can remove it and another run can replace it."""

    def __init__(self, path: str, make_folder: Callable[[], None] | None = None) -> None:
        self.path, self._make_folder = path, make_folder
        self.fd = os.open(path, os.O_RDONLY)

    def reopen(self) -> None:
        """Take hold of the file that we have put in its place."""
        with contextlib.suppress(OSError):
            fd, self.fd = self.fd, os.open(self.path, os.O_RDONLY)
            os.close(fd)

    def put_back(self) -> bool:
        """Write the bundle again if it was removed, and say whether it was."""
        if not self._make_folder or os.fstat(self.fd).st_nlink or os.path.lexists(self.path):
            return False
        self._make_folder()
        with atomic_write(self.path) as file:
            spool_file.copy(self.fd, file.fileno())
        self.reopen()
        return True


def seal(
    spool: SpoolFile, children: Children, verdict_fd: int | None, says_where: bool = True
) -> Sealed:
    """Seal the spool, remove it, add the reports, and print the verdict on a descriptor."""
    sealed = _seal(spool)
    spool.remove()
    _add_reports(sealed, children, verdict_fd, says_where, in_fork=True)
    return sealed


def _seal(spool: SpoolFile) -> Sealed:
    bundle = spool.destination()
    try:
        if bundle == spool.bundle:
            spool.make_folder()
        # Closing a descriptor of the spool would drop the lock that `finish` waits for.
        with open(spool.fd, "rb", closefd=False) as file:
            archive.seal(file, bundle)
        return Sealed(bundle, spool.make_folder)
    except (HostforensicsError, OSError) as error:
        if not os.fstat(spool.fd).st_size:
            spool.remove()
            raise HostforensicsError(f"nothing was recorded in {spool.path}") from error
        cause = f"cannot write {bundle}: {reason(error)}" if isinstance(error, OSError) else error
        if spool.is_lost() and not spool.rescue():
            raise HostforensicsError(
                f"{cause}. The recording is lost: {spool.path} is gone, and no other folder took it"
            ) from error
        raise HostforensicsError(
            f"{cause}. The recording is kept in {spool.path}, which `report` reads and "
            f"`finish {spool.bundle}` seals"
        ) from error


def add_reports(bundle: str, children: Children, verdict_fd: int | None) -> None:
    """Add the reports to a sealed bundle, print the verdict, and say where the bundle is."""
    _add_reports(Sealed(bundle), children, verdict_fd)


def _add_reports(
    sealed: Sealed,
    children: Children,
    verdict_fd: int | None,
    says_where: bool = True,
    in_fork: bool = False,
) -> None:
    if _render(sealed, children, verdict_fd, in_fork):
        sealed.reopen()
    elif is_at(sealed.fd, sealed.path) or sealed.put_back():
        console.warn(
            "the reports could not be added. The bundle is valid without them: "
            f"hostforensics report {sealed.path}"
        )
    else:
        console.warn(f"{sealed.path} was sealed, but has since been moved or replaced")
        return
    if says_where:
        describe(sealed.path, in_full=verdict_fd is not None)


def describe(bundle: str, in_full: bool) -> None:
    """Say where a bundle is and how large; in full, also what it is good for."""
    use = ", safe to attach to an issue; `report --full` has more"
    with contextlib.suppress(OSError):
        console.say(f"wrote {bundle} ({size(os.path.getsize(bundle))}){use * in_full}")


def _render(sealed: Sealed, children: Children, verdict_fd: int | None, in_fork: bool) -> bool:
    module = "hostforensics.render.embed"
    try:
        child = analyst.start(children, module, [sealed.path], sealed.fd, verdict_fd, in_fork)
    except OSError:
        return False
    children.wait_or_kill(child, _RENDER_SECONDS)
    with contextlib.suppress(OSError):  # The current folder may be gone.
        discard_draft(sealed.path, child.pid)
    return child.status == 0


def finish(path: str) -> bool:
    """Stop the recorder of a bundle if it lives, and seal the bundle either way.

    Returns True if the verdict has been printed, and False if another process did the sealing.
    """
    bundle = path.removesuffix(SUFFIX)
    while spool := _find(bundle):
        with contextlib.closing(spool):
            if not _stop_recorder(spool):
                console.warn(
                    f"the recorder did not stop within {_STOP_SECONDS} s; sealing what it wrote."
                    f" It still has {spool.path}"
                )
                _add_reports(_seal(spool), Children(), verdict_fd=1)
                return True
            if not spool.is_lost():
                seal(spool, Children(), verdict_fd=1)
                return True
    if not os.path.exists(bundle):
        raise HostforensicsError(f"neither {bundle} nor its {SUFFIX} file exists")
    return False


def _find(bundle: str) -> SpoolFile | None:
    try:
        return spool_file.find(bundle)
    except OSError as error:
        raise HostforensicsError(f"cannot open {bundle}{SUFFIX}: {reason(error)}") from error


def _stop_recorder(spool: SpoolFile) -> bool:
    """Return True once nobody else has the spool, or once its recorder has sealed it."""
    deadline = time.monotonic() + _STOP_SECONDS
    while not locks.own(spool.fd):
        locks.request_stop(spool.fd)
        # Once the spool is gone the recorder is rendering, and has a time limit of its own.
        if time.monotonic() > deadline + (_RENDER_SECONDS if spool.is_lost() else 0):
            return spool.is_lost()
        time.sleep(0.05)
    return True


def wait_for(target: str) -> None:
    """Give a recorder whose files have just been removed the time that it takes to notice."""
    bundle, deadline = target.removesuffix(SUFFIX), time.monotonic() + _NOTICE_SECONDS
    while time.monotonic() < deadline:
        if os.path.isfile(bundle) or os.path.exists(Folder(target).lock):
            return
        if spool := _find(bundle):
            spool.close()
            return
        time.sleep(0.05)
