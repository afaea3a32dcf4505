"""What `--why` could not measure, why, and what would allow it."""

import os
from typing import Literal

from hostforensics.recorder.why import preloaded
from hostforensics.records.base import Missing

Tool = Literal["memray", "jcmd", "py-spy"]
Gap = tuple[str, str, str]

WHAT = "the code that allocated"
_RESTART = "Start it under `hostforensics collect --why -- COMMAND`."
_ATTACHED = "its profiler has to start with it, and --pid attaches later"
UNREADABLE: Gap = WHAT, "the process is another user's", "Run collect as that user, or as root."
NO_ROOM: Gap = (
    f"{WHAT}, near the limit",
    "the recorder's cgroup had too little room for the profiler's tool",
    "Run collect outside the job's limit.",
)
_FAILED: dict[Tool, tuple[str, str]] = {
    "memray": (
        "the Python code that allocated",
        "See whether `memray run` works in the job's Python.",
    ),
    "jcmd": (
        "the JVM's classes",
        "It takes a JDK's jcmd in PATH, run by the JVM's user or by root, and a JVM with its"
        " counters and without -XX:+DisableAttachMechanism or -Xrs.",
    ),
    "py-spy": (
        "the Python code that ran during fast growth",
        "It takes `pip install py-spy`, and for --pid root or CAP_SYS_PTRACE where Yama or a"
        " container restricts ptrace.",
    ),
}


def failed(tool: Tool, why: str) -> Gap:
    """Return the gap that a tool's failure leaves."""
    return _FAILED[tool][0], why, _FAILED[tool][1]


def unfinished(t: float) -> Missing:
    """Return the note that the last tables took too long."""
    return Missing(t, f"{WHAT}, at the very end", "its last tables were not ready in time")


def node_without_preload(is_attached: bool) -> Gap:
    """Return the gap that a Node process without the preload leaves."""
    what = "the JavaScript code that allocated"
    if is_attached:
        return what, _ATTACHED, _RESTART
    why = "Node started without the preload, or could not use it"
    return what, why, "A script has to add to NODE_OPTIONS, and not replace it."


def without_memray(folder: str | None) -> Gap:
    """Return the gap that a Python without memray leaves. Only a command has a `folder`."""
    what = "the Python code behind slow growth"
    if not folder:
        return what, _ATTACHED, f"{_RESTART} Its Python needs `pip install memray`."
    if python := next((each for each in preloaded.pythons(folder) if each.lacks_memray), None):
        line = f"{os.path.basename(python.executable)} -m pip install memray"
        return what, "the job's Python has no memray", f"Install it there: `{line}`."
    if error := next((each.error for each in preloaded.pythons(folder) if each.error), None):
        return what, f"memray did not start, with a {error}", _FAILED["memray"][1]
    return (
        what,
        "memray did not start: Python ignored PYTHONPATH, or its capture could not be written",
        "Leave out -I, -E and -S. A script has to add to PYTHONPATH, and not replace it.",
    )
