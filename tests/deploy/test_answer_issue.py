"""The workflow that answers an issue, with its own script run as a runner would run it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.run import REPOSITORY, need

pytestmark = pytest.mark.slow
WORKFLOW = REPOSITORY / "deploy/answer-issue.yml"
STEPS = yaml.safe_load(WORKFLOW.read_text())["jobs"]["answer"]["steps"]
HOSTILE = '$(touch ran) `touch ran` "; touch ran; " ${{ github.token }} @everyone\r\nEOF\r\n'


def answer_to(body):
    need("jq")
    Path("event").write_text(json.dumps({"issue": {"number": 1, "body": body}}))
    Path("output").touch()
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    subprocess.run(
        ["bash", "-e", "-c", next(step["run"] for step in STEPS if step.get("id") == "read")],
        env={**os.environ, "PATH": path, "GITHUB_EVENT_PATH": "event", "GITHUB_OUTPUT": "output"},
        check=True,
    )
    assert not Path("ran").exists()
    return (
        Path("answer.md").read_text() if "has-answer=true" in Path("output").read_text() else None
    )


def test_actionlint():
    need("actionlint", "shellcheck")
    subprocess.run(["actionlint", WORKFLOW], check=True)
    assert not any("${{" in step["run"] for step in STEPS)


def test_it_answers_with_nothing_of_the_strangers_text():
    answer = answer_to(f"{HOSTILE}```\r\njava.lang.OutOfMemoryError: Java heap space {HOSTILE}```")
    assert "Xmx" in answer
    assert "touch" not in answer and "everyone" not in answer


@pytest.mark.parametrize("body", [None, f"Please use less memory. {HOSTILE}"])
def test_it_is_silent_with_nothing_to_say(body):
    assert answer_to(body) is None
