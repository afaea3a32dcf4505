"""What NVIDIA's Xid numbers mean, where each points, and what has to be done at once."""

import re
from typing import Literal, NamedTuple

Blame = Literal["program", "hardware", "driver", "secondary", "unknown"]
Action = Literal["none", "restart-program", "reset-later", "reset", "reboot", "unknown"]


class Meaning(NamedTuple):
    """What an Xid means.

    `points_at` is the usual cause, not a proof. `action` is the catalogue's immediate action.
    """

    text: str
    points_at: Blame
    action: Action


# For 45, 48 and 74 the catalogue gives a procedure. That of 45 never asks for a reset; the other
# two can, so they count as needing one.
_MEANINGS = {
    13: Meaning("graphics engine exception", "program", "restart-program"),
    31: Meaning("a GPU page fault, usually an illegal address", "program", "restart-program"),
    43: Meaning("the GPU stopped a channel after a fault in its work", "program", "none"),
    45: Meaning("work was cleaned up after a kill or an earlier error", "secondary", "none"),
    48: Meaning("a double-bit ECC error", "hardware", "reset"),
    62: Meaning("an internal microcontroller halted", "hardware", "reset"),
    63: Meaning("a faulty memory page or row was retired", "hardware", "none"),
    64: Meaning("a faulty memory page or row could not be retired", "hardware", "reset"),
    74: Meaning("an NVLink error", "hardware", "reset"),
    79: Meaning("the GPU has fallen off the bus", "hardware", "reboot"),
    92: Meaning("a high rate of single-bit ECC errors", "hardware", "none"),
    94: Meaning("a memory error, contained to one program", "hardware", "restart-program"),
    95: Meaning("a memory error that could not be contained", "hardware", "reset"),
    119: Meaning("the GPU's firmware (GSP) did not answer", "driver", "reset"),
    120: Meaning("an error in the GPU's firmware (GSP)", "driver", "reset"),
    140: Meaning("an ECC error that was not recovered", "hardware", "reset"),
    154: Meaning(
        "the driver names the recovery action that an earlier error needs", "secondary", "unknown"
    ),
}
# Xids of which only the action is known here.
_ACTIONS: dict[Action, tuple[int, ...]] = {
    "none": (14, 37, 38, 44, 66, 67, 106, 107, 137, 141, 157),
    "restart-program": (
        8, 11, 25, 32, 39, 40, 41, 60, 68, 69, 70, 71, 72, 75, 76, 77, 80, 82, 83, 84, 85, 86, 88,
        89, *range(96, 106),
    ),
    "reset": (46, 109, 110, 136, 143, 156, 158),
}  # fmt: skip
# A recording keeps only some phrases of the line, so this asks for no more than one of them.
_RECOVERY = re.compile(r"\bto 0x(\d) \(")
_RECOVERIES: dict[str, Action] = {"0": "none", "1": "reset", "2": "reboot", "4": "reset-later"}


def meaning(number: int, line: str = "") -> Meaning:
    """Return what an Xid means. The action of Xid 154 is in its line."""
    if number == 154 and (recovery := _RECOVERY.search(line)):
        return _MEANINGS[number]._replace(action=_RECOVERIES.get(recovery[1], "unknown"))
    if number in _MEANINGS:
        return _MEANINGS[number]
    action: Action = next((each for each in _ACTIONS if number in _ACTIONS[each]), "unknown")
    return Meaning("an error that NVIDIA's Xid catalogue explains", "unknown", action)


def may_need_reset(kind: str, fields: dict[str, str], line: str = "") -> bool:
    """Say whether a recognised log line is a GPU fault that an attached monitor would prolong."""
    if kind != "xid":
        return kind == "gpu-off-bus"
    # An NVSwitch numbers its errors in another way.
    if "switch" in fields:
        return True
    return meaning(int(fields["number"]), line).action in ("reset", "reboot", "unknown")
