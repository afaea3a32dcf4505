"""`collect` on real processes, each time in a pid namespace of its own."""

import hashlib
import json
import re
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from tests.support.hosts import Tree
from tests.support.run import (
    GIB,
    MIB,
    assert_refused,
    cli,
    ids,
    isolated,
    missing,
    report_of,
    shell,
)

JOB = """
import json, os, psutil, subprocess, sys, time
with open("ram/file", "wb") as file:
    for _ in range(120):
        file.write(bytes(1 << 20))
held = b"x" * (400 << 20)
time.sleep(0.5)
odd = subprocess.Popen([sys.executable, "-c", "open('/proc/self/comm', 'wb').write(b'a) (b\\\\n\\\\xff c'); input()"], stdin=subprocess.PIPE)
time.sleep(1.5)
own, host = psutil.Process(), psutil.virtual_memory()
json.dump({"pid": own.pid, "rss": own.memory_info().rss, "ppid": own.ppid(), "pss": own.memory_full_info().pss,
           "total": host.total, "shared": host.shared}, open("psutil.json", "w"))
time.sleep(1)
odd.kill()
"""


def test_a_wrapped_command_is_measured():
    Path("job.py").write_text(JOB)
    done = shell(
        "mkdir ram; mount -t tmpfs none ram; $HF collect --interval 200ms --label ci-7 -o out.zip"
        " -- $PY job.py"
    )
    assert (done.returncode, done.stdout) == (0, "")
    report, truth = report_of("out.zip"), json.loads(Path("psutil.json").read_text())
    job = next(each for each in report.processes if each.pid == truth["pid"])
    assert job.peak_anon_bytes == pytest.approx(400 * MIB, rel=0.05)
    assert report.command.peak_bytes == pytest.approx(truth["rss"] + 120 * MIB, rel=0.05)
    assert job.peak_rss_bytes == pytest.approx(truth["rss"], rel=0.01)
    assert job.pss_bytes == pytest.approx(truth["pss"], rel=0.05)
    assert (job.ppid, job.in_job, report.memory.total_bytes) == (
        truth["ppid"],
        True,
        truth["total"],
    )
    assert [each.peak_used_bytes for each in report.tmpfs if each.path.endswith("/ram")] == [
        120 * MIB
    ]
    assert {
        each.name: each.in_job
        for each in report.processes
        if each.name in ("bash", "a) (b\n\\xff c")
    } == {"bash": False, "a) (b\n\\xff c": True}
    assert sum(report.memory.buckets.values()) == report.memory.total_bytes
    assert (report.source.label, report.source.view) == ("ci-7", "container")
    assert "process list is partial" in missing(report)
    assert "out.zip" in done.stderr
    assert sorted(path.name for path in Path().iterdir()) == [
        "job.py",
        "out.zip",
        "psutil.json",
        "ram",
    ]


def test_plain_collect_writes_a_dated_bundle_that_other_tools_read():
    done = cli("collect", "--root", Tree().root, "--interval", "50ms")
    (path,) = Path().glob("hostforensics-20*.zip")
    assert (done.returncode, "healthy" in done.stdout) == (0, True)
    with zipfile.ZipFile(path) as bundle:
        members = json.loads(bundle.read("manifest.json"))["members"]
        assert {
            name: hashlib.sha256(bundle.read(name)).hexdigest() for name in bundle.namelist()[:-1]
        } == {name: each["sha256"] for name, each in members.items()}
        assert {"report.html", "report.json", "summary.md"} <= members.keys()
        assert [
            each["MemTotal"]
            for each in pd.read_json(bundle.open("polls.jsonl"), lines=True)["meminfo"]
        ] == [8 * GIB] * 3
        assert json.loads(bundle.read("report.json"))["poll_count"] == 3


def test_unreadable_sources_are_listed():
    Path("bare/proc").mkdir(parents=True)
    assert cli("collect", "--root", "bare", "--count", "1", "-o", "out.zip").returncode == 0
    report = report_of("out.zip")
    assert {"host memory", "cgroups", "kernel log", "pressure"} <= {
        each.what for each in report.not_measured
    }
    assert (report.memory, "not measured" in report.headline) == (None, True)


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (["--interval", "soon"], "duration"),
        (["--count", "2", "--duration", "1s"], "not both"),
        (["-o", "no/such.zip"], "No such file"),
        (["--root", "nowhere"], "proc"),
        (["--interval", "0", "--", "touch", "ran"], "duration"),
    ],
)
def test_wrong_usage(arguments, word):
    assert_refused(isolated("collect", *arguments), word)
    assert not list(Path().iterdir())


@pytest.mark.slow
def test_an_existing_output_is_never_lost():
    Path("out.zip").write_text("mine")
    assert_refused(isolated("collect", "-o", "out.zip"), "--force")
    around = isolated("collect", "-o", "out.zip", "--", "true")
    assert (around.returncode, "out-2.zip" in around.stderr, Path("out.zip").read_text()) == (
        0,
        True,
        "mine",
    )
    assert isolated("collect", "-o", "out.zip", "--force", "--count", "1").returncode == 0
    assert report_of("out.zip").poll_count == 1


@pytest.mark.parametrize("signal", ["INT", "TERM"])
def test_a_signal_seals_what_there_is(signal):
    done = shell(f"""
        $HF collect -o out.zip --duration 1h --interval 100ms & await 'test -s out.zip.partial'
        kill -{signal} $!; wait $!""")
    assert done.returncode == 0
    assert "abrupt-end" not in ids(report_of("out.zip"))
    assert "report.html" in zipfile.ZipFile("out.zip").namelist()


def test_a_terminal_gets_one_live_line_and_one_notice():
    tree = Tree(anon=700 * MIB).process(9, "hog\x1b[2J", 600 * MIB)
    collect = f"$HF collect --no-gpu --root {tree.root} --count 2 --interval 0.1 -o a.zip"
    shown = shell(f'$PY -c "import pty, sys; pty.spawn(sys.argv[1:])" {collect}').stdout
    lines = re.findall(r"Recording ([\d.]+) s: [\d.]+ GiB left, largest (\S+) 600 MiB", shown)
    assert [name for _, name in lines] == ["hog\\x1b[2J"] * 2
    assert shown.splitlines()[-1].startswith("hostforensics: wrote a.zip")
    assert "Recording" not in shell(f"{collect} --force").stderr
