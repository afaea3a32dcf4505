"""What `collect -- COMMAND` does as a container's first process, beyond recording the command."""

import contextlib
import os
import re
import signal
import zipfile

from hostforensics.bundle import locks, reading
from hostforensics.bundle.spool import SUFFIX
from hostforensics.errors import HostforensicsError, reason
from hostforensics.recorder import bundle_path, console, sealing, spool_file
from hostforensics.recorder.children import Children
from hostforensics.recorder.options import EARLY_STOPS, Options
from hostforensics.records.session import Host

# This counts the run that is about to begin.
_MOST_BUNDLES = 10
_LONGEST_LINE_BYTES = 1 << 20


def exit_on_early_stop() -> None:
    """Obey an order to stop that comes before the command runs. Pid 1 would otherwise ignore it.

    `hand_over` has held these signals back while this program was loading.
    """
    for number in EARLY_STOPS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: os._exit(128 + received))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])


def clear_up_earlier_runs(options: Options, children: Children) -> None:
    """Seal each recording that was killed with its container, and remove the oldest ones.

    This comes before the command starts, while the container's memory is free for the analysis.
    """
    for path in _earlier_runs(options):
        try:
            if path.endswith(SUFFIX):
                _seal_if_abandoned(path.removesuffix(SUFFIX), children)
        except (HostforensicsError, OSError) as error:
            console.warn(reason(error))
    # A crash loop would otherwise fill the volume.
    ended = [path for path in _earlier_runs(options) if _may_be_removed(path)]
    for path in ended[: -(_MOST_BUNDLES - 1)]:
        with contextlib.suppress(OSError):
            os.unlink(path)
            console.say(f"removed {path}, since only the newest {_MOST_BUNDLES} runs are kept")


def _earlier_runs(options: Options) -> list[str]:
    """Return the bundles and spools that have a name which this run could get, oldest first."""
    folder, pattern = bundle_path.names(options)
    times = {}
    with contextlib.suppress(OSError):
        for entry in os.scandir(folder or "."):
            if re.fullmatch(pattern, entry.name.removesuffix(SUFFIX)):
                with contextlib.suppress(OSError):  # Another replica may have removed it.
                    times[os.path.join(folder, entry.name)] = entry.stat().st_mtime_ns
    return sorted(times, key=lambda path: (times[path], len(path), path))


def _may_be_removed(path: str) -> bool:
    """A bundle that somebody named, or that anything but an entry point wrote, may not."""
    try:
        with open(path, "rb") as file:
            if path.endswith(SUFFIX):
                return not locks.is_owned(file.fileno())  # It is beyond sealing.
            with zipfile.ZipFile(file) as bundle, bundle.open("events.jsonl") as events:
                first = reading.decode(events.readline(_LONGEST_LINE_BYTES), path)
    except Exception:  # A stranger's zip can fail in many ways, and none may stop the job.
        return False
    return isinstance(first, Host) and first.is_rotated


def _seal_if_abandoned(bundle: str, children: Children) -> None:
    """Another replica may be recording into the same volume."""
    if spool := spool_file.find(bundle):
        with contextlib.closing(spool):
            if locks.own(spool.fd):
                console.say("an earlier run was killed together with its recorder. Its verdict:")
                sealing.seal(spool, children, verdict_fd=2)
