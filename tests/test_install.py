"""Installed outside the checkout, in each way that the README names, it collects and reports."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from tests.support.run import HOSTFORENSICS, REPOSITORY, assert_refused, need, report_of, shell

pytestmark = pytest.mark.slow


def clone():
    shutil.copytree(REPOSITORY, "source", ignore=shutil.ignore_patterns(".*", "__pycache__"))


@pytest.mark.parametrize("installer", ["uvx", pytest.param("pipx", marks=pytest.mark.long)])
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_install(route, installer, tmp_path):
    need("git", "uvx")
    clone()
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


def run_script(python):
    return subprocess.run(
        ["source/scripts/run", "--version"],
        env={**os.environ, "PYTHON": os.fspath(python), "PYTHONPATH": ""},
        capture_output=True,
        text=True,
        check=False,
    )


def assert_one_line(done, *words):
    assert_refused(done, *words)
    assert done.stderr.count("\n") == 1


def test_only_a_first_run_says_that_it_installs():
    clone()
    first, second = run_script(sys.executable), run_script(sys.executable)
    assert first.stderr.startswith("hostforensics: installing its libraries")
    assert (second.returncode, second.stdout, second.stderr) == (0, first.stdout, "")


def test_a_python_that_is_too_old(tmp_path):
    need("micromamba")
    clone()
    create = "micromamba create -qy -p ./old -c conda-forge python=3.9"
    subprocess.run(create.split(), check=True)
    old = tmp_path / "old/bin/python"
    assert_one_line(run_script(old), "needs Python 3.10 or later", "is Python 3.9", "PYTHON=")
    assert not Path("source/.venv").exists()
    subprocess.run([old, "-m", "venv", "--without-pip", "source/.venv"], check=True)
    assert_one_line(run_script(sys.executable), "source/.venv was made with an older one")


@pytest.mark.parametrize("module", ["venv", "ensurepip"])
def test_a_python_without_venv(module, tmp_path):
    clone()
    Path("sitecustomize.py").write_text(f"import sys; sys.modules[{module!r}] = None")
    Path("python").write_text(f'#!/bin/sh\nPYTHONPATH={tmp_path} exec {sys.executable} "$@"')
    Path("python").chmod(0o755)
    assert_one_line(run_script(tmp_path / "python"), "no venv module", "apt install python3-venv")


def test_no_python():
    clone()
    assert_one_line(run_script("no-such-python"), "no-such-python is not installed")


def test_a_reporter_can_follow_the_issue_template():
    form = yaml.safe_load((REPOSITORY / "deploy/issue-template.yml").read_text())
    steps = form["body"][0]["attributes"]["value"]
    download, record, *_ = re.findall(r"```sh\n(.*?)```", steps, re.DOTALL)
    need("curl", "make")
    release = Path(f"releases/latest/download/hostforensics-linux-{os.uname().machine}")
    release.parent.mkdir(parents=True)
    release.write_text(f'#!/bin/sh\nexec {shlex.join(HOSTFORENSICS)} "$@"')
    error = 'Exception in thread "main" java.lang.OutOfMemoryError: Java heap space'
    Path("Makefile").write_text(f"test:\n\t@sleep 0.3; echo '{error}'; false\n")
    shell(download.replace("REPOSITORY_URL", Path.cwd().as_uri()) + record)
    (bundle,) = Path().glob(re.findall(r"`(\S+\.zip)`", steps)[0])
    assert report_of(bundle).verdict.ran_out == "heap"
