"""An sos report, as a tar archive or a folder. It is read as a stream, and nothing is extracted."""

import os
import re
from collections.abc import Iterator
from typing import IO

from hostforensics.errors import HostforensicsError
from hostforensics.inputs import byte_streams, combine, dataframes, log_windows, sos_snapshot
from hostforensics.inputs.recording import Recording
from hostforensics.parsers.log import read
from hostforensics.privacy.identities import login_names
from hostforensics.records.base import Missing
from hostforensics.records.oom import Log

# A member's name, after whatever folders hold the report.
_INSIDE = re.compile(
    r"(?:^|/)((?:proc|sys|sos_commands|sos_strings|var/log)/.*|etc/(?:passwd|hostname)$)"
)
_LOGS = re.compile(
    r"sos_commands/kernel/dmesg[^/]*|sos_commands/(?:logs|kernel)/journalctl[^/]*"
    r"|var/log/(?:messages|syslog|kern\.log|dmesg)[^/]*"
    # Of a file or an output over its size limit, sos keeps the end here, and leaves only a link.
    r"|sos_strings/\w+/(?:var\.log\.(?:messages|syslog|kern\.log|dmesg)|journalctl|dmesg)[^/]*"
)
NOT_A_REPORT = "it is no sos report and no bundle: it holds no proc/meminfo, kernel log or manifest"
_LARGEST_FILE_BYTES = 16 << 20
_MOST_KEPT_BYTES = 256 << 20


def is_report(folder: str) -> bool:
    """Say whether a folder is an unpacked sos report."""
    return any(
        os.path.exists(os.path.join(folder, name)) for name in ("sos_commands", "proc/meminfo")
    )


def open_folder(top: str) -> Recording:
    """Return the Recording of a folder. No link in it is followed."""

    def members() -> Iterator[tuple[str, IO[bytes]]]:
        for folder, _, names in os.walk(top):
            for path in (os.path.join(folder, name) for name in sorted(names)):
                name = os.path.relpath(path, top)
                if _is_wanted(name) and os.path.isfile(path) and not os.path.islink(path):
                    with open(path, "rb") as file:
                        yield name, file

    if recording := of_members(members()):
        return recording
    raise HostforensicsError(NOT_A_REPORT)


def _is_wanted(name: str) -> bool:
    return bool(_LOGS.fullmatch(name) or sos_snapshot.FILES.fullmatch(name))


def of_members(members: Iterator[tuple[str, IO[bytes]]]) -> Recording | None:
    """Return the Recording of an archive's files, or None if they are no sos report."""
    files: dict[str, bytes] = {}
    logs: list[Log] = []
    unread: list[Missing] = []
    room = _MOST_KEPT_BYTES
    for path, file in members:
        name = inside[1] if (inside := _INSIDE.search(path)) else ""
        if _LOGS.fullmatch(name):
            if name.endswith(".tailed"):
                what = f"the start of the log {name.rpartition('/')[2].removesuffix('.tailed')}"
                unread.append(Missing(0, what, "sos kept only its end", "Run sos with --all-logs."))
            try:
                text = byte_streams.unpacked(byte_streams.Stream(file))
                logs.append(read.parse_blocks(log_windows.blocks(byte_streams.utf8_chunks(text))))
            except byte_streams.Damaged:
                unread.append(Missing(0, f"the log {name}", "it is cut or damaged"))
        elif _is_wanted(name) and room > 0:
            files[name] = file.read(_LARGEST_FILE_BYTES)
            room -= len(files[name]) + 256
    if not logs and "proc/meminfo" not in files:
        return None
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
    recording = dataframes.build("sos", [host, *records, *unread])
    recording.log, recording.dated = combine.merged(logs), host.started_unix_seconds > 0
    recording.host_names = sos_snapshot.host_names(files)
    recording.logins = login_names(files.get("etc/passwd", b""))
    return recording
