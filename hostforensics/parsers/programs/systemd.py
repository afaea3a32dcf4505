"""systemd, the service manager."""

from hostforensics.parsers.message import Message

MESSAGES = [
    Message("echo", "OOM killer", r"killed by the OOM killer|kernel OOM killer killed", rank=2)
]
