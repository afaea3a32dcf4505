"""The file that `kubectl describe pod` shows as the message of a container that has ended.

The kernel may kill the whole container at once, so the file is kept current while the job runs.
What the job itself writes there stays, and ends those updates.
"""

import contextlib
import json
import os
import threading
import zipfile

from hostforensics.recorder.shortage.present_state import PresentState
from hostforensics.records.poll import Poll
from hostforensics.records.stream import Observation
from hostforensics.util.escaping import printable
from hostforensics.util.units import MIB, duration, size

_OURS = b"hostforensics: "
# The kubelet keeps the last 4,096 bytes, and fewer in a pod with over three containers.
_MOST_BYTES, _KEPT_BYTES = 1000, 4096
# The file is written again when the container's use has moved by this share, and by a MiB.
_NOTABLE_SHARE = 0.02


class LastPoll:
    """Sees only records that the privacy rules have passed. A thread does the writing."""

    def __init__(self, path: str, spool: str) -> None:
        self._path, self._spool, self._state = path, spool, PresentState()
        self._told_bytes: int | None = None
        self._writer: threading.Thread | None = None

    def see(self, record: Observation) -> None:
        """Take each record as it is written."""
        if not isinstance(record, Poll):
            return
        state = self._state
        state.update(record)
        homes = (each.cgroup for each in state.processes.values() if each.in_job)
        cgroup = state.cgroups.get(next(homes, None) or "")
        if cgroup is None or (self._writer and self._writer.is_alive()):
            return
        used, told = cgroup.usage_bytes, self._told_bytes
        if told is not None and abs(used - told) < max(_NOTABLE_SHARE * used, MIB):
            return
        limit = f" of its {size(cgroup.limit_bytes)} limit" if cgroup.limit_bytes else ""
        held = ", ".join(
            f"{each.name or each.other} {size(each.bytes)}"
            for each in state.largest_in(record, cgroup.path)
        )
        text = (
            f"the container ended before there was a verdict. After {duration(record.t)}, it used"
            f" {size(used)}{limit}, cache included: {held}. Its next start seals {self._spool}"
            " and logs the verdict."
        )
        self._told_bytes = used
        self._writer = threading.Thread(target=_write, args=(self._path, text, False), daemon=True)
        self._writer.start()

    def close(self) -> None:
        """Let the last update land, so that it cannot replace the verdict."""
        if self._writer:
            self._writer.join(5)


def write_verdict(path: str, bundle: str, status: int) -> None:
    """Write the headline and the advice from a sealed bundle, or else say where to get them."""
    text = f"the command exited with status {status}. For the verdict: hostforensics report"
    with (
        contextlib.suppress(OSError, KeyError, zipfile.BadZipFile),
        zipfile.ZipFile(bundle) as file,
    ):
        report = json.loads(file.read("report.json"))
        advice = report["findings"][0]["advice"] if report["verdict"]["finding"] else ""
        text = " ".join(filter(None, (report["headline"], advice, "Recording:")))
    _write(path, f"{text} {bundle}", True)


def _write(path: str, text: str, is_final: bool) -> None:
    """The file is a mount, so it is written in place. A read-only or full one costs only this."""
    line = printable(text).encode()[:_MOST_BYTES].decode(errors="ignore").encode()
    with (
        contextlib.suppress(OSError),
        open(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), "r+b") as file,
    ):
        file.seek(max(os.fstat(file.fileno()).st_size - _KEPT_BYTES, 0))
        lines = file.read(_KEPT_BYTES).splitlines()
        theirs = [each + b"\n" for each in lines if not each.startswith(_OURS)]
        if is_final or not theirs:
            file.seek(0)
            file.write(b"".join([*theirs, _OURS, line, b"\n"]))
            file.truncate()
