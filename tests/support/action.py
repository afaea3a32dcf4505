"""Plays GitHub's runner for action.yml: its variables, its files and its post steps."""

import shlex
import shutil
import sys
from pathlib import Path

import yaml

from tests.support.run import REPOSITORY

ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text())


def copy_of_the_project(folder):
    for name in ("hostforensics", "templates", "deploy/action"):
        shutil.copytree(
            REPOSITORY / name, folder / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("action.yml", "pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, folder)
    return folder


def _pairs(path):
    return dict(line.split("=", 1) for line in path.read_text().splitlines())


class Use:
    """One use of the action in a job. `home` is the runner's folder, which its jobs share."""

    def __init__(self, home, variables=(), action_path=REPOSITORY, **inputs):
        self.home, self._action_path, self.status = Path(home).absolute(), action_path, None
        given = {"python": sys.executable, "job-status": "success"}
        given |= {key.replace("_", "-"): value for key, value in inputs.items()}
        assert given.keys() <= ACTION["inputs"].keys()
        for name in ("temp", "workspace", "tools"):
            (self.home / name).mkdir(parents=True, exist_ok=True)
        self._files = self.home / f"files-{len(list(self.home.glob('files-*')))}"
        self._files.mkdir()
        self.variables = {
            "CI": "true", "GITHUB_JOB": "unit", "GITHUB_REPOSITORY": "some/project", "GITHUB_RUN_ID": "41",
            "RUNNER_OS": "Linux", "RUNNER_NAME": "one", "GITHUB_WORKSPACE": self.home / "workspace",
            "RUNNER_TEMP": self.home / "temp", "RUNNER_TOOL_CACHE": self.home / "tools",
            "ACTIONS_RUNTIME_TOKEN": "", "ACTIONS_RESULTS_URL": "", **dict(variables),
        }  # fmt: skip
        for name in ("OUTPUT", "STATE", "STEP_SUMMARY", "ENV", "PATH"):
            self.variables[f"GITHUB_{name}"] = self._files / name
            (self._files / name).touch()
        for key, each in ACTION["inputs"].items():
            self.variables[f"INPUT_{key.upper()}"] = given.get(key, each.get("default", ""))

    def command(self, stage="main"):
        """Return the command line of the `main` or the `post` step."""
        state = {f"STATE_{key}": value for key, value in _pairs(self._files / "STATE").items()}
        variables = (f"{key}={value}" for key, value in (self.variables | state).items())
        script = f"{self._action_path}/{ACTION['runs'][stage]}"
        return shlex.join(["env", "-C", f"{self.home}/workspace", *variables, "node", script])

    def play(self, run):
        """Run the main step. `run` takes a command line, and returns its exit status."""
        self.status = run(self.command())
        return self

    @property
    def outputs(self):
        return _pairs(self._files / "OUTPUT")

    def file(self, name):
        """Return what the action wrote to GITHUB_STEP_SUMMARY, or to another of those files."""
        return (self._files / name).read_text()
