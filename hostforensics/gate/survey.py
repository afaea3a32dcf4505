"""Every process, with what tells whose it is. Environments are read here and go no further."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from hostforensics.collectors.source import Source
from hostforensics.domain import process_kinds
from hostforensics.gate import blocking_reads
from hostforensics.gate.folders import Folders
from hostforensics.parsers import run_identity
from hostforensics.parsers.procfs import pid_cgroup, pid_stat
from hostforensics.recorder.signals import HELPER_VARIABLE
from hostforensics.records.gate import Token

_PATIENCE_SECONDS = 2.0
_MOST_STALLS, _MOST_LISTINGS = 10, 50
_VARIABLES = re.compile(
    rb"\0(HOME|%s|%s)=([^\0]*)" % (run_identity.VARIABLE.encode(), HELPER_VARIABLE.encode())
)
_DELETED = " (deleted)"


class Seen(NamedTuple):
    """A living process. `places` holds only paths that lie under a `--job-dir`."""

    pid: int
    name: str
    state: str
    ppid: int
    group: int
    session: int
    has_terminal: bool
    start_ticks: int
    cpu_ticks: int = 0
    # Real and effective.
    uids: tuple[int, ...] = ()
    inner_pid: int | None = None
    cgroup: str | None = None
    places: tuple[tuple[str, str], ...] = ()
    # Which of its executable and its directory was deleted.
    lost: str | None = None
    tokens: tuple[Token, ...] = ()
    # A recorder, a helper, or what reads our own output.
    is_ours: bool = False
    is_readable: bool = True


class Survey(NamedTuple):
    """`is_settled` is false if a process ended before it could be read, and may have forked."""

    processes: dict[int, Seen]
    stuck: list[int]
    is_settled: bool


def look(source: Source, pid: int) -> Seen | None:
    """Return what is public about a process, or None if it has ended or is the kernel's."""
    stat, status = pid_stat.parse(source.read(f"/proc/{pid}/stat")), source.status(pid)
    if not (stat and status) or stat.is_kernel_thread or status.has_exited:
        return None
    return Seen(
        pid,
        status.name,
        status.state or "",
        status.ppid or 0,
        stat.group,
        stat.session,
        stat.has_terminal,
        stat.start_ticks,
        stat.cpu_ticks,
        tuple(uid for uid in (status.uid, status.effective_uid) if uid is not None),
        status.innermost_pid,
    )


def survey(source: Source, folders: Folders, stuck: list[int]) -> Survey:
    """Return all processes. One whose files block is added to `stuck`, and not read again."""
    found: dict[int, Seen] = {}
    done, is_settled = set(stuck), True
    outputs = {
        link
        for fd in (1, 2)
        if (link := source.link(f"/proc/self/fd/{fd}") or "").startswith("pipe:")
    }

    def produce() -> Iterator[tuple[Seen | bool | None, int | None]]:
        """Yield each result with the pid that comes next, so that a stall has a name."""
        result: Seen | bool | None = None
        for listing in range(_MOST_LISTINGS):
            new = sorted(set(source.pids()) - done - {os.getpid()})
            for pid in new:
                done.add(pid)
                yield result, pid
                if seen := look(source, pid):
                    result = _with_restricted(source, seen, folders, outputs)
                else:  # True if it ended meanwhile.
                    result = listing > 0 or not source.exists(f"/proc/{pid}")
            if not new:
                break
        yield result, None

    for _ in range(_MOST_STALLS):
        current = None
        try:
            for result, current in blocking_reads.items(produce, _PATIENCE_SECONDS):
                done.add(current or 0)
                if isinstance(result, Seen):
                    found[result.pid] = result
                is_settled &= result is not True
            break
        except blocking_reads.Stalled:
            stuck += [current] if current else []
    return Survey(found, stuck, is_settled)


def _with_restricted(source: Source, seen: Seen, folders: Folders, outputs: set[str]) -> Seen:
    """Add what only the process's owner or root may read. These reads can block."""
    folder = f"/proc/{seen.pid}"
    if seen.state == "Z":
        folder = next(
            (each for each in source.glob(f"{folder}/task/*") if source.link(f"{each}/cwd")), folder
        )
    environment = source.read(f"{folder}/environ")
    variables = {
        key.decode(): os.fsdecode(value)
        for key, value in _VARIABLES.findall(b"\0" + (environment or b""))
    }
    paths, lost = {"HOME": variables.get("HOME")}, None
    for kind, link in (("directory", "cwd"), ("executable", "exe")):
        paths[kind] = target = source.link(f"{folder}/{link}")
        if target and target.endswith(_DELETED) and not os.path.lexists(target):
            paths[kind], lost = target.removesuffix(_DELETED), lost or kind
    places = tuple(
        (kind, path)
        for kind, path in paths.items()
        if path and (top := folders.top_of(path)) and _is_same_folder(source, folder, top)
    )
    cgroup = pid_cgroup.path(source.read(f"{folder}/cgroup"))
    is_ours = (
        seen.name in process_kinds.OURS
        or HELPER_VARIABLE in variables
        or bool(places and source.link(f"{folder}/fd/0") in outputs)
    )
    tokens = run_identity.tokens(variables.get(run_identity.VARIABLE, ""))
    return seen._replace(
        cgroup=cgroup,
        places=places,
        lost=lost,
        tokens=tokens,
        is_ours=is_ours,
        is_readable=environment is not None,
    )


def _is_same_folder(source: Source, process_folder: str, top: str) -> bool:
    """In another container, the same path may be another job's folder."""
    if source.link(f"{process_folder}/ns/mnt") == source.link("/proc/self/ns/mnt"):
        return True
    theirs = f"{process_folder}/root{top}"
    try:
        return not os.path.exists(theirs) or os.path.samefile(theirs, top)
    except OSError:
        return False
