"""Real suites under real runners. Growth has to be right within 10% or 10 MiB."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.run import MIB, cli, missing, need, report_of, shell

pytestmark = [pytest.mark.slow, pytest.mark.alone]
PYTEST = "$PY -m pytest -p no:cacheprovider planted.py"


@pytest.fixture(autouse=True)
def _suites(_in_a_folder_of_its_own):
    shutil.copytree(Path(__file__).parent / "suites", ".", dirs_exist_ok=True)


def record(command, options="--tests", name="out.zip", folder=".", **environment):
    done = shell(
        f"top=$PWD; cd {folder}; $HF collect --force -o $top/{name} {options} -- {command}",
        env=environment,
    )
    report = report_of(name)
    return done.returncode, report, {each.name: each for each in report.tests}


def assert_growth(tests, planted):
    found = {name: tests[name].growth_bytes for name in planted}
    assert found == {
        name: pytest.approx(mib * MIB, rel=0.1, abs=10 * MIB) for name, mib in planted.items()
    }


@pytest.mark.parametrize("flags", ["-v", "-v -s --color=yes"])
def test_pytest(flags):
    status, report, tests = record(f"{PYTEST} {flags}")
    planted = {"large": 300, "small": 30, "leak": 50, "child": 107, "fork": 40, "many[case 5]": 50}
    assert_growth(tests, {f"planted.py::test_{name}": mib for name, mib in planted.items()})
    assert (status, len(tests), {each.outcome for each in tests.values()}) == (0, 26, {"passed"})
    assert report.tests[0].name == "planted.py::test_large"
    left = [tests[f"planted.py::test_{name}"].left_bytes / MIB for name in ("leak", "large")]
    assert left == [pytest.approx(50, abs=10), pytest.approx(0, abs=10)]
    assert len(report.timeline.tests) == 26


SUBTESTS = """
import time, pytest
def test_slow(): time.sleep(0.2)
@pytest.mark.skip(reason="far too long " * 20)
def test_skipped(): pass
@pytest.mark.parametrize("p", ["a b"])
def test_parts(subtests, p):
    held = []
    for n in range(3):
        with subtests.test("part", n=n):
            time.sleep(0.1); held.append(b"x" * (60 << 20)); time.sleep(0.1)
def test_last(): time.sleep(0.2); assert 0
"""


@pytest.mark.parametrize("style", ["times", "count", "classic"])
def test_pytest_subtests_in_each_style_of_progress(style):
    Path("sub.py").write_text(SUBTESTS)
    tests = record(f"$PY -m pytest -vv -o console_output_style={style} sub.py")[2]
    assert_growth(tests, {"sub.py::test_parts[a b]": 180, "sub.py::test_slow": 0})
    assert {name[13:]: each.outcome for name, each in tests.items()} == {
        "slow": "passed", "skipped": "skipped", "parts[a b]": "passed", "last": "failed"
    }  # fmt: skip


def test_pytest_killed_and_silent():
    status, report, tests = record(f"{PYTEST} -v -k 'small or killed'", PLANTED="killed=1")
    assert (status, tests["planted.py::test_killed"].outcome) == (137, "killed")
    assert (
        "The test planted.py::test_killed was running, and had grown by at least 8"
        in report.headline
    )
    assert "Run pytest with -v" in missing(record(f"{PYTEST} -q -k small")[1])


@pytest.mark.parametrize("workers", [2, 3])
def test_the_workers_of_pytest_xdist_are_measured_apart(workers):
    _, report, tests = record(f"{PYTEST} -v -n {workers} -k 'not many'")
    planted = {"large": 300, "small": 30, "leak": 50, "child": 104, "fork": 40, "killed": 80}
    assert_growth(tests, {f"planted.py::test_{name}": mib for name, mib in planted.items()})
    assert "overlapped" not in missing(report)


def test_a_worker_of_pytest_xdist_that_crashes_is_replaced():
    Path("crash.py").write_text(
        "import os, time\nfrom planted import hold\n"
        "def test_crash(): time.sleep(0.1); held = hold(70); os._exit(1)\n"
        "def test_after(): time.sleep(0.1); hold(120)\n"
    )
    tests = record("$PY -m pytest -v -n 1 crash.py")[2]
    assert_growth(tests, {"crash.py::test_crash": 70, "crash.py::test_after": 120})


SHARING = """
import mmap, os, subprocess, sys, time
def test_forks_rewrite():
    buffer = bytearray(50 << 20)
    buffer[::4096] = b"x" * (50 << 8)
    for _ in range(4):
        if os.fork() == 0:
            buffer[::4096] = b"y" * (50 << 8); time.sleep(1); os._exit(0)
    for _ in range(4): os.wait()
def map_in_four(path):
    code = "import mmap, sys, time; f = open(sys.argv[1], 'r+b'); m = mmap.mmap(f.fileno(), 0); m[::4096]; time.sleep(1)"
    for each in [subprocess.Popen([sys.executable, "-Sc", code, path]) for _ in range(4)]: each.wait()
def test_file_on_disk(): map_in_four("disk")
def test_file_in_ram(): map_in_four("/dev/shm/ram")
"""


def test_a_test_counts_shared_pages_as_the_job_does():
    Path("sharing.py").write_text(SHARING)
    files = "mount -t tmpfs none /dev/shm; head -c 50M /dev/zero | tee disk > /dev/shm/ram"
    shell(f"{files}; $HF collect -o out.zip --tests -- $PY -m pytest -v sharing.py")
    report = report_of("out.zip")
    tests = {each.name.removeprefix("sharing.py::test_"): each for each in report.tests}
    # Four Pythons that have done nothing hold 14 MiB.
    assert_growth(tests, {"forks_rewrite": 5 * 50, "file_on_disk": 14, "file_in_ram": 50 + 14})
    assert tests["forks_rewrite"].peak_bytes == pytest.approx(report.sizing.peak_bytes, rel=0.05)


@pytest.mark.parametrize("reruns", [1, pytest.param(10, marks=pytest.mark.long)])
def test_one_grown_test_is_flagged_and_reruns_flag_nothing(reruns):
    command = f"{PYTEST} -v -k 'leak or many'"
    record(command, name="baseline.zip")
    assert cli("report", "baseline.zip", "-o", "baseline.json").returncode == 0

    def flagged(planted):
        record(command, PLANTED=planted)
        done = cli("compare", "baseline.json", "out.zip", "--format", "json")
        return done.returncode, [
            each["name"] for each in json.loads(done.stdout)["tests"] if each["verdict"] != "same"
        ]

    assert flagged("10=90") == (1, ["planted.py::test_many[case 10]"])
    assert flagged("leak=250") == (1, ["planted.py::test_leak"])
    assert [flagged("") for _ in range(reruns)] == [(0, [])] * reruns


RUST = {"planted::a_large": 300, "planted::b_small": 40, "planted::c_killed": 80}


def test_cargo():
    need("cargo")
    assert_growth(record("cargo test -- --test-threads 1", folder="rust")[2], RUST)
    logged = "sh -c 'cargo test -- --test-threads 1 --nocapture > log'"
    status, report, tests = record(logged, "--tests-log log", folder="rust", PLANTED_KILL="1")
    assert_growth(tests, RUST)
    assert (status, "The test planted::c_killed was running" in report.headline) == (101, True)
    _, report, tests = record("cargo test -- --test-threads 3", folder="rust")
    assert {(each.unmeasured, each.growth_bytes) for each in tests.values()} == {
        ("overlapped", None)
    }
    assert "--test-threads 1" in missing(report)
    assert (
        "planted::c_kill…"
        in record("cargo test -- --test-threads 3", folder="rust", PLANTED_KILL="1")[1].headline
    )


def test_nextest():
    need("cargo", "cargo-nextest")
    status, _, tests = record(
        "cargo nextest run --no-fail-fast -j 3", folder="rust", PLANTED_KILL="1"
    )
    assert_growth(tests, RUST)
    assert (status, [tests[name].outcome for name in RUST], len(tests)) == (
        100,
        ["passed", "passed", "killed"],
        3,
    )


@pytest.mark.parametrize("flag", ["-v", "-json"])
def test_go(flag):
    need("go")
    tests = record(f"go test -count=1 -parallel 2 {flag}", folder="go")[2]
    assert_growth(
        tests,
        {
            "TestLarge": 300,
            "TestSmall": 40,
            "TestTable": 120,
            "TestTable/first": 120,
            "TestTable/second": 60,
        },
    )
    assert [tests[name].unmeasured for name in ("TestLeft", "TestRight")] == ["overlapped"] * 2
    assert {each.outcome for each in tests.values()} == {"passed"}


def test_googletest():
    need("g++")
    if not Path("/usr/include/gtest").exists():
        pytest.skip("GoogleTest is not installed")
    subprocess.run(
        ["g++", "planted.cc", "-o", "planted", "-lgtest", "-lgtest_main", "-pthread"], check=True
    )
    status, _, tests = record("./planted --gtest_color=yes")
    assert_growth(tests, {"Planted.Large": 300, "Planted.Small": 40, "Planted.Fails": 80})
    assert (status, tests["Planted.Fails"].outcome, len(tests)) == (1, "failed", 4)
    assert (tests["Planted.Instant"].unmeasured, tests["Planted.Instant"].peak_bytes) == (
        "too-short",
        None,
    )
