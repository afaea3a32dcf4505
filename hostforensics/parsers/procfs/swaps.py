"""/proc/swaps and zram's mm_stat."""

import re

from hostforensics.parsers.decoding import decode, unescape_octal
from hostforensics.records.poll import Compressed, SwapDevice

_AREA = re.compile(rb"^(\S+)[ \t]+\w+[ \t]+(\d{1,15})[ \t]+(\d{1,15})[ \t]", re.MULTILINE)
_MM_STAT = re.compile(rb"\s*(\d{1,18})\s+\d+\s+(\d{1,18})")


def swaps(raw: bytes) -> list[SwapDevice]:
    """Return the swap areas, named by their paths."""
    return [
        SwapDevice(decode(unescape_octal(path)), int(size) << 10, int(used) << 10)
        for path, size, used in _AREA.findall(raw)
    ]


def zram(name: str, mm_stat: bytes) -> Compressed | None:
    """Return what a zram device stores, and the RAM that it takes for that."""
    match = _MM_STAT.match(mm_stat)
    return Compressed(name, int(match[1]), int(match[2])) if match else None
