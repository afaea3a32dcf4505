"""The recorder's own lines about a shortage: how they are written, and how they are read back.

Each is one line that is whole by itself, since a CI service may lose the next one, and the job's
output may come in between.
"""

import re
from collections.abc import Iterator
from typing import Literal, cast, get_args

from hostforensics.parsers.printout import Table, regex, size_in
from hostforensics.records.memory_warnings import (
    Event,
    Headroom,
    HeldMemory,
    MemoryWarning,
    OtherMemory,
)
from hostforensics.util.escaping import printable
from hostforensics.util.units import size

_EVENTS: dict[Event, str] = {
    "running-out": "memory is running out",
    "kill": "an OOM kill",
    "stop-below": "--stop-below is ending the job",
    "told-to-stop": "told to stop",
    "recovered": "memory has room again",
    "succeeded": "the job succeeded all the same",
}
_LIMITS: dict[Literal["host", "cgroup"], str] = {"host": "the host's", "cgroup": "a cgroup's"}
# A figure counts only with its unit, so that a line which is cut short gives no wrong size.
_SIZE = r"\d{1,9}(?:\.\d)? (?:B|[KMGT]iB)"
_QUOTED = r'[^"\n]{0,600}'
_HELD = (
    rf'(?:(?:(?P<count>\d{{1,7}}) x )?"(?P<name>{_QUOTED})"'
    rf"|(?P<other>{'|'.join(get_args(OtherMemory))})) (?P<bytes>{_SIZE})"
)
_LINE = (
    rf"hostforensics: (?P<event>{'|'.join(_EVENTS.values())}) after (?P<seconds>\d{{1,9}}) s"
    rf"(?:, at (?P<killed_at>{'|'.join(_LIMITS.values())}) limit)?"
    rf'(?:, of "(?P<victim>{_QUOTED})" with (?P<victim_bytes>{_SIZE}))?'
    rf': (?:just before, )?(?:the host|cgroup "(?P<cgroup>{_QUOTED})") ha[sd]'
    rf" (?P<available>{_SIZE}) of (?P<limit>{_SIZE}) left"
    rf"(?: and (?P<swap>{_SIZE}) of swap|(?P<thrashing> and its swap is thrashing))?"
    rf"(?:, falling by (?P<falling>{_SIZE})/s)?"
    r"(?:, stalled (?P<stalled>\d{1,3})% of the time)?"
    rf"(?:\. Largest: (?P<largest>(?:{re.sub(r'P<[a-z]+>', ':', _HELD)}(?:, )?){{1,8}}))?"
)
# A smaller share of the time is any busy host's.
_NOTABLE_STALL_PERCENT = 10


def _quoted(name: str) -> str:
    """A name cannot end its own quotes, and so cannot pass for other figures."""
    return '"' + printable(name).replace('"', "'") + '"'


def _held(held: HeldMemory) -> str:
    count = f"{held.count} x " if held.count > 1 else ""
    return f"{held.other or count + _quoted(held.name or '')} {size(held.bytes)}"


def line(warning: MemoryWarning) -> str:
    """Return a warning as it is printed after `hostforensics: `."""
    room, text = warning.room, f"{_EVENTS[warning.event]} after {warning.seconds} s"
    if warning.killed_at:
        text += f", at {_LIMITS[warning.killed_at]} limit"
    if warning.victim is not None:
        text += f", of {_quoted(warning.victim)} with {size(warning.victim_bytes)}"
    whose = "the host" if room.cgroup is None else f"cgroup {_quoted(room.cgroup)}"
    is_past = warning.event in ("kill", "told-to-stop")
    text += f": just before, {whose} had" if is_past else f": {whose} has"
    text += f" {size(room.available_bytes)} of {size(room.limit_bytes)} left"
    if room.is_swap_thrashing:
        text += " and its swap is thrashing"
    elif room.swap_bytes:
        text += f" and {size(room.swap_bytes)} of swap"
    if warning.falling_bytes_per_second:
        text += f", falling by {size(warning.falling_bytes_per_second)}/s"
    if room.stalled_percent >= _NOTABLE_STALL_PERCENT:
        text += f", stalled {room.stalled_percent}% of the time"
    if warning.largest:
        text += f". Largest: {', '.join(map(_held, warning.largest))}"
    return text + "."


def _read(text: str) -> Iterator[MemoryWarning]:
    events = {words: event for event, words in _EVENTS.items()}
    limits = {words: limit for limit, words in _LIMITS.items()}
    for match in regex(_LINE).finditer(text):
        parts = {key: " ".join(value.split()) for key, value in match.groupdict("").items()}
        room = Headroom(
            size_in(parts["available"]),
            size_in(parts["limit"]),
            match["cgroup"],
            size_in(parts["swap"]),
            bool(parts["thrashing"]),
            int(parts["stalled"] or 0),
        )
        largest = [
            HeldMemory(
                size_in(each["bytes"]),
                each["name"],
                int(each["count"] or 1),
                cast(OtherMemory | None, each["other"]),
            )
            for each in regex(_HELD).finditer(parts["largest"])
        ]
        yield MemoryWarning(
            events[parts["event"]],
            int(parts["seconds"]),
            room,
            largest,
            size_in(parts["falling"]),
            match["victim"],
            size_in(parts["victim_bytes"]),
            limits.get(parts["killed_at"]),
        )


TABLES = [Table([f"hostforensics: {words}" for words in _EVENTS.values()], _read)]
