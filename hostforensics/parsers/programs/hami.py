"""HAMi, which gives a container a share of a GPU and refuses what goes beyond it."""

from hostforensics.parsers.message import Message
from hostforensics.records.text import TextKind

MESSAGES = [
    Message(
        "vgpu-oom", "HAMI-core ERROR",
        r"HAMI-core ERROR(?P<origin>.{0,120}?) ?Device (?P<device>\d+) "
        r"OOM (?P<wanted>\d{1,18}) / (?P<limit>\d{1,18})",
        {"origin": TextKind.FREE},
    ),
]  # fmt: skip
