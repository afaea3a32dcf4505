"""The manual's recipe for `git bisect run`, on a history with a guilty commit and broken ones."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.manual.pages import fenced
from tests.support.run import HOSTFORENSICS, REPOSITORY, need, shell

pytestmark = pytest.mark.slow

SUITE = """\
import os, time
print("t.py::{name} ", end="", flush=True)
time.sleep(0.1)
held = b"x" * ({mib} << 20)
time.sleep(0.2)
print("PASSED", flush=True)
os._exit({status})
"""
# Each broken commit is older than the guilty one, so that it would be blamed if it counted as bad.
BROKEN = [
    pytest.param({"build": "false"}, id="does not build"),
    pytest.param({"status": 139}, id="crashes", marks=pytest.mark.long),
    pytest.param({"name": "test_other"}, id="cannot be compared"),
]


def git(*words):
    who = ["-c", "user.name=test", "-c", "user.email=test@invalid"]
    return subprocess.check_output(["git", *who, *words], text=True).strip()


def commit(build="true", name="test_load", mib=30, status=0):
    Path("Makefile").write_text(f"all:\n\t{build}\n")
    Path("suite.py").write_text(SUITE.format(name=name, mib=mib, status=status))
    git("add", "Makefile", "suite.py")
    git("commit", "--allow-empty", "-qm", "A change")
    return git("rev-parse", "HEAD")


@pytest.mark.parametrize("breakage", BROKEN)
def test_it_skips_a_broken_commit_and_finds_the_guilty_one(breakage):
    need("git", "make")
    for name, command in (
        ("hostforensics", HOSTFORENSICS),
        ("pytest", [HOSTFORENSICS[0], "suite.py"]),
    ):
        Path(name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        Path(name).chmod(0o755)
    git("init", "-q", "-b", "main")
    good, _, broken, _ = commit(), commit(), commit(**breakage), commit()
    guilty, bad = commit(mib=130), commit(mib=130)
    (recipe,) = fenced(REPOSITORY / "docs/memory-gate.md", "sh")
    done = shell(f"export PATH=$PWD:$PATH TMPDIR=$PWD; GOOD={good} BAD={bad}\n{recipe}")
    assert re.findall(r"(\w+) is the first '?bad'? commit", done.stdout) == [guilty], done
    assert broken in git("reflog", "--format=%H", "--grep-reflog=^checkout")
    assert git("branch", "--show-current") == "main"
