"""Dates in log prefixes, in the languages that syslog and `dmesg -T` print them."""

import datetime
import functools
import re
import unicodedata

_MONTHS = (
    "jan ene gen янв січ sty led oca tammi ian ιαν",
    "feb fev фев лют lut uno sub helmi φεβ",
    "mar maa mrt mrz мар бер bre maalis μαρ",
    "apr avr abr апр кві kwi dub nis huhti απρ",
    "may mai mag mei maj мая маи тра kve touko μαι",
    "jun juin giu июн чер cze cen cvn haz kesa iun ιουν",
    "jul juil lug июл лип lip cec cvc tem heina iul ιουλ",
    "aug aou ago авг сер sie srp agu elo αυγ",
    "sep set sze сен вер wrz zar eyl syys σεπ",
    "oct okt ott out окт жов paz rij eki loka οκτ",
    "nov ноя лис lis kas marras noi νοε",
    "dec dez dic des дек гру gru pro ara joulu δεκ",
)
_BY_STEM = {stem: number for number, stems in enumerate(_MONTHS, 1) for stem in stems.split()}
# Stands in for a missing year. It is a leap year, so that 29 February is a date.
_SOME_YEAR = 2000


@functools.lru_cache(maxsize=256)
def month_number(name: str) -> int | None:
    """Return 1 to 12 for `Nov`, `nov.`, `août`, `апр` or `12月`."""
    if digits := re.match(r"\d{1,2}", name):
        return int(digits[0])
    letters = "".join(c for c in unicodedata.normalize("NFD", name.lower()) if c.isalpha())
    return next((_BY_STEM[letters[:n]] for n in (6, 5, 4, 3) if letters[:n] in _BY_STEM), None)


def offset_seconds(text: str) -> int:
    """Return how far ahead of UTC the zone is that a text ends in, such as `+05:30`."""
    if not (zone := re.search(r"([+-])(\d\d):?(\d\d)?$", text)):
        return 0
    return int(f"{zone[1]}1") * (3600 * int(zone[2]) + 60 * int(zone[3] or 0))


def in_year_of(wall: float, other: float) -> float:
    """Return a date that was given without a year, in the year of another time."""
    utc = datetime.timezone.utc
    year = datetime.datetime.fromtimestamp(max(other, 0), utc).year
    moment = datetime.datetime.fromtimestamp(wall, utc)
    into_month = moment - datetime.datetime(moment.year, moment.month, 1, tzinfo=utc)
    return (datetime.datetime(year, moment.month, 1, tzinfo=utc) + into_month).timestamp()


@functools.lru_cache(maxsize=256)
def unix_seconds(
    year: str | None, month: int, day: str, clock: str, zone: str = ""
) -> float | None:
    """Return the time of `HH:MM[:SS]` on a date, or None if there is no such moment."""
    try:
        hour, minute, second = (*map(int, clock.split(":")), 0)[:3]
        moment = datetime.datetime(
            int(year or _SOME_YEAR), month, int(day), hour, minute, min(second, 59),
            tzinfo=datetime.timezone.utc,
        )  # fmt: skip
    except ValueError:
        return None
    seconds = moment.timestamp() - offset_seconds(zone)
    return seconds if 0 <= seconds < 1e10 else None
