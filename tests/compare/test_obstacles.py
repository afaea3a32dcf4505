"""Runs that cannot be compared are no pass, and tests with masked parameters can be."""

import json
from pathlib import Path

import pytest

from hostforensics.compare.tolerance import Tolerance
from hostforensics.compare.verdicts import compare, exit_status
from hostforensics.records.comparison import Peak, Run
from hostforensics.records.report import job
from tests.support.run import MIB, assert_refused, cli, shell

SUITE = {"a": 10, "b": 100}


def run(tests=SUITE, status=0, peak=200, most=0, killed_by="none", outcome="passed"):
    """`tests` are growths in MiB, in their order. With `most`, the peak is only a lower bound."""
    found = [
        job.Test(name, mib and (50 + mib) * MIB, mib and mib * MIB, outcome, "pytest", None, start)
        for start, (name, mib) in enumerate(tests.items())
    ]
    for each in found:
        each.unmeasured = None if each.growth_bytes else "overlapped"
    command = job.Command(status, peak and peak * MIB, killed_by, arguments=["pytest"])
    return Run(1, None, command, Peak(most != 0, most and most * MIB), tests=found)


def outcome(*runs):
    found = compare(list(runs[:-1]), runs[-1], Tolerance())
    assert ("cannot be compared" in found.headline) == bool(found.obstacle)
    return exit_status(found), found.obstacle


@pytest.mark.parametrize(
    ("old", "new", "obstacle"),
    [
        (run(), run({}, status=2, peak=30), "new-run-unfinished"),
        (run(), run({"a": 10}, status=1, outcome="failed"), "new-run-unfinished"),
        (run(), run(status=139, killed_by="signal"), "new-run-unfinished"),
        (run({}), run({}, status=1, peak=30), "new-run-unfinished"),
        (run({}), run({}, status=None, killed_by=None), "new-run-unfinished"),
        (run({}, status=2, peak=30), run(), "baseline-unfinished"),
        (run(), run({}), "no-tests"),
        (run(), run({"c": 10}), "other-tests"),
        (run({"test-0123456789ab": 9}), run({"test-ba9876543210": 9}), "other-pseudonyms"),
        (run(), run({"test-ba9876543210": 9}), "other-pseudonyms"),
        (run(), run({"a": None, "b": None}), "tests-unmeasured"),
        (run({}), run({}, peak=None), "job-unmeasured"),
        (run({}, peak=None), run({}, peak=None), "job-unmeasured"),
        (run({}), run({}, most=900), "job-unmeasured"),
        (run({}, peak=50, most=None), run({}), "baseline-unmeasured"),
        (Run(1), run({}), "nothing-in-common"),
    ],
)
def test_what_is_no_pass(old, new, obstacle):
    assert outcome(old, new) == (2, obstacle)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (run(), run(status=1, outcome="failed")),
        (run(), run({"a": 10})),
        (run({}), run()),
        (run({}), run({}, most=230)),
        (run({}, status=137, peak=500, killed_by="oom"), run({})),
    ],
    ids=["failed tests", "a removed test", "first tests", "a close bound", "a mended kill"],
)
def test_what_still_passes(old, new):
    assert outcome(old, new) == (0, None)


def test_a_regression_is_told_even_if_the_run_then_crashed():
    assert outcome(run(), run({"a": 90}, status=139, killed_by="signal")) == (1, None)


def test_a_baseline_that_crashed_excuses_nothing():
    assert outcome(run({}), run({}, status=2, peak=10), run({}, peak=280)) == (1, None)


def twins(*mibs):
    return run({f"t[***]{f'#{n + 1}' if n else ''}": mib for n, mib in enumerate(mibs)})


@pytest.mark.parametrize(
    ("mibs", "verdicts"),
    [
        ((50, 100, 200), "same same same"),
        ((200, 50, 100), "same same same"),
        ((200, 20, 100), "same improved same"),
        ((50, 200, 200), "same regressed same"),
        ((100, 200, 400), "regressed regressed regressed"),
        ((400, 50, 100, 200), "new same same same"),
        ((100, 200), "same same missing"),
    ],
)
def test_twins_whose_order_or_count_changes(mibs, verdicts):
    tests = compare([twins(50, 100, 200)], twins(*mibs), Tolerance()).tests
    assert [each.verdict for each in sorted(tests, key=lambda e: e.name)] == verdicts.split()


def test_a_baseline_of_an_older_release_matches_and_shows_no_parameter():
    old = run({"t[zqa]": 10, "t[zqb-***]#2": 200, "t[utf-8]": 5, "gone[zqc]": 5})
    found = compare([old], run({"t[***]": 90, "t[***]#2": 200, "t[utf-8]": 5}), Tolerance())
    assert {each.name: each.verdict for each in found.tests} == {
        "t[***]": "regressed", "t[***]#2": "same", "t[utf-8]": "same", "gone[***]": "missing",
    }  # fmt: skip


@pytest.mark.slow
def test_a_real_suite_that_crashes_and_real_pseudonyms():
    Path("test_a.py").write_text("import time\ndef test_a(): time.sleep(0.2)")
    shell("""
        record() { $HF collect --no-gpu --tests "$@" -- $PY -m pytest -v test_a.py; }
        record -o good.zip; record --private -o one.zip; record --private -o other.zip
        echo 'import no_such_module' >> test_a.py; record -o broken.zip""")
    done = cli("compare", "good.zip", "broken.zip", "-o", "result.md")
    assert_refused(done, "failed with status 2 before any test")
    assert not Path("result.md").exists()
    assert_refused(cli("compare", "one.zip", "other.zip"), "HOSTFORENSICS_SALT")
    assert (
        json.loads(cli("compare", "one.zip", "one.zip", "--format=json").stdout)["obstacle"] is None
    )
