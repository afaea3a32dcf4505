"""Each command in the manual is run as it stands, on the files and programs that it speaks of."""

import gzip
import json
import re
import shlex
import shutil
import tarfile
from pathlib import Path

import pytest

from tests.manual.pages import PAGES, commands
from tests.support import history
from tests.support.hosts import Tree
from tests.support.run import HOSTFORENSICS, SAMPLES, need, shell

pytestmark = pytest.mark.slow

# These need another system. The guest's tests and tests/deploy run what they can of them.
ELSEWHERE = re.compile(r"\b(docker run|srun|kubectl (debug|exec|apply)|uvx|pipx)\b")
# These record until they are stopped.
ENDLESS = re.compile(r"collect .*--(keep|duration \d+m|pid )")
HEAP_ERROR = 'Exception in thread "main" java.lang.OutOfMemoryError: Java heap space\n'
PROGRAMS = {
    "hostforensics": f'exec {shlex.join(HOSTFORENSICS)} "$@"',
    "sudo": 'exec "$@"',
    "dmesg": f"cat {SAMPLES}/neighbour.log",
    "sar": "cat sar.txt",
    "kubectl": "cat pod.yaml",
    "gh": "cat issue.json",
    "pytest": "printf 't.py::test_a '; sleep 0.3; echo PASSED",
    "gradlew": "sleep 0.2",
    "bench": "sleep 0.2",
    "app": "sleep 0.2",
}
POD = """\
Name:         web-1
Namespace:    shop
Containers:
  web:
    Last State:     Terminated
      Reason:       OOMKilled
      Exit Code:    137
    Limits:
      memory:  256Mi
"""


@pytest.fixture
def _a_users_folder():
    need("make")
    for name, script in PROGRAMS.items():
        Path(name).write_text(f"#!/bin/sh\n{script}\n")
        Path(name).chmod(0o755)
    Path("Makefile").write_text("test:\n\tsleep 0.2\n")
    Path("build.log").write_text(HEAP_ERROR)
    Path("sar.txt").write_text(history.sar([2000, 9500]))
    Path("pod.yaml").write_text(POD)
    Path("issue.json").write_text(json.dumps({"body": HEAP_ERROR}))
    Path("kern.log.2.gz").write_bytes(gzip.compress((SAMPLES / "neighbour.log").read_bytes()))
    shutil.copy(SAMPLES / "neighbour.log", "kernel.log")
    shutil.copy(SAMPLES / "hidden.meminfo", "meminfo.txt")
    shutil.copytree(SAMPLES, "samples")
    shutil.copytree(SAMPLES, "bundles", ignore=shutil.ignore_patterns("*[!p]"))
    shutil.copytree("bundles", "run")
    shutil.copy(SAMPLES / "hidden.zip", "good-host.zip")
    shutil.copy(SAMPLES / "hidden.zip", "bad-host.zip")
    for name in ("their.zip", "FILE"):
        shutil.copy(SAMPLES / "neighbour.zip", name)
    with tarfile.open("sosreport-host.tar.xz", "w:xz") as archive:
        archive.add("meminfo.txt", "sosreport-host/proc/meminfo")
        archive.add(Tree().root, "sosreport-host/sos_commands", recursive=False)


def step(command):
    """Return the shell's lines for a command. They end the script if it fails."""
    command = re.sub(r"--pid \d+", "--pid $$", command.partition(" #")[0])
    # Other tests keep the machine busy, and it would wait for them.
    command = command.replace(" precheck ", " precheck --quiet-window 0.1 --max-runnable 999 ")
    failed = f"{{ echo {shlex.quote(f'failed: {command}')} >&2; exit 1; }}"
    if ENDLESS.search(command):
        return f"""
            {command} &
            await 'pgrep -x hf-scan' > /dev/null; sleep 1
            {"" if "-o DIR" in command else f"kill $!; wait $! || {failed}"}"""
    if " report run.zip" in command:
        command = f"cp -n their.zip run.zip; {command}"
    if "old.zip" in command:
        command = f"cp new.zip old.zip; {command}"
    if "baseline.json" in command:
        command = f"hostforensics report new.zip -o baseline.json; {command}"
    return f"\n{{ {command}; }} || {failed}"


def runnable(page):
    return [each for each in dict.fromkeys(commands(page)) if not ELSEWHERE.search(each)]


@pytest.mark.usefixtures("_a_users_folder")
@pytest.mark.parametrize("page", [*filter(runnable, PAGES)], ids=lambda page: page.name)
def test_the_commands_of_a_page(page):
    done = shell(
        "set -o pipefail; PATH=$PWD:$PATH; mount -t tmpfs none /var/lib"
        " && mkdir -p /var/lib/prometheus/node-exporter /var/lib/node_exporter || exit 1"
        + "".join(map(step, runnable(page)))
    )
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr[-3000:]
