"""What the guest needs for `--why`, from the tests' own environment."""

import importlib.metadata
import shutil
import sys
from pathlib import Path

import pytest


def copy_to(work):
    """Leave memray, gunicorn and py-spy in `work/libraries`."""
    if sys.version_info[:2] != (3, 11):
        pytest.skip("the guest's Python is 3.11, and memray has to be built for that")
    for name in ("memray", "gunicorn"):
        for file in importlib.metadata.files(name):
            if ".." not in file.parts and file.suffix != ".pyc":
                (target := work / "libraries" / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file.locate(), target)
    shutil.copy(Path(sys.executable).with_name("py-spy"), work / "libraries")
