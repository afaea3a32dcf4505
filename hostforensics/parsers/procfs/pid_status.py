"""/proc/PID/status. Reading it takes no lock of the process's, so it never blocks."""

import re
from typing import NamedTuple

from hostforensics.parsers.decoding import decode

_NAME_ESCAPE = re.compile(rb"\\([n\\])")
_STATE = re.compile(rb"\nState:[ \t]*(\w)")
_UIDS = re.compile(rb"\nUid:[ \t]*(\d{1,15})(?:[ \t]+(\d{1,15}))?")
_INNERMOST_PID = re.compile(rb"\nNSpid:[^\n]*\t(\d{1,9})\n")
_NUMBERS = re.compile(rb"\n(Vm\w+|Rss\w+|Tgid|PPid|Threads):[ \t]*(\d{1,15})\b")
_SIZE_KEYS = (
    b"VmRSS", b"RssAnon", b"RssFile", b"RssShmem", b"VmSwap", b"VmHWM", b"VmPTE", b"VmPin",
    b"VmLck", b"VmSize", b"VmPeak", b"VmData",
)  # fmt: skip
# Linux 4.5 and newer write a living process's lines in this order, which is quicker to match.
_USUAL = re.compile(
    rb"Name:.*\n(?:Umask:.*\n)?State:\t(\w).*\nTgid:\tN\n.*\n.*\nPPid:\tN\n.*\nUid:\tN\tN.*\n"
    rb"(?:.*\n){4}NSpid:.*\tN\n(?:.*\n){2,3}VmPeak:K\nVmSize:K\nVmLck:K\nVmPin:K\nVmHWM:K\nVmRSS:K\n"
    rb"RssAnon:K\nRssFile:K\nRssShmem:K\nVmData:K\n(?:.*\n){3}VmPTE:K\n(?:VmPMD.*\n)?VmSwap:K\n"
    rb"(?:.*\n){0,6}?Threads:\tN\n".replace(rb"\tN", rb"\t(\d{1,15})").replace(
        b":K", rb":\s*(\d{1,15}) kB"
    )
)
_SIZES = re.compile(
    rb"\nVmHWM:\s*(\d{1,15}) kB\nVmRSS:.*\nRssAnon:\s*(\d{1,15}) kB\nRssFile:\s*(\d{1,15}) kB\n"
    rb"RssShmem:\s*(\d{1,15}) kB\n(?:.*\n){5,6}VmSwap:\s*(\d{1,15}) kB"
)


class Status(NamedTuple):
    """The sizes are None without an address space, as in a zombie or a kernel thread."""

    name: str
    state: str | None = None
    # The pid of its process, which differs from a thread's own.
    tgid: int | None = None
    # The pid by which it knows itself, in its own pid namespace.
    innermost_pid: int | None = None
    ppid: int | None = None
    uid: int | None = None
    effective_uid: int | None = None
    threads: int | None = None
    rss_bytes: int | None = None
    anon_bytes: int | None = None
    file_bytes: int | None = None
    shmem_bytes: int | None = None
    swap_bytes: int | None = None
    hwm_bytes: int | None = None
    page_table_bytes: int | None = None
    pinned_bytes: int | None = None
    locked_bytes: int | None = None
    address_space_bytes: int | None = None
    peak_address_space_bytes: int | None = None
    data_bytes: int | None = None

    @property
    def has_exited(self) -> bool:
        """A process whose first thread has ended looks like a zombie too, but still runs."""
        return self.state in ("Z", "X") and (self.threads or 0) <= 1


def parse(raw: bytes | None) -> Status | None:
    """Return a process's status, or None if the text is something else."""
    if not (raw and raw.startswith(b"Name:")):
        return None
    name = raw[6:].partition(b"\n")[0]
    if b"\\" in name:
        name = _NAME_ESCAPE.sub(lambda match: b"\n" if match[1] == b"n" else b"\\", name)
    if usual := _USUAL.match(raw):
        letter, *numbers = usual.groups()
        tgid, ppid, uid, effective, pid, peak, size, locked, pinned, hwm, *kibs = map(int, numbers)
        rss, anon, file, shmem, data, tables, swap, threads = kibs
        return Status(
            decode(name), letter.decode(), tgid, pid, ppid, uid, effective, threads, rss << 10,
            anon << 10, file << 10, shmem << 10, swap << 10, hwm << 10, tables << 10, pinned << 10,
            locked << 10, size << 10, peak << 10, data << 10,
        )  # fmt: skip
    state, uids, inner = _STATE.search(raw), _UIDS.search(raw), _INNERMOST_PID.search(raw)
    get = {key: int(value) for key, value in _NUMBERS.findall(raw)}.get
    return Status(
        decode(name),
        state[1].decode() if state else None,
        get(b"Tgid"),
        int(inner[1]) if inner else None,
        get(b"PPid"),
        int(uids[1]) if uids else None,
        int(uids[2] or uids[1]) if uids else None,
        get(b"Threads"),
        *[kib and kib << 10 for kib in map(get, _SIZE_KEYS)],
    )


def identity(raw: bytes) -> bytes:
    """Return the lines with the name, state, parent and uid. Running counts as sleeping."""
    return raw[: raw.find(b"\nGid:")].replace(b"\tR (running)", b"\tS (sleeping)")


def sizes(raw: bytes) -> tuple[int, int, int, int, int] | None:
    """Return anon, file, shmem, swap and the high-water mark, quickly, from the usual layout."""
    if match := _SIZES.match(raw, raw.find(b"\nVmHWM:")):
        peak, anon, file, shmem, swap = map(int, match.groups())
        return anon << 10, file << 10, shmem << 10, swap << 10, peak << 10
    return None


def bits(raw: bytes | None, key: bytes) -> set[int]:
    """Return the bits that are set in a mask such as `CapEff`, counted from 0."""
    found = re.search(rb"\n%b:\t([0-9a-f]{1,32})\n" % key, raw or b"")
    mask = int(found[1], 16) if found else 0
    return {bit for bit in range(mask.bit_length()) if mask >> bit & 1}


def signals(raw: bytes | None, key: bytes) -> set[int]:
    """Return the signals in a mask such as `SigIgn`."""
    return {bit + 1 for bit in bits(raw, key)}
