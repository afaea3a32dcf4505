"""Sums over tables of changes: difference, group, then accumulate. Nothing is expanded."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from hostforensics.inputs.recording import Recording
from hostforensics.records.base import Record

Array = np.ndarray[Any, np.dtype[np.floating[Any]]]
_R = TypeVar("_R", bound=Record)


def steps(frame: pd.DataFrame, key: str, values: "pd.Series[float]") -> "pd.Series[float]":
    """Return by how much each row changes the value of its key."""
    filled = values.fillna(0)
    return filled - filled.groupby(frame[key], sort=False).shift(fill_value=0)


def accumulate(polls: "pd.Series[int]", changes: "pd.Series[float]", count: int) -> Array:
    """Return the running sum of changes at each of `count` polls."""
    return np.cumsum(np.bincount(polls, weights=changes, minlength=count), dtype=float)


def held(rows: pd.DataFrame, values: "pd.Series[float]", count: int) -> Array:
    """Return one key's value at each poll. It is NaN before the key's first row."""
    places = np.searchsorted(rows["poll"].to_numpy(), np.arange(count), side="right") - 1
    return np.append(values.to_numpy(dtype=float), np.nan)[places]


class History:
    """A table of changes, indexed so that the state at a poll costs no pass over all its rows."""

    def __init__(self, frame: pd.DataFrame, key: str) -> None:
        self._frame, self._key = frame, key
        self._span = int(frame["poll"].max()) + 1 if len(frame) else 1
        codes, names = pd.factorize(frame[key])
        places = codes.astype("int64") * self._span + frame["poll"].to_numpy()
        self._order = np.argsort(places, kind="stable")
        self._places, self._starts = places[self._order], np.arange(len(names)) * self._span

    def at(self, poll: int) -> pd.DataFrame:
        """Return each key's latest row at a poll."""
        last = np.searchsorted(self._places, self._starts + min(poll, self._span - 1), "right") - 1
        is_own = (last >= 0) & (self._places[last] >= self._starts)
        return self._frame.iloc[np.sort(self._order[last[is_own]])].set_index(self._key)


def nearest(
    recording: Recording, records: Sequence[_R], poll: int, gauge: "pd.Series[Any] | None" = None
) -> _R | None:
    """Return the scan before or after a poll: the one at which a gauge was most like its own."""
    t = recording.t[poll]
    before = [each for each in records if each.t <= t][-1:]
    after = [each for each in records if each.t > t][:1]

    def distance(record: _R) -> tuple[float, float]:
        if gauge is None:
            return 0, abs(record.t - t)
        then, now = (gauge.get(each, np.nan) for each in (recording.poll_at(record.t), poll))
        known = pd.notna(then) and pd.notna(now)
        # Differences under a MiB are noise, and time decides.
        return (abs(then - now) // 2**20 if known else 0), abs(record.t - t)

    return min(before + after, key=distance, default=None)


def integer(value: Any) -> int | None:
    """Return a frame's cell as an int, or None for NaN."""
    return None if value is None or value is pd.NA or value != value else int(value)


def text(value: Any) -> str | None:
    """Return a frame's cell as a string, or None for NaN."""
    return value if isinstance(value, str) else None
