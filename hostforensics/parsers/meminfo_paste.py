"""/proc/meminfo as people paste it: quoted, indented, cut, run together, or several times over."""

import re
from typing import NamedTuple

from hostforensics.parsers.log import prefixes
from hostforensics.records.oom import Stamp

# A number without its unit may have been cut, so only the huge page counts may lack one.
_VALUE = re.compile(
    r"(?<![\w(])(?:([A-Z][A-Za-z0-9_]{2,24}(?:\((?:anon|file)\))?)\**:\**[ \t|]*"
    r"(\d{1,15}|\d{1,3}(?:,\d{3}){1,4})[ \t|]*[kK]i?B|(HugePages_[A-Za-z]+):[ \t|]*(\d{1,9})\b)"
)
_PER_NODE = re.compile(r"\bNode \d+ ")
_SIGNATURE = {"MemTotal", "MemFree", "MemAvailable", "Cached", "AnonPages", "Slab", "Shmem"}
_DATE_COMMAND = re.compile(r"(\d\d:\d\d:\d\d)(?: ([AP])M)? ([A-Z]{3,5}) (\d{4})$")


class Snapshot(NamedTuple):
    """One copy of the file, and the last date that stood before it."""

    values: dict[str, int]
    stamp: Stamp | None


def snapshots(lines: list[str]) -> list[Snapshot]:
    """Return each copy in the text. A key that comes again starts the next one."""
    found: list[Snapshot] = []
    stamp: Stamp | None = None
    for line in lines:
        stamp = date(line) or stamp
        if _PER_NODE.search(line):
            continue
        for key, kib, count_key, count in _VALUE.findall(line):
            key = key or count_key
            if not found or key in found[-1].values or key == "MemTotal":
                found.append(Snapshot({}, stamp))
            found[-1].values[key] = int(kib.replace(",", "")) << 10 if kib else int(count)
    return [
        each
        for each in found
        if "MemTotal" in each.values or len(_SIGNATURE & each.values.keys()) > 1
    ]


def date(line: str) -> Stamp | None:
    """Return the date of a line from `date`, or of one with a log's prefix."""
    text = prefixes.split_margin(line)[1].strip(" =-*")
    if not re.search(r"\d:\d\d:\d\d", text):
        return None
    if printed := _DATE_COMMAND.search(text):  # Bring date(1)'s order into dmesg -T's.
        hour, rest = printed[1].split(":", 1)
        hour = f"{int(hour) % 12 + 12 * (printed[2] == 'P'):02}" if printed[2] else hour
        text = f"[{text[: printed.start()]}{hour}:{rest} {printed[4]}]"
    stamp = prefixes.strip(text)[0].stamp
    return stamp if stamp.wall is not None else None
