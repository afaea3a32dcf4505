"""/proc/PID/smaps, and what the shape of each mapping suggests that it is.

The kernel names only the main heap and the first stack. The rest are told by size, alignment and
neighbours, which are hints: adjacent mappings can merge.
"""

import re
from typing import NamedTuple

from hostforensics.records.composition import Heap, Inside
from hostforensics.util.units import GIB, KIB, MIB

_MAPPING = re.compile(
    rb"^([0-9a-f]{1,16})-([0-9a-f]{1,16}) (\S{4}) \S+ \S+ \d+ *(.*)\n(?:[A-Z].*\n){0,4}?"
    rb"Rss: +(\d{1,15}) kB\n(?:[A-Z].*\n){0,12}?Anonymous: +(\d{1,15}) kB",
    re.MULTILINE,
)
_ROLLUP = re.compile(rb"\n(Pss_Anon|Pss_Shmem|Anonymous|Shared_Dirty): +(\d{1,15}) kB")
_COUNTERS_FILE = re.compile(rb"/.*/hsperfdata_[^/]+/\d+")
_IN_RAM = (b"/dev/shm/", b"/dev/zero", b"/memfd:", b"/SYSV", b"/run/", b"[anon_shmem")
# glibc gives each further arena blocks of this size, on a boundary of this size.
_ARENA_BYTES = 64 * MIB
# Go's heap has that shape too, but lies below this address, where no arena does.
_LOWEST_ARENA = 1 << 40
# A thread's stack lies just above a guard: one page from glibc, and a few from the JVM.
_LARGEST_GUARD_BYTES, _SMALLEST_STACK_BYTES = 64 * KIB, 64 * KIB
# A JVM puts its heap below this address if it fits, so that pointers can be compressed.
_COMPRESSED_HEAP_END = 32 * GIB
_V8_PAGE_BYTES = 256 * KIB


class Mapping(NamedTuple):
    """`anon_bytes` is the part of `rss_bytes` that no file backs."""

    start: int
    end: int
    permissions: bytes
    name: bytes
    rss_bytes: int
    anon_bytes: int


class Rollup(NamedTuple):
    """/proc/PID/smaps_rollup. A share counts each page divided by the number of its users."""

    anon_bytes: int
    shared_dirty_bytes: int
    anon_share_bytes: int
    shmem_share_bytes: int


def rollup(raw: bytes) -> Rollup | None:
    """Return the sums, or None where the kernel does not give the shares by kind (before 5.3)."""
    found = dict(_ROLLUP.findall(raw))
    keys = (b"Anonymous", b"Shared_Dirty", b"Pss_Anon", b"Pss_Shmem")
    return Rollup(*(int(found[key]) << 10 for key in keys)) if len(found) == len(keys) else None


def mappings(raw: bytes) -> list[Mapping]:
    """Return the mappings, lowest first."""
    return [
        Mapping(int(start, 16), int(end, 16), permissions, name, int(rss) << 10, int(anon) << 10)
        for start, end, permissions, name, rss, anon in _MAPPING.findall(raw)
    ]


def counters_file(found: list[Mapping]) -> bytes | None:
    """Return the path of a JVM's counters, as the process itself sees it."""
    return next((each.name for each in found if _COUNTERS_FILE.fullmatch(each.name)), None)


def split(pid: int, found: list[Mapping], heap: Heap | None) -> Inside:
    """Return the resident memory by part."""
    inside, runtime = Inside(pid, heap=heap), heap.runtime if heap else None
    nothing = Mapping(0, 0, b"", b"", 0, 0)
    for below, each, above in zip([nothing, *found], found, [*found[1:], nothing], strict=False):
        anon, rest = min(each.anon_bytes, each.rss_bytes), max(each.rss_bytes - each.anon_bytes, 0)
        if each.name.startswith(b"/memfd:java_heap"):
            continue  # ZGC maps its heap up to three times. Its counter stands in, below.
        if each.permissions.endswith(b"s") and each.name.startswith(_IN_RAM):
            inside.shared_bytes += rest
        else:
            inside.file_bytes += rest
        is_unnamed = not each.name or each.name.startswith(b"[anon:")
        if each.name == b"[heap]":
            inside.malloc_bytes += anon
        elif runtime == "jvm" and is_unnamed and each.end <= _COMPRESSED_HEAP_END:
            inside.heap_bytes += anon
        elif is_unnamed and _is_arena(each, above):
            inside.arena_bytes += anon
            inside.arenas += -((each.start - each.end) // _ARENA_BYTES)
        elif runtime == "node" and is_unnamed and _is_v8_page(each, below):
            inside.heap_bytes += anon
        elif each.name.startswith(b"[stack") or (is_unnamed and _is_stack(each, below)):
            inside.stack_bytes += anon
        else:
            inside.other_bytes += anon
    if heap and heap.committed_bytes and not inside.heap_bytes:
        if any(each.name.startswith(b"/memfd:java_heap") for each in found):
            inside.heap_bytes = heap.committed_bytes
        else:
            inside.heap_bytes = min(heap.committed_bytes, inside.other_bytes)
            inside.other_bytes -= inside.heap_bytes
    return inside


def _is_arena(each: Mapping, above: Mapping) -> bool:
    end = above.end if above.start == each.end and above.permissions == b"---p" else each.end
    is_aligned = each.start % _ARENA_BYTES == 0 and 0 in (
        each.end % _ARENA_BYTES,
        end % _ARENA_BYTES,
    )
    return is_aligned and each.permissions == b"rw-p" and each.start >= _LOWEST_ARENA


def _is_stack(each: Mapping, below: Mapping) -> bool:
    is_guard = below.permissions == b"---p" and below.end - below.start <= _LARGEST_GUARD_BYTES
    is_large = each.end - each.start >= _SMALLEST_STACK_BYTES
    is_end_of_arena = below.end % _ARENA_BYTES == 0
    return is_guard and is_large and below.end == each.start and not is_end_of_arena


def _is_v8_page(each: Mapping, below: Mapping) -> bool:
    return each.start % _V8_PAGE_BYTES == 0 and not _is_stack(each, below)
