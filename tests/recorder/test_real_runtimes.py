"""Real runtimes die at each limit that needs no change to the host. tests/kernel has the others."""

import os
import shlex
from pathlib import Path

import pytest

from tests.support import growers
from tests.support.run import MIB, finding, ids, report_of, shell

pytestmark = [pytest.mark.slow, pytest.mark.long]

JAVA = "java -XX:+UseSerialGC -XX:CompressedClassSpaceSize=32m -XX:ErrorFile=/dev/null"
NATIVE = f"MALLOC_ARENA_MAX=1 {JAVA} -Xmx32m -XX:MaxDirectMemorySize=8g Grow"
PYTHON = "/usr/bin/python3 grow.py"
GCC = "gcc -c -o /dev/null grow.c"
# `ulimit -u` does not bind root, and counts all that a user runs, so this user runs nothing else.
STRANGER = "setpriv --reuid 64123 --regid 64123 --clear-groups"
SHM_OF = "mount -t tmpfs none /dev/shm -o size"

# The job, the limit that it dies at, that limit's size, and what its output alone can tell.
DEATHS = {
    "jvm at -Xmx": (f"{JAVA} -Xmx48m Grow heap", "heap", 48 * MIB, "heap"),
    "jvm at direct buffers": (f"{JAVA} -XX:MaxDirectMemorySize=40m Grow native", "heap", 40 * MIB, "heap"),
    "jvm at ulimit -v": (f"ulimit -v {900 << 10}; {NATIVE} native", "address-space", 900 * MIB, "unknown"),
    "jvm threads at ulimit -v": (f"ulimit -v {700 << 10}; {NATIVE} threads", "address-space", 700 * MIB, "tasks"),
    "jvm starting at ulimit -v": (f"ulimit -v {600 << 10}; {JAVA} -Xmx1g Grow heap", "address-space", 600 * MIB, "unknown"),
    "jvm at ulimit -u": (f"ulimit -u 80; {STRANGER} {JAVA} Grow threads", "tasks", None, "tasks"),
    "node at old space": ("node --max-old-space-size=48 grow.js heap", "heap", 48 * MIB, "heap"),
    "node at ulimit -v": (f"ulimit -v {1200 << 10}; node grow.js native", "address-space", 1200 * MIB, "unknown"),
    # V8 may say here, too, that its heap is out of memory. Only the recording knows better.
    "node heap at ulimit -v": (f"ulimit -v {1100 << 10}; node --max-old-space-size=4000 grow.js heap", "address-space", 1100 * MIB, None),
    "node starting at ulimit -v": (f"ulimit -v {400 << 10}; node grow.js native", "address-space", 400 * MIB, "unknown"),
    "node at ulimit -u": (f"ulimit -u 80; {STRANGER} node grow.js processes", "tasks", None, "tasks"),
    "go at ulimit -v": (f"ulimit -v {1600 << 10}; ./grow native", "address-space", 1600 * MIB, "unknown"),
    "go at ulimit -d": (f"ulimit -d {600 << 10}; ./grow native", "address-space", 600 * MIB, "unknown"),
    "go at ulimit -u": (f"ulimit -u 80; {STRANGER} ./grow threads", "tasks", None, "tasks"),
    "python at ulimit -v": (f"ulimit -v {400 << 10}; {PYTHON} native", "address-space", 400 * MIB, "unknown"),
    "python at ulimit -u": (f"ulimit -u 80; {STRANGER} {PYTHON} threads", "tasks", None, "tasks"),
    "python at a tmpfs": (f"{SHM_OF}=16m; {PYTHON} shm", "shm", 16 * MIB, None),
    "gcc at ulimit -v": (f"ulimit -v {200 << 10}; {GCC}", "address-space", 200 * MIB, "unknown"),
    "gcc at ulimit -u": (f"ulimit -u 1; exec {STRANGER} {GCC}", "tasks", None, "tasks"),
    "gcc at a tmpfs": (f"{SHM_OF}=2m; gcc -E -o /dev/shm/grow.i grow.c", "shm", 2 * MIB, "shm"),
}  # fmt: skip


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return growers.build(tmp_path_factory.mktemp("growers"))


def record(programs, job, options="--read-output"):
    """Return the job's report. Its output alone is left in the file `output`."""
    if STRANGER in job and os.geteuid():
        pytest.skip("only root can become another user")
    # The stranger cannot pass through the folders above the test's own.
    script = shlex.quote(f"exec 2>&1; cd /mnt; ulimit -c 0; {job}")
    done = shell(
        f"mount --bind {programs} /mnt\n"
        f"$HF collect --no-gpu {options} -o run.zip -- bash -c {script} > output"
    )
    assert "Traceback" not in done.stderr
    return report_of("run.zip")


@pytest.mark.parametrize("name", DEATHS)
def test_the_verdict_from_the_recording_and_from_the_bare_output(programs, name):
    job, limit, limit_bytes, by_output = DEATHS[name]
    report = record(programs, job)
    assert report.command.exit_status and report.verdict.ran_out == limit, report.headline
    assert {each.ran_out for each in report.failures} == {limit}
    assert limit_bytes in [each.limit_bytes for each in report.failures]
    if by_output:
        pasted = report_of("output")
        assert (pasted.verdict.ran_out, bool(pasted.failures)) == (by_output, True)


@pytest.mark.parametrize(
    "name",
    ["jvm at ulimit -u", "node starting at ulimit -v", "go at ulimit -v", "python at ulimit -v"],
)
def test_a_job_that_says_nothing_gets_the_same_verdict(programs, name):
    job, limit, *_ = DEATHS[name]
    report = record(programs, f"exec > /dev/null 2>&1; {job}", options="")
    assert (report.verdict.ran_out, report.verdict.certainty) == (limit, "likely")


def test_a_full_heap_with_room_beside_it_is_told_what_to_raise(programs):
    report = record(programs, DEATHS["jvm at -Xmx"][0])
    assert "48" in report.headline and "to spare" in report.headline
    assert "-Xmx96m" in finding(report, report.verdict.finding).advice


def test_a_heaps_cap_that_is_not_in_the_command_comes_from_the_jvms_counters(programs):
    (programs / "options").write_text("-XX:+UseG1GC -Xmx400m")
    report = record(programs, "java @options Grow heap")
    assert [(each.ran_out, each.limit_bytes) for each in report.failures] == [("heap", 400 * MIB)]


def test_a_heap_that_is_full_under_a_roomy_ulimit_is_still_the_heap(programs):
    report = record(programs, f"ulimit -v {8 << 20}; node --max-old-space-size=48 grow.js heap")
    assert report.verdict.ran_out == "heap"
    assert "--max-old-space-size=96" in finding(report, report.verdict.finding).advice


def test_a_jvm_that_is_meant_to_die_is_no_verdict_on_a_job_that_passes(programs):
    report = record(programs, f"! {JAVA} -Xmx48m Grow heap")
    assert "Java heap space" in Path("output").read_text()
    assert (report.verdict.ran_out, report.failures, ids(report, "warning")) == ("nothing", [], [])
    assert "printed-only" in ids(report)


def test_a_job_that_recovers_from_a_limit_and_fails_later_did_not_die_of_it(programs):
    report = record(programs, f"(ulimit -v {400 << 10}; {PYTHON} native); sleep 3; echo no; exit 1")
    assert (report.verdict.ran_out, report.verdict.finding) == ("unknown", "job-failed")
    assert "ulimit" not in report.headline
    (limit,) = (each for each in report.limits if each.kind == "address-space")
    assert limit.allowed == 400 * MIB and limit.peak_used > 300 * MIB
