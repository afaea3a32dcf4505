"""The times of `--at`, `--from` and `--to`, as a stretch of one recording."""

import re

import pandas as pd

from hostforensics.errors import HostforensicsError
from hostforensics.inputs.recording import Recording
from hostforensics.records.report.source import Stretch
from hostforensics.records.session import End
from hostforensics.util.units import elapsed, parse_duration

_DAY_SECONDS = 86400
_CLOCK = re.compile(r"(\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d(:\d\d(\.\d+)?)? ?(Z|UTC|[+-]\d\d:?\d\d)?")
# A report gives its start to the second, and its length to a tenth of one.
_ROUNDING_SECONDS = 1


def stretch(recording: Recording, at: str | None, start: str | None, end: str | None) -> Stretch:
    """Return what was asked for. A stretch may reach beyond the recording, and a moment may not."""
    if at is not None and (start, end) != (None, None):
        raise HostforensicsError("give --at, or --from and --to, but not both")
    if not (recording.is_recorded and len(recording.polls)):
        raise HostforensicsError("--at, --from and --to need a bundle or a spool that has polls")
    ending = recording.last(End)
    last = max(float(recording.t[-1]), ending.t if ending else 0)
    first_text, last_text = (start, end) if at is None else (at, at)
    asked_first = 0 if first_text is None else _seconds(recording, first_text, last)
    asked_last = (
        max(last, asked_first) if last_text is None else _seconds(recording, last_text, last)
    )
    if asked_last < -_ROUNDING_SECONDS or asked_first > last + _ROUNDING_SECONDS:
        raise HostforensicsError(
            f"{first_text if asked_first > last else last_text} is outside the recording, which"
            f" runs for {elapsed(last)}, from {recording.time(0)} to {recording.time(last)}"
        )
    if asked_first > asked_last:
        raise HostforensicsError(f"--from {start} is later than --to {end}")
    return Stretch(*(round(min(max(t, 0), last), 3) for t in (asked_first, asked_last)))


def _seconds(recording: Recording, text: str, last: float) -> float:
    """Return the seconds from the recording's start. A clock time with no zone is in UTC."""
    assert recording.host
    clock = _CLOCK.fullmatch(text.strip())
    try:
        if clock is None:
            return parse_duration(text, allows_zero=True)
        moment = pd.to_datetime(("" if clock[1] else "1970-01-02 ") + clock[0], utc=True)
    except ValueError as error:
        raise HostforensicsError(
            f"{text!r} is no time. Give a duration from the recording's start, such as 90s, or a"
            " clock time in UTC, such as 14:03:20 or 2026-01-31T14:03"
        ) from error
    seconds = moment.timestamp() - recording.host.started_unix_seconds
    if clock[1]:
        return seconds
    seconds %= _DAY_SECONDS
    if seconds + _DAY_SECONDS <= last:
        raise HostforensicsError(f"the recording has {text} on several days: give the date too")
    # A time of day outside the recording is before it or after it, whichever is nearer.
    return seconds - _DAY_SECONDS if seconds - last > _DAY_SECONDS - seconds else seconds
