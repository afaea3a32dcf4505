"""What `collect` was asked to do, and how it hands over to the lean recorder."""

import binascii
import dataclasses
import json
import os
import signal
import sys
from typing import NoReturn

from hostforensics.domain.process_kinds import ANALYST
from hostforensics.util.units import MIB

EARLY_STOPS = (signal.SIGTERM, signal.SIGINT)
# The standalone's shell script saves the caller's environment here, since a shell changes it.
_CALLER_ENVIRON = b"HOSTFORENSICS_CALLER_ENVIRON"


@dataclasses.dataclass
class Options:
    """The options of `collect`, already checked."""

    output: str | None = None
    force: bool = False
    label: str | None = None
    interval: float = 1.0
    count: int | None = None
    duration: float | None = None
    looks_back: bool = False
    root: str = "/"
    private: bool = False
    max_size: int = 10 * MIB
    detach: bool = False
    keep: float | None = None
    keep_size: int = 200 * MIB
    textfile: str | None = None
    gpu: bool = True
    vgpu_dir: str | None = None
    job_cgroups: list[str] = dataclasses.field(default_factory=list)
    job: str | None = None
    pid_file: str | None = None
    host_state: str | None = None
    read_output: bool = False
    tests: bool = False
    tests_log: str | None = None
    test_start: str | None = None
    test_end: str | None = None
    pid: int | None = None
    fail_above: int | None = None
    termination_log: str | None = None
    warn: bool = False
    stop_below: int | None = None
    why: bool = False
    on_incident: str | None = None
    incident_timeout: float = 120
    command: list[str] = dataclasses.field(default_factory=list)


def original_environment() -> dict[bytes, bytes]:
    """Return our own environment as the caller gave it: Python adds LC_CTYPE in the C locale."""
    try:
        with open("/proc/self/environ", "rb") as file:
            found = _variables(file.read())
    except OSError:
        found = dict(os.environb)
    saved = found.pop(_CALLER_ENVIRON, None)
    return _variables(binascii.a2b_base64(saved)) if saved else found


def _variables(environ: bytes) -> dict[bytes, bytes]:
    entries = (each.partition(b"=") for each in environ.split(b"\0"))
    return {key: value for key, equals, value in entries if key and equals}


def exec_module(
    module: str,
    arguments: list[str],
    extra: dict[bytes, bytes] | None = None,
    is_analyst: bool = False,
) -> NoReturn:
    """Replace this process by a fresh Python that runs a module's `main`, with our import path."""
    prepare = "from hostforensics.util import lean_recorder; lean_recorder.prepare();"
    if is_analyst:
        prepare = (
            "from hostforensics.util import lean_analysis, syscalls; lean_analysis.prepare();"
            f" syscalls.set_name({ANALYST!r});"
        )
    # Imports make no garbage, and looking for it would take a sixth of their time.
    program = (
        f"import gc, sys; gc.disable(); sys.path[:] = {import_path()!a}; {prepare}"
        f" from {module} import main; gc.freeze(); gc.enable(); main()"
    )
    os.execve(
        sys.executable,
        [sys.executable, "-S", "-c", program, *arguments],
        original_environment() | (extra or {}),
    )


def import_path() -> list[str]:
    """Return our import path less the current folder, which may hold a job's `numpy.py`."""
    home = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    return [*(entry for entry in sys.path if entry not in ("", _current_folder())), home]


def _current_folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        return ""


def hand_over(options: Options) -> NoReturn:
    """Become the recorder, under the same pid, and without the command line's libraries."""
    if os.getpid() == 1:
        # The kernel drops a signal that pid 1 has no handler for, but keeps one that is blocked.
        signal.pthread_sigmask(signal.SIG_BLOCK, EARLY_STOPS)
    settings = {name: value for name, value in vars(options).items() if name != "command"}
    exec_module("hostforensics.recorder.main", [json.dumps(settings), *options.command])


def received() -> Options:
    """Return the options that `hand_over` passed."""
    return Options(**json.loads(sys.argv[1]), command=sys.argv[2:])
