"""Sizes, durations and counts, as people write and read them."""

import math
import re

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB

_SECONDS = {"": 1.0, "ms": 0.001, "s": 1.0, "m": 60.0, "h": 3600.0, "d": 86400.0}
_DURATION = re.compile(r"(\d{1,9}(?:\.\d*)?|\.\d+) ?(ms|s|m|h|d|)")


def parse_duration(text: str, allows_zero: bool = False) -> float:
    """Return the seconds in `0.5`, `500ms` or `10m`. Raises ValueError."""
    match = _DURATION.fullmatch(text.strip())
    if not match or not (float(match[1]) or allows_zero):
        raise ValueError(f"{text!r} is not a duration above zero, such as 0.5, 500ms, 10m or 2h")
    return float(match[1]) * _SECONDS[match[2]]


def parse_size(text: str) -> int:
    """Return the bytes in `512M` or `8GiB`. Units are binary. Raises ValueError."""
    match = re.fullmatch(r"(\d{1,18}(?:\.\d*)?) ?(?:([KMGT])i?)?B?", text.strip(), re.IGNORECASE)
    if not match:
        raise ValueError(f"{text!r} is not a size, such as 512M or 8GiB")
    return int(float(match[1]) * 1024 ** " KMGT".index((match[2] or " ").upper()))


def size(count: float | None) -> str:
    """Return bytes in binary units, to about three digits."""
    if count is None:
        return "unknown"
    value = float(count)
    for unit in ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"):
        if abs(value) < 1023.5 or unit == "EiB":
            break
        value /= 1024
    decimals = 0 if unit == "B" or abs(value) >= (100 if unit in ("GiB", "TiB") else 10) else 1
    return f"{value:.{decimals}f} {unit}"


def two_digits(count: float, up: bool) -> int:
    """Return a size rounded to two digits of MiB, or of GiB from 10 GiB on."""
    unit = GIB if count >= 10 * GIB else MIB
    step = unit * 10 ** max(int(math.log10(max(count / unit, 1))) - 1, 0)
    return int((math.ceil if up else math.floor)(count / step) * step)


def duration(seconds: float) -> str:
    """Return a span of time in the largest unit that keeps it readable."""
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f}".removesuffix(".0") + f" {unit}"
    return f"{seconds:.1f}".removesuffix(".0") + " s"


def elapsed(seconds: float) -> str:
    """Return a moment of a recording, finely enough to tell its polls apart."""
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(int(seconds), 60)
    return (f"{minutes // 60} h " if minutes >= 60 else "") + f"{minutes % 60} min {rest} s"


def percent(part: float, whole: float) -> str:
    """Return a share, with a decimal only where it is small."""
    share = 100 * part / whole if whole else 0
    return f"{share:.0f}%" if abs(share) >= 10 else f"{share:.1f}%"


def plural(count: int, noun: str) -> str:
    """Return `1 process` or `3 processes`."""
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"
