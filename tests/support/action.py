"""Plays GitHub's runner for action.yml: its expressions, its variables and its files."""

import re
import shlex
import sys
from pathlib import Path

import yaml

from tests.support.run import REPOSITORY

ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text())


class Use:
    """One use of the action in a job."""

    def __init__(self, home, job_status="success", action_path=REPOSITORY, **inputs):
        self.home, self.failed, self.upload = Path(home).absolute(), False, None
        given = {
            "python": sys.executable,
            **{key.replace("_", "-"): value for key, value in inputs.items()},
        }
        assert given.keys() <= ACTION["inputs"].keys()
        self.values = {
            f"inputs.{key}": given.get(key, each.get("default", ""))
            for key, each in ACTION["inputs"].items()
        }
        self.values["job.status"] = job_status
        for name in ("temp", "workspace"):
            (self.home / name).mkdir(parents=True, exist_ok=True)
        self.variables = {
            "GITHUB_ACTION_PATH": action_path, "GITHUB_JOB": "unit", "GITHUB_REPOSITORY": "some/project", "RUNNER_OS": "Linux",
            "GITHUB_WORKSPACE": self.home / "workspace", "RUNNER_TEMP": self.home / "temp",
            "GITHUB_OUTPUT": self.home / "output", "GITHUB_STEP_SUMMARY": self.home / "summary",
            "GITHUB_ENV": self.home / "env", "GITHUB_PATH": self.home / "path",
        }  # fmt: skip

    def _evaluate(self, expression):
        code = re.sub(
            r"\b(?:inputs|steps|job)\.[\w.-]+",
            lambda match: repr(self.values.get(match[0], "")),
            expression,
        )
        return eval(code.replace("&&", "and").replace("always()", "True"))

    def expand(self, text):
        def value(match):
            found = self._evaluate(match[1])
            return str(found).lower() if isinstance(found, bool) else found

        return re.sub(r"\$\{\{ (.*?) \}\}", value, str(text))

    def is_due(self, step):
        condition = step.get("if", "True")
        is_due = self._evaluate(condition) and ("always()" in condition or not self.failed)
        if not is_due:
            self.values[f"steps.{step['id']}.outcome"] = "skipped"
        elif "uses" in step:
            self.upload = {key: self.expand(value) for key, value in step["with"].items()}
        return is_due and "run" in step

    def script(self, step):
        """Return a command line that runs a step as `shell: bash` does."""
        variables = self.variables | {key: self.expand(value) for key, value in step["env"].items()}
        folder = self.home / "workspace" / self.expand(step.get("working-directory", "."))
        shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        return shlex.join(
            [
                "env",
                "-C",
                str(folder),
                *(f"{key}={value}" for key, value in variables.items()),
                *shell,
            ]
        )

    def ended(self, step, status):
        self.failed |= bool(status)
        self.values[f"steps.{step['id']}.outcome"] = "failure" if status else "success"
        self.values[f"steps.{step['id']}.status"] = status
        output = self.home / "output"
        for line in output.read_text().splitlines() if output.exists() else []:
            key, _, value = line.partition("=")
            self.values[f"steps.{step['id']}.outputs.{key}"] = value
        output.write_text("")

    def play(self, run):
        """`run` takes a command line, and returns its exit status."""
        for step in ACTION["runs"]["steps"]:
            if self.is_due(step):
                self.ended(step, run(self.script(step)))
        return self

    def output(self, name):
        return self.expand(ACTION["outputs"][name]["value"])

    @property
    def summary(self):
        return (self.home / "summary").read_text()
