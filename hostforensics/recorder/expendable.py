"""The analysis is large, so it runs in a process that the OOM killer takes first."""

import contextlib
import fcntl
import importlib
import os
import sys
from typing import NoReturn

from hostforensics.collectors.source import Source
from hostforensics.parsers import cgroup_stat, counters, process
from hostforensics.recorder import protect
from hostforensics.recorder.children import reset_signals
from hostforensics.recorder.options import exec_module, import_path
from hostforensics.recorder.signals import HELPER_VARIABLE
from hostforensics.util import lean_analysis, syscalls
from hostforensics.util.units import MIB

# What the analysis of a small bundle cannot do without, with a margin.
_ANALYSIS_BYTES = 128 * MIB


def become(module: str, arguments: list[str]) -> NoReturn:
    """In a child: run a module's `main` in a fresh Python."""
    _offer_to_the_killer()
    _wait_for_libraries()
    exec_module(module, arguments, {HELPER_VARIABLE.encode(): b"1"}, is_analyst=True)


def go_on_as(module: str, arguments: list[str]) -> NoReturn:
    """Like `become`, but keep what is imported already, which saves a tenth of a second.

    It is not for a recorder that runs for ever, whose files an upgrade may have replaced.
    """
    _offer_to_the_killer()
    _wait_for_libraries()
    syscalls.set_name("hostforensics")  # `reap` spares us by this name.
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
    own = Source()
    folder = "/sys/fs/cgroup" + (process.memory_cgroup(own.read("/proc/self/cgroup") or b"") or "")
    limit, used = (own.number(f"{folder}/memory.{name}") for name in ("max", "current"))
    if not (limit and used and own.number(f"{folder}/memory.oom.group")):
        return False
    stat = counters.pairs(own.read(f"{folder}/memory.stat") or b"")
    return limit - (cgroup_stat.unreclaimable(used, stat) or used) < _ANALYSIS_BYTES
