"""Marking a run, so that `precheck` and `reap` find its processes: the token and the pid file."""

import os
import queue
import sys
import threading
from collections.abc import Iterable

from hostforensics.collectors.source import Source
from hostforensics.errors import reason
from hostforensics.parsers import run_identity
from hostforensics.parsers.decoding import decode
from hostforensics.parsers.procfs import pid_stat
from hostforensics.recorder import console
from hostforensics.recorder.options import Options, original_environment
from hostforensics.records.gate import Entry, Identity, Owner, Token
from hostforensics.records.poll import Process

_CLOSE_SECONDS = 5


def boot_id(source: Source) -> str:
    """Return the id of this boot."""
    return decode(source.read("/proc/sys/kernel/random/boot_id") or b"").strip()


def pid_namespace(source: Source) -> int | None:
    """Return the number of our pid namespace."""
    link = source.link("/proc/self/ns/pid")
    return int(link[5:-1]) if link else None


class Marks:
    """A run's token and pid file, by which `precheck` and `reap` find its processes.

    Only a recorder that wraps a command owns a run. A thread writes, so no poll waits.
    """

    def __init__(self, options: Options) -> None:
        self._options, self._source = options, Source()
        self._boot_id = boot_id(self._source)
        own = self._identity(os.getpid(), "self") if options.command else None
        self._owner = Owner(own, pid_namespace(self._source)) if own else None
        self._noted: set[Identity] = set()
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._writer: threading.Thread | None = None
        self._has_warned = False

    def _identity(self, pid: int, folder: int | str) -> Identity | None:
        ticks = pid_stat.start_ticks(self._source.read(f"/proc/{folder}/stat"))
        return None if ticks is None else Identity(pid, ticks, self._boot_id)

    def environment(self) -> dict[bytes, bytes]:
        """Return the job's environment: the caller's, with the token if the run is to be marked."""
        found, name = original_environment(), run_identity.VARIABLE.encode()
        # uvx puts our own Python first in PATH, where it would stand in for the job's. `uv run`
        # does that on purpose, and sets VIRTUAL_ENV to say so.
        ours = os.fsencode(os.path.dirname(sys.executable))
        if b"UV" in found and b"PATH" in found and found.get(b"VIRTUAL_ENV", b"") + b"/bin" != ours:
            found[b"PATH"] = found[b"PATH"].removeprefix(ours + b":")
        if self._owner and (self._options.job is not None or self._options.pid_file):
            token = run_identity.token_text(Token(self._options.job or "", self._owner)).encode()
            found[name] = (found.get(name, b"") + b" " + token).strip()
        return found

    def note_root(self, pid: int) -> None:
        """Write the command's own process down, before it starts."""
        if self._options.pid_file and (identity := self._identity(pid, pid)):
            self._noted.add(identity)
            self._append(run_identity.entry_text(Entry(identity, self._owner)))

    def note(self, processes: Iterable[Process]) -> None:
        """Write down those of a poll's processes that are the job's and are new."""
        if not self._options.pid_file:
            return
        seen = {
            Identity(each.pid, each.start_ticks, self._boot_id)
            for each in processes
            if each.in_job and each.start_ticks is not None
        }
        if new := sorted(seen - self._noted):
            self._noted.update(new)
            self._lines.put(
                "".join(run_identity.entry_text(Entry(each, self._owner)) for each in new)
            )
            if self._writer is None:
                self._writer = threading.Thread(target=self._write_loop, daemon=True)
                self._writer.start()

    def close(self) -> None:
        """Wait a moment for what is still to be written."""
        if self._writer:
            self._lines.put(None)
            self._writer.join(_CLOSE_SECONDS)

    def _write_loop(self) -> None:
        for lines in iter(self._lines.get, None):
            self._append(lines)

    def _append(self, lines: str) -> None:
        path = self._options.pid_file or ""
        try:
            fd = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o666)
            try:
                # Another writer may have left its last line open.
                size = os.fstat(fd).st_size
                is_open = size and os.pread(fd, 1, size - 1) != b"\n"
                os.write(fd, b"\n" * is_open + lines.encode())
            finally:
                os.close(fd)
        except OSError as error:
            if not self._has_warned:
                self._has_warned = True
                console.warn(f"cannot write the pid file {path}: {reason(error)}")
