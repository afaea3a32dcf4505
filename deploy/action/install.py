"""Installs hostforensics for the action, in two stages, so that the job waits only for the first.

    install.py recorder FOLDER   returns once FOLDER/bin/python can record; the rest goes on behind
    install.py reports FOLDER    returns once it can make reports too

It uses only the standard library, and runs on any Python that hostforensics does.
"""

import ast
import fcntl
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
UV = "uv==0.13.15"
RECORDER_NEEDS = ("hyperscan", "msgspec", "nvidia-ml-py", "psutil", "rich", "typer")
# These would send pip's files elsewhere, or have it refuse a Python that is not a venv's.
_PIP_PLACES = ("PIP_USER", "PIP_TARGET", "PIP_PREFIX", "PIP_REQUIRE_VIRTUALENV")
# uv reads none of pip's settings, and must not go round a mirror that the runner was given.
_OWN_INDEX = re.compile(r"\.(?:index-url|no-index|proxy)=")


def requirements() -> list[str]:
    """Return the project's dependencies. Python 3.10 has no reader for TOML."""
    text = (SOURCE / "pyproject.toml").read_text()
    return ast.literal_eval(re.split(r"^dependencies = (\[.*?^\])", text, flags=re.M | re.S)[1])


class Installation:
    """A virtual environment. Its base Python's own pip fills it, which saves installing another."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.python = folder, folder / "bin/python"
        self.packages = folder / "lib/python{}.{}/site-packages".format(*sys.version_info)
        self._pip = [self.python, "-I", "-m", "pip"]
        if not (self.packages / "pip").exists():
            self._pip[0] = self.python.resolve()

    def _run(self, *command: object) -> None:
        environment = {key: value for key, value in os.environ.items() if key not in _PIP_PLACES}
        environment["PIP_ROOT_USER_ACTION"] = "ignore"
        subprocess.run(list(map(str, command)), check=True, cwd=self.folder, env=environment)

    def _pip_install(self, target: Path, *words: str) -> None:
        quick = "--quiet", "--disable-pip-version-check", "--no-compile", "--no-warn-conflicts"
        self._run(*self._pip, "install", *quick, "--target", target, *words)

    def _uv_install(self, wanted: list[str]) -> bool:
        try:
            self._pip_install(self.folder / "uv", "--upgrade", "--only-binary", ":all:", UV)
            uv = self.folder / "uv/bin/uv", "--no-config", "--no-cache", "--system-certs"
            self._run(*uv, "pip", "install", "--quiet", "--python", self.python, *wanted)
        except subprocess.CalledProcessError:
            return False
        return True

    def add_recorder(self) -> None:
        """Copy the package in, which takes no build, and add the few libraries of `collect`."""
        ignore = shutil.ignore_patterns("__pycache__")
        package = self.packages / "hostforensics"
        shutil.copytree(SOURCE / "hostforensics", package, ignore=ignore)
        shutil.copytree(SOURCE / "templates", package / "templates")
        needed = (each for each in requirements() if each.startswith(RECORDER_NEEDS))
        self._pip_install(self.packages, *needed)
        (self.folder / "can-record").touch()

    def add_reports(self) -> None:
        """Add the other libraries. uv takes much less of the job's CPU for it than pip."""
        if (self.folder / "can-report").exists():
            return
        rest = [each for each in requirements() if not each.startswith(RECORDER_NEEDS)]
        settings = subprocess.check_output([*self._pip, "config", "list"], text=True)
        if _OWN_INDEX.search(settings) or not self._uv_install(rest):
            self._pip_install(self.packages, "--upgrade", *rest)
        # This compiles what a verdict needs, for which a cancelled step would have no time.
        self._run(self.python, "-I", "-c", "import hostforensics.render.embed")
        (self.folder / "can-report").touch()


def main(stage: str, folder: Path) -> None:
    """While the lock is held, hostforensics waits before it starts to make a report."""
    if stage == "recorder":
        lacks_pip = importlib.util.find_spec("pip") is None
        venv.create(folder, clear=True, symlinks=True, with_pip=lacks_pip)
    installation = Installation(folder)
    with open(folder / "bin/hostforensics-install.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if stage == "recorder":
            installation.add_recorder()
            if os.fork():
                return
            # A step does not end while anything holds its pipes. If this fails, the second stage
            # runs again in the open, and shows why.
            os.setsid()
            for fd in (0, 1, 2):
                os.dup2(os.open(os.devnull, os.O_RDWR), fd)
        installation.add_reports()


if __name__ == "__main__":
    try:
        main(sys.argv[1], Path(sys.argv[2]))
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"hostforensics: error: {error}")
