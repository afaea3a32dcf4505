"""What `collect -- COMMAND` does as a container's first process, beyond recording the command."""

import contextlib
import glob
import os
import signal

from hostforensics.bundle import locks
from hostforensics.bundle.spool import SUFFIX
from hostforensics.errors import HostforensicsError, reason
from hostforensics.recorder import console, sealing, spool_file
from hostforensics.recorder.children import Children
from hostforensics.recorder.options import EARLY_STOPS


def exit_on_early_stop() -> None:
    """Obey an order to stop that comes before the command runs. Pid 1 would otherwise ignore it.

    `hand_over` has held these signals back while this program was loading.
    """
    for number in EARLY_STOPS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: os._exit(128 + received))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])


def seal_earlier_runs(output: str, children: Children) -> None:
    """Seal each recording that was killed with its container, and print its verdict.

    This comes before the command starts, while the container's memory is free for the analysis.
    """
    if os.path.isdir(output):
        pattern = os.path.join(glob.escape(output), "hostforensics-*.zip")
    else:
        stem, ending = map(glob.escape, os.path.splitext(output))
        pattern = f"{stem}*{ending}"
    for path in sorted(glob.glob(pattern + SUFFIX)):
        try:
            _seal_if_abandoned(path.removesuffix(SUFFIX), children)
        except (HostforensicsError, OSError) as error:
            console.warn(reason(error))


def _seal_if_abandoned(bundle: str, children: Children) -> None:
    """Another replica may be recording into the same volume."""
    if spool := spool_file.find(bundle):
        with contextlib.closing(spool):
            if locks.own(spool.fd):
                console.say("an earlier run was killed together with its recorder. Its verdict:")
                sealing.seal(spool, children, verdict_fd=2)
