"""earlyoom, which kills before the kernel has to. Its lines are in its `kill.c` and `main.c`."""

from hostforensics.parsers.message import PID, Message, Part, Policy, from_source, only
from hostforensics.records.text_kinds import TextKind

_FIGURES = only(r"(?:oom_score|oom_score_adj|badness) -?\d+|VmRSS \d+ MiB")


def _before_command_line(rest: str, policy: Policy) -> str:
    """The victim's command line may hold secrets, even ones that look like figures."""
    return _FIGURES(rest.partition("cmdline")[0], policy)


_VICTIM: dict[str, Part] = {"name": TextKind.PROCESS, "rest": _before_command_line}

MESSAGES = from_source("earlyoom", [
    Message(
        "earlyoom", " process ",
        rf"(?:[Ss]ending SIG(?P<signal>TERM|KILL) to|[Kk]illing) process (?P<pid>{PID})"
        r'(?: uid (?P<uid>\d{1,10}))? "(?P<name>.{0,64}?)"(?::| with signal \d*)(?P<rest>.*)',
        _VICTIM, anchors=("SIGTERM to process", "SIGKILL to process", "illing process"),
        trouble="oom-kill", may_wrap=True, rank=-1,
    ),
    Message(
        "earlyoom", "Killing process",
        rf"Killing process '(?P<name>.{{0,64}})' with signal \d+, pid: (?P<pid>{PID})(?P<rest>.*)",
        _VICTIM, trouble="oom-kill", may_wrap=True, rank=-1,
    ),
    Message(
        "earlyoom-start", "mem total:",
        r"\bmem total: +(?P<total>\d{1,12}) MiB, (?:user mem|swap) total",
    ),
    Message(
        "earlyoom-state", "mem avail:",
        r"mem avail: +(?P<available>\d{1,12}) of +(?P<total>\d{1,12}) MiB", anchors=(),
    ),
    Message("earlyoom-dry-run", "dryrun", r"dryrun, not actually sending", anchors=()),
    Message("earlyoom-escalation", "escalating", r"escalating to SIGKILL", anchors=()),
    Message(
        "earlyoom-failure", "kill failed: ",
        r"kill failed: (?P<error>Operation not permitted|No such process|Timer expired)",
        anchors=(),
    ),
    Message(
        "earlyoom-sysrq", " killer",
        r"successfully triggered kernel OOM killer|^Invoking oom killer: done", anchors=(),
    ),
])  # fmt: skip
