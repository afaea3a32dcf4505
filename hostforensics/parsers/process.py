"""The files under /proc/PID."""

import re
from typing import NamedTuple

from hostforensics.parsers.decoding import decode

_NAME_ESCAPE = re.compile(rb"\\([n\\])")
_FIELDS = re.compile(
    rb"\n(State|PPid|Uid|Threads|Kthread|Vm(?:HWM|RSS|Swap|PTE|Pin)|Rss\w+):[ \t]*(\w{1,15})"
)
_SIZES = re.compile(
    rb"\nVmHWM:\s*(\d{1,15}) kB\nVmRSS:.*\nRssAnon:\s*(\d{1,15}) kB\nRssFile:\s*(\d{1,15}) kB\n"
    rb"RssShmem:\s*(\d{1,15}) kB\n(?:.*\n){5,6}VmSwap:\s*(\d{1,15}) kB"
)
_INNERMOST_PID = re.compile(rb"\nNSpid:[^\n]*\t(\d{1,9})\n")


class Status(NamedTuple):
    """/proc/PID/status. `rss_bytes` is None without an address space: a zombie or kernel thread."""

    name: str
    state: str | None
    ppid: int | None
    uid: int | None
    threads: int | None
    rss_bytes: int | None
    anon_bytes: int | None
    file_bytes: int | None
    shmem_bytes: int | None
    swap_bytes: int | None
    hwm_bytes: int | None
    page_table_bytes: int | None
    pinned_bytes: int | None


def status(raw: bytes) -> Status | None:
    """Return a process's status, or None if the text is something else."""
    if not raw.startswith(b"Name:"):
        return None
    name = raw[6:].partition(b"\n")[0]
    if b"\\" in name:
        name = _NAME_ESCAPE.sub(lambda match: b"\n" if match[1] == b"n" else b"\\", name)
    fields = dict(_FIELDS.findall(raw))
    state = fields.pop(b"State", None)
    get = {key: int(value) for key, value in fields.items() if value.isdigit()}.get
    amounts = [
        None if (kib := get(key)) is None else kib << 10
        for key in (
            b"VmRSS", b"RssAnon", b"RssFile", b"RssShmem", b"VmSwap", b"VmHWM", b"VmPTE", b"VmPin",
        )
    ]  # fmt: skip
    return Status(
        decode(name), state and state.decode(), get(b"PPid"), get(b"Uid"), get(b"Threads"), *amounts
    )


def identity(raw_status: bytes) -> bytes:
    """Return the lines with the name, state, parent and uid. Running counts as sleeping."""
    return raw_status[: raw_status.find(b"\nGid:")].replace(b"\tR (running)", b"\tS (sleeping)")


def sizes(raw_status: bytes) -> tuple[int, int, int, int, int] | None:
    """Return anon, file, shmem, swap and the high-water mark, quickly, from the usual layout."""
    if match := _SIZES.match(raw_status, raw_status.find(b"\nVmHWM:")):
        peak, anon, file, shmem, swap = map(int, match.groups())
        return anon << 10, file << 10, shmem << 10, swap << 10, peak << 10
    return None


def innermost_pid(raw_status: bytes) -> int | None:
    """Return the pid by which a process knows itself, in its own pid namespace."""
    match = _INNERMOST_PID.search(raw_status)
    return int(match[1]) if match else None


def start_ticks(raw_stat: bytes) -> int | None:
    """Return the start time in clock ticks since boot. The name may hold any byte but NUL."""
    fields = raw_stat.rpartition(b")")[2].split()
    return int(fields[19]) if len(fields) > 19 and fields[19].isdigit() else None


def shared_pages(raw_statm: bytes) -> int | None:
    """Return the resident pages that are backed by a file or by shared memory."""
    fields = raw_statm.split()
    return int(fields[2]) if len(fields) > 2 and fields[2].isdigit() else None


def memory_cgroup(raw: bytes) -> str | None:
    """Return the path in the hierarchy that has the memory controller."""
    return cgroup(raw, b"memory")


def cgroup(raw: bytes, controller: bytes) -> str | None:
    """Return the path that /proc/PID/cgroup gives in the hierarchy that has a controller."""
    unified = None
    for line in raw.split(b"\n"):
        _, _, rest = line.partition(b":")
        controllers, colon, path = rest.partition(b":")
        if controller in controllers.split(b","):
            return decode(path)
        if colon and not controllers:
            unified = decode(path.removesuffix(b" (deleted)"))
    return unified


def signal_set(raw: bytes, key: bytes) -> set[int]:
    """Return the signals in one of the masks of a `status` file, such as `SigIgn`."""
    found = re.search(rb"\n%b:\t([0-9a-f]{1,32})\n" % key, raw)
    mask = int(found[1], 16) if found else 0
    return {bit + 1 for bit in range(mask.bit_length()) if mask >> bit & 1}
