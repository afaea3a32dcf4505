"""Tells from the host's counters whether a process that a poll has not read may have changed."""

from hostforensics.records.poll import Poll
from hostforensics.util.units import MIB

# Each CPU holds some pages back from the counters. Where that passes this, all are always read.
_NOTABLE_BYTES = 2 * MIB


class UnseenChange:
    """Compares a poll with the last one that read every process.

    `anon_bytes` is the anonymous memory of all processes, as far as they have been read.
    """

    def __init__(self) -> None:
        self._sizes: tuple[int, ...] | None = None
        self._kills: int | None = None

    def is_possible(self, poll: Poll, anon_bytes: int) -> bool:
        """Say whether there was a kill, or memory has moved that the processes do not explain."""
        sizes = _sizes(poll, anon_bytes)
        if sizes is None or self._sizes is None or poll.vmstat.get("oom_kill") != self._kills:
            return True
        pairs = zip(sizes, self._sizes, strict=True)
        return any(abs(now - then) >= _NOTABLE_BYTES for now, then in pairs)

    def all_were_read(self, poll: Poll, anon_bytes: int) -> None:
        """Compare later polls with this one."""
        self._sizes, self._kills = _sizes(poll, anon_bytes), poll.vmstat.get("oom_kill")


def _sizes(poll: Poll, anon_bytes: int) -> tuple[int, ...] | None:
    try:
        info = poll.meminfo
        return info["AnonPages"] - anon_bytes, info["Mapped"], info["SwapFree"]
    except KeyError:
        return None
