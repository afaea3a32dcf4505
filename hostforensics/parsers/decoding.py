"""The kernel's bytes as text."""

import re

_OCTAL = re.compile(rb"\\([0-3][0-7]{2})")


def decode(raw: bytes) -> str:
    """Return UTF-8 as it is, and any other byte as a visible `\\xNN`."""
    return raw.decode("utf-8", "backslashreplace")


def unescape_octal(raw: bytes) -> bytes:
    """Undo the `\\040` escapes of mountinfo and /proc/swaps."""
    return _OCTAL.sub(lambda match: bytes([int(match[1], 8)]), raw)
