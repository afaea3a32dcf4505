"""systemd, the service manager. It says the same for a unit's own limit and for a full host."""

import re

from hostforensics.parsers.message import Message
from hostforensics.parsers.printout import GAP, SIZE, Printout, fill, regex
from hostforensics.parsers.programs.ci_runners import RUNNER_UNIT
from hostforensics.records.statements import Statement

_UNIT_NAME = r"(?<![\w@.:\\-])(?P<unit>[\w@.:\\-]{1,255}\.(?:service|scope))"
_UNIT = rf"(?:{_UNIT_NAME}: )?"
_NEAR = 4000


def _with_peak_and_limit(statement: Statement, match: re.Match[str]) -> None:
    near = match.string[max(match.start() - _NEAR, 0) : match.end() + _NEAR]
    # `systemctl status` names the unit in its first line only.
    if heading := regex(rf"{_UNIT_NAME} - .*\nLoaded:").search(near):
        fill(statement, heading.groupdict())
    # With OOMPolicy=continue, the kill of a child is not the unit's result.
    if match[0].endswith("oom-kill") and re.fullmatch(RUNNER_UNIT, statement.unit or ""):
        fill(statement, {"is_stopped_runner": "1"})
    unit = re.escape(statement.unit or "")
    after = match.string[match.end() : match.end() + _NEAR]
    for text, pattern in (
        (after, rf"{unit}: Consumed [^\n]{{0,120}}?, (?P<used_bytes>{SIZE}) memory peak"),
        (near, rf"(?:Mem peak:|Memory peak:|Memory: [^\n]{{0,120}}peak:) (?P<used_bytes>{SIZE})"),
        (
            near,
            rf"(?:Memory(?:Max|Limit)=|Memory: [^\n]{{0,60}}?(?<!swap\s)\b(?:max|limit): )"
            rf"(?P<limit_bytes>{SIZE})(?![%\d])",
        ),
        (near, r"MemoryMax=infinity()"),
    ):
        if found := regex(pattern).search(text):
            fill(statement, found.groupdict() or {"is_unlimited": "1"})


MESSAGES = [
    Message("echo", "OOM killer", r"killed by the OOM killer|kernel OOM killer killed", rank=2)
]
PRINTOUTS = [
    Printout(
        "systemd-oom-killed",
        "systemd",
        "oom-killed",
        [
            (
                "OOM killer",
                rf"{_UNIT_NAME}: A process of this unit has been killed by the OOM killer",
            ),
            ("OOM killer", rf"{_UNIT_NAME}: The kernel OOM killer killed some processes"),
            (
                "oom-kill",
                rf"{_UNIT}(?:Failed with result '|Result: |with result: |Result=)oom-kill",
            ),
        ],
        [
            "systemd reports that the OOM killer ended a process of {unit}.",
            "systemd reports that the OOM killer ended a process of a unit.",
        ],
        evidence=["Its peak was {used}."],
        platform="systemd",
        shown_by="systemctl show -p MemoryMax UNIT",
        complete=_with_peak_and_limit,
    ),
    Printout(
        "systemd-timeout",
        "systemd",
        "not-memory",
        [
            ("timed out. Killing", rf"{_UNIT}(?:State )?'?[\w-]+'? timed out\. Killing"),
            ("code=killed", rf"status=9/KILL{GAP}{_UNIT_NAME}: Failed with result 'timeout'"),
        ],
        [
            "systemd killed {unit} because it did not start or stop in time.",
            "systemd killed a unit because it did not start or stop in time.",
        ],
        "Make it handle SIGTERM, or lengthen the time-out with TimeoutStopSec= or"
        " TimeoutStartSec=.",
    ),
    Printout(
        "systemd-watchdog",
        "systemd",
        "not-memory",
        [("Watchdog timeout", rf"{_UNIT_NAME}: Watchdog timeout")],
        "systemd killed {unit} because it stopped answering its watchdog.",
        "Find where it hung, or lengthen WatchdogSec=. A host that thrashes can cause this too.",
        is_likely=True,
    ),
    Printout(
        "systemd-killed",
        "systemd",
        "killed",
        [
            ("code=killed", rf"{_UNIT_NAME}: [Mm]ain process exited, code=killed, status=9/KILL"),
            ("code=killed", r"\(code=killed, signal=KILL\)"),
        ],
        ["The main process of {unit} was killed with SIGKILL.", "A unit was killed with SIGKILL."],
        is_generic=True,
    ),
]
