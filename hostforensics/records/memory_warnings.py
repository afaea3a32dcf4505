"""What the recorder says on standard error about a shortage. A saved log gives the same back."""

from typing import Literal

from hostforensics.records.base import Count, Item
from hostforensics.records.text_kinds import CgroupPath, ProcessName

Event = Literal["running-out", "kill", "stop-below", "told-to-stop", "recovered", "succeeded"]
# Memory that belongs to no process in view.
OtherMemory = Literal["shared memory", "huge pages", "kernel memory", "processes out of view"]
# Shares are of 64 GiB at most: on a larger host, they would still be room for any work.
_LARGEST_WHOLE_BYTES = 64 << 30


class HeldMemory(Item):
    """What `count` processes of one name hold, or else one kind of other memory."""

    bytes: Count
    name: ProcessName | None = None
    count: Count = 1
    other: OtherMemory | None = None


class Headroom(Item):
    """What is left of the host's RAM, or of a cgroup's limit. Cache that can be dropped is left."""

    available_bytes: Count
    limit_bytes: Count
    cgroup: CgroupPath | None = None
    # The swap that can still take pages. None can while it thrashes.
    swap_bytes: Count = 0
    is_swap_thrashing: bool = False
    # The share of the time for which work waited for memory.
    stalled_percent: Count = 0

    @property
    def left_bytes(self) -> int:
        """All that can still be taken."""
        return self.available_bytes + self.swap_bytes

    @property
    def left_share(self) -> float:
        """The same, as a share of the limit."""
        return self.left_bytes / max(self.limit_bytes, 1)

    def is_below(self, share: float) -> bool:
        """Say whether less than a share of the limit is left."""
        return self.left_bytes < share * min(self.limit_bytes, _LARGEST_WHOLE_BYTES)


class MemoryWarning(Item):
    """One line. `largest` is in order, and is empty if the line was cut before it."""

    event: Event
    seconds: Count
    room: Headroom
    largest: list[HeldMemory] = []
    falling_bytes_per_second: Count = 0
    # Of a kill, where the kernel's log could be read.
    victim: ProcessName | None = None
    victim_bytes: Count = 0
    killed_at: Literal["host", "cgroup"] | None = None
