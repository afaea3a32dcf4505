"""Launching the analyst. It is large, so it is a process that the OOM killer takes first."""

import contextlib
import fcntl
import importlib
import os
import sys
from typing import NoReturn

from hostforensics.collectors.source import Source
from hostforensics.domain.process_kinds import ANALYST
from hostforensics.recorder import protect
from hostforensics.recorder.children import Child, Children, let_go_of, reset_signals
from hostforensics.recorder.options import exec_module, import_path
from hostforensics.recorder.signals import HELPER_VARIABLE
from hostforensics.util import lean_analysis, syscalls
from hostforensics.util.units import MIB

# What the analysis of a small bundle cannot do without, with a margin.
_ANALYSIS_BYTES = 128 * MIB


def start(
    children: Children,
    module: str,
    arguments: list[str],
    stdin: int | list[bytes | bytearray] | None = None,
    stdout: int | None = None,
    in_fork: bool = False,
) -> Child:
    """Run a module's `main` in a fresh Python, with these of our descriptors, or this input.

    `in_fork` keeps what is imported already, which saves a tenth of a second. It is not for a
    recorder that runs for ever, whose files an upgrade may have replaced.
    """
    streams = {number: fd for number, fd in enumerate((stdin, stdout)) if isinstance(fd, int)}

    def run() -> None:
        for number, fd in streams.items():
            os.dup2(fd, number)
        let_go_of(2)
        if isinstance(stdin, list):
            with open(syscalls.memfd("input"), "w+b") as file:
                file.writelines(stdin)
                file.seek(0)
                os.dup2(file.fileno(), 0)
        _offer_to_the_killer()
        _wait_for_libraries()
        if in_fork:
            _go_on_as(module, arguments)
        exec_module(module, arguments, {HELPER_VARIABLE.encode(): b"1"}, is_analyst=True)

    return children.fork_own(run, tuple(streams.values()))


def _go_on_as(module: str, arguments: list[str]) -> NoReturn:
    syscalls.set_name(ANALYST)
    lean_analysis.prepare()
    sys.argv[1:], sys.path[:] = arguments, import_path()
    # The old streams remember what their descriptors were when Python started.
    sys.stdin, sys.stdout = os.fdopen(0), os.fdopen(1, "w")
    importlib.import_module(module).main()
    os._exit(0)


def _wait_for_libraries() -> None:
    """The GitHub Action starts the job while it is still installing what the analysis needs."""
    installing = os.path.join(os.path.dirname(sys.executable), "hostforensics-install.lock")
    with contextlib.suppress(OSError), open(installing) as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        importlib.invalidate_caches()


def _offer_to_the_killer() -> None:
    if _would_take_its_container_down():
        os._exit(1)
    with contextlib.suppress(OSError):
        protect.set_oom_score_adj(1000)
    reset_signals()


def _would_take_its_container_down() -> bool:
    """Where the kernel kills a whole cgroup at once, as on Kubernetes, no process is expendable."""
    room = protect.room_in_own_cgroup()
    is_one_group = Source().number(f"{protect.own_cgroup_folder()}/memory.oom.group")
    return bool(is_one_group and room is not None and room < _ANALYSIS_BYTES)
