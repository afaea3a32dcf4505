"""An sos report, as a tar archive or a folder. It is read as a stream, and nothing is extracted."""

import os
import re
import tarfile
from collections.abc import Iterator
from typing import IO, BinaryIO, cast

from hostforensics import limits
from hostforensics.errors import HostforensicsError
from hostforensics.inputs import combine, frames, sos_snapshot, streams, windows
from hostforensics.inputs.recording import Recording
from hostforensics.parsers.log import read
from hostforensics.privacy.identities import login_names
from hostforensics.records.base import Missing
from hostforensics.records.oom import Log

# A member's name, after whatever folders hold the report.
_INSIDE = re.compile(r"(?:^|/)((?:proc|sys|sos_commands|var/log)/.*|etc/(?:passwd|hostname)$)")
_LOGS = re.compile(
    r"sos_commands/kernel/dmesg[^/]*|sos_commands/(?:logs|kernel)/journalctl[^/]*"
    r"|var/log/(?:messages|syslog|kern\.log|dmesg)[^/]*"
)
_LARGEST_FILE_BYTES = 16 << 20
_MOST_KEPT_BYTES = 256 << 20


def is_report(folder: str) -> bool:
    """Say whether a folder is an unpacked sos report."""
    return any(
        os.path.exists(os.path.join(folder, name)) for name in ("sos_commands", "proc/meminfo")
    )


def open_archive(stream: streams.Stream) -> Recording:
    """Return the Recording of a tar archive."""

    def members() -> Iterator[tuple[str, IO[bytes]]]:
        with tarfile.open(fileobj=cast(BinaryIO, stream), mode="r|", tarinfo=_Member) as archive:
            for count, member in enumerate(iter(archive.next, None)):
                limits.TAR_MEMBERS.check(count)
                archive.members.clear()  # type: ignore[attr-defined]  # It would keep them all.
                if (
                    member.isreg()
                    and not member.issparse()
                    and (file := archive.extractfile(member))
                ):
                    yield member.name, file

    return _read(members())


class _Member(tarfile.TarInfo):
    """tarfile reads a header's extension into memory, whatever size it claims."""

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        if self.type in (b"L", b"K", b"x", b"g", b"X"):
            limits.LINE_BYTES.check(self.size)
        return super()._proc_member(archive)  # type: ignore[misc, no-any-return]


def open_folder(top: str) -> Recording:
    """Return the Recording of a folder. No link in it is followed."""

    def members() -> Iterator[tuple[str, IO[bytes]]]:
        for folder, _, names in os.walk(top):
            for path in (os.path.join(folder, name) for name in sorted(names)):
                name = os.path.relpath(path, top)
                if _is_wanted(name) and os.path.isfile(path) and not os.path.islink(path):
                    with open(path, "rb") as file:
                        yield name, file

    return _read(members())


def _is_wanted(name: str) -> bool:
    return bool(_LOGS.fullmatch(name) or sos_snapshot.FILES.fullmatch(name))


def _read(members: Iterator[tuple[str, IO[bytes]]]) -> Recording:
    files: dict[str, bytes] = {}
    logs: list[Log] = []
    unread: list[Missing] = []
    room = _MOST_KEPT_BYTES
    for path, file in members:
        name = inside[1] if (inside := _INSIDE.search(path)) else ""
        if _LOGS.fullmatch(name):
            try:
                text = streams.unpacked(streams.Stream(cast(BinaryIO, file)))
                logs.append(read.parse_blocks(windows.blocks(streams.utf8_chunks(text))))
            except streams.UNPACKING_ERRORS:
                unread.append(Missing(0, f"the log {name}", "it is cut or damaged"))
        elif _is_wanted(name) and room > 0:
            files[name] = file.read(_LARGEST_FILE_BYTES)
            room -= len(files[name]) + 256
    if not logs and "proc/meminfo" not in files:
        raise HostforensicsError(
            "it is no sos report: it holds neither proc/meminfo nor a kernel log"
        )
    if not logs:
        unread.append(
            Missing(
                0,
                "kernel log",
                "the sos report has none",
                "Run sos with its kernel and logs plugins.",
            )
        )
    host, records = sos_snapshot.records(files)
    recording = frames.build("sos", [host, *records, *unread])
    recording.log, recording.dated = combine.merged(logs), host.started_unix_seconds > 0
    recording.host_names = sos_snapshot.host_names(files)
    recording.logins = login_names(files.get("etc/passwd", b""))
    return recording
