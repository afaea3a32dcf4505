"""The process that adds the ready-made reports to a sealed bundle, and prints the verdict."""

import contextlib
import os
import sys
from typing import NoReturn

from hostforensics.analysis.report import analyse
from hostforensics.bundle import archive
from hostforensics.errors import HostforensicsError
from hostforensics.inputs.detect import open_input
from hostforensics.render import output, terminal

_MEMBERS = {"summary.md": "md", "report.json": "json", "report.html": "html"}


def main() -> NoReturn:
    """Take the bundle's path from the command line."""
    bundle = os.path.abspath(sys.argv[1])
    report = analyse(open_input(bundle))
    with contextlib.suppress(HostforensicsError):
        output.show(terminal.verdict(report))
    archive.add_reports(
        bundle, {name: output.render(report, form).encode() for name, form in _MEMBERS.items()}
    )
    os._exit(0)
