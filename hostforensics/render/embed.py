"""The process that adds the ready-made reports to a sealed bundle, and prints the verdict."""

import contextlib
import os
import sys
from typing import NoReturn

from hostforensics.analysis.stages import analyse
from hostforensics.bundle import archive
from hostforensics.bundle.manifest import REPORTS
from hostforensics.errors import HostforensicsError
from hostforensics.inputs.detect import open_input
from hostforensics.render import formats, terminal


def main() -> NoReturn:
    """Take the bundle from standard input, since by now its path may lead to another run's."""
    recording = open_input("-")
    report = analyse(recording)
    with contextlib.suppress(HostforensicsError):
        formats.show(terminal.verdict(report))
    reports = {
        name: formats.render(report, form, full=False).encode() for name, form in REPORTS.items()
    }
    most_bytes = recording.host.max_bundle_bytes if recording.host else None
    archive.add_reports(sys.stdin.buffer, sys.argv[1], reports, most_bytes)
    os._exit(0)
