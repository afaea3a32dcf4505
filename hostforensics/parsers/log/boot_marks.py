"""The lines with which a boot begins, and those of an orderly shutdown. Neither is ever stored."""

import re
from collections.abc import Iterable

from hostforensics.records.oom import Line

BANNER = re.compile(rb"kernel: +(?:\[ *0\.0+\] )?Linux version \d")
# A user's service manager logs much the same at each logout, but has none of these targets.
_SHUTDOWN = {
    "systemd": r"Stopped target (?:\S+ - )?(?:Multi-User System|Local File Systems)"
    r"|(?:Reached target|Starting|Finished) (?:\S+ - )?(?:System )?(?:Reboot|Power.Off|Halt)\.+$"
    r"|^Shutting down\.",
    "systemd-shutdown": "",
    "systemd-logind": r"System is (?:rebooting|powering down|halting|shutting down)",
    "shutdown": r"shutting down for system",
    "init": r"Switching to runlevel: [06]",
}
# A logger says this at a restart of its own too, so it counts only as the last line.
_LOGGER_STOPS = re.compile(r"^Journal stopped|exiting on signal 15|syslogd exiting")


def ends_in_shutdown(last_lines: list[Line]) -> bool:
    """Say whether the last lines of a boot show that it was being shut down."""
    # An initramfs stops its targets too, before it hands over to the real system.
    switched = [n for n, each in enumerate(last_lines) if each.text.startswith("Switching root")]
    lines = last_lines[max(switched, default=0) :]
    return any(_LOGGER_STOPS.search(each.text) for each in lines[-1:]) or _has_shutdown(lines)


def _has_shutdown(lines: Iterable[Line]) -> bool:
    patterns = ((_SHUTDOWN.get(each.stamp.source or ""), each.text) for each in lines)
    return any(pattern is not None and re.search(pattern, text) for pattern, text in patterns)
