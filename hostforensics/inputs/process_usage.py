"""The changes in each process's memory. Ten hours can bring millions, so they are kept compact."""

import itertools
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from hostforensics.records.poll import Usage

# 32 PiB. Larger figures are not memory, and their sums would overflow.
LARGEST_BYTES = float(2**55)
SIZES = Usage._fields[1:]
# float32 holds any whole number of pages up to 64 GiB exactly.
_NARROW_TYPES = (np.uint8, np.uint16, np.float32)
_BLOCK_ROWS = 1 << 15

Floats = npt.NDArray[np.float64]
Places = npt.NDArray[np.integer[Any]]


class UsageChanges:
    """A row for each change, and a row of zeros for each exit, in the order of their polls."""

    def __init__(self, ids: "pd.Index[int]", columns: dict[str, npt.NDArray[Any]]) -> None:
        self._ids, self._columns = ids, columns
        # For each row: its process's place in `Recording.processes`, and its poll.
        self.processes: Places = columns["process"]
        self.polls: Places = columns["poll"]

    def sizes(self, name: str, rows: Places | slice) -> Floats:
        """Return `rss_bytes` or one of SIZES, for some rows."""
        if name != "rss_bytes":
            return self._columns[name][rows].astype(float)
        anon, file, shmem = (self.sizes(each, rows) for each in SIZES[:3])
        return anon + file + np.fmax(shmem, 0)

    def frame(self, rows: Places | slice) -> pd.DataFrame:
        """Return some rows, with the columns of `Recording.usage`."""
        columns = {
            "id": self._ids.to_numpy()[self.processes[rows]],
            **{name: self.sizes(name, rows) for name in SIZES},
            "poll": self.polls[rows].astype("int64"),
            "rss_bytes": self.sizes("rss_bytes", rows),
        }
        return pd.DataFrame(columns, copy=False)


class UsageGatherer:
    """Takes the rows of each poll in turn."""

    def __init__(self) -> None:
        self._counts: list[int] = []
        self._pending: list[npt.NDArray[Any]] = []
        self._pending_rows = 0
        self._blocks: dict[str, list[npt.NDArray[Any]]] = {name: [] for name in Usage._fields}

    def add(self, rows: list[Usage]) -> None:
        """Add the next poll's rows."""
        self._counts.append(len(rows))
        try:
            # This takes half as long as the conversion below, but cannot turn None into NaN.
            self._pending.append(np.fromiter(itertools.chain.from_iterable(rows), "int64"))
        except TypeError:
            self._pending.append(np.array(list(itertools.chain.from_iterable(rows)), dtype=float))
        self._pending_rows += len(rows)
        if self._pending_rows >= _BLOCK_ROWS:
            self._close_block()

    def _close_block(self) -> None:
        figures = np.concatenate([np.empty(0), *self._pending]).clip(0, LARGEST_BYTES)
        for place, blocks in enumerate(self._blocks.values()):
            blocks.append(_narrowed(figures[place :: len(self._blocks)]))
        self._pending, self._pending_rows = [], 0

    def changes(self, ids: "pd.Index[int]") -> UsageChanges:
        """Return the rows of these processes. It can be asked once."""
        self._close_block()
        self._blocks["process"] = [
            ids.get_indexer(pd.Index(block.astype("int64"))).astype("int32")
            for block in self._blocks.pop("id")
        ]
        # Each column's blocks are let go before the next is joined.
        columns = {name: np.concatenate(self._blocks.pop(name)) for name in list(self._blocks)}
        columns["poll"] = np.repeat(np.arange(len(self._counts), dtype="int32"), self._counts)
        if not (is_known := columns["process"] >= 0).all():
            columns = {name: column[is_known] for name, column in columns.items()}
        return UsageChanges(ids, columns)


def _narrowed(values: Floats) -> npt.NDArray[Any]:
    """Return the values in the smallest type that holds every one of them exactly."""
    with np.errstate(invalid="ignore"):
        for narrow in map(values.astype, _NARROW_TYPES):
            if np.array_equal(narrow, values, equal_nan=True):
                return narrow
    return values.copy()
