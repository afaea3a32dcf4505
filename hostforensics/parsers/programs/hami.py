"""HAMi, which gives a container a share of a GPU and refuses what goes beyond it."""

from hostforensics.parsers.message import Message
from hostforensics.parsers.printout import COUNT, Printout
from hostforensics.records.text_kinds import TextKind

# The line is an event of the GPU, with a time and a count, as well as a failure.
MESSAGES = [
    Message(
        "vgpu-oom",
        "HAMI-core ERROR",
        r"HAMI-core ERROR(?P<origin>.{0,120}?) ?Device (?P<device>\d+) "
        r"OOM (?P<wanted>\d{1,18}) / (?P<limit>\d{1,18})",
        {"origin": TextKind.FREE},
    ),
]
PRINTOUTS = [
    Printout(
        "vgpu-oom",
        "hami",
        "gpu",
        [
            (
                "HAMI-core ERROR",
                rf"Device \d+ OOM (?P<wanted_bytes>{COUNT}) / (?P<limit_bytes>{COUNT})",
            )
        ],
        "A container hit its HAMi vGPU quota; the device itself may have had room.",
        "Raise the container's nvidia.com/gpumem, or make it use less.",
        evidence=["It wanted {wanted} of a quota of {limit}."],
    ),
]
