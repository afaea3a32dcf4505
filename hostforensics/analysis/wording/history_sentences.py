"""The time before the recording in words: when something was, and what sysstat saw of it."""

from collections.abc import Iterator

import numpy as np

from hostforensics.analysis.measures.look_back import Recent
from hostforensics.analysis.measures.sar_history import History, LastSample, Rise
from hostforensics.analysis.wording.terms import EARLIER, bucket_name, pace, share
from hostforensics.inputs.recording import utc
from hostforensics.util.units import duration, percent, size

RECORD_NEXT = "sudo hostforensics collect --keep 24h -o /var/lib/hostforensics"
_BARS, _MOST_BARS = "▁▂▃▄▅▆▇█", 36
# Less of the time stalled is any busy host's.
_NOTABLE_STALL_PERCENT = 5


def prefix(recent: Recent | None) -> str:
    """Return what goes before the title of something from before the recording."""
    if recent is None:
        return EARLIER
    boot = ", in the previous boot" * recent.is_of_previous_boot
    seconds = recent.age_seconds
    age = duration(round(seconds) if seconds < 120 else 60 * round(seconds / 60))
    return f"{age} before the recording{boot}: "


def minute(iso: str | None) -> str:
    """Return a time of the report as `2026-01-31 23:59 UTC`."""
    return f"{iso[:10]} {iso[11:16]} UTC" if iso else "an unknown time"


def when(history: History, place: int) -> str:
    """Return the time of a sample. `sar` prints the host's own time, and may show no date."""
    recording, clock = history.measures.recording, history.samples[place].clock
    assert recording.host
    text = minute(utc(recording.host.started_unix_seconds + recording.t[place]))
    return {"utc": text, "local": text[:16], "undated": text[11:16]}[clock]


def spacing(interval_seconds: float | None) -> str:
    """Return what samples so far apart cannot show."""
    if interval_seconds is None:
        return "One sample shows one moment."
    apart = duration(round(interval_seconds))
    return f"The samples are {apart} apart, so a shorter spike does not show."


def available(history: History, place: int) -> str:
    """Return `1.2 GiB (30% of RAM) was available`."""
    view = history.view(place)
    if view.available_bytes is None:
        return "this old sysstat cannot tell reclaimable slab from memory in use"
    about = "about " * view.is_available_estimated
    return f"{about}{share(view.available_bytes, view.total_bytes)} was available"


def climb(history: History, rise: Rise) -> Iterator[str]:
    """Yield a rise in figures, and as a row of bars that are full at the size of RAM."""
    yield (
        f"By sysstat, {bucket_name(rise.bucket)} grew steadily by {size(rise.gained_bytes)} in"
        f" {duration(rise.seconds)}, at {pace(int(rise.bytes_per_second))}."
    )
    yield bars(history, rise.first, rise.last)


def bars(history: History, first: int, last: int) -> str:
    """Return the share of RAM in use between two samples."""
    shares = np.nan_to_num(history.used / history.total)[first : last + 1].clip(0, 1)
    tops = [each.max() for each in np.array_split(shares, min(len(shares), _MOST_BARS))]
    drawn = "".join(_BARS[min(int(each * len(_BARS)), len(_BARS) - 1)] for each in tops)
    return f"RAM in use: {shares[0]:.0%} {drawn} {shares[-1]:.0%}"


def up_to(last: LastSample | None, what: str) -> Iterator[str]:
    """Yield what the samples show before a moment."""
    if last is None:
        return
    history, place, age_seconds, rise = last
    if rise:
        yield from climb(history, rise)
    ago = duration(max(round(age_seconds), 1))
    text = f"At sysstat's last sample, {ago} before {what}, {available(history, place)}."
    yield text if rise else f"{text} {spacing(history.interval_seconds)}"
    if (stalled := history.samples[place].stalled_percent or 0) >= _NOTABLE_STALL_PERCENT:
        yield f"Up to that sample, tasks waited for memory {percent(stalled, 100)} of the time."
