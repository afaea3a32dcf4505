"""/proc/meminfo. A line that does not fit is skipped, never the file."""

import re

from hostforensics.parsers.counters import UNLIMITED

_LINE = re.compile(rb"^([A-Za-z][\w()]*): *(\d{1,18})( kB)? *$", re.MULTILINE)


def parse(raw: bytes | None) -> dict[str, int]:
    """Return every key in bytes, or as a plain count where it has no unit."""
    return {key.decode(): _value(value, unit) for key, value, unit in _LINE.findall(raw or b"")}


def one(raw: bytes | None, key: str) -> int | None:
    """Return one key, cheaply enough to be read between polls."""
    text = b"\n" + (raw or b"")
    match = _LINE.match(text, text.find(b"\n%b:" % key.encode()) + 1)
    return _value(match[2], match[3]) if match else None


def _value(digits: bytes, unit: bytes) -> int:
    return min(int(digits) << 10 if unit else int(digits), UNLIMITED)
