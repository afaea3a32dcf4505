"""From a spool to a bundle.

Sealing comes first; the reports are added by a process that may die.
"""

import contextlib
import os
import time

from hostforensics.bundle import archive, locks, spool
from hostforensics.errors import HostforensicsError, reason
from hostforensics.files import discard_draft
from hostforensics.recorder import console, expendable
from hostforensics.recorder.children import Children
from hostforensics.recorder.output import Output
from hostforensics.units import size

_RENDER_SECONDS = 600
_STOP_SECONDS = 90
_CONTENTS = """\
  It holds memory figures, the names of processes, cgroups and tests, the job's
  command with secrets masked, and the kernel's OOM and GPU lines. It holds no
  environment, no host name, and no other process's arguments. To attach it to
  an issue, drag it into the comment box. `hostforensics report` shows it all.
"""


def seal(output: Output, children: Children, verdict_fd: int | None) -> None:
    """Seal the spool, remove it, add the reports, and print the verdict on a descriptor."""
    try:
        # Closing a descriptor of the spool would drop the lock that `finish` waits for.
        with open(output.fd, "rb", closefd=False) as file:
            archive.seal(file, output.bundle)
    except (HostforensicsError, OSError) as error:
        if not os.fstat(output.fd).st_size:
            with contextlib.suppress(OSError):
                os.unlink(output.spool)
            raise HostforensicsError(f"nothing was recorded in {output.spool}") from error
        raise HostforensicsError(
            f"{reason(error)}. The recording is kept in {output.spool}, which `report` reads "
            "and `finish` seals"
        ) from error
    with contextlib.suppress(OSError):
        os.unlink(output.spool)
    add_reports(output.bundle, children, verdict_fd)


def add_reports(bundle: str, children: Children, verdict_fd: int | None) -> None:
    """Add the reports to a sealed bundle, print the verdict, and say where the bundle is."""
    if not _render(bundle, children, verdict_fd):
        console.warn(
            "the reports could not be added. The bundle is valid without them: "
            f"hostforensics report {bundle}"
        )
    describe(bundle, in_full=verdict_fd is not None)


def describe(bundle: str, in_full: bool) -> None:
    """Say where a bundle is and how large; in full, also what it holds and how to attach it."""
    with contextlib.suppress(OSError):
        console.say(f"wrote {bundle} ({size(os.path.getsize(bundle))})")
        if in_full:
            console.note(_CONTENTS)


def _render(bundle: str, children: Children, verdict_fd: int | None) -> bool:
    def render() -> None:
        if verdict_fd == 2:
            os.dup2(2, 1)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        expendable.become("hostforensics.render.embed", [bundle])

    try:
        child = children.fork_own(render, () if verdict_fd is None else (verdict_fd,))
    except OSError:
        return False
    if not children.wait(child, _RENDER_SECONDS):
        child.kill()
        children.wait(child, 1.0)
    discard_draft(bundle, child.pid)
    return child.status == 0


def finish(path: str) -> bool:
    """Stop the recorder of a bundle if it lives, and seal the bundle either way.

    Returns True if the verdict has been printed, and False if another process did the sealing.
    """
    bundle = path.removesuffix(spool.SUFFIX)
    partial = bundle + spool.SUFFIX
    try:
        output = Output(bundle, os.open(partial, os.O_RDWR), partial)
    except FileNotFoundError:
        if os.path.exists(bundle):
            return False
        raise HostforensicsError(f"neither {bundle} nor its {spool.SUFFIX} file exists") from None
    except OSError as error:
        raise HostforensicsError(f"cannot open {partial}: {reason(error)}") from error
    deadline = time.monotonic() + _STOP_SECONDS
    while not (owned := locks.own(output.fd)):
        locks.request_stop(output.fd)
        # Once the spool is gone the recorder is rendering, and has a time limit of its own.
        if time.monotonic() > deadline + (0 if os.path.exists(output.spool) else _RENDER_SECONDS):
            break
        time.sleep(0.05)
    if not os.path.exists(output.spool):
        return False
    if not owned:
        console.warn(f"the recorder did not stop within {_STOP_SECONDS} s; sealing what it wrote")
    seal(output, Children(), verdict_fd=1)
    return True
