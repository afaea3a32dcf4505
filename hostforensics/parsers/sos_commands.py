"""The output of `ps` and `df`, as an sos report keeps it. Arguments go no further than here."""

import re
from typing import NamedTuple

from hostforensics.parsers.decoding import decode
from hostforensics.parsers.message import NAME_BYTES

_DF_ROW = re.compile(r"^\S+\s+(\d{1,15})\s+(\d{1,15})\s+\d+\s+\S+\s+(/.*)$", re.MULTILINE)


class Listed(NamedTuple):
    """A row of `ps alx` or `ps aux`. The name is a guess from the command line."""

    name: str
    rss_bytes: int
    ppid: int | None
    uid: int | None


def _rows(raw: bytes, last: str) -> list[dict[str, str]]:
    """Return the rows of a table by its header. Only the last column may hold spaces."""
    head, *lines = decode(raw).splitlines() or [""]
    columns = head.split()
    if columns[-1:] != [last] or "PID" not in columns:
        return []
    rows = [dict(zip(columns, line.split(None, len(columns) - 1), strict=False)) for line in lines]
    return [row for row in rows if last in row and _number(row["PID"])]


def _number(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch(r"[0-9]{1,15}", text) else None


def processes(raw: bytes) -> dict[int, Listed]:
    """Return the processes that have memory, by pid."""
    return {
        int(row["PID"]): Listed(
            row["COMMAND"].split()[0].rpartition("/")[2].strip("-:")[:NAME_BYTES],
            kib << 10,
            _number(row.get("PPID")),
            _number(row.get("UID")),
        )
        for row in _rows(raw, "COMMAND")
        if (kib := _number(row.get("RSS")))
    }


def names(raw: bytes) -> dict[int, str]:
    """Return the kernel's name for each pid, from `ps axo ...,comm,cgroup`."""
    rows = _rows(raw.replace(b" CGROUP\n", b"\n", 1), "COMMAND")
    return {int(row["PID"]): row["COMMAND"][:NAME_BYTES].strip() for row in rows}


def df(raw: bytes) -> dict[str, tuple[int, int]]:
    """Return the used bytes and the size of each mount point."""
    return {
        point: (int(used) << 10, int(size) << 10)
        for size, used, point in _DF_ROW.findall(decode(raw))
    }
