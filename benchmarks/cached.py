"""What is kept between runs: long inputs, and an installed copy of this checkout."""

import functools
import hashlib
import os
import subprocess
import sys
from pathlib import Path

from tests.support.run import REPOSITORY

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


def _install(folder):
    subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
    install = [folder / "bin/pip", "install", "--quiet", "--editable", REPOSITORY]
    subprocess.run(install, check=True, stdout=sys.stderr)


@functools.cache
def installed():
    """Return the command of this checkout, compiled and without extras, as a user has it."""
    recipe = f"{REPOSITORY}\n{(REPOSITORY / 'pyproject.toml').read_text()}"
    folder = kept("installed", recipe, _install)
    compile_all = [sys.executable, "-m", "compileall", "-q", REPOSITORY / "hostforensics"]
    subprocess.run(compile_all, check=True)
    return [str(folder / "bin/hostforensics")]
