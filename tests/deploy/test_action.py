"""action.yml: linted, and its shell steps run under the runner's variables and files."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.action import ACTION, Use
from tests.support.run import REPOSITORY, ids, namespace, need, report_of, shell

pytestmark = pytest.mark.slow


@pytest.fixture
def runner():
    """Returns a function that runs a step. All steps share one pid namespace, as a job's do."""
    with subprocess.Popen(
        [*namespace(), "bash"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as host:

        def run(script):
            print(f"{script} < /dev/null >> log 2>&1; echo $?", file=host.stdin, flush=True)
            return int(host.stdout.readline())

        yield run


def log():
    return Path("log").read_text()


def test_actionlint_and_shellcheck():
    """actionlint reads workflows, so the steps are checked as one, and each example as another."""
    need("actionlint", "shellcheck", "git")
    subprocess.run(["git", "init", "-q"], check=True)
    folder = Path(".github/workflows")
    folder.mkdir(parents=True)
    Path("action.yml").write_text((REPOSITORY / "action.yml").read_text())
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    examples = re.findall(
        r"```yaml\n(steps:.*?)```", (REPOSITORY / "docs/ci.md").read_text(), re.DOTALL
    )
    assert len(examples) >= 3
    for number, steps in enumerate(
        [
            ACTION["runs"],
            *(yaml.safe_load(re.sub(r"OWNER/hostforensics@\S+", "./", each)) for each in examples),
        ]
    ):
        job = {"runs-on": "ubuntu-latest", "steps": steps["steps"]}
        (folder / f"{number}.yml").write_text(
            yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"a": job}})
        )
    subprocess.run(["actionlint"], check=True)
    subprocess.run(
        [
            "shellcheck",
            *REPOSITORY.glob("scripts/*"),
            REPOSITORY / "deploy/action.sh",
            REPOSITORY / ".ci/run",
        ],
        check=True,
    )


def test_it_installs_itself_apart_and_passes_on_the_status(runner):
    Path("job/workspace").mkdir(parents=True)
    Path("job/workspace/click.py").write_text("raise SystemExit('the job has a file of this name')")
    script = "command -v python3 > seen; env | grep -c ^HFACTION_ >> seen || true; echo 'TOKEN=zq $(touch no)'; exit 7"
    use = Use("job", python="", run=script, label="$(touch no) 'x", upload="failure").play(runner)
    assert (use.values["steps.record.status"], use.values["steps.publish.status"]) == (7, 0), log()
    assert Path("job/workspace/seen").read_text() == shell("command -v python3").stdout + "0\n"
    assert not any(Path(each).exists() for each in ("job/env", "job/path", "job/workspace/no"))
    report = report_of(use.upload["path"])
    assert (report.source.label, report.command.exit_status) == ("$(touch no) 'x", 7)
    assert "status 7" in use.summary and "zq" not in str(report.command.arguments)


def test_start_and_finish_with_a_gate(runner):
    quick = "--no-gpu --quiet-window 1s --max-runnable 1000"
    start = Use("job", mode="start", precheck="true", precheck_options=quick).play(runner)
    assert (start.failed, start.upload) == (False, None), log()
    runner("(cd job/workspace; setsid sleep 600 &)")
    finish = Use(
        "job", mode="finish", reap="true", upload="failure", job_status="failure", name="mine"
    ).play(runner)
    assert (finish.failed, finish.upload["name"]) == (False, "mine"), log()
    report = report_of(finish.output("bundle"))
    assert (report.quiet.precheck_passed, "abrupt-end" in ids(report)) == (True, False)
    assert "sleep" in log() and runner("pgrep -x sleep") == 1

    refused = Use(
        "other",
        run="touch ran",
        precheck="true",
        precheck_options=f"{quick} --min-available 99T --quiet-timeout 0",
    ).play(runner)
    assert refused.failed and not Path("other/workspace/ran").exists()


def test_a_baseline(runner):
    def job(mib, **inputs):
        script = f"python3 -c 'import time; held = b\"x\" * ({mib} << 20); time.sleep(1.5)'"
        return Use("job", run=script, upload="failure", **inputs).play(runner)

    first = job(50, baseline="not-yet.json")
    assert (first.failed, first.upload) == (False, None), log()
    assert json.loads(Path(first.output("report")).read_text())["command"]["exit_status"] == 0
    grown = job(300, baseline=first.output("report"))
    assert (grown.values["steps.record.status"], grown.values["steps.publish.status"]) == (0, 1)
    assert grown.upload and "Memory regressed" in log()


def test_a_budget(runner):
    script = "python3 -c 'held = b\"x\" * (80 << 20)'"
    use = Use("job", run=script, fail_above="50M").play(runner)
    assert (use.values["steps.record.status"], "over its budget" in use.summary) == (1, True)
    assert Use("other", mode="start", fail_above="50M").play(runner).failed


def test_it_adds_no_failure_of_its_own(runner):
    use = Use("job", python="", run="touch ran")
    use.variables |= {"PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": "/dev/null", "PIP_FIND_LINKS": ""}
    assert (use.play(runner).failed, use.upload) == (False, None)
    assert Path("job/workspace/ran").exists() and "could not be installed" in log()
    assert not Use("other", mode="finish").play(runner).failed
    assert Use("other", mode="strat").play(runner).failed
