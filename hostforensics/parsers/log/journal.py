"""The journal's structured forms (JSON, export, verbose)."""

import re
from collections.abc import Iterator, Mapping

from hostforensics.parsers.decoding import decode
from hostforensics.parsers.log import prefixes
from hostforensics.records.oom import Line, Stamp

_EXPORT = re.compile(rb"^ *(?:__REALTIME_TIMESTAMP|_TRANSPORT)=", re.MULTILINE)
_FIELD = re.compile(rb" *([A-Z_][A-Z0-9_]*)(=|\r?$)")
_VERBOSE_HEAD = re.compile(rb"\S.* \[s=[0-9a-f]+;")


def entry_line(entry: Mapping[str, object]) -> Line | None:
    """Return the message of one entry, with the stamp that its fields give."""
    message = entry.get("MESSAGE")
    if isinstance(message, list) and all(isinstance(b, int) and 0 <= b < 256 for b in message):
        message = decode(bytes(message))
    if not isinstance(message, str):
        return None
    message = message.encode("utf-8", "replace").decode().rstrip("\r\n")
    fields = {key: value for key, value in entry.items() if isinstance(value, str)}
    stamp = Stamp(host=fields.get("_HOSTNAME"), source=fields.get("SYSLOG_IDENTIFIER"))
    if fields.get("_TRANSPORT") == "kernel":
        stamp.source = "kernel" if fields.get("SYSLOG_FACILITY", "0") == "0" else "user"
    elif "_TRANSPORT" in fields and stamp.source in (None, "kernel"):
        stamp.source = "user"
    stamp.uptime = _seconds(
        fields.get("_SOURCE_MONOTONIC_TIMESTAMP") or fields.get("__MONOTONIC_TIMESTAMP")
    )
    stamp.wall = _seconds(fields.get("__REALTIME_TIMESTAMP"))
    stamp.has_year = stamp.has_zone = stamp.wall is not None
    return Line(message, stamp)


def _seconds(microseconds: str | None) -> float | None:
    digits = re.fullmatch(r"[0-9]{1,16}", microseconds or "")
    return int(digits[0]) / 1e6 if digits else None


def is_export(block: bytes) -> bool:
    """Say whether a block is `journalctl -o export` or `-o verbose`."""
    return bool(_EXPORT.search(block)) and b"MESSAGE" in block


def export_lines(block: bytes) -> Iterator[Line]:
    """Yield the messages of the export form, where a multi-line value follows its 8-byte length."""
    entry: dict[str, str] = {}
    date: Stamp | None = None
    position, key = 0, ""
    while position <= len(block):
        end = block.find(b"\n", position)
        end = len(block) if end < 0 else end
        raw, position = block[position:end].rstrip(b"\r"), end + 1
        field = _FIELD.match(raw)
        if field:
            key, value = field[1].decode(), raw[field.end() :]
            if field[2] != b"=":
                length = int.from_bytes(block[position : position + 8], "little")
                if length > len(block) - position:
                    continue
                value = block[position + 8 : position + 8 + length]
                position += 8 + length + 1
            entry[key] = decode(value)
        elif raw.startswith(b" ") and key in entry:
            entry[key] += "\n" + decode(raw)
        if position > len(block) or not raw or _VERBOSE_HEAD.match(raw):
            if line := entry_line(entry):
                if date and line.stamp.wall is None:
                    line.stamp.wall, line.stamp.wall_text = date.wall, date.wall_text
                    line.stamp.has_year, line.stamp.has_zone = date.has_year, date.has_zone
                yield line
            entry, date = {}, prefixes.strip(decode(raw))[0].stamp
