"""A test that ended is never called killed, however its runner words the verdict."""

import pytest

from hostforensics.parsers.runners import RunnerEventReader


def events(text):
    return [(each.kind, each.outcome) for each in RunnerEventReader().feed(text.encode() + b"\n")]


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("a.py::test_a PASSED                 1.001s", "passed"),
        ("a.py::test_a FAILED                 2m 5s", "failed"),
        ("a.py::test_a XFAIL (why)            234.5us", "passed"),
        ("a.py::test_a SKIPPED (a reason that goes", "skipped"),
        ("a.py::test_a RERUN                  [ 50%]", "unknown"),
        ("a.py::test_a PASSED [ 50%]\x1b]9;4;1;50\x1b\\", "passed"),
        ("[gw1] 12.50ms PASSED a.py::test_a ", "passed"),
        (" FAIL + LEAK [   2.461s] (1/2) demo m::a", "failed"),
        ("   LEAK-FAIL [   2.461s] (1/2) demo m::a", "failed"),
        ("        LEAK [   2.461s] demo m::a", "passed"),
        ("  TRY 2 SEGV [   0.100s] (───) demo m::a", "failed"),
        ("  TRY 1 KILL [   0.100s] (───) demo m::a", "killed"),
        ("ABORT SIG 64 [   0.100s] (1/2) demo m::a", "failed"),
    ],
)
def test_a_verdict(line, outcome):
    assert events(line)[-1] == ("end", outcome)


@pytest.mark.parametrize(
    "line",
    [
        "a.py::test_a SUBPASSED (<subtest>)  [ 50%]",
        "a.py::test_a SUBFAIL                [ 50%]",
        "a.py::test_a LOADING",
        "        SLOW [> 60.000s] demo m::a",
    ],
)
def test_no_verdict(line):
    assert "end" not in dict(events(line))


def test_pytests_total_ends_every_test_unless_it_was_interrupted():
    total = "a.py::test_a \n{}\n==== 1 passed in 61.02s (0:01:01) ===="
    assert "all-over" in dict(events(total.format("")))
    assert "all-over" not in dict(events(total.format("!!!!!! KeyboardInterrupt !!!!!!")))
