"""What the report was made from."""

import datetime

from msgspec import Struct


class Stretch(Struct, frozen=True):
    """The part of a recording that was asked for, in seconds from that recording's start."""

    start_seconds: float
    end_seconds: float

    @property
    def is_moment(self) -> bool:
        """Whether it is that of `--at`."""
        return self.start_seconds == self.end_seconds


class Source(Struct):
    """What the report was made from."""

    kind: str
    label: str | None = None
    started: str | None = None
    duration_seconds: float | None = None
    kernel: str | None = None
    cpus: int | None = None
    page_size: int | None = None
    boot_id: str | None = None
    view: str | None = None
    cgroup_version: str | None = None
    settings: dict[str, str] = {}
    stretch: Stretch | None = None


def unix_seconds(time: str) -> float:
    """Return a time of a report, which is ISO 8601 in UTC, as a number."""
    return datetime.datetime.fromisoformat(time.replace("Z", "+00:00")).timestamp()
