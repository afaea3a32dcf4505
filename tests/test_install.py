"""Installed outside the checkout, in each way that the README names, it collects and reports."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.run import REPOSITORY, need, shell

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("installer", ["uvx", pytest.param("pipx", marks=pytest.mark.long)])
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_install(route, installer, tmp_path):
    need("git", "uvx")
    shutil.copytree(REPOSITORY, "source", ignore=shutil.ignore_patterns(".*", "__pycache__"))
    if route == "wheel":
        subprocess.run(["uv", "build", "--quiet", "--wheel", "-o", "dist", "source"], check=True)
        (target,) = Path("dist").absolute().glob("*.whl")
    else:
        commit = "git -c user.name=test -c user.email=test@invalid commit -qm test"
        subprocess.run(
            f"git init -q && git add . && {commit}", shell=True, cwd="source", check=True
        )
        target = f"git+file://{tmp_path}/source"
    uvx = f"uvx --quiet --python {sys.executable}"
    install, program = "", f"{uvx} --from {target} hostforensics"
    if installer == "pipx":
        install, program = f"{uvx} pipx install --quiet {target}", "bin/hostforensics"
    done = shell(
        f"""
        set -e; export PIPX_HOME=$PWD/pipx PIPX_BIN_DIR=$PWD/bin PIPX_MAN_DIR=$PWD/man
        {install}
        {program} collect -o out.zip -- sleep 1
        {program} report out.zip -o page.html"""
    )
    assert done.returncode == 0, done.stderr
    assert {"report.html", "report.json", "summary.md"} < set(zipfile.ZipFile("out.zip").namelist())
    assert "<svg" in Path("page.html").read_text()
