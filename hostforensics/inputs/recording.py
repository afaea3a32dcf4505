"""A Recording: observations as DataFrames, whatever they were read from."""

import dataclasses
import datetime
import functools
import math
from typing import Literal, TypeVar, cast

import numpy as np
import pandas as pd

from hostforensics.inputs.process_usage import UsageChanges
from hostforensics.records.base import Record
from hostforensics.records.oom import Log, Stamp
from hostforensics.records.poll import Compressed, SwapDevice
from hostforensics.records.report.source import Stretch
from hostforensics.records.session import Host

USUAL_PAGE_SIZE = 4096
Kind = Literal["bundle", "spool", "log", "meminfo", "sar", "sos", "vgpu"]
_R = TypeVar("_R", bound=Record)


@dataclasses.dataclass
class Recording:
    """Frames with a row per poll share one index, from 0. A missing value is NaN.

    `usage` and `cgroups` hold changes: a row holds from its `poll` until that thing's next row.
    """

    kind: Kind
    host: Host | None
    polls: pd.DataFrame
    meminfo: pd.DataFrame
    vmstat: pd.DataFrame
    processes: pd.DataFrame
    usage_changes: UsageChanges
    cgroups: pd.DataFrame
    swap: list[list[SwapDevice]]
    compressed: list[list[Compressed]]
    records: dict[type, list[Record]]
    # The log that was recorded, or that is the input itself; and one that was given beside it.
    log: Log
    other_log: Log | None = None
    # Whether `t` is in seconds, and whether the date of t = 0 is known.
    timed: bool = True
    dated: bool = True
    # A recorder was still writing it when it was read.
    is_live: bool = False
    # It was cut to this part. Its times still count from the start of the whole.
    stretch: Stretch | None = None
    # What an sos report says of its host and its accounts, read only so that it can be hidden.
    host_names: list[str] = dataclasses.field(default_factory=list)
    logins: dict[str, str] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def usage(self) -> pd.DataFrame:
        """`usage_changes` as a frame, which takes up to three times the memory."""
        return self.usage_changes.frame()

    @property
    def is_recorded(self) -> bool:
        """Whether `collect` made it."""
        return self.kind in ("bundle", "spool")

    @property
    def page_size(self) -> int:
        """The host's, or else the usual one."""
        return self.host.page_size if self.host else USUAL_PAGE_SIZE

    @functools.cached_property
    def t(self) -> "np.ndarray[tuple[int], np.dtype[np.float64]]":
        """Each poll's time."""
        return self.polls["t"].to_numpy(dtype=float)

    @property
    def seconds(self) -> float:
        """The time that its polls span."""
        return float(self.t[-1] - self.t[0] * bool(self.stretch)) if len(self.t) else 0

    def all(self, kind: type[_R]) -> list[_R]:
        """Return the records of one type, in the order in which they were written."""
        return cast(list[_R], self.records.get(kind, []))

    def last(self, kind: type[_R]) -> _R | None:
        """Return the last record of one type."""
        return next(reversed(self.all(kind)), None)

    def poll_at(self, t: float) -> int:
        """Return the last poll at or before a time, or else the first one."""
        return max(int(np.searchsorted(self.t, t, side="right")) - 1, 0)

    def counters(self, frame: pd.DataFrame, poll: int) -> dict[str, int]:
        """Return the keys of `meminfo` or `vmstat` that a poll has."""
        cells = zip(frame.columns.tolist(), frame.to_numpy()[poll].tolist(), strict=True)
        return {key: int(value) for key, value in cells if not math.isnan(value)}

    def polls_at(self, times: list[float]) -> list[int]:
        """Return `poll_at` for many times."""
        return list((np.searchsorted(self.t, times, side="right") - 1).clip(0).tolist())

    def time(self, t: float) -> str | None:
        """Return a time of the recording in UTC."""
        return utc(self.host.started_unix_seconds + t) if self.host and self.dated else None


def utc(unix_seconds: float) -> str:
    """Return ISO 8601, to the millisecond."""
    epoch = datetime.datetime(1970, 1, 1)
    moment = epoch + datetime.timedelta(seconds=round(unix_seconds, 3))
    return moment.isoformat(timespec="milliseconds") + "Z"


def time_of(stamp: Stamp) -> str | None:
    """Return a log line's time in UTC, if it has a year."""
    return utc(stamp.wall) if stamp.wall is not None and stamp.has_year else None


def logged_time(stamp: Stamp) -> str | None:
    """Return a log line's time as the log gives it."""
    return stamp.wall_text or (None if stamp.uptime is None else f"{stamp.uptime:.3f} s after boot")
