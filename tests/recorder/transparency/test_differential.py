"""Each small job gives its caller the same result, bare and in every mode of `collect`."""

import runpy
from pathlib import Path

import pytest

from tests.support.run import need, shell

SCRIPT = Path(__file__).with_name("jobs.py")
JOBS = runpy.run_path(SCRIPT)["JOBS"]
MODES = {
    "bare": None,
    "plain": "",
    "read-output": "--read-output",
    "tests": "--tests --private --warn --textfile m.prom --termination-log message",
    "guarded": "--tests-log log --fail-above 100G --stop-below 1M --job a --pid-file pids",
    "ended early": "--read-output --count 1",
    "unrecorded": "--read-output -o no/such.zip",
    "unrecorded and guarded": "--stop-below 1M -o no/such.zip",
}
# CI has time for the modes that differ most. The quick tests take one job of each kind.
IN_CI = ("bare", "read-output", "guarded")
QUICK = ("signals_to_the_process", "seeking_in_a_file", "ctrl_c_in_a_loop", "a_key_for_curses")


def case(job, mode):
    marks = [pytest.mark.slow] * (job not in QUICK or mode != "read-output")
    return pytest.param(job, mode, marks=marks + [pytest.mark.long] * (mode not in IN_CI))


@pytest.mark.parametrize(("job", "mode"), [case(job, mode) for job in JOBS for mode in MODES])
def test_the_caller_sees_no_difference(job, mode):
    need("perl", *["less"] * ("less" in job))
    wrapper = "" if MODES[mode] is None else f"$HF collect --no-gpu {MODES[mode]} --"
    done = shell(f"$PY {SCRIPT} {job} {wrapper}", timeout=90)
    assert done.stdout.strip() == repr(JOBS[job][1]), done.stderr
