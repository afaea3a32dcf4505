"""Today's code and two releases, each in an environment with only what a user's has.

pandas loads pyarrow if that is installed, which in the tests' environment slows the release.
"""

import functools
import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.run import REPOSITORY

FIRST_RELEASE, LAST_RELEASE = "c785061", "7496db2"
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def kept(name, recipe, make):
    """Return a folder that `make` has filled, now or in an earlier run with the same recipe."""
    digest = hashlib.sha256(recipe.encode()).hexdigest()[:12]
    folder = _CACHE / "hostforensics-benchmarks" / f"{name}-{digest}"
    if not (folder / ".finished").exists():
        folder.mkdir(parents=True, exist_ok=True)
        make(folder)
        (folder / ".finished").touch()
    return folder


def _install(folder, *what):
    subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", *what], check=True, stdout=sys.stderr)


@functools.cache
def release(commit=FIRST_RELEASE):
    """Return the command of a release, which is taken from the git history."""

    def install(folder):
        with tempfile.NamedTemporaryFile(suffix=".tar.gz") as source:
            archive = ["archive", "--prefix=release/", "-o", source.name, commit]
            subprocess.run(["git", "-C", REPOSITORY, *archive], check=True)
            _install(folder, source.name)

    return [str(kept("release", commit, install) / "bin/hostforensics")]


def last_release():
    return release(LAST_RELEASE)


@functools.cache
def today():
    """Return the command of this checkout, compiled as an installed copy is."""
    recipe = f"{REPOSITORY}\n{(REPOSITORY / 'pyproject.toml').read_text()}"
    folder = kept("today", recipe, lambda folder: _install(folder, "--editable", REPOSITORY))
    compile_all = [sys.executable, "-m", "compileall", "-q", REPOSITORY / "hostforensics"]
    subprocess.run(compile_all, check=True)
    return [str(folder / "bin/hostforensics")]
