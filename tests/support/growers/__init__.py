"""Real programs that take more and more of one thing, built once for this machine and the guest."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.support.run import need

_SOURCES = Path(__file__).parent


def build(folder):
    """Put the programs in a folder, and return it."""
    need("javac", "java", "node", "go", "gcc", "/usr/bin/python3")
    shutil.copytree(_SOURCES, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__*"))
    subprocess.run(["javac", "Grow.java"], cwd=folder, check=True)
    environment = {**os.environ, "CGO_ENABLED": "0"}
    subprocess.run(
        ["go", "build", "-o", "grow", "grow.go"], cwd=folder, env=environment, check=True
    )
    folder.chmod(0o755)
    return folder
