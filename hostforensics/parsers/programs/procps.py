"""`free`, `top` and `ps`, from procps or BusyBox, in their old and their new layouts."""

import re
from collections.abc import Iterator

from hostforensics.parsers.home_folders import ABOVE_HOMES
from hostforensics.parsers.message import NAME_BYTES
from hostforensics.parsers.printout import Table, regex, size_in
from hostforensics.records.statements import HostMemory, ListedProcess

# `free` is translated, though most languages keep the English label.
_MEM_LABELS = ["Mem:", "Speicher:", "Память:", "内存："]
_CELL = r"\d{1,15}(?:[.,]\d{1,3})?(?:[BKMGT]i?B?)?"
_FREE = (
    rf"(?<!\S)(?:{'|'.join(_MEM_LABELS)})(?P<memory>(?:[\t\x20]+{_CELL}){{3,7}})$"
    r"(?:\n(?:Low|High):.*){0,2}"
    rf"(?:\n-/\+ buffers(?:/cache)?: {_CELL} (?P<with_cache>{_CELL}))?"
    rf"(?:\n(?:Swap:|Auslager\w*:|Подкачка:|交换：)(?P<swap>(?:[\t\x20]+{_CELL}){{2}}))?"
)
_FREE_COMMAND = r"(?:(?:^|[$#>%] )free|\bfree(?: -\w+)*? -[a-z]*?(?P<unit>[bkmg])[a-z]*(?: -\w+)*)$"
# For `free` without its command: the unit in which a total of this size is a likely machine's.
_UNITS_BY_TOTAL = [(range(1100, 200_000), "M"), (range(1_600_000, 10**9), "K")]
_TOP = (
    r"(?:(?P<unit>[KMGT])iB )?Mem ?:(?P<memory>[^\n]{0,20}\d[kKM]?[\s+](?:total|used),.*)"
    r"(?:\n.*Swap ?:(?P<swap>.*))?"
)
_TOP_FIGURE = r"(\d{1,15}(?:[.,]\d{1,3})?[kKM]?)(\+|\s)([a-z/]+)"
_PROCESS_HEAD = r"^(?=.*\bPID\b)(?=.*\b(?:RSS|RES)\b).{0,200}\b(?:COMMAND|CMD|Command)$"
# After `sort` or `grep` the header is gone, and the table starts at a row of this shape.
_PS_AUX_ROW = r"^(?=\S{1,32} \d+ [\d.]+ [\d.]+ \d+ \d+ \S+ [RSDIT][<NLsl+]{0,4} \S+ \d+:\d\d \S)"
_PS_AUX_COLUMNS = "USER PID %CPU %MEM VSZ RSS TTY STAT START TIME COMMAND"
_MOST_ROWS = 2000


def _free(text: str) -> Iterator[HostMemory]:
    for table in regex(_FREE).finditer(text):
        cells, above = table["memory"].split(), text[max(table.start() - 300, 0) : table.start()]
        commands = regex(_FREE_COMMAND).findall(above)
        unit = commands[-1] or "K" if commands else None
        if cells[0].isdigit() and unit is None:
            unit = next((name for span, name in _UNITS_BY_TOTAL if int(cells[0]) in span), None)
        sizes = [size_in(cell, unit or "") for cell in cells]
        total, used, free = sizes[:3]
        memory = HostMemory("free", total, free_bytes=free)
        memory.is_unit_known = bool(unit) or not cells[0].isdigit()
        head = above.rstrip().rpartition("\n")[2]
        # Without the header: only in the old layout do `used` and `free` make up the total.
        is_old = table["with_cache"] or "cached" in head or (
            "available" not in head and len(cells) == 6 and abs(total - used - free) * 200 < total
        )  # fmt: skip
        if len(cells) >= 6:
            memory.shared_bytes = sizes[3]
            memory.cache_bytes = sum(sizes[4:] if is_old else sizes[4:-1])
            droppable = max(memory.cache_bytes - memory.shared_bytes, 0)
            memory.available_bytes = free + droppable if is_old else sizes[-1]
            memory.is_available_estimated = bool(is_old)
        # In whole gigabytes, a small machine's "0" may be a half of its memory.
        if cells[0].isdigit() and int(cells[0]) < 10:
            memory.available_bytes = None
        if table["swap"]:
            swap = [size_in(cell, unit or "") for cell in table["swap"].split()]
            memory.swap_total_bytes, memory.swap_used_bytes = swap
        if total:
            yield memory


def _top(text: str) -> Iterator[HostMemory]:
    for summary in regex(_TOP).finditer(text):
        memory, swap = (
            {
                # A plus stands in the place of a last digit that did not fit.
                word: size_in(
                    number + "0" * (mark == "+" and number.isdigit()), summary["unit"] or "K"
                )
                for number, mark, word in regex(_TOP_FIGURE).findall(summary[line] or "")
            }
            for line in ("memory", "swap")
        )
        if "free" not in memory or not (
            total := memory.get("total") or memory.get("used", 0) + memory["free"]
        ):
            continue
        cached = memory.get("buff/cache", memory.get("cached", swap.get("cached")))
        buffers = memory.get("buffers", memory.get("buff", 0))
        cache = None if cached is None else cached + buffers
        estimate = None if cache is None else memory["free"] + max(cache - memory.get("shrd", 0), 0)
        yield HostMemory(
            "top", total, swap.get("avail", estimate), memory["free"], cache,
            swap_total_bytes=swap.get("total"), swap_used_bytes=swap.get("used"),
            is_available_estimated="avail" not in swap,
        )  # fmt: skip


def program_name(command: str) -> str:
    """Return the name of a command's program. Its arguments go no further."""
    command = re.sub(r"^[\s|`\\_├└│─-]+", "", command)
    # No program is a home folder itself, so a path that seems to end in one goes on, or was cut.
    if home := re.match(rf"\S*?{ABOVE_HOMES}[^/]*/?", command):
        command = command[home.end() :]
    words = command.split() or ["?"]
    return (words[0].rpartition("/")[2].strip("-:") or "?")[:NAME_BYTES]


def _processes(text: str) -> Iterator[ListedProcess]:
    """Yield the rows of the last table, which is the latest if `top` printed several."""
    heads = list(regex(_PROCESS_HEAD).finditer(text))
    if head := heads[-1] if heads else regex(_PS_AUX_ROW).search(text):
        columns = (head[0] or _PS_AUX_COLUMNS).split()
        for line in text[head.end() :].split("\n", _MOST_ROWS)[:_MOST_ROWS]:
            row = dict(zip(columns, line.split(None, len(columns) - 1), strict=False))
            rss = row.get("RSS") or row.get("RES") or ""
            share = re.fullmatch(r"[0-9]{1,3}[.,][0-9]", row.get("%MEM") or row.get("MEM%") or "")
            if (
                columns[-1] in row
                and re.fullmatch(r"[0-9]{1,8}", row.get("PID", ""))
                and re.fullmatch(r"[0-9]{1,12}(?:[.,][0-9]+)?[kmgtKMGT]?", rss)
            ):
                yield ListedProcess(
                    int(row["PID"]),
                    program_name(row[columns[-1]]),
                    size_in(rss, "K"),
                    float(share[0].replace(",", ".")) if share else None,
                )


TABLES = [
    Table(_MEM_LABELS, _free),
    Table(["Mem:", "Mem :"], _top),
    Table(
        ["  RSS ", "VSZ RSS", "  RES ", " Ssl ", " Sl   ", " Sl+ ", " Rl   ", " Ss   ", " R+   "],
        _processes,
    ),
]
