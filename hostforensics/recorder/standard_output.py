"""`collect -o -`: the bundle is made in a temporary folder, and then sent to standard output."""

import os
import shutil
import tempfile

from hostforensics.errors import HostforensicsError, reason
from hostforensics.recorder import console, spool_file
from hostforensics.recorder.sealing import Sealed
from hostforensics.util.units import size

PATH = "-"


def temporary_bundle() -> str:
    """Return where to record meanwhile, and say so, in case the recorder is killed."""
    path = os.path.join(tempfile.mkdtemp(prefix="hostforensics-"), "bundle.zip")
    console.say(f"recording into {path}, until it goes to standard output")
    return path


def send(sealed: Sealed) -> None:
    """Write a sealed bundle to standard output. It is removed only once all of it has gone out."""
    try:
        spool_file.copy(sealed.fd, 1)
    except OSError as error:
        raise HostforensicsError(
            f"cannot write to standard output: {reason(error)}. The bundle is kept in {sealed.path}"
        ) from error
    shutil.rmtree(os.path.dirname(sealed.path), ignore_errors=True)
    console.say(f"wrote {size(os.fstat(sealed.fd).st_size)} to standard output")
