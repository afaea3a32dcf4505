"""sysstat's samples of memory: the tables of `sar -r`, `-S` and `-q MEM`, and `sadf -j`.

Columns go by their names, which differ between versions. A paste may be cut anywhere, so each
object of the JSON is read by itself.
"""

import bisect
import collections
import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from typing import Literal

from hostforensics.parsers.log import dates
from hostforensics.parsers.printout import size_in
from hostforensics.records.history import SarSample

TABLE_ANCHOR, JSON_ANCHOR = b"kbmemfree", b'"memfree"'
# A row of such a table, which has no anchor of its own.
ROW = rb"(?m:^\d\d:\d\d:\d\d(?: [AP]M)?(?: +\d+){2} +\d)"
_DAY = 86400
# By the name in the JSON. A table has `kb` before it.
_MEMINFO = {
    "memfree": "MemFree", "avail": "MemAvailable", "buffers": "Buffers", "cached": "Cached",
    "commit": "Committed_AS", "anonpg": "AnonPages", "slab": "Slab", "kstack": "KernelStack",
    "pgtbl": "PageTables", "shmem": "Shmem", "shared": "Shmem", "swpfree": "SwapFree",
}  # fmt: skip
_SIZES = {*_MEMINFO, "memused", "swpused"}
_USED, _STALLED = "%memused", "%smem"
_PERCENTS = {"memused-percent": _USED, "some_avg": _STALLED}
_HEAD = re.compile(r"(?<!\S)(?:kbmemfree|kbswpfree|%smem-10)\s.*")
_CELL = re.compile(r"[0-9]{1,15}(?:[.,][0-9]{1,2})?[kMGTP%]?")
_TIME = re.compile(
    r"(?<!\d)([012]?\d)\D([0-5]\d)\D([0-5]\d)[^\s\dAP]?\s*(?:([AP])M)?\s*$", re.ASCII
)
_BANNER = re.compile(r"Linux \S+ \(.*\)\s+(\d{1,4})([-/.])(\d\d?)[-/.](\d{1,4})\b", re.ASCII)
_JSON_TIME = re.compile(r"(\d{4})-(\d\d)-(\d\d) (\d\d:\d\d:\d\d)", re.ASCII)
_OBJECT_CHARACTERS = 4000
_OBJECT = re.compile(
    rf'"(timestamp|memory|psi-mem|boot)":\s*(\{{[^{{}}]{{0,{_OBJECT_CHARACTERS}}}\}})'
)
Clock = Literal["utc", "local", "undated"]


class SarReader:
    """Takes a text in parts, and joins what its tables say of each moment."""

    def __init__(self) -> None:
        self._rows: dict[float, dict[str, float]] = collections.defaultdict(dict)
        self._restarts: list[float] = []
        self._clock: Clock = "utc"
        self._json_time: float | None = None
        self._unread = ""
        self._columns: list[str] = []
        self._midnight: float | None = None
        self._unknown_days: dict[str, float] = {}
        # The time of the last row of each kind of table, since the last line with a date.
        self._latest: dict[str, float] = {}

    @property
    def is_in_table(self) -> bool:
        """Whether the next part may go on with a table that this one began."""
        return bool(self._columns)

    def add_json(self, text: str) -> None:
        """Read the output of `sadf -j`, or a part of it."""
        text, done = self._unread + text, 0
        for found in _OBJECT.finditer(text):
            done = found.end()
            with contextlib.suppress(ValueError, RecursionError):
                self._add_object(found[1], json.loads(found[2]))
        self._unread = text[done:][-2 * _OBJECT_CHARACTERS :]

    def _add_object(self, name: str, fields: dict[str, object]) -> None:
        if name in ("timestamp", "boot"):
            when = _JSON_TIME.fullmatch(f"{fields.get('date')} {fields.get('time')}")
            t = when and dates.unix_seconds(when[1], int(when[2]), when[3], when[4])
            self._restarts += [t] if t and name == "boot" else []
            self._json_time = t if name == "timestamp" else None
            if fields.get("utc") == 0 or fields.get("tz", "UTC") != "UTC":
                self._clock = "local"
        elif self._json_time is not None:
            for key, value in fields.items():
                if isinstance(value, int | float) and 0 <= value < 2**50:
                    self._note(self._json_time, _PERCENTS.get(key, key), str(value))

    def add_lines(self, lines: Iterable[str]) -> None:
        """Read the output of `sar`, under whatever quoting."""
        for line in lines:
            if banner := _BANNER.search(line):
                self._begin_day(banner)
            elif head := _HEAD.search(line):
                self._columns = [each.removeprefix("kb") for each in head[0].split()]
            elif "LINUX RESTART" in line:
                if (t := self._time(line.partition("LINUX RESTART")[0], "restart")) is not None:
                    self._restarts.append(t)
            elif self._columns and line.strip(" \t>#|"):
                self._add_row(line)

    def _begin_day(self, banner: re.Match[str]) -> None:
        """The order of day and month is the locale's. Where that is in doubt, no date is given."""
        first, separator, second, last = banner.groups()
        year, month, day = (first, second, last) if len(first) == 4 else (last, first, second)
        if len(first) < 4 and (separator == "." or int(first) > 12):
            month, day = day, month
        # The C locale has two digits for the year.
        is_sure = separator != "/" or len(year) == 2 or month == day or int(day) > 12
        midnight = dates.unix_seconds(f"20{year[-2:]:0>2}", int(month), day, "00:00")
        if not (is_sure and midnight):
            self._clock, known = "undated", max(self._rows, default=-_DAY) // _DAY + 1
            midnight = self._unknown_days.setdefault(banner[0], known * _DAY)
        elif self._clock == "undated":
            midnight = (max(self._rows, default=-_DAY) // _DAY + 1) * _DAY
        self._midnight, self._latest, self._columns = midnight, {}, []

    def _time(self, text: str, table: str) -> float | None:
        if not (clock := _TIME.search(text)):
            return None
        if self._midnight is None:
            self._clock = "undated"
        elif self._clock == "utc":
            self._clock = "local"
        hour = int(clock[1]) % 12 + 12 * (clock[4] == "P") if clock[4] else int(clock[1])
        t = (self._midnight or 0) + 3600 * hour + 60 * int(clock[2]) + int(clock[3])
        # A table can go on past midnight.
        t += _DAY * max((self._latest.get(table, t) - t + _DAY / 2) // _DAY, 0)
        self._latest[table] = t
        return t

    def _add_row(self, line: str) -> None:
        start, *cells = line.rsplit(None, len(self._columns))
        is_row = len(cells) == len(self._columns) and all(map(_CELL.fullmatch, cells))
        if is_row and (t := self._time(start, self._columns[0])) is not None:
            for name, cell in zip(self._columns, cells, strict=True):
                self._note(t, name, cell)
        elif not is_row and re.search(r"[a-z]/s\b|%[a-z]|\bkb[a-z]|runq-sz|dentunusd|totsck", line):
            self._columns = []  # The head of another table.

    def _note(self, t: float, name: str, cell: str) -> None:
        if name in _SIZES:
            self._rows[t][name] = size_in(cell, "K")
        elif name in (_USED, _STALLED):
            self._rows[t][name] = min(float(cell.rstrip("kMGTP%").replace(",", ".")), 100)

    def samples(self) -> list[SarSample]:
        """Return the samples that show the memory, in time order."""
        restarts, boots = sorted(self._restarts), collections.defaultdict(list)
        for t, row in sorted(self._rows.items()):
            if {"memfree", "memused", _USED} <= row.keys():
                boots[bisect.bisect(restarts, t)].append((t, row))
        return [each for number, rows in boots.items() for each in self._of_boot(rows, number > 0)]

    def _of_boot(
        self, rows: list[tuple[float, dict[str, float]]], follows_restart: bool
    ) -> Iterator[SarSample]:
        if not (total := _total(max((row for _, row in rows), key=lambda row: row[_USED]))):
            return
        for t, row in rows:
            meminfo = {"MemTotal": total} | {
                key: int(row[name]) for name, key in _MEMINFO.items() if name in row
            }
            if {"swpfree", "swpused"} <= row.keys():
                meminfo["SwapTotal"] = int(row["swpfree"] + row["swpused"])
            is_first = follows_restart and t == rows[0][0]
            yield SarSample(t, meminfo, row.get(_STALLED), is_first, self._clock)


def _total(row: dict[str, float]) -> int:
    """There is no MemTotal, and `memused` has had three meanings. Its percentage tells which."""
    used, percent, free = row["memused"], row[_USED], row["memfree"]
    unused = free + row.get("buffers", 0) + row.get("cached", 0)
    for rest in (free, unused + row.get("slab", 0), row.get("avail", 0)):
        if used + rest and abs(100 * used / (used + rest) - percent) <= 0.005:
            return int(used + rest)
    return int(min(max(100 * used / percent, unused), 2**55)) if percent else 0
