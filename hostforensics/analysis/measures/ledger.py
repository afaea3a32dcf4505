"""Where is the RAM? The ledger at every poll, and which of its buckets are unknown."""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pandas as pd

from hostforensics.analysis.measures.buckets import ORDER
from hostforensics.analysis.measures.changes import Array, integer
from hostforensics.domain import accounting
from hostforensics.inputs.recording import Recording
from hostforensics.records.report.memory import Buckets
from hostforensics.records.scan import KernelScan

# Where meminfo was cut short, a zero in one of these may only mean that its line is missing.
_LATE_BUCKETS = ("shmem", "kernel_stack", "vmalloc", "percpu", "hugetlb", "zswap", "gpu", "balloon")
# Pages count as gone once less than this share of them is left.
_GONE_SHARE = 0.1


class Ledger(NamedTuple):
    """A row for each poll that has a MemTotal. Only a whole and real meminfo has a remainder."""

    buckets: pd.DataFrame
    total: "pd.Series[int]"
    available: "pd.Series[float]"
    # Pages on an LRU list that nothing maps and no file holds. They are inside the remainder.
    orphaned: "pd.Series[int]"
    is_whole: bool
    emulation: str | None
    # Each bucket at every poll, even one without a row, with NaN for unknown.
    series: dict[str, Array]

    @property
    def tightest(self) -> int | None:
        """The poll with the least available memory."""
        if self.total.empty:
            return None
        return int(
            self.total.index[
                int(np.fmin(self.available.to_numpy(), self.total.to_numpy()).argmin())
            ]
        )

    def at(self, poll: int) -> Buckets:
        """Return the buckets of the last poll at or before this one."""
        poll = self.near(poll)
        return {name: integer(values[poll]) for name, values in self.series.items()}

    def being_freed(self, poll: int) -> int:
        """Return how much of a poll's remainder may only be pages that are being freed.

        They are in no counter for a moment, which one poll can catch.
        """
        place = int(self.total.index.searchsorted(poll))
        passing = _beyond_neighbours(self.series["unaccounted"][self.total.index], place)
        return max(passing, int(self.orphaned[poll]) - self.lasting_orphaned(poll))

    def lasting_orphaned(self, poll: int) -> int:
        """Return the pages that nothing maps, less those of processes that are exiting.

        Where processes exit all the time, two polls in a row can catch some.
        """
        counts, place = np.asarray(self.orphaned, float), int(self.total.index.searchsorted(poll))
        for before, after in ((place - 2, place + 1), (place - 1, place + 2)):
            is_inside = before >= 0 and after < len(counts)
            if is_inside and counts[[before, after]].max() < _GONE_SHARE * counts[place]:
                return 0
        return int(counts[place]) - _beyond_neighbours(counts, place)

    def near(self, poll: int) -> int:
        """Return this poll, or the nearest earlier one that has a row."""
        return int(self.total.index[max(int(self.total.index.searchsorted(poll, "right")) - 1, 0)])


def _beyond_neighbours(counts: Array, place: int) -> int:
    """Return how much of a count neither the one before it nor the one after it has."""
    beside = [counts[at] for at in (place - 1, place + 1) if 0 <= at < len(counts)]
    known = [each for each in beside if not np.isnan(each)]
    return int(np.fmax(counts[place] - max(known), 0)) if known else 0


def of(recording: Recording) -> Ledger:
    """Return the ledger of a recording."""
    info = recording.meminfo[recording.meminfo["MemTotal"] > 0]
    table = info.to_numpy(dtype=float).T
    present: dict[str, npt.NDArray[np.bool_]] = {
        key: column
        for key, column in zip(info.columns, ~np.isnan(table), strict=True)
        if column.any()
    }
    values = np.nan_to_num(table).astype("int64")
    lines = {
        key: column
        for key, column in zip(info.columns, values, strict=True)
        if key in present or key == "MemTotal"
    }

    def has(key: str) -> "npt.NDArray[np.bool_]":
        return present.get(key, np.zeros(len(info), dtype=bool))

    per_cpu = recording.polls["per_cpu_free_bytes"].loc[info.index].fillna(0).clip(0, 2**55)
    found = accounting.account(
        lines, has, per_cpu.to_numpy("int64"), _huge_pools(recording, info), recording.host
    )
    is_known = {
        name: has(line) for name, line in accounting.NEEDED_LINES.items() if name in found.buckets
    }
    whole = np.logical_and.reduce([has(accounting.LAST_COMMON_LINE), *is_known.values()])
    for name in _LATE_BUCKETS:
        is_known[name] = is_known.get(name, True) & (whole | (found.buckets[name] > 0))
    emulation = _emulation(recording, info)
    is_known["unaccounted"] = whole & (not emulation)
    every = np.ones(len(info), dtype=bool)
    columns = {
        name: pd.arrays.IntegerArray(found.buckets[name], ~is_known.get(name, every))
        for name in ORDER
        if name in found.buckets
    }
    series = {name: np.full(len(recording.polls), np.nan) for name in columns}
    for name, column in columns.items():
        series[name][info.index] = column.to_numpy(float, na_value=np.nan)

    known = has("MemAvailable") | (has("MemFree") & has("Cached"))
    return Ledger(
        pd.DataFrame(columns, info.index),
        pd.Series(lines["MemTotal"], info.index),
        pd.Series(found.available, info.index, dtype=float).where(known),
        pd.Series(found.orphaned, info.index, dtype=int),
        bool(whole.all()),
        emulation,
        series,
    )


def _huge_pools(recording: Recording, info: pd.DataFrame) -> "npt.NDArray[np.int64]":
    """Without a Hugetlb line, meminfo counts only the pages of the default size."""
    default, count = (
        info.reindex(columns=["Hugepagesize", "HugePages_Total"]).fillna(0).to_numpy().T
    )
    pools: npt.NDArray[np.int64] = (default * count).clip(max=2**55).astype("int64")
    scan = recording.last(KernelScan)
    for pool in scan.huge_pages if scan else []:
        pools += (default != pool.page_bytes) * min(max(pool.page_bytes * pool.total, 0), 2**50)
    return pools


def _emulation(recording: Recording, info: pd.DataFrame) -> str | None:
    if recording.host and recording.host.emulation:
        return recording.host.emulation
    if "SwapCache" in info:
        return "gVisor"
    return "lxcfs" if "Slab" in info and bool((info["Slab"] == 0).all()) else None
