"""Ending by a signal. A shell stops a loop after Ctrl-C only if its command died of SIGINT."""

import contextlib
import os
import signal
from typing import NoReturn


def die_of(number: int) -> NoReturn:
    """End this process by a signal. Pid 1 cannot, and exits with the status that a shell shows."""
    # The C library keeps two real-time signals for itself, and refuses them here.
    with contextlib.suppress(OSError):
        if number != signal.SIGKILL:
            signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
        signal.raise_signal(number)
    os._exit(128 + number)
