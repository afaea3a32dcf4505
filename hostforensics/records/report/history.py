"""What the host had on record of the time before the recording."""

from typing import Literal

from msgspec import Struct

from hostforensics.records.history import BootLog
from hostforensics.records.report.timeline import Timeline

# A `panic` is one for another reason than memory. `unknown` is for a log that shows no shutdown.
Ending = Literal["orderly", "oom-panic", "panic", "abrupt", "unknown"]


class Reboot(Struct):
    """How the previous boot ended. `last_logged` is the time of its last log line."""

    ending: Ending
    last_logged: str | None
    next_booted: str | None
    sources: list[BootLog]


class Samples(Struct):
    """sysstat's samples. Unless `is_utc`, the times are those of the host's own clock."""

    interval_seconds: float | None
    total_bytes: list[int]
    timeline: Timeline
    is_utc: bool = True
    # The verdict is about this time, and not about the recording.
    explains_verdict: bool = False
