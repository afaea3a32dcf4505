"""Builds the stand-in for NVIDIA's library."""

import subprocess
from pathlib import Path

from tests.support.run import need


class Standin:
    def __init__(self, folder):
        need("gcc")
        self._folder = Path(folder)
        for name, flags in (("new", []), ("old", ["-DOLD_DRIVER"])):
            (self._folder / name).mkdir()
            target = self._folder / name / "libnvidia-ml.so.1"
            subprocess.run(
                ["gcc", "-shared", "-fPIC", *flags, "-o", target, Path(__file__).with_suffix(".c")],
                check=True,
            )

    def __call__(self, driver="new", **settings):
        """Return the environment. The loader reads its path only when a process starts."""
        named = {f"STANDIN_{key.upper()}": str(value) for key, value in settings.items()}
        return {"LD_LIBRARY_PATH": str(self._folder / driver), **named}
