"""Sums over tables of changes: difference, group, then accumulate. Nothing is expanded."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from hostforensics.inputs.process_usage import Places
from hostforensics.inputs.recording import Recording
from hostforensics.records.base import Record

Array = np.ndarray[Any, np.dtype[np.floating[Any]]]
_R = TypeVar("_R", bound=Record)
_BATCH_ROWS = 1 << 17
_ROW_BITS = 32
_ROW_MASK = (1 << _ROW_BITS) - 1


def held(polls: Places, values: Array, count: int) -> Array:
    """Return one key's value at each poll, from its rows. It is NaN before the first of them."""
    return np.repeat(np.append(np.nan, values), np.diff(np.concatenate(([0], polls, [count]))))


class History:
    """An index of a table of changes, whose keys are numbered from 0 and whose polls ascend.

    With it, neither one key's rows nor the state at one poll costs a pass over the whole table.
    """

    def __init__(self, keys: Places, key_count: int, polls: Places) -> None:
        self._polls = polls
        # Each entry has the key in its upper half and the row in its lower one.
        self._entries = keys.astype("int64")
        self._entries <<= _ROW_BITS
        self._entries |= np.arange(len(keys), dtype="uint32")
        self._entries.sort()
        self._lowest = np.arange(key_count + 1) << _ROW_BITS
        self._edges = self._entries.searchsorted(self._lowest)

    def rows_at(self, poll: int) -> Places:
        """Return each key's latest row at a poll, in the table's order."""
        # For a Python int, numpy would first convert the whole column.
        row_count = self._polls.searchsorted(self._polls.dtype.type(poll), "right")
        ends = self._entries.searchsorted(self._lowest[:-1] + row_count)
        latest: Places = self._entries[ends[ends > self._edges[:-1]] - 1] & _ROW_MASK
        return np.sort(latest)

    def rows_of(self, key: int) -> Places:
        """Return one key's rows."""
        rows: Places = self._entries[self._edges[key] : self._edges[key + 1]] & _ROW_MASK
        return rows

    def batches(self, keys: Places) -> Iterator[tuple[Places, Places]]:
        """Yield the rows of a few keys at a time, and where among them each key's begin."""
        keys = keys[self._edges[keys + 1] > self._edges[keys]]
        counts = self._edges[keys + 1] - self._edges[keys]
        cuts = np.flatnonzero(np.diff(counts.cumsum() // _BATCH_ROWS)) + 1
        for part, lengths in zip(np.split(keys, cuts), np.split(counts, cuts), strict=True):
            firsts = lengths.cumsum() - lengths
            places = np.repeat(self._edges[part] - firsts, lengths) + np.arange(lengths.sum())
            yield self._entries[places] & _ROW_MASK, firsts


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


def integers(values: Array) -> list[int | None]:
    """Return an array as ints, with None for NaN."""
    return [None if value != value else int(value) for value in values.tolist()]


def text(value: Any) -> str | None:
    """Return a frame's cell as a string, or None for NaN."""
    return value if isinstance(value, str) else None
