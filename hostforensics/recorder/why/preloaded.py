"""The files that the preloads write: memray's captures, and Node's tables."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Iterator

import msgspec

from hostforensics.recorder.why import tools
from hostforensics.recorder.why.workspace import AGENTS
from hostforensics.records.profiles import Method, Place, Profile, ProfiledRuntime

# A fork's capture has its parent's name, and then its own pid.
_NAME = re.compile(
    r"(?:(?P<python>[0-9a-f]{8})-)?\d+-(?P<pid>\d+)\.(?:jsonl|bin(?:\.(?P<fork>\d+))?)"
)
_READER_SECONDS = 30


class Python(msgspec.Struct):
    """What a Python of the job says of itself."""

    executable: str
    path: list[str]
    lacks_memray: bool = False
    # The type of the exception with which memray did not start.
    error: str | None = None
    added_bytes: int = 0


class _Table(msgspec.Struct):
    """Its times are Unix seconds."""

    time: float
    since: float
    total_bytes: int
    places: list[Place]
    pooled_bytes: int = 0
    sampled_bytes: int = 0
    added_bytes: int = 0


@dataclasses.dataclass(eq=False)
class File:
    """One process's file. `python` is the path of its Python's facts, and None for Node."""

    path: str
    fd: int
    pid: int
    is_fork: bool
    python: str | None
    _offset: int = 0
    _newest: float = 0

    def read(self, unix_origin: float) -> list[Profile]:
        """Return the tables that are new. For memray that runs a tool."""
        runtime: ProfiledRuntime = "python" if self.python else "node"
        method: Method = "memray" if self.python else "heap-sampling"
        tables = [each for each in self._tables() if each.time > self._newest]
        self._newest = max((each.time for each in tables), default=self._newest)
        return [
            Profile(
                round(each.time - unix_origin, 3), self.pid, runtime, method,
                round(each.since - unix_origin, 3), each.total_bytes, each.places,
                each.pooled_bytes, each.sampled_bytes, max(each.added_bytes, 0),
                tools.largest_bytes() if self.python else 0,
            )
            for each in tables
        ]  # fmt: skip

    def _tables(self) -> list[_Table]:
        decode = msgspec.json.Decoder(_Table).decode_lines
        if not self.python:
            whole = os.pread(self.fd, 1 << 20, self._offset).rpartition(b"\n")[0]
            self._offset += len(whole)
            return decode(whole)
        python = _python(self.python)
        reader = [python.executable, "-SB", f"{AGENTS}/read_capture.py", f"/proc/self/fd/{self.fd}"]
        tables = decode(
            tools.run("memray's reader", reader + python.path, _READER_SECONDS, [self.fd])
        )
        for each in tables:
            each.added_bytes = 0 if self.is_fork else python.added_bytes
        return tables

    def close(self) -> None:
        """Remove it."""
        os.close(self.fd)
        with contextlib.suppress(OSError):
            os.unlink(self.path)


def _python(path: str) -> Python:
    with open(path, "rb") as file:
        return msgspec.json.decode(file.read(), type=Python)


def new_files(folder: str, known: set[str]) -> Iterator[File]:
    """Open the files whose paths are not known yet, the oldest first."""
    with contextlib.suppress(OSError):
        for name in sorted(os.listdir(folder)):
            if (path := f"{folder}/{name}") not in known and (match := _NAME.fullmatch(name)):
                python = match["python"] and f"{folder}/{match['python']}.json"
                fd = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
                yield File(
                    path, fd, int(match["fork"] or match["pid"]), bool(match["fork"]), python
                )


def pythons(folder: str) -> Iterator[Python]:
    """Yield the Pythons that the job has started."""
    with contextlib.suppress(OSError, msgspec.DecodeError):
        yield from (_python(f"{folder}/{e}") for e in os.listdir(folder) if e.endswith(".json"))
