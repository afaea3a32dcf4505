"""How the job's standard output and standard error are read, by what they lead to."""

import dataclasses
import fcntl
import os
import stat

from hostforensics.errors import reason
from hostforensics.recorder.job_output import tail
from hostforensics.recorder.job_output.relay import Relay, has_lost_its_reader
from hostforensics.recorder.job_output.terminal_relay import TerminalRelay


@dataclasses.dataclass
class Outputs:
    """`job_fds` are the job's in place of ours. `unread` says why an output cannot be read."""

    job_fds: dict[int, int] = dataclasses.field(default_factory=dict)
    relays: list[Relay] = dataclasses.field(default_factory=list)
    files: list[tail.Tail] = dataclasses.field(default_factory=list)
    unread: str | None = None


def of_job() -> Outputs:
    """Put a relay only where the job's own write could fail in no other way than through it."""
    found = Outputs()
    usable = {fd: os.fstat(fd) for fd in (1, 2) if _is_writable(fd)}
    # One relay for both keeps their order.
    is_one_file = len(usable) == 2 and os.path.samestat(usable[1], usable[2])
    for fds in [[1, 2]] if is_one_file else [[fd] for fd in usable]:
        fd, file = fds[0], usable[fds[0]]
        is_stream = stat.S_ISFIFO(file.st_mode) or stat.S_ISSOCK(file.st_mode)
        try:
            if stat.S_ISREG(file.st_mode):
                found.files.append(tail.of_descriptor(fd))
            elif has_lost_its_reader(fd):
                found.unread = "nothing was reading it"
            elif is_stream or os.isatty(fd) or file.st_rdev == os.stat(os.devnull).st_rdev:
                found.relays.append(relay := TerminalRelay(fd) if os.isatty(fd) else Relay(fd))
                found.job_fds |= dict.fromkeys(fds, relay.job_fd)
            else:
                found.unread = "it went to a device"
        except OSError as error:
            found.unread = f"it could not be opened for reading: {reason(error)}"
    return found


def _is_writable(fd: int) -> bool:
    """One that the caller had closed is our own stand-in, which the job does not inherit."""
    return os.get_inheritable(fd) and fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
