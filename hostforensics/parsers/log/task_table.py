"""The rows of the kernel's task table, whose columns differ between kernels."""

import collections
import re

from hostforensics.parsers.message import NAME_BYTES
from hostforensics.records.oom import UNNAMED, TaskRow

_COMMON = ("uid", "tgid", "total_vm", "rss")
_KNOWN = {
    *_COMMON, "cpu", "oom_adj", "oom_score_adj", "nr_ptes", "nr_pmds", "nr_puds", "swapents",
    "pgtables_bytes", "rss_anon", "rss_file", "rss_shmem",
}  # fmt: skip
_NUMBERS = re.compile(r"(?:-?\d{1,20}\s+)+")
# Without a header, the count of numbers picks the layout. Three layouts have seven.
_HEADLESS = {
    8: ("nr_ptes", "nr_pmds", "swapents", "oom_score_adj"),
    10: ("rss_anon", "rss_file", "rss_shmem", "pgtables_bytes", "swapents", "oom_score_adj"),
}
_SEVEN = ("?", "?", "oom_score_adj")
_SEVEN_IN_BYTES = ("pgtables_bytes", "swapents", "oom_score_adj")


def header_columns(after_total_vm: str) -> tuple[str, ...] | None:
    """Return a header's columns, or None if it was cut or garbled."""
    *middle, last = after_total_vm.split() or [""]
    whole = last == "name" and middle[:1] == ["rss"] and len(_KNOWN.intersection(middle)) > 2
    return (*_COMMON[:3], *middle) if whole and len(set(middle) - _KNOWN) < 2 else None


def rows(raw: list[tuple[str, str]], columns: tuple[str, ...] | None) -> list[TaskRow]:
    """Return the rows from their pid and the text after it. A name may itself start with digits."""
    if columns is None:
        columns = _guess_columns([text for _, text in raw])
    found: dict[int, TaskRow] = {}
    for pid, text in raw:
        parts = text.split(None, len(columns))
        name = parts.pop() if len(parts) > len(columns) else ""
        numbers: dict[str, int] = {}
        for column, part in zip(columns, parts, strict=False):
            if not re.fullmatch(r"-?[0-9]{1,15}", part):
                name = ""
                break
            numbers[column] = int(part)
        if "\\" not in name:
            name = name[:NAME_BYTES]  # What goes beyond is a remark, or the next line.
        if "rss" not in numbers:
            continue
        if not name:
            # A cut row. Its last number may be cut too, so trust only the leading four.
            numbers = {column: numbers[column] for column in _COMMON}
        get = numbers.get
        tables = numbers["nr_ptes"] + get("nr_pmds", 0) if "nr_ptes" in numbers else None
        found[int(pid)] = TaskRow(
            int(pid), numbers["uid"], numbers["tgid"], name or UNNAMED, numbers["total_vm"],
            numbers["rss"], get("rss_anon"), tables, get("pgtables_bytes"), get("swapents"),
            get("oom_score_adj"),
        )  # fmt: skip
    return list(found.values())


def split_name(text: str) -> tuple[str, str]:
    """Return a row's numbers and its name, going by that row alone."""
    numbers = re.match(rf"(?:-?\d{{1,20}}(?:\s+|$)){{0,{len(_guess_columns([text]))}}}", text)
    end = numbers.end() if numbers else 0
    return text[:end], text[end:]


def _guess_columns(texts: list[str]) -> tuple[str, ...]:
    leading = [match[0].split() for text in texts if (match := _NUMBERS.match(text))]
    counts = collections.Counter(map(len, leading))
    count = max((7, 8, 10), key=lambda each: counts[each])
    # Page tables in bytes are whole pages; a CPU number or a count of tables hardly ever is.
    fifths = [int(numbers[4]) for numbers in leading if len(numbers) >= 7]
    in_bytes = bool(fifths) and all(value >= 4096 and value % 1024 == 0 for value in fifths)
    if count == 10 or (count == 8 and not in_bytes):
        return (*_COMMON, *_HEADLESS[count])
    return (*_COMMON, *(_SEVEN_IN_BYTES if in_bytes else _SEVEN))
