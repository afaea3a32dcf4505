"""/proc/meminfo. A line that does not fit is skipped, never the file."""

import re

from hostforensics.parsers.counters import UNLIMITED

_LINE = re.compile(rb"^([A-Za-z][\w()]*): *(\d{1,18})( kB)? *$", re.MULTILINE)


def parse(raw: bytes | None) -> dict[str, int]:
    """Return every key in bytes, or as a plain count where it has no unit."""
    return {
        key.decode(): min(int(value) << 10 if unit else int(value), UNLIMITED)
        for key, value, unit in _LINE.findall(raw or b"")
    }


def one(raw: bytes | None, key: str) -> int | None:
    """Return one key, cheaply enough to be read between polls."""
    _, _, rest = (b"\n" + (raw or b"")).partition(b"\n%b:" % key.encode())
    return parse(b"key:" + rest.partition(b"\n")[0]).get("key")
