"""The recorder's own misfortunes. Thrashing, OOM kills and power cuts are in tests/kernel."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from hostforensics.recorder.pace import Pace
from hostforensics.records.poll import Poll
from tests.support.run import GIB, assert_refused, cli, finding, ids, missing, report_of, shell


def test_the_recorder_imports_nothing_heavy():
    code = (
        "import sys, hostforensics.recorder.main; print({'pandas', 'numpy', 'typer', 'rich',"
        " 'jinja2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_after_sigkill_the_job_goes_on_and_the_spool_is_whole():
    done = shell("""
        $HF collect -o out.zip --interval 50ms -- sh -c 'sleep 1; echo > started; sleep 1; echo > finished' &
        await 'test -s started'; kill -9 $!; await 'test -s finished'
        ps -eo stat=,comm= | grep -v ^Z | grep -E 'hf-|hostforensics|cat'""")
    assert done.stdout == ""
    spool = report_of("out.zip.partial")
    assert spool.poll_count > 3
    assert "was available" in finding(spool, "abrupt-end").title
    assert_refused(cli("report", "out.zip"), "out.zip.partial")
    assert cli("finish", "out.zip").returncode == 0
    assert (report_of("out.zip").timeline, Path("out.zip.partial").exists()) == (
        spool.timeline,
        False,
    )


@pytest.mark.slow
def test_detach_and_finish():
    done = shell("""
        $HF collect --detach -o out.zip --interval 100ms | cat
        $HF report out.zip.partial --format json > during.json
        $HF collect --detach -o out.zip --force; echo "second: $?"
        $HF finish out.zip && $HF finish out.zip > /dev/null && ! pgrep hf-""")
    assert (done.returncode, done.stdout.splitlines()[:2]) == (0, ["out.zip", "second: 2"])
    assert "still-recording" in Path("during.json").read_text()
    assert not {"abrupt-end", "still-recording"} & set(ids(report_of("out.zip")))


def test_the_bundle_is_valid_when_rendering_dies():
    Path("broken").mkdir()
    Path("broken/pandas.py").write_text("import os; os.kill(os.getpid(), 9)")
    done = shell("PYTHONPATH=$PWD/broken $HF collect -o out.zip -- true")
    assert (done.returncode, "valid without them" in done.stderr) == (0, True)
    assert "report.html" not in zipfile.ZipFile("out.zip").namelist()
    assert report_of("out.zip").command.exit_status == 0


def test_with_every_disk_full_it_warns_once_and_leaves_the_job_alone():
    done = shell("""
        mkdir small; mount -t tmpfs -o size=128k none small; cd small
        mount --bind . /var/tmp; mount --bind /tmp /tmp; mount -o remount,bind,ro /tmp
        $HF collect --interval 10ms -o out.zip -- sh -c 'sleep 0.5; cat /dev/zero > filler 2>&-; sleep 2; echo done; exit 7'
        status=$?; mount -o remount,bind,rw /tmp; cp out.zip.partial ..; exit $status""")
    assert (done.returncode, done.stdout) == (7, "done\n")
    assert done.stderr.count("Recording resumes if the disk does") == 1
    assert "is on tmpfs" in done.stderr
    assert "is kept in out.zip.partial" in done.stderr
    assert report_of("out.zip.partial").poll_count > 3


@pytest.mark.slow
def test_a_fork_storm():
    storm = "for _ in 1 2 3 4; do (for _ in $(seq 700); do /bin/true & done; wait) & done; wait"
    assert shell(f"$HF collect --interval 20ms -o out.zip -- bash -c '{storm}'").returncode == 0
    report = report_of("out.zip")
    assert report.poll_count > 3
    assert "on some polls" not in missing(report)
    assert all(each.in_job for each in report.processes if each.name == "true")


def test_a_stopped_recorder_leaves_a_gap():
    shell("""
        $HF collect -o out.zip --duration 1h --interval 100ms & await 'test -s out.zip.partial'
        kill -STOP $!; sleep 1.5; kill -CONT $!; sleep 0.3; kill $!; wait""")
    report = report_of("out.zip")
    assert report.longest_gap_seconds >= 1.4
    assert max(gap.end_seconds - gap.start_seconds for gap in report.timeline.gaps) >= 1.4


def test_polls_come_sooner_while_memory_falls():
    pace = Pace(10, adaptive=True)
    pace.polled(Poll(0, 0, meminfo={"MemAvailable": 4 * GIB}), 0.01, False)
    pace.sampled(2, 4 * GIB)
    assert pace.next_poll == 10
    pace.sampled(4, 3 * GIB)
    assert pace.next_poll <= 4
