"""conda-forge's newest build of a program, installed once under .tools/newest."""

import fcntl
import json
import subprocess

from tests.support.run import REPOSITORY, need

HOME = REPOSITORY / ".tools/newest"


def folder(package, *beside):
    """Return the folder of its executables. Each has its own, so that none holds another back."""
    need("micromamba")
    HOME.mkdir(parents=True, exist_ok=True)
    with open(HOME / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not list((HOME / package).glob(f"conda-meta/{package}-*.json")):
            search = ["micromamba", "search", "--json", "--channel", "conda-forge", package]
            version = json.loads(subprocess.check_output(search))["result"]["pkgs"][0]["version"]
            create = ["micromamba", "create", "--quiet", "--yes", "--channel", "conda-forge"]
            subprocess.run(
                [*create, "--prefix", HOME / package, f"{package}={version}", *beside], check=True
            )
    return HOME / package / "bin"


def torch_with_memray():
    """Return a Python that has both."""
    python = folder("pytorch-cpu", "pip") / "python"
    if not list(HOME.glob("pytorch-cpu/lib/python*/site-packages/memray")):
        subprocess.run([python, "-m", "pip", "install", "--quiet", "memray"], check=True)
    return python
