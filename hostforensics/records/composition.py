"""What a process's memory is made of."""

from typing import Literal

from hostforensics.records.base import Count, Item, Record

Runtime = Literal["jvm", "node"]
# A runtime whose heap has no cap.
Language = Literal["python", "go"]


class Heap(Item):
    """A runtime's own heap. Only a JVM publishes counters, so V8's has at most a limit."""

    runtime: Runtime
    limit_bytes: Count | None = None
    # The runtime chose the limit itself, as this share of the memory that it saw.
    limit_percent: Count | None = None
    used_bytes: Count | None = None
    # What has outlived a collection: all but the space for new objects.
    retained_bytes: Count | None = None
    committed_bytes: Count | None = None
    metaspace_bytes: Count | None = None
    collections: Count | None = None
    # Its counters say that jcmd may attach.
    is_attachable: bool = False


class Inside(Item):
    """One process's resident memory, in parts that do not overlap."""

    pid: Count
    heap_bytes: Count = 0
    malloc_bytes: Count = 0
    arena_bytes: Count = 0
    stack_bytes: Count = 0
    other_bytes: Count = 0
    file_bytes: Count = 0
    shared_bytes: Count = 0
    arenas: Count = 0
    threads: Count = 0
    heap: Heap | None = None
    language: Language | None = None
    # The anonymous memory, of any part, that is in transparent huge pages.
    huge_bytes: Count = 0


class InsideScan(Record, tag="inside_scan"):
    """The largest processes of the host or of the job."""

    processes: list[Inside]
