"""The analysis is large, so it runs in a process that the OOM killer takes first."""

import contextlib
from typing import NoReturn

from hostforensics.recorder import protect
from hostforensics.recorder.children import reset_signals
from hostforensics.recorder.options import exec_module
from hostforensics.recorder.signals import HELPER_VARIABLE


def become(module: str, arguments: list[str]) -> NoReturn:
    """In a child: run a module's `main` in a fresh Python."""
    with contextlib.suppress(OSError):
        protect.set_oom_score_adj(1000)
    reset_signals()
    exec_module(module, arguments, {HELPER_VARIABLE.encode(): b"1"}, is_analyst=True)
