"""The tables of `nvidia-smi`."""

import re
from collections.abc import Iterator

from hostforensics.parsers.printout import Table, regex
from hostforensics.parsers.programs.procps import program_name
from hostforensics.records.statements import GpuMemory, GpuUser

# The table's left edge is taken for a quote's mark and dropped, unless a date stands before it.
_EDGE = r"^(?:\|\x20*)?"
# The first line of a device has its index and its bus address, and the second its memory.
_DEVICE = (
    rf"(?:{_EDGE}(?P<index>\d{{1,2}}) [^|\n]{{1,80}}\| ?[0-9A-F]{{4,8}}:.*\n)?{_EDGE}"
    r"[^|\n]{0,80}\| ?(?P<used>\d{1,7})MiB / (?P<total>\d{1,7})MiB \|(?: (?P<busy>\d{1,3})%| N/A)"
)
# From 100000 MiB on, a process's size is cut to its first five digits and three dots.
_PROCESS = (
    _EDGE + r"(\d{1,2}) (?:\S+ \S+ )?(\d{1,8}) (?:C|G|C\+G|M\+C) (\S.{0,200}?) "
    r"(?:(\d{1,7})MiB|(\d{5})\.\.\.) ?\|"
)


def _tables(text: str) -> Iterator[GpuMemory | GpuUser]:
    for count, row in enumerate(regex(_DEVICE).finditer(text)):
        busy = int(row["busy"]) if row["busy"] else None
        if total := int(row["total"]) << 20:
            yield GpuMemory(int(row["index"] or count), int(row["used"]) << 20, total, busy)
    for device, pid, command, mib, cut in regex(_PROCESS).findall(text):
        # A long path is cut at its start, which may be in the middle of a login name.
        name = program_name(re.sub(r"^\.\.\.[^/]*/", "/", command))
        yield GpuUser(int(device), int(pid), name, int(mib or cut + "0") << 20)


TABLES = [Table(["MiB |"], _tables)]
