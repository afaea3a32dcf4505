"""Stage 2: take the prefixes off a line, and keep what they say. They stack in any order."""

import re
from collections.abc import Callable

from hostforensics.parsers.log import dates
from hostforensics.records.oom import Line, Stamp

# What a mail, a Markdown file, grep, git, Docker, kubectl, a launcher of workers or a CI service
# puts before every physical line. A CI service's time is when the text was printed, not when it
# happened, so it is dropped.
_MARGIN = re.compile(
    r"""(?:
        \#\d{1,3}\ \d+\.\d+[ ]
      | [ \t]*(?:>|\#(?!012)|\|)\ ?
      | (?:[^\t]*\t[^\t]*\t)?\ufeff?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}Z\ ?
      | \[\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z\]\ ?
      | [\w.-]{1,80}\ +\|(?:\ |$)
      | \d{4}-\d\d-\d\dT[\d:.]+Z\ \d\d[OE][+\ ]
      | \d\d:\d\d:\d\d[ ]{2}
      | \[(?:pod/[\w./-]{1,320}\]|rank\d{1,5}\]:)\ ?
      | remote:[ ]
      | \(\w{1,40}\ pid=\d{1,8}(?:,\ ip=[\d.]{7,15})?\)[ ]
      | [\w./-]*(?:log|messages|dmesg|\.txt|\.out)[\w./-]*?(?::\d+:|-\d+-|:(?!\ ))
      | (?!\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d)\d+[:-]
      | \ *\d+\t
    )*""",
    re.VERBOSE,
)
_CLOCK = r"(?P<clock>\d\d?:\d\d:\d\d)(?P<fraction>[.,]\d+)?"
_MONTH = r"(?P<month>\d{1,2} ?[月월]|[^\s\d\[\]]{2,12})"
_DAY = r"(?P<day>\d{1,2})[日일.]?"
_WEEKDAY = r"[^\s\d\[\]]{1,12} +"
_LEVELS = r"(?:emerg|alert|crit|err|error|warn|warning|notice|info|debug)"
_HOST = rf"(?:(?P<host>[\w.<>*-]+) +)??(?:\w+\.{_LEVELS} +)?"
_KMSG_ESCAPES = re.compile(r"(?:\\x[0-9a-f]{2})+")
_HAS_CLOCK = re.compile(r" *(?:\[|\d{4}-|\w+ +\d+ ).{0,24}\d\d:\d\d")
_SAMPLE_LINES = 200
_KERNEL_TAG = re.compile(r"(?:^|[ \]])kernel(?:\[\d*\])?: ")


def _wall(stamp: Stamp, match: re.Match[str]) -> None:
    parts = match.groupdict()
    month = dates.month_number(parts["month"])
    zone = (parts.get("zone") or "").strip()
    seconds = dates.unix_seconds(parts.get("year"), month or 1, parts["day"], parts["clock"], zone)
    stamp.wall_text = match[0].strip("[] ")
    if seconds is not None:
        stamp.wall = seconds + float("0." + (parts.get("fraction") or ".")[1:])
        stamp.unknown_month = None if month else parts["month"]
        stamp.has_year = bool(parts.get("year") and month)
        stamp.has_zone = zone in ("Z", "UTC", "GMT") or zone[:1] in ("+", "-")


def _unix(stamp: Stamp, match: re.Match[str]) -> None:
    stamp.wall, stamp.has_year, stamp.has_zone = float(match[1]), True, True


def _uptime(stamp: Stamp, match: re.Match[str]) -> None:
    stamp.uptime = float(match[1])
    # A program that prints a line with the kernel's own stamp is relaying it, not echoing it.
    if stamp.source not in (None, "user"):
        stamp.source = "kernel"


def _kmsg(stamp: Stamp, match: re.Match[str]) -> None:
    stamp.uptime = int(match[2]) / 1e6
    # User space cannot write facility 0.
    stamp.source = "kernel" if int(match[1]) < 8 else "user"


def _tag(stamp: Stamp, match: re.Match[str]) -> None:
    stamp.host = match["host"] or stamp.host
    stamp.source = "kernel" if match["tag"] in ("vmunix", "klogd") else match["tag"]


def _facility(stamp: Stamp, match: re.Match[str]) -> None:
    stamp.source = "kernel" if match[1] == "kern" else "user"


def _rfc5424(stamp: Stamp, match: re.Match[str]) -> None:
    _wall(stamp, match)
    _tag(stamp, match)


def _nothing(stamp: Stamp, match: re.Match[str]) -> None:
    """For a prefix that says nothing of use."""


_ISO = (
    rf"(?P<year>\d{{4}})[-/](?P<month>\d\d)[-/](?P<day>\d\d)[T ]{_CLOCK}"
    r"(?P<zone> ?[+-]\d\d(?::?\d\d)?|Z| [A-Z]{1,3}T(?= )| UTC)?"
)
_Prefix = tuple[re.Pattern[str], Callable[[Stamp, re.Match[str]], None]]


def _table(*rows: tuple[str, Callable[[Stamp, re.Match[str]], None]]) -> list[_Prefix]:
    return [(re.compile(pattern), note) for pattern, note in rows]


_BRACKETED = _table(
    (r"\[ *(\d{1,10}\.\d+)(?: *< *[\d.]+>)?\]", _uptime),
    (r"\[ *[TC]\d+\]|\[ *(?:\+[\d.]+|< *[\d.]+>)\]", _nothing),
    (rf"\[(?:{_WEEKDAY})?{_MONTH} +{_DAY} +{_CLOCK} +(?P<year>\d{{4}})(?: *< *[\d.]+>)?\]", _wall),
    (rf"\[(?:{_WEEKDAY})?{_DAY} +{_MONTH} +(?P<year>\d{{4}}) +{_CLOCK}\]", _wall),
    (rf"\[{_MONTH} ?{_DAY} (?P<clock>\d\d:\d\d)\]", _wall),
    (rf"\[{_ISO}\]", _wall),
    (r"\[\d\d:\d\d:\d\d(?:\.\d+)?\]", _nothing),
)
_DATES = _table(
    (rf"(?:{_WEEKDAY})??{_MONTH} +{_DAY} +{_CLOCK}(?: (?P<year>[12]\d{{3}})(?= \D))?", _wall),
    (rf"(?:{_WEEKDAY})?{_ISO}", _wall),
    (r"(\d{10}\.\d{6})(?= )", _unix),
)
_OTHERS = _table(
    (r"(\d{1,4}),\d+,(\d{1,16}),[-c+][^;]*;", _kmsg),
    (rf"<\d+>1 {_ISO} (?P<host>\S+) (?P<tag>\S+) \S+ \S+ (?:-|(?:\[.*?\])+)(?: |$)", _rfc5424),
    (r"<\d{1,3}>", _nothing),
    # A container runtime's own files.
    (r"std(?:out|err) [FP](?: |$)", _nothing),
    (rf"(kern|user|daemon|syslog) *: *{_LEVELS} *:", _facility),
    (rf"{_HOST}(?P<tag>kernel|vmunix|klogd)(?:\[\d*\])?:(?: |$)", _tag),
    # The kernel's own crash lines start like a program's tag.
    (rf"{_HOST}(?P<tag>[\w./@()-]+)\[\d+\]: (?!segfault at|unhandled )", _tag),
)
# Only straight after a syslog date can any word before a colon be taken for a tag.
_SYSLOG_TAG = re.compile(rf" +(?P<host>[\w.-]+) (?:\w+\.{_LEVELS} )?(?P<tag>[\w./@()-]+): ")
_UNBRACKETED = _DATES + _OTHERS


def split_margin(raw: str) -> tuple[str, str]:
    """Return the quoting before a physical line, and the rest."""
    match = _MARGIN.match(raw)
    end = match.end() if match else 0
    return raw[:end], raw[end:]


def without_outer_dates(bodies: list[str]) -> list[str]:
    """Return the lines without the date of a program that printed a log with dates of its own.

    That date is on the lines that go on a message too, where it would pass for the log's.
    """
    for pattern, note in (*_BRACKETED, *_DATES):
        if note is not _wall or sum(map(bool, map(pattern.match, bodies[:_SAMPLE_LINES]))) < 2:
            continue
        starts = [pattern.match(body) for body in bodies]
        rests = [
            body[start.end() :].removeprefix(" ") if start else body
            for body, start in zip(bodies, starts, strict=True)
        ]
        inner = (rest for rest, start in zip(rests, starts, strict=True) if start)
        if any(_HAS_CLOCK.match(rest) and strip(rest)[0].stamp.wall for rest in inner):
            return rests
    return bodies


def strip(text: str) -> tuple[Line, bool]:
    """Return the message with its stamp, and whether it had any prefix."""
    stamp, prefixed, from_kmsg = Stamp(), False, False
    while True:
        text = text.lstrip(" \t\ufeff")
        if text.startswith("["):
            table = _BRACKETED
        elif stamp.source == "kernel" and not text.startswith("<"):
            break
        else:
            table = _UNBRACKETED
        for prefix in table:
            if match := prefix[0].match(text):
                break
        else:
            # An unknown date format still ends at the kernel's tag.
            unknown = None if prefixed else _KERNEL_TAG.search(text, 0, 120)
            if not unknown:
                break
            stamp.source, prefixed, text = "kernel", True, text[unknown.end() :]
            continue
        prefix[1](stamp, match)
        prefixed, text = True, text[match.end() :]
        from_kmsg |= prefix[1] is _kmsg
        tag = _SYSLOG_TAG.match(text) if prefix in _DATES else None
        if tag and (_is_syslogs(match) or text.startswith("[", tag.end())):
            _tag(stamp, tag)
            text = text[tag.end() :]
    if from_kmsg and "\\x" in text:
        text = _KMSG_ESCAPES.sub(_unescape, text)
    return Line(text.replace("#012", "\n"), stamp), prefixed


def _is_syslogs(date: re.Match[str]) -> bool:
    """After a program's own date, two words and a colon may be a message, as in `CUDA error:`."""
    parts = date.groupdict()
    return "zone" not in parts or (parts["zone"] or "").strip().startswith(("+", "-"))


def _unescape(match: re.Match[str]) -> str:
    return bytes.fromhex(match[0].replace("\\x", "")).decode("utf-8", "backslashreplace")
