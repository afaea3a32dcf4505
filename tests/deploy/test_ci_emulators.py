"""The action under `act`, and the manual's GitLab recipe under `gitlab-ci-local`.

Both run their jobs right here, in a pid namespace, with no container and no network but loopback.
"""

import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from tests.deploy.github import act_command
from tests.support.action import copy_of_the_project
from tests.support.run import REPOSITORY, need, report_of, shell

pytestmark = pytest.mark.slow

COMMIT = "git init -q -b main && git add . && git -c user.name=test -c user.email=test@invalid commit -qm test"


def act(steps, tmp_path):
    """Return the log of a job, and the report of each artifact by its name."""
    need("act", "node", "git")
    source = copy_of_the_project(tmp_path / "source")
    Path("job").mkdir()
    workflow = {"on": "push", "jobs": {"build": {"runs-on": "ubuntu-latest", "steps": steps}}}
    Path("job/ci.yml").write_text(yaml.safe_dump(workflow))
    done = shell(f"cd job; {COMMIT}; {act_command(tmp_path, source)} -W ci.yml")
    return done.stdout, {
        path.stem: report_of(zipfile.ZipFile(path).extract("hostforensics.zip", path.stem))
        for path in Path("artifacts").rglob("*.zip")
    }


def use(step=(), **inputs):
    given = {
        "python": sys.executable,
        **{key.replace("_", "-"): value for key, value in inputs.items()},
    }
    return {"uses": "owner/hostforensics@main", "with": given, **dict(step)}


def test_a_job_under_act(tmp_path):
    steps = [
        use(mode="start"),
        use({"id": "a"}, run="sleep 100", stop_below="100%", name="stopped"),
        {
            "if": "always()",
            "run": "jq -r '\"by \" + .command.killed_by' ${{ steps.a.outputs.report }}",
        },
        use({"if": "always()"}, mode="finish", upload="failure", name="whole"),
    ]
    log, reports = act(steps, tmp_path)
    assert reports.keys() == {"stopped", "whole"}, log
    assert (reports["stopped"].command.exit_status, reports["whole"].command) == (143, None)
    assert "by stop-below" in log and "Job failed" in log


@pytest.mark.long
def test_an_install_and_a_time_out_under_act(tmp_path):
    """act ends a step with SIGKILL and no warning, so all is left to the post step."""
    steps = [
        use(run="true", python="", name="first"),
        use({"timeout-minutes": 1}, run="sleep 600", python="", name="late"),
    ]
    log, reports = act(steps, tmp_path)
    assert reports.keys() == {"first", "late"}, log
    assert reports["first"].command.exit_status == 0
    assert reports["late"].source.duration_seconds > 30


def test_the_gitlab_recipe(tmp_path):
    need("gitlab-ci-local", "git", "make", "rsync")
    # It needs a newer Node than Debian's, so one is installed beside it.
    node = Path(shutil.which("gitlab-ci-local")).with_name("node")
    source = copy_of_the_project(tmp_path / "source")
    (recipe,) = re.findall(r"```yaml\n(test:.*?)```", (REPOSITORY / "docs/ci.md").read_text(), re.S)
    Path("job").mkdir()
    Path("job/.gitlab-ci.yml").write_text(recipe.replace("REPOSITORY_URL", f"file://{source}"))
    Path("job/Makefile").write_text("test:\n\tsleep 1; echo 'Fatal error: Allowed memory size of 4096 bytes exhausted (tried to allocate 8 bytes)'; exit 1\n")  # fmt: skip
    done = shell(f"""
        (cd source; {COMMIT}); cd job; {COMMIT}; export XDG_CACHE_HOME={tmp_path}/cache
        {node} $(command -v gitlab-ci-local) --force-shell-executor --shell-isolation --home {tmp_path} 2>&1""")
    assert done.returncode == 1, done.stdout
    report = report_of("job/.gitlab-ci-local/artifacts/test/hostforensics.zip")
    assert (report.command.exit_status, report.verdict.ran_out) == (2, "heap")


@pytest.mark.long
def test_under_uvx_the_job_keeps_its_own_python(tmp_path):
    need("uvx")
    source = copy_of_the_project(tmp_path / "source")
    done = shell(f"""
        command -v python3; export UV_CACHE_DIR={tmp_path}/cache
        uvx --from {source} hostforensics collect -- sh -c 'command -v python3'""")
    ours, jobs = done.stdout.split()
    assert (done.returncode, jobs) == (0, ours)
