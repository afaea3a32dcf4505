"""/proc/PID/mountinfo."""

import os
import re
from typing import NamedTuple

from hostforensics.parsers.decoding import unescape_octal

_LINE = re.compile(
    rb"^(\d+) \d+ (\d{1,4}):(\d{1,7}) ([^ \n]+) ([^ \n]+) [^\n]*? - ([^ \n]+) [^ \n]* ([^ \n]*)",
    re.MULTILINE,
)


class Mount(NamedTuple):
    """A mount. `root` is the folder of the file system that appears at `point`."""

    id: int
    device: int
    root: str
    point: str
    fstype: str
    options: list[str]


def mounts(raw: bytes) -> list[Mount]:
    """Return the mounts, with paths that can be opened again whatever their bytes."""
    return [
        Mount(
            int(number),
            os.makedev(int(major), int(minor)),
            os.fsdecode(unescape_octal(root)),
            os.fsdecode(unescape_octal(point)),
            os.fsdecode(fstype),
            os.fsdecode(options).split(","),
        )
        for number, major, minor, root, point, fstype, options in _LINE.findall(raw)
    ]
