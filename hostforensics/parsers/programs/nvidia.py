"""NVIDIA's kernel drivers. `parsers/xid.py` says what each Xid means."""

from hostforensics.parsers.message import PID, Message, from_source, only
from hostforensics.records.text_kinds import TextKind

_ADDRESS = r"(?P<pci>[0-9a-fA-F:.]+)"
# The rest of an Xid's line differs for each number, and may hold the rest of a process's name.
_XID_DETAIL = only(
    r"\b(?:MMU Fault|Graphics (?:SM \w+ )?Exception|GPU has fallen off the bus|Row Remapper"
    r"|(?:Un)?[Cc]ontained|FAULT_[A-Z_]+|ACCESS_TYPE_[A-Z_]+|Ch [0-9a-f]{8}|RST: (?:Yes|No)"
    r"|Illegal Instruction \w+|Out Of Range \w+|Misaligned Address|double bit error"
    r"|Timeout (?:after \d+s of )?waiting for RPC|GPU recovery action changed)\b"
    r"|(?:from|to) 0x\d \((?:None|(?:GPU Reset|Node Reboot) Required|Drain (?:P2P|and Reset))\)"
)

MESSAGES = from_source("kernel", [
    Message(
        "xid", "Xid (",
        rf"(?:NVRM|nvidia-nvswitch\d*): (?P<switch>S)?Xid \((?:PCI:)?{_ADDRESS}"
        r"(?P<instance>[^)]{0,40})\): (?P<number>\d{1,6}),"
        rf"(?: pid=(?:(?P<pid>{PID})|'<unknown>'),)?"
        r"(?: name=(?:<unknown>|(?P<name>[^,]{0,32})),)?(?P<detail>.*)",
        {
            "pci": TextKind.WORD, "instance": only(r"GPU-(?:I|CI):\d+"), "name": TextKind.PROCESS,
            "detail": _XID_DETAIL,
        },
        trouble="gpu-fault",
    ),
    Message(
        "gpu-uuid", "GPU at PCI", rf"NVRM: GPU at PCI:{_ADDRESS}: (?P<uuid>GPU-[0-9a-f-]+)",
        {"pci": TextKind.WORD, "uuid": TextKind.WORD},
    ),
    Message(
        "gpu-off-bus", "fallen off the bus",
        r"(?:NVRM: )?(?:GPU (?:(?P<address>(?:at )?[0-9a-fA-F:.]+) )?(?:GPU )?has )?"
        r"fallen off the bus",
        {"address": TextKind.WORD}, trouble="gpu-fault",
    ),
    Message(
        "gpu-mismatch", "API mismatch",
        rf"NVRM: API mismatch: the client(?: '(?P<name>.{{0,32}})' \(pid (?P<pid>{PID})\))?"
        r"(?:\s+(?:NVRM: )?has the version [\d.]+\d)?",
        {"name": TextKind.PROCESS},
    ),
    Message(
        "gpu-driver-oom", "NV_ERR_NO_MEMORY",
        r"NVRM: (?P<check>.{0,120})\[NV_ERR_NO_MEMORY\](?P<caller>.{0,160})",
        {
            "check": only(r"(?:Check|Assertion) failed|Out of memory "),
            "caller": only(r"\(0x[0-9a-f]{8}\)|@ [a-z_\d]+\.c:\d+"),
        },
    ),
])  # fmt: skip
