"""/proc/PID/smaps, and what the shape of each mapping suggests that it is.

The kernel names only the main heap and the first stack. The rest are told by size, alignment and
neighbours, which are hints: adjacent mappings can merge.
"""

import re
from typing import NamedTuple

from hostforensics.records.composition import Heap, Inside, Language
from hostforensics.util.units import GIB, KIB, MIB

_MAPPING = re.compile(
    rb"^([0-9a-f]{1,16})-([0-9a-f]{1,16}) (\S{4}) \S+ \S+ \d+ *(.*)\n(?:[A-Z].*\n){0,4}?"
    rb"Rss: +(\d{1,15}) kB\n(?:[A-Z].*\n){0,12}?Anonymous: +(\d{1,15}) kB"
    rb"(?:\n(?:[A-Z].*\n){0,2}?AnonHugePages: +(\d{1,15}) kB)?"
    rb"(?:\n(?:[A-Z].*\n){0,16}?VmFlags:(.*))?",
    re.MULTILINE,
)
_ROLLUP = re.compile(rb"\n(Pss_Anon|Pss_Shmem|Anonymous|Shared_Dirty): +(\d{1,15}) kB")
_COUNTERS_FILE = re.compile(rb"/.*/hsperfdata_[^/]+/\d+")
_ZGC_HEAP = b"/memfd:java_heap"
_IN_RAM = (b"/dev/shm/", b"/dev/zero", b"/memfd:", b"/SYSV", b"/run/", b"[anon_shmem")
# glibc gives each further arena blocks of this size, on a boundary of this size.
_ARENA_BYTES = 64 * MIB
# The kernel places mappings downwards from its vDSO. Go asks for addresses of its own, far from
# there, for a heap that has the shape of arenas.
_MMAP_AREA_BYTES = 256 * GIB
# A thread's stack lies just above a guard: one page from glibc, and a few from the JVM.
_LARGEST_GUARD_BYTES, _SMALLEST_STACK_BYTES = 64 * KIB, 64 * KIB
# glibc 2.42 keeps the guard page inside the stack's mapping, so that neighbours merge. Newer
# kernels flag such a mapping, and on others only glibc's usual size shows it.
_GUARDED_STACK_BYTES = 8 * MIB + 4 * KIB
# A JVM puts its heap below this address if it fits, so that pointers can be compressed.
_COMPRESSED_HEAP_END = 32 * GIB
# Class space lies there too. With less than this share of the committed heap, that is all there is.
_COMPRESSED_HEAP_SHARE = 0.02
_V8_PAGE_BYTES = 256 * KIB


class Mapping(NamedTuple):
    """`anon_bytes` is the part of `rss_bytes` that no file backs."""

    start: int
    end: int
    permissions: bytes
    name: bytes
    rss_bytes: int
    anon_bytes: int
    huge_bytes: int = 0
    flags: bytes = b""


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
    """Return the mappings, lowest first. One that changed during the read is listed again."""
    found: list[Mapping] = []
    for start, end, permissions, name, *sizes, flags in _MAPPING.findall(raw):
        rss, anon, huge = (int(each or 0) << 10 for each in sizes)
        each = Mapping(int(start, 16), int(end, 16), permissions, name, rss, anon, huge, flags)
        while found and found[-1].end > each.start:
            found.pop()
        found.append(each)
    return found


def counters_file(found: list[Mapping]) -> bytes | None:
    """Return the path of a JVM's counters, as the process itself sees it."""
    return next((each.name for each in found if _COUNTERS_FILE.fullmatch(each.name)), None)


def split(
    pid: int, found: list[Mapping], heap: Heap | None, language: Language | None = None
) -> Inside:
    """Return the resident memory by part."""
    inside, runtime = Inside(pid, heap=heap, language=language), heap.runtime if heap else None
    inside.huge_bytes = sum(each.huge_bytes for each in found)
    vdso = next((each.start for each in found if each.name == b"[vdso]"), None)
    has_heap_file = any(each.name.startswith(_ZGC_HEAP) for each in found)
    nothing = Mapping(0, 0, b"", b"", 0, 0)
    for below, each, above in zip([nothing, *found], found, [*found[1:], nothing], strict=False):
        anon, rest = min(each.anon_bytes, each.rss_bytes), max(each.rss_bytes - each.anon_bytes, 0)
        if each.name.startswith(_ZGC_HEAP):
            continue  # ZGC maps its heap up to three times. Its counter stands in, below.
        if each.permissions.endswith(b"s") and each.name.startswith(_IN_RAM):
            inside.shared_bytes += rest
        else:
            inside.file_bytes += rest
        is_unnamed = not each.name or each.name.startswith(b"[anon:")
        if each.name == b"[heap]":
            inside.malloc_bytes += anon
        elif (runtime == "jvm" and is_unnamed and each.end <= _COMPRESSED_HEAP_END) or (
            language == "go" and is_unnamed and abs(each.start - (vdso or 0)) > _MMAP_AREA_BYTES
        ):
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
    committed = (heap and heap.committed_bytes) or 0
    is_elsewhere = inside.heap_bytes < _COMPRESSED_HEAP_SHARE * min(committed, inside.other_bytes)
    if committed and (has_heap_file or is_elsewhere or not inside.heap_bytes):
        inside.other_bytes += inside.heap_bytes
        inside.heap_bytes = committed if has_heap_file else min(committed, inside.other_bytes)
        inside.other_bytes -= 0 if has_heap_file else inside.heap_bytes
    return inside


def _is_arena(each: Mapping, above: Mapping) -> bool:
    end = above.end if above.start == each.end and above.permissions == b"---p" else each.end
    is_aligned = each.start % _ARENA_BYTES == 0 and 0 in (
        each.end % _ARENA_BYTES,
        end % _ARENA_BYTES,
    )
    return is_aligned and each.permissions == b"rw-p"


def _is_stack(each: Mapping, below: Mapping) -> bool:
    flags = each.flags.split()
    if b"gu" in flags or (b"nh" in flags and (each.end - each.start) % _GUARDED_STACK_BYTES == 0):
        return True
    is_guard = below.permissions == b"---p" and below.end - below.start <= _LARGEST_GUARD_BYTES
    is_large = each.end - each.start >= _SMALLEST_STACK_BYTES
    is_end_of_arena = below.end % _ARENA_BYTES == 0
    return is_guard and is_large and below.end == each.start and not is_end_of_arena


def _is_v8_page(each: Mapping, below: Mapping) -> bool:
    return each.start % _V8_PAGE_BYTES == 0 and not _is_stack(each, below)
