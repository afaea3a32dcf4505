"""What the recorder says on standard error about a shortage. A saved log gives the same back."""

from typing import Literal

from hostforensics.records.base import Count, Item
from hostforensics.records.text_kinds import CgroupPath, ProcessName

Event = Literal["running-out", "kill", "stop-below", "told-to-stop", "recovered", "succeeded"]
# Memory that belongs to no process in view.
OtherMemory = Literal["shared memory", "huge pages", "kernel memory", "processes out of view"]


class Held(Item):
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


class MemoryWarning(Item):
    """One line. `largest` is in order, and is empty if the line was cut before it."""

    event: Event
    seconds: Count
    room: Headroom
    largest: list[Held] = []
    falling_bytes_per_second: Count = 0
    # Of a kill, where the kernel's log could be read.
    victim: ProcessName | None = None
    victim_bytes: Count = 0
    killed_at: Literal["host", "cgroup"] | None = None
