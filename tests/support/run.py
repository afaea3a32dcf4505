"""Running hostforensics as a user does. What reads a live host gets a pid namespace of its own."""

import functools
import os
import shlex
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from hostforensics import api

MIB, GIB = 1 << 20, 1 << 30
REPOSITORY = Path(__file__).resolve().parents[2]
SAMPLES = REPOSITORY / "samples"
HOSTFORENSICS = [sys.executable, "-m", "hostforensics"]
# JVMs name their files in /tmp by their pids, which two namespaces would both start from 1.
UNUSUAL_PIDS = f"for _ in $(seq {100 + 7 * (os.getpid() % 150)}); do (:); done; "


def need(*tools):
    for tool in tools:
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")


@functools.cache
def namespace():
    """Return the prefix that runs a command as the first process of new pid and mount namespaces."""
    prefix = [
        "unshare",
        "--pid",
        "--fork",
        "--kill-child",
        "--mount-proc",
        *(["--map-root-user"] if os.geteuid() else []),
    ]
    need("unshare")
    if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode:
        pytest.skip("this user may not create a pid namespace")
    return prefix


def _run(command, env=None, **options):
    options = {
        "capture_output": True,
        "encoding": "utf-8",
        "errors": "surrogateescape",
        "timeout": 240,
        **options,
    }
    stdin = {} if "input" in options or "stdin" in options else {"stdin": subprocess.DEVNULL}
    return subprocess.run(
        list(map(os.fspath, command)),
        check=False,
        env={**os.environ, **(env or {})},
        **stdin,
        **options,
    )


def cli(*arguments, **options):
    """For commands that read only files or made-up trees."""
    return _run([*HOSTFORENSICS, *arguments], **options)


def shell(script, **options):
    """Run a script in its own namespaces, where `$HF` is hostforensics and `$PY` is Python."""
    names = f"HF={shlex.quote(shlex.join(HOSTFORENSICS))}; PY={shlex.quote(sys.executable)}\n"
    waiter = (
        'await() { for _ in $(seq 1200); do eval "$1" && return; sleep 0.05; done; echo "never: $1"'
        " >&2; exit 99; }\n"
    )
    # The last line keeps bash from replacing itself, so that it stays pid 1 and reaps orphans.
    script = names + waiter + textwrap.dedent(script) + "\nexit $?"
    # Tests that were started in the background, or under nohup, inherit these signals as ignored.
    bash = ["env", "--default-signal=INT,QUIT,HUP", "bash"]
    return _run([*namespace(), *bash, "-c", script], **options)


def isolated(*arguments, **options):
    return shell("$HF " + shlex.join(map(os.fspath, arguments)), **options)


def python(code):
    return [sys.executable, "-c", textwrap.dedent(code)]


def report_of(*inputs):
    return api.analyse(api.load(*inputs))


def report_of_text(text, name="input"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return report_of(name)


def ids(report, *severities):
    return [
        each.id for each in report.findings if each.severity in (severities or (each.severity,))
    ]


def said(report):
    return report.verdict.ran_out, report.verdict.certainty, report.verdict.finding


def finding(report, name):
    return next(each for each in report.findings if each.id == name)


def missing(report):
    """Return the whole of "Not measured" as one text."""
    return "\n".join(f"{each.what}: {each.why}. {each.remedy}" for each in report.not_measured)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def assert_refused(done, *words):
    assert done.returncode == 2, done
    assert "Traceback" not in done.stderr
    assert not done.stdout
    for word in words:
        assert word in " ".join(done.stderr.split())
