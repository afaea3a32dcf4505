"""Where is the RAM? Disjoint buckets that sum to MemTotal, at every poll.

docs/accounting.md gives the formulas and their reasons.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from hostforensics.analysis.changes import integer
from hostforensics.analysis.words import BUCKETS
from hostforensics.inputs.recording import Recording
from hostforensics.records.report import Buckets
from hostforensics.records.scan import KernelScan

# The lines without which a bucket is unknown rather than zero.
_NEEDS = {
    "free": "MemFree", "anon": "AnonPages", "page_cache": "Cached", "slab": "Slab",
    "slab_unreclaimable": "Slab", "page_tables": "PageTables",
}  # fmt: skip
# Every kernel prints this after the lines that the ledger cannot do without.
_LAST_COMMON_LINE = "VmallocUsed"


class Ledger(NamedTuple):
    """A row for each poll that has a MemTotal. `no_remainder` says why `unaccounted` is unknown."""

    buckets: pd.DataFrame
    total: "pd.Series[int]"
    available: "pd.Series[float]"
    # Pages on an LRU list that nothing maps and no file holds. They are inside the remainder.
    orphaned: "pd.Series[int]"
    no_remainder: str | None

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
        return {
            str(name): integer(value) for name, value in self.buckets.loc[self.near(poll)].items()
        }

    def near(self, poll: int) -> int:
        """Return this poll, or the nearest earlier one that has a row."""
        return int(self.total.index[max(int(self.total.index.searchsorted(poll, "right")) - 1, 0)])


def of(recording: Recording) -> Ledger:
    """Return the ledger of a recording."""
    info = recording.meminfo[recording.meminfo["MemTotal"] > 0]
    host = recording.host
    lines = dict(
        zip(info.columns, np.nan_to_num(info.to_numpy(dtype=float)).astype("int64").T, strict=True)
    )
    zeros = np.zeros(len(info), dtype="int64")

    def has(key: str) -> "pd.Series[bool]":
        return info[key].notna() if key in info else pd.Series(False, index=info.index)

    def get(*keys: str) -> "pd.Series[int]":
        return pd.Series(sum((lines[key] for key in keys if key in lines), zeros), index=info.index)

    per_cpu = (
        recording.polls["per_cpu_free_bytes"]
        .loc[info.index]
        .fillna(0)
        .clip(0, 2**55)
        .astype("int64")
    )
    unmapped = get("Active", "Inactive", "Unevictable") - get("AnonPages", "Cached", "Buffers")
    unmapped = unmapped.clip(lower=0).where(has("AnonPages") & has("Cached"), 0)
    stacks = get("KernelStack", "ShadowCallStack")
    # Before Linux 4.4 VmallocUsed is address space, which a non-zero VmallocChunk gives away.
    vmalloc = get("VmallocUsed").where(has("VmallocChunk") & (get("VmallocChunk") == 0), 0)
    stacks_inside = vmalloc >= stacks if not host or host.vmap_stack is None else host.vmap_stack
    split_slab = bool(has("SReclaimable").any())
    columns = {
        "free": get("MemFree") + per_cpu,
        "anon": get("AnonPages"),
        "shmem": get("Shmem"),
        "page_cache": (get("Cached", "Buffers") - get("Shmem")).clip(lower=0),
        "swap_cache": unmapped.clip(upper=get("SwapCached")),
        "slab_unreclaimable" if split_slab else "slab": get("Slab") - get("SReclaimable"),
        **({"slab_reclaimable": get("SReclaimable")} if split_slab else {}),
        "kernel_stack": stacks,
        "page_tables": get("PageTables", "SecPageTables", "Quicklists"),
        "vmalloc": (vmalloc - stacks * stacks_inside).clip(lower=0),
        "percpu": get("Percpu"),
        "hugetlb": get("Hugetlb").where(has("Hugetlb"), _huge_pools(recording, get)),
        "zswap": get("Zswap"),
        "gpu": get("GPUActive", "GPUReclaim"),
        "kernel_other": (
            (get("KReclaimable") - get("SReclaimable")).clip(lower=0)
            + get("HardwareCorrupted", "Bounce", "WritebackTmp")
        ),
    }
    total = get("MemTotal")
    rest = total - pd.DataFrame(columns).sum(axis=1).astype("int64")
    inside = host.balloon_inside_total if host else None
    columns["balloon"] = get("Balloon") * (
        get("Balloon") <= rest + total // 200 if inside is None else inside
    )
    columns["unaccounted"] = rest - columns["balloon"]
    buckets = pd.DataFrame(
        {name: columns[name] for name in BUCKETS if name in columns}, dtype="Int64"
    )

    whole = has(_LAST_COMMON_LINE)
    for name, line in _NEEDS.items():
        if name in buckets:
            buckets[name] = buckets[name].where(has(line))
            whole &= has(line)
    for name in (
        "shmem",
        "kernel_stack",
        "vmalloc",
        "percpu",
        "hugetlb",
        "zswap",
        "gpu",
        "balloon",
    ):
        buckets[name] = buckets[name].where(whole | (buckets[name] > 0))
    no_remainder = _why_no_remainder(recording, info, bool(whole.all()))
    buckets["unaccounted"] = buckets["unaccounted"].where(whole & (not _emulation(recording, info)))

    estimate = columns["free"] + columns["page_cache"] + get("SReclaimable")
    # Pages on the per-CPU lists are free, though MemAvailable leaves them out.
    available = (
        (get("MemAvailable") + per_cpu).where(has("MemAvailable"), estimate).clip(upper=total)
    )
    known = has("MemAvailable") | (has("MemFree") & has("Cached"))
    return Ledger(
        buckets,
        total,
        available.where(known).astype(float),
        unmapped - columns["swap_cache"],
        no_remainder,
    )


def _huge_pools(recording: Recording, get: "Callable[[str], pd.Series[int]]") -> "pd.Series[int]":
    """Without a Hugetlb line, meminfo counts only the pages of the default size."""
    default = get("Hugepagesize")
    pools = default.astype(float).mul(get("HugePages_Total")).clip(upper=2**55).astype("int64")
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


def _why_no_remainder(recording: Recording, info: pd.DataFrame, whole: bool) -> str | None:
    if emulation := _emulation(recording, info):
        return (
            f"this /proc/meminfo is made up by {emulation}, so its lines do not add up to a real"
            " machine"
        )
    return (
        None
        if whole
        else "this /proc/meminfo is incomplete: lines that the ledger needs are missing"
    )
