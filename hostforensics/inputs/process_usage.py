"""The changes in each process's memory. Ten hours can bring millions, so they are kept compact."""

import collections
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from hostforensics.records.poll import Usage

# 32 PiB. Larger figures are not memory, and their sums would overflow.
LARGEST_BYTES = float(2**55)
SIZES = (*Usage._fields[1:], "rss_bytes")
# float32 holds any whole number of pages up to 64 GiB exactly.
_TYPES = (np.uint8, np.uint16, np.float32, np.float64)
BLOCK_ROWS = 1 << 15

Floats = npt.NDArray[np.float64]
# The rows of `Usage`, one after another. An unknown figure is NaN.
Figures = npt.NDArray[Any]
Places = npt.NDArray[np.integer[Any]]


class UsageChanges:
    """A row for each change, and a row of zeros for each exit, in the order of their polls."""

    def __init__(self, ids: "pd.Index[int]", columns: dict[str, npt.NDArray[Any]]) -> None:
        self._ids, self._columns = ids, columns
        # For each row: its process's place in `Recording.processes`, and its poll.
        self.processes: Places = columns["process"]
        self.polls: Places = columns["poll"]

    def sizes(self, name: str, rows: Places | slice) -> Floats:
        """Return one of SIZES for some rows."""
        return self._columns[name][rows].astype(float)

    def ids(self, rows: Places | slice) -> npt.NDArray[np.int64]:
        """Return the ids of the processes of some rows."""
        return self._ids.to_numpy()[self.processes[rows]]

    def between(self, first: int, last: int, ids: "pd.Index[int]") -> "UsageChanges":
        """Return the rows of these processes in some polls, which then count from 0."""
        start, stop = np.searchsorted(self.polls, [first, last], side="right")
        # Each process's last row up to the first poll still holds there.
        latest = np.full(len(self._ids), -1)
        latest[self.processes[:start]] = np.arange(start)
        rows = np.concatenate([np.sort(latest[latest >= 0]), np.arange(start, stop)])
        places = ids.get_indexer(pd.Index(self.ids(rows)))
        columns = {name: column[rows[places >= 0]] for name, column in self._columns.items()}
        columns["process"], columns["poll"] = places[places >= 0], (columns["poll"] - first).clip(0)
        return UsageChanges(ids, columns)

    def frame(self) -> pd.DataFrame:
        """Return the whole table, as `Recording.usage` has it."""
        rows = slice(None)
        columns = {
            "id": self.ids(rows),
            **{name: self.sizes(name, rows) for name in Usage._fields[1:]},
            "poll": self.polls.astype("int64"),
            "rss_bytes": self.sizes("rss_bytes", rows),
        }
        return pd.DataFrame(columns, copy=False)


def blocks(row_count: int) -> Iterator[slice]:
    """Yield the rows in stretches, so that a pass over all of them needs little memory."""
    for start in range(0, row_count, BLOCK_ROWS):
        yield slice(start, min(start + BLOCK_ROWS, row_count))


def flattened(rows: Iterable[Usage]) -> Figures:
    """Return the figures of some rows. numpy takes a flat list three times as fast as tuples."""
    return np.array(list(itertools.chain.from_iterable(rows)), dtype=float)


class _Column:
    """Grows in place, in the narrowest type that holds every one of its values exactly."""

    def __init__(self) -> None:
        self._wider_types = iter(_TYPES)
        self._type: Any = next(self._wider_types)
        self._bytes = bytearray()

    def extend(self, values: Floats) -> None:
        with np.errstate(invalid="ignore"):
            while True:
                narrow = values.astype(self._type)
                if ((narrow == values) | np.isnan(narrow)).all():
                    break
                wider = next(self._wider_types)
                self._bytes, self._type = bytearray(self.values().astype(wider).data), wider
        self._bytes += narrow.data

    def values(self) -> npt.NDArray[Any]:
        return np.frombuffer(self._bytes, self._type)


class UsageGatherer:
    """Takes the rows of each poll in turn."""

    def __init__(self) -> None:
        self._columns = {name: _Column() for name in ("id", *SIZES)}
        self._row_counts: collections.Counter[int] = collections.Counter()
        self._pending: list[Figures] = []
        self._pending_rows = 0

    def add(self, poll: int, figures: Figures) -> None:
        """Add rows to the latest poll."""
        count = len(figures) // len(Usage._fields)
        self._row_counts[poll] += count
        self._pending.append(figures)
        self._pending_rows += count
        if self._pending_rows >= BLOCK_ROWS:
            self._take_pending()

    def _take_pending(self) -> None:
        table = np.concatenate([np.empty(0), *self._pending]).reshape(-1, len(Usage._fields))
        by_column = np.ascontiguousarray(table.T).clip(0, LARGEST_BYTES)
        _, anon, file, shmem, *_ = by_column
        rss = anon + file + np.fmax(shmem, 0)
        for column, values in zip(self._columns.values(), (*by_column, rss), strict=True):
            column.extend(values)
        self._pending, self._pending_rows = [], 0

    def changes(self, ids: "pd.Index[int]") -> UsageChanges:
        """Return the rows of these processes."""
        self._take_pending()
        columns = {name: column.values() for name, column in self._columns.items()}
        own_ids = columns.pop("id")
        places = columns["process"] = np.empty(len(own_ids), np.min_scalar_type(-len(ids) - 1))
        for rows in blocks(len(own_ids)):
            places[rows] = ids.get_indexer(pd.Index(own_ids[rows].astype("int64")))
        polls = np.fromiter(self._row_counts, "int32")
        columns["poll"] = polls.repeat(list(self._row_counts.values()))
        if not (is_known := places >= 0).all():
            columns = {name: column[is_known] for name, column in columns.items()}
        return UsageChanges(ids, columns)
