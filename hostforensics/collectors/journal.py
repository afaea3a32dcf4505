"""Asking journalctl. It can block, so only a helper does."""

import json
import shutil
import subprocess
from collections.abc import Iterator

from hostforensics.collectors.source import Source

Entry = dict[str, object]


def _command(source: Source) -> list[str] | None:
    program = shutil.which("journalctl")
    folders = [
        name for name in ("/var/log/journal", "/run/log/journal") if source.glob(f"{name}/*")
    ]
    if not program or not folders:
        return None
    place = [f"--directory={source.path(folders[0])}"] if source.root else []
    return [program, *place, "--quiet", "--no-pager", "--all", "--output=json"]


def exists(source: Source) -> bool:
    """Say whether the host has a journal, and we have the program that reads it."""
    return _command(source) is not None


def entries(source: Source, boot: str | None, *arguments: str) -> Iterator[Entry]:
    """Yield the entries that match. `boot` is an id, with journalctl's offset if need be."""
    if command := _command(source):
        command += [f"--boot={boot}"] * bool(boot)
        with subprocess.Popen(
            [*command, *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as child:
            for raw in child.stdout or ():
                try:
                    yield json.loads(raw)
                except ValueError:
                    continue


def is_readable(source: Source, boot: str | None) -> bool:
    """journalctl shows an unprivileged user nothing of the system's, and still succeeds."""
    return bool(list(entries(source, boot, "--lines=1", "_TRANSPORT=kernel")))
