"""Installed outside the checkout, it collects and reports."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.run import REPOSITORY, need, shell

pytestmark = pytest.mark.slow


def run(*command, **options):
    subprocess.run(command, check=True, **options)


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_install(route, tmp_path):
    need("git")
    shutil.copytree(REPOSITORY, "source", ignore=shutil.ignore_patterns(".*", "__pycache__"))
    if route == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", "source")
        (target,) = Path("dist").glob("*.whl")
    else:
        run(
            "git init -q && git add . && git -c user.name=test -c user.email=test@invalid commit -qm test",
            shell=True,
            cwd="source",
        )
        target = f"git+file://{tmp_path}/source"
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "install", "--quiet", target)
    shutil.rmtree("source")
    done = shell(
        "env/bin/hostforensics collect -o out.zip -- sleep 1 && env/bin/hostforensics report out.zip -o page.html"
    )
    assert done.returncode == 0, done.stderr
    assert {"report.html", "report.json", "summary.md"} < set(zipfile.ZipFile("out.zip").namelist())
    assert 'id="timeline"' in Path("page.html").read_text()
