"""What a host already had on record when a plain `collect` came: its last boot, and sysstat's data.

The log lines of that time are `KernelLine`s with a negative `t`.
"""

from typing import Annotated, Literal

import msgspec

from hostforensics.records.base import Count, Record, Seconds
from hostforensics.records.text_kinds import Word

BootLog = Literal["journal", "log-files", "pstore", "kdump"]


class LookedBack(Record, tag="looked_back"):
    """The recorder looked for what happened before it. This boot began at `booted_seconds`."""

    booted_seconds: Seconds | None = None


class PreviousBoot(Record, tag="previous_boot"):
    """`t` is the time of its last log line. `has_shutdown` is None if no log would show one."""

    sources: list[BootLog]
    started_seconds: Seconds | None = None
    has_shutdown: bool | None = None


class SarSample(Record, tag="sar_sample"):
    """A sample of sysstat, under the keys of /proc/meminfo. In a paste, `t` is in Unix seconds."""

    meminfo: dict[Word, Count]
    # The share of the time since the sample before in which some task waited for memory.
    stalled_percent: Annotated[float, msgspec.Meta(ge=0, le=100)] | None = None
    is_first_of_boot: bool = False
    # `sar` prints the local time, and a paste may lack the line that has the date.
    clock: Literal["utc", "local", "undated"] = "utc"
