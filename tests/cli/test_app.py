import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.run import HOSTFORENSICS, SAMPLES, assert_refused, cli, isolated, python


def test_it_dies_of_ctrl_c_so_that_a_loop_around_it_stops():
    os.mkfifo("pipe")
    command = ["env", "--default-signal=INT", *HOSTFORENSICS, "report", "pipe"]
    # Opening the pipe waits until the command has opened it too.
    with subprocess.Popen(command, stderr=subprocess.PIPE) as report, open("pipe", "wb"):
        report.send_signal(signal.SIGINT)
        assert (report.wait(), report.stderr.read()) == (-signal.SIGINT, b"")


def test_a_bound_that_is_not_a_number_is_refused():
    assert_refused(isolated("precheck", "--dry-run", "--max-runnable", "nan"), "--max-runnable")


def test_a_bundle_can_be_read_on_a_system_other_than_linux():
    as_on_a_mac = python("""
        import os, sys
        from hostforensics.util import lean_analysis
        lean_analysis.prepare()
        import hostforensics.api  # The libraries load as they do on Linux.
        from hostforensics.cli.app import main
        del os.sched_getaffinity
        sys.platform = "darwin"
        main()
    """)
    said = subprocess.check_output([*as_on_a_mac, "report", SAMPLES / "neighbour.zip"], text=True)
    assert said.startswith("unit-tests (") and "was killed as a bystander" in said


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["colect"], "Did you mean 'collect'?"),
        (["collect", "--count", "0"], "'--count': '0' is not a whole number above zero"),
        (["collect", "--pid", "gunicorn"], "it takes one process's number, not 'gunicorn'"),
        (["collect", "--pid", "systemd-journald"], '--pid "$(pgrep -o systemd-journal)"'),
        (["collect", "--pid", "12\n13"], '--pid "$(pgrep -o NAME)"'),
        (["collect", "--fail-above", "[red]"], "'--fail-above': '[red]'"),
    ],
)
def test_wrong_usage_takes_one_plain_line(arguments, cause):
    done = cli(*arguments)
    assert_refused(done, cause)
    assert done.stderr.startswith("hostforensics: error: ") and done.stderr.count("\n") == 1


def test_bash_completes_commands_and_options():
    script = """
        eval "$(hostforensics --show-completion)"
        function=$(complete -p hostforensics | sed 's/.*-F //; s/ .*//')
        for line in 'prec' 'collect --fail'; do
            COMP_WORDS=(hostforensics $line); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            $function hostforensics; echo "${COMPREPLY[@]}"
        done"""
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    said = subprocess.check_output(["bash", "-c", script], env={"PATH": path}, text=True)
    assert said.split() == ["precheck", "--fail-above"]
