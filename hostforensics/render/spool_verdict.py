"""The process that prints the verdict of a recording that is still going on."""

import contextlib
import os
import sys
from typing import NoReturn

from hostforensics.analysis.stages import analyse
from hostforensics.errors import HostforensicsError
from hostforensics.inputs.detect import open_input
from hostforensics.render import formats, terminal


def main() -> NoReturn:
    """Take the spool's path. If that has gone, the final verdict is on its way."""
    with contextlib.suppress(HostforensicsError):
        formats.show(terminal.verdict(analyse(open_input(os.path.abspath(sys.argv[1])))))
    os._exit(0)
