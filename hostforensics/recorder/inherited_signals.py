"""The signal mask and the ignored signals that our caller gave us, and that the job is to get."""

import os
import re
import signal

from hostforensics.collectors.source import Source
from hostforensics.parsers.procfs import pid_cgroup, pid_status

# Python ignores these before any code of ours runs, and does not keep what they were.
_IGNORED_BY_PYTHON = frozenset({signal.SIGPIPE, signal.SIGXFSZ})
# These ignore both for themselves, and give their children the defaults.
_RESTORING = re.compile(r"(?:python|pypy|node|bun|deno)[\w.-]*")
# Many more do that with SIGPIPE, such as sshd and all Rust programs. These never do.
_PASSING_ON = re.compile(
    r"(?:ba|da|a|z|k|mk)?sh|busybox|g?make|timeout|time|xargs|flock|unshare|nsenter|setsid|su"
    r"|runuser|perl[\d.]*|php[\d.]*|Runner\.Worker"
)


def ignored_now() -> set[signal.Signals]:
    """Return the signals that this process ignores."""
    return {n for n in signal.valid_signals() if signal.getsignal(n) == signal.SIG_IGN}


class InheritedSignals:
    """Make it before the recorder changes its own."""

    def __init__(self) -> None:
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
        self.ignored = (ignored_now() - _IGNORED_BY_PYTHON) | _left_ignored_by_parent()

    def restore(self) -> None:
        """Put them back, in the process that is about to become the job."""
        for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
            signal.signal(number, signal.SIG_IGN if number in self.ignored else signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)


def _left_ignored_by_parent() -> frozenset[int]:
    """Return which of the two were ignored at our start, as far as our parent shows."""
    source, folder = Source(), f"/proc/{os.getppid()}"
    raw = source.read(f"{folder}/status") or b""
    if not (source.is_native and (status := pid_status.parse(raw))):
        return frozenset()
    ignored = frozenset(pid_status.signals(raw, b"SigIgn") & _IGNORED_BY_PYTHON)
    # A script's process is named after the script.
    program = os.path.basename(source.link(f"{folder}/exe") or status.name).split(" ")[0]
    if program == "systemd":
        # systemd also adopts orphans, which it did not start.
        started = os.environ.get("SYSTEMD_EXEC_PID", str(os.getpid())) == str(os.getpid())
        is_service = started and "INVOCATION_ID" in os.environ
        return ignored if is_service and _unit_ignores_sigpipe(source) else frozenset()
    is_passed_on = _PASSING_ON.fullmatch(program) or signal.SIGXFSZ in ignored
    return ignored if is_passed_on and not _RESTORING.fullmatch(program) else frozenset()


def _unit_ignores_sigpipe(source: Source) -> bool:
    """Return our unit's IgnoreSIGPIPE, or its default where systemd does not tell."""
    import subprocess

    path = pid_cgroup.path(source.read("/proc/self/cgroup"), b"name=systemd") or ""
    units = re.findall(r"[^/]+\.service", path)
    manager = "--user" if len(units) > 1 else "--system"
    ask = ["systemctl", manager, "show", "--property=IgnoreSIGPIPE", "--", *units[-1:]]
    try:
        told = subprocess.run(ask, stdin=subprocess.DEVNULL, capture_output=True, timeout=2)
    except (OSError, subprocess.TimeoutExpired):
        return True
    return told.stdout != b"IgnoreSIGPIPE=no\n"
