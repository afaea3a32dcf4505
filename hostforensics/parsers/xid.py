"""What NVIDIA's Xid numbers mean, and where each points."""

from typing import Literal, NamedTuple

Blame = Literal["program", "hardware", "driver", "secondary", "unknown"]


class Meaning(NamedTuple):
    """`points_at` is the usual cause, not a proof."""

    text: str
    points_at: Blame


_MEANINGS = {
    13: Meaning("graphics engine exception", "program"),
    31: Meaning("a GPU page fault, usually an illegal address", "program"),
    43: Meaning("the GPU stopped a channel after a fault in its work", "program"),
    45: Meaning("work was cleaned up after a kill or an earlier error", "secondary"),
    48: Meaning("a double-bit ECC error", "hardware"),
    62: Meaning("an internal microcontroller halted", "hardware"),
    63: Meaning("a faulty memory page or row was retired", "hardware"),
    64: Meaning("a faulty memory page or row could not be retired", "hardware"),
    74: Meaning("an NVLink error", "hardware"),
    79: Meaning("the GPU has fallen off the bus", "hardware"),
    92: Meaning("a high rate of single-bit ECC errors", "hardware"),
    94: Meaning("a memory error, contained to one program", "hardware"),
    95: Meaning("a memory error that could not be contained", "hardware"),
    119: Meaning("the GPU's firmware (GSP) did not answer", "driver"),
    120: Meaning("an error in the GPU's firmware (GSP)", "driver"),
    140: Meaning("an ECC error that was not recovered", "hardware"),
    154: Meaning("the driver names the recovery action that an earlier error needs", "secondary"),
}


def meaning(number: int) -> Meaning:
    """Return what an Xid means."""
    return _MEANINGS.get(
        number, Meaning("an error that NVIDIA's Xid catalogue explains", "unknown")
    )


def may_need_reset(kind: str, fields: dict[str, str]) -> bool:
    """Say whether a recognised log line is a GPU fault that an attached monitor would prolong."""
    if kind != "xid":
        return kind == "gpu-off-bus"
    number = int(fields["number"])
    return number != 45 and meaning(number).points_at != "program"
