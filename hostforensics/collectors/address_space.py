"""What a large process's memory is made of, from files alone. This can block: helpers only."""

import contextlib
import os
import stat
import time
from collections.abc import Iterable

from hostforensics.collectors.source import Source
from hostforensics.domain.process_kinds import NODE_NAMES, PYTHON_FILE
from hostforensics.parsers import arguments, hsperfdata
from hostforensics.parsers.procfs import smaps
from hostforensics.records.composition import Heap, Inside, InsideScan, Language
from hostforensics.util.units import KIB, MIB

# Reading smaps walks the page tables, so it is kept for the few processes that matter. Runtimes
# are read beyond those, since their heap limits are added up.
_SMALLEST_BYTES, _MOST_BY_SIZE, _MOST_RUNTIMES = 32 * MIB, 5, 16
# A JVM allows itself no more for its counters.
_LARGEST_COUNTERS_BYTES = 2 * MIB
# Go's linker puts its build id in an ELF note of type 4, near the start of the file.
_GO_NOTE, _NOTES_BYTES = b"\x04\0\0\0Go\0\0", 32 * KIB


def chosen(processes: Iterable[tuple[int, str, int]]) -> list[int]:
    """Return the pids to look into, given the pid, name and RSS of each process."""
    ranked = sorted(processes, key=lambda each: -each[2])
    largest = [pid for pid, _, rss in ranked[:_MOST_BY_SIZE] if rss >= _SMALLEST_BYTES]
    runtimes = [pid for pid, name, _ in ranked if name in ("java", *NODE_NAMES)]
    return list(dict.fromkeys([*largest, *runtimes[:_MOST_RUNTIMES]]))


def scan(source: Source, t: float, pids: list[int], deadline: float) -> InsideScan:
    """Return those of the processes that can be read before the deadline."""
    found = (read(source, pid) for pid in pids if time.monotonic() < deadline)
    return InsideScan(t, [each for each in found if each])


def read(source: Source, pid: int) -> Inside | None:
    """Return one process, or None if it is gone or is another user's."""
    mappings = smaps.mappings(source.read(f"/proc/{pid}/smaps") or b"")
    if not mappings:
        return None
    names = {os.fsdecode(each.name.rpartition(b"/")[2]) for each in mappings}
    heap = None
    if "libjvm.so" in names:
        heap = jvm_heap(source, pid, smaps.counters_file(mappings))
    elif any(name in NODE_NAMES or name.startswith("libnode.so") for name in names):
        heap = Heap("node", _node_limit(source, pid))
    inside = smaps.split(pid, mappings, heap, None if heap else _language(source, pid, names))
    with contextlib.suppress(OSError):
        # The folder has a link for each thread, and two of its own.
        inside.threads = max(os.stat(source.path(f"/proc/{pid}/task")).st_nlink - 2, 0)
    return inside


def jvm_heap(source: Source, pid: int, counters_file: bytes | None) -> Heap:
    """Return a JVM's heap, by the counters that it has mapped."""
    root = source.path(f"/proc/{pid}/root")
    raw = _read_without_links(root, counters_file) if counters_file else b""
    return hsperfdata.heap(raw) or Heap("jvm")


def _node_limit(source: Source, pid: int) -> int | None:
    """All that is taken from its environment and its arguments is this one number."""
    variables = (source.read(f"/proc/{pid}/environ") or b"").split(b"\0")
    options = [each for each in variables if each.startswith(b"NODE_OPTIONS=")]
    words = [*options, *(source.read(f"/proc/{pid}/cmdline") or b"").split(b"\0")]
    return arguments.node_heap_bytes(list(map(os.fsdecode, words)))


def _language(source: Source, pid: int, mapped: set[str]) -> Language | None:
    if any(map(PYTHON_FILE.match, mapped)):
        return "python"
    with contextlib.suppress(OSError), open(source.path(f"/proc/{pid}/exe"), "rb") as program:
        return "go" if _GO_NOTE in program.read(_NOTES_BYTES) else None
    return None


def _read_without_links(root: str, path: bytes) -> bytes:
    """The process owns the path, and could put a link, a pipe or a device anywhere along it."""
    *folders, name = path.strip(b"/").split(b"/")
    with contextlib.suppress(OSError), contextlib.ExitStack() as opened:

        def hold(fd: int) -> int:
            opened.callback(os.close, fd)
            return fd

        fd = hold(os.open(root, os.O_PATH))
        for each in folders:
            fd = hold(os.open(each, os.O_PATH | os.O_NOFOLLOW | os.O_DIRECTORY, dir_fd=fd))
        if stat.S_ISREG(os.stat(name, dir_fd=fd, follow_symlinks=False).st_mode):
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
            return os.read(hold(os.open(name, flags, dir_fd=fd)), _LARGEST_COUNTERS_BYTES)
    return b""
