"""The warnings of a real recorder, on a made-up host that is nearly full."""

from pathlib import Path

import pytest

from tests.support.hosts import Tree
from tests.support.run import GIB, MIB, ids, report_of, report_of_text, shell

COLLECT = "$HF collect --root root --no-gpu --interval 100ms --force -o run.zip"
# The reports are not what is tested here, and they take longer than all the rest.
UNTIL_SEALED = "& await '[ -e run.zip ]'; kill -9 $!"
CI_VARIABLES = "CI GITHUB_ACTIONS GITLAB_CI TF_BUILD JENKINS_URL TEAMCITY_VERSION"


def full_host(name="hog"):
    Tree(anon=7800 * MIB, cache=0).process(500, name, 7 * GIB)


@pytest.mark.parametrize(
    ("variables", "option", "warns"),
    [("CI=true", "", True), ("CI=false", "", False), ("CI=true", "--no-warn", False), ("", "--warn", True)],
)  # fmt: skip
def test_they_are_on_under_ci_or_when_asked_for(variables, option, warns):
    full_host()
    done = shell(f"unset {CI_VARIABLES}; {variables} {COLLECT} {option} --count 2 {UNTIL_SEALED}")
    assert ('Largest: "hog" 7.0 GiB' in done.stderr, "Largest" in done.stdout) == (warns, False)
    marks = report_of("run.zip").timeline.marks
    assert [each.kind for each in marks] == ["warning"] * warns


def test_private_hides_the_names():
    full_host("zqsecret")
    text = shell(f"{COLLECT} --warn --private --count 2 {UNTIL_SEALED}").stderr
    assert ('Largest: "proc-' in text, "zqsecret" in text) == (True, False)


@pytest.mark.parametrize("name", ["##[error]a", "\r::error::a", '" 9 GiB, "a', "\x1b[0Ksection_a"])
def test_a_name_is_no_command_and_no_figure(name):
    full_host(name)
    text = shell(f"{COLLECT} --warn --count 2 {UNTIL_SEALED}").stderr
    assert all(line.startswith("hostforensics: ") for line in text.splitlines() if "GiB" in line)
    assert "##[" not in text and "\x1b" not in text
    assert "7.0 GiB" in report_of_text(text).headline


@pytest.mark.slow
def test_a_blocked_standard_error_delays_no_poll():
    Tree()
    Tree("full", anon=7800 * MIB, cache=0)
    # The job fills the pipe, and only then does the host run short.
    job = "timeout 0.5 cat /dev/zero >&2; mv full/proc/meminfo root/proc; sleep 3; touch slept"
    shell(f"{COLLECT} --warn -- sh -c '{job}' 2>&1 | (await '[ -e slept ]'; tr -d '\\0' > log)")
    assert report_of("run.zip").longest_gap_seconds < 1.5
    assert "memory is running out" in Path("log").read_text()


@pytest.mark.slow
def test_a_detached_recorder_warns_into_a_file_and_holds_no_pipe():
    full_host()
    done = shell(f"""
        {COLLECT} --warn --detach 2> log; await 'grep -q "running out" log'
        {COLLECT} --warn --detach -o other.zip 2>&1 | cat""")
    assert (done.returncode, "only if standard error is a file" in done.stdout) == (0, True)


@pytest.mark.slow
def test_a_job_that_ignores_the_signal_has_its_verdict_before_it_ends():
    Tree()
    done = shell(f"""
        set -m; {COLLECT} --warn -- sh -c 'trap "" INT; touch up; sleep 100' 2> log &
        await '[ -e up ]'; kill -INT $!; await 'grep -q "time limit" log'; cp log early
        pkill -x sleep; wait $!""")
    first, *rest = (
        line for line in Path("early").read_text().splitlines() if "warning:" not in line
    )
    assert first.startswith("hostforensics: told to stop after")
    assert "told to stop (SIGINT)" in " ".join(rest)
    assert (done.returncode, report_of("run.zip").command.exit_status) == (143, 143)
    assert "job-still-running" not in ids(report_of("run.zip"))
