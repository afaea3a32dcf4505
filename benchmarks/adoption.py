"""How long somebody waits who has never installed hostforensics. These need a package index."""

import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.measure import QUIET, Row, at_most
from tests.support.action import Use, copy_of_the_project
from tests.support.run import REPOSITORY


def _timed(command, **options):
    started = time.time()
    subprocess.run(command, check=True, **QUIET, **options)
    return time.time() - started


def _action(name, **inputs):
    """Return the seconds until the job starts, and until the step has ended."""
    use = Use(name, {"PIP_NO_CACHE_DIR": "1"}, run="date +%s.%N > began", upload="never", **inputs)
    started = time.time()
    whole = _timed(use.command(), shell=True)
    assert "report" in use.outputs
    return float(Path(name, "workspace/began").read_text()) - started, whole


def action_install():
    start, whole = _action("cold", python="")
    what = "The action, from a cold cache and with no uv, until the job starts"
    yield at_most(what, start, 11, "s")
    yield Row("The same, until the step of an empty job has ended", f"{whole:.1f} s")
    yield Row(
        "Its second use in a job, until the job starts", f"{_action('cold', python='')[0]:.2f} s"
    )
    source = copy_of_the_project(Path("source").absolute())
    seconds = _timed([sys.executable, "-m", "venv", "env"])
    seconds += _timed(["env/bin/pip", "install", "--no-cache-dir", source])
    yield Row("A whole install with venv and pip, for comparison", f"{seconds:.1f} s")


def uvx():
    pinned = subprocess.check_output(
        [sys.executable, "-c", "import install; print(install.UV)"],
        cwd=REPOSITORY / "deploy/action",
        text=True,
    )
    _timed([sys.executable, "-m", "pip", "install", "--target", "uv", pinned.strip()])
    source = copy_of_the_project(Path("source").absolute())
    command = ["uv/bin/uvx", "--from", source, "hostforensics", "--version"]
    environment = {
        **os.environ,
        "UV_CACHE_DIR": os.path.abspath("cache"),
        "UV_PYTHON": sys.executable,
    }
    for state in ("cold", "warm"):
        seconds = _timed(command, env=environment)
        yield Row(f"`uvx` until hostforensics runs, from a {state} cache", f"{seconds:.1f} s")
