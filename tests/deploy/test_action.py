"""action.yml: linted, and its steps run under the runner's variables, files and signals."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.action import ACTION, Use
from tests.support.artifact_service import ArtifactService
from tests.support.run import REPOSITORY, ids, namespace, need, report_of, shell, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def runner():
    """Returns a function that runs a step. All steps share one pid namespace, as a job's do."""
    need("node")
    with subprocess.Popen(
        [*namespace(), "bash"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as host:

        def run(script):
            print(f"{{ {script}\n}} < /dev/null >> log 2>&1; echo $?", file=host.stdin, flush=True)
            return int(host.stdout.readline())

        yield run


@pytest.fixture
def service():
    with ArtifactService() as server:
        yield server
        server.shutdown()


def log():
    return " ".join(Path("log").read_text().split())


def test_actionlint_and_shellcheck():
    """actionlint reads workflows, and checks the action's own file where one uses it."""
    need("actionlint", "shellcheck", "git")
    subprocess.run(["git", "init", "-q"], check=True)
    folder = Path(".github/workflows")
    folder.mkdir(parents=True)
    shutil.copy(REPOSITORY / "action.yml", ".")
    shutil.copytree(REPOSITORY / "deploy/action", "deploy/action")
    examples = re.findall(
        r"```yaml\n(steps:.*?)```", (REPOSITORY / "docs/ci.md").read_text(), re.DOTALL
    )
    assert len(examples) >= 3
    for number, example in enumerate(examples):
        steps = yaml.safe_load(re.sub(r"OWNER/hostforensics@\S+", "./", example))
        workflow = {"on": "push", "jobs": {"a": {"runs-on": "ubuntu-latest", **steps}}}
        (folder / f"{number}.yml").write_text(yaml.safe_dump(workflow))
    subprocess.run(["actionlint"], check=True)
    subprocess.run(
        ["shellcheck", *REPOSITORY.glob("scripts/*"), REPOSITORY / ".ci/run"], check=True
    )


def test_the_manual_has_every_input():
    manual = (REPOSITORY / "docs/ci.md").read_text()
    assert [name for name in ACTION["inputs"] if f"`{name}`" not in manual] == []


def test_it_installs_itself_apart_and_passes_on_the_status(runner, service):
    Path("job/workspace").mkdir(parents=True)
    Path("job/workspace/typer.py").write_text("raise SystemExit('the job has a file of this name')")
    script = "command -v python3 > seen; env | grep -c '^INPUT_\\|zqtoken' >> seen || true; echo 'TOKEN=zq $(touch no)'; exit 7"
    use = Use(
        "job", service.variables, python="", run=script, label="$(touch no) 'x", upload="failure"
    )
    assert use.play(runner).status == 7, log()
    assert Path("job/workspace/seen").read_text() == shell("command -v python3").stdout + "0\n"
    assert (use.file("ENV"), use.file("PATH"), Path("job/workspace/no").exists()) == ("", "", False)
    # The job was over long before the report's libraries were there.
    assert "exited with status 7" in log() and "could not" not in log()
    assert runner(use.command("post")) == 0
    (uploaded,) = service.bundles.values()
    assert Path(uploaded).read_bytes() == Path(use.outputs["bundle"]).read_bytes()
    report = report_of(uploaded)
    assert (report.source.label, report.command.exit_status) == ("$(touch no) 'x", 7)
    assert "status 7" in use.file("STEP_SUMMARY") and "zq" not in str(report.command.arguments)
    assert list(Path("job/tools").glob("*/*")) == []


def test_start_and_finish_with_a_gate(runner, service):
    quick = "--no-gpu --quiet-window 1s --max-runnable 1000"
    start = Use("job", service.variables, mode="start", precheck="true", precheck_options=quick)
    assert (start.play(runner).status, service.bundles) == (0, {}), log()
    runner("(cd job/workspace; setsid sleep 600 &)")
    service.refusals = [
        403,
        503,
    ]  # The first is tried again at once, and the second by the post step.
    finish = Use(
        "job", service.variables, mode="finish", reap="true", upload="failure", job_status="failure", name="mine"
    )  # fmt: skip
    assert (finish.play(runner).status, service.bundles) == (0, {}), log()
    assert (runner(finish.command("post")), runner(start.command("post"))) == (0, 0)
    report = report_of(service.bundles["mine"])
    assert (report.quiet.precheck_passed, "abrupt-end" in ids(report)) == (True, False)
    assert "sleep" in log() and runner("pgrep -x sleep") == 1

    options = f"{quick} --min-available 99T --quiet-timeout 0"
    refused = Use("other", run="touch ran", precheck="true", precheck_options=options).play(runner)
    assert refused.status == 1 and not Path("other/workspace/ran").exists()


@pytest.mark.long
def test_a_start_whose_finish_never_runs_gives_its_verdict_and_uploads_nothing(runner, service):
    start = Use("job", service.variables, mode="start").play(runner)
    assert (runner(start.command("post")), service.bundles) == (0, {})
    assert start.file("STEP_SUMMARY") and runner("pgrep -x hostforensics") == 1


def test_a_baseline(runner, service):
    def job(mib, **inputs):
        script = f"python3 -c 'import time; held = b\"x\" * ({mib} << 20); time.sleep(1.5)'"
        return Use("job", service.variables, run=script, upload="failure", **inputs).play(runner)

    first = job(50, baseline="not-yet.json", allow_missing_baseline="true")
    assert (first.status, service.bundles) == (0, {}), log()
    assert json.loads(Path(first.outputs["report"]).read_text())["command"]["exit_status"] == 0
    assert job(300, baseline=first.outputs["report"]).status == 1
    assert service.bundles and "Memory regressed" in log()


def test_a_check_that_cannot_be_made_fails_the_step(runner):
    mistyped = Use("job", run="true", baseline="mistyped.json").play(runner)
    assert (mistyped.status, "mistyped.json does not exist" in log()) == (1, True)
    assert Path(mistyped.outputs["report"]).exists()
    Path("job/workspace/suite.json").write_text(
        '{"schema_version": 1, "tests": [{"name": "a", "peak_bytes": 9, "growth_bytes": 1}]}'
    )
    assert Use("job", run="true", baseline="suite.json").play(runner).status == 1
    assert "the new run has none" in log()
    offline = {"PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": "/dev/null", "PIP_FIND_LINKS": ""}
    unrecorded = Use("other", offline, python="", run="touch ran", fail_above="1G").play(runner)
    assert (unrecorded.status, Path("other/workspace/ran").exists()) == (1, True)


def test_a_budget(runner):
    use = Use("job", run="python3 -c 'held = b\"x\" * (80 << 20)'", fail_above="50M").play(runner)
    assert (use.status, "over its budget" in use.file("STEP_SUMMARY")) == (1, True)


@pytest.mark.parametrize(
    "inputs",
    [{"mode": "strat"}, {}, {"mode": "start", "fail_above": "1G"}, {"mode": "start", "stop_below": "1G"}, {"run": "true", "private": "yes"}],
)  # fmt: skip
def test_wrong_inputs(runner, inputs):
    assert (Use("job", **inputs).play(runner).status, "::error" in log()) == (2, True)


def test_it_adds_no_failure_of_its_own(runner):
    offline = {"PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": "/dev/null", "PIP_FIND_LINKS": ""}
    use = Use("job", offline, python="", run="touch ran").play(runner)
    assert (use.status, runner(use.command("post"))) == (0, 0)
    assert Path("job/workspace/ran").exists() and "could not be installed" in log()
    assert Use("other", mode="finish").play(runner).status == 0


def test_a_python_with_an_older_release_is_passed_over(runner):
    older = Path("python").absolute()
    older.write_text('#!/bin/sh\ncase "$*" in *--read-output*) exit 2 ;; esac\n')
    older.chmod(0o755)
    offline = {"PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": "/dev/null", "PIP_FIND_LINKS": ""}
    assert Use("job", offline, python=str(older), run="touch ran").play(runner).status == 0
    assert Path("job/workspace/ran").exists() and "older than this action" in log()


@pytest.mark.alone
def test_a_time_out_has_its_verdict_in_time_and_its_bundle_after(runner, service):
    """The runner signals the step's top process alone: SIGINT, SIGTERM after 7.5 s, then SIGKILL."""
    use = Use("job", service.variables, run="trap '' INT TERM; touch up; sleep 600")
    runner(f"{use.command()} & step=$!")
    wait_until(Path("job/workspace/up").exists)
    runner("kill -INT $step; sleep 7.5")
    assert "told to stop (SIGINT)" in log()
    runner("kill -TERM $step; sleep 0.2; kill -KILL $step; wait $step")
    assert service.bundles == {} and runner(use.command("post")) == 0
    (bundle,) = service.bundles.values()
    assert "job-still-running" in ids(report_of(bundle)) and use.file("STEP_SUMMARY")


def test_the_next_job_picks_up_a_dead_one_and_only_for_its_repository(runner, service):
    def start(home, name, **variables):
        script = f"cp $(command -v sleep) zq{name}; ./zq{name} 600 & sleep 1.5; touch up; wait"
        shared = {"RUNNER_TOOL_CACHE": Path("job/tools").absolute(), "GITHUB_JOB": f"zq{name}"}
        runner(
            f"setsid {Use(home, shared | variables, run=script).command()} &> /dev/null & step=$!"
        )
        wait_until(Path(home, "workspace/up").exists)

    def next_job(**variables):
        shutil.rmtree("job/temp")
        Path("log").write_text("")
        use = Use("job", service.variables | variables, run="true", upload="failure").play(runner)
        assert use.status == 0
        return log() + use.file("STEP_SUMMARY")

    start("beside", "living", RUNNER_NAME="two")
    start("job", "dead")
    runner("pkill -KILL -s $step; wait $step")
    said = next_job(GITHUB_REPOSITORY="other/project", INPUT_PRIVATE="true")
    assert "another repository" in said and service.bundles == {}
    assert "zq" not in said and "some/project" not in said
    said = next_job(GITHUB_RUN_ID="42")
    assert "The job zqdead of run 41" in said and "ends abruptly" in said
    ((name, bundle),) = service.bundles.items()
    assert "zqdead-interrupted" in name
    assert "zqdead" in [each.name for each in report_of(bundle).processes]
    # The other runner's recorder was left alone, and the dead job has been cleared away.
    assert [len(list(Path("job/tools").glob(each))) for each in ("*/*", "*/*/*.partial")] == [1, 1]
