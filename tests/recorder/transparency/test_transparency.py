"""A wrapped command behaves as it does without us. The bare command gives the expected result."""

import os
import pty
import subprocess
from pathlib import Path

import pytest

from tests.support.run import HOSTFORENSICS, isolated, namespace, report_of, shell


def test_input_output_and_status():
    data = bytes(range(256)) * 1000
    done = isolated(
        "collect",
        "-o",
        "out.zip",
        "--",
        "sh",
        "-c",
        "cat; echo own >&2; exit 42",
        input=data,
        encoding=None,
        errors=None,
    )
    assert (done.returncode, done.stdout) == (42, data)
    assert b"own\n" in done.stderr
    assert report_of("out.zip").command.exit_status == 42


def test_what_the_command_inherits():
    done = shell("""
        probe='env | grep -v ^_= | sort; ulimit -a; umask; nice; cat /proc/self/oom_score_adj; grep -E "^Sig(Blk|Ign)" /proc/self/status; ls /proc/self/fd'
        echo 200 > /proc/self/oom_score_adj; ulimit -Sn 300; umask 027; trap '' HUP PIPE; exec 7< /dev/null; export LC_ALL= LANG=C
        nice -n 3 sh -c "$probe" > bare
        nice -n 3 $HF collect -o out.zip -- sh -c "$probe" > wrapped
        diff bare wrapped""")
    assert (done.returncode, done.stdout) == (0, "")
    assert "\n200\n" in Path("wrapped").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "status"),
    [(["no-such-program"], 127), (["/etc/passwd"], 126), (["sh", "-c", "kill -9 $$"], 137)],
)
def test_statuses_of_a_shell(command, status):
    assert isolated("collect", "-o", "out.zip", "--", *command).returncode == status
    assert report_of("out.zip").command.killed_by == ("signal" if status == 137 else "none")


COUNTER = """
import pathlib, signal, time
got = []
signal.signal(signal.SIGTERM, lambda *_: got.append(1))
signal.signal(signal.SIGINT, lambda *_: got.append(1))
print("ready", flush=True)
while not got:
    time.sleep(0.05)
time.sleep(0.7)
raise SystemExit(10 + len(got))
"""


@pytest.mark.parametrize("target", ["$!", "-$!"], ids=["to us", "to the group"])
def test_a_signal_arrives_once(target):
    Path("job.py").write_text(COUNTER)
    done = shell(
        "set -m; $HF collect -o out.zip -- $PY job.py > said & await 'test -s said'; kill -TERM --"
        f" {target}; wait $!"
    )
    assert done.returncode == 11


def test_the_terminal_and_ctrl_c():
    Path("job.py").write_text(
        "import os\nprint('terminal', os.isatty(0), os.isatty(1), os.tcgetpgrp(0) == os.getpgrp())"
        + COUNTER
    )
    ours, theirs = pty.openpty()
    command = [
        *namespace(),
        "setsid",
        "--ctty",
        "--wait",
        *HOSTFORENSICS,
        "collect",
        "-o",
        "out.zip",
        "--termination-log=message",
        "--",
        HOSTFORENSICS[0],
        "job.py",
    ]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        seen = b""
        while b"ready" not in seen:
            seen += os.read(ours, 4096)
        os.write(ours, b"\x03")
    os.close(ours)
    assert (process.returncode, b"terminal True True True" in seen) == (11, True)


def test_an_unwritable_output_only_warns():
    done = isolated("collect", "-o", "no/such.zip", "--", "sh", "-c", "echo ran; exit 3")
    assert (done.returncode, done.stdout, "unrecorded" in done.stderr) == (3, "ran\n", True)


def test_a_detached_descendant_is_the_jobs_and_does_not_hold_us_up():
    assert (
        isolated(
            "collect",
            "-o",
            "out.zip",
            "--interval",
            "100ms",
            "--",
            "sh",
            "-c",
            "(setsid sleep 600 >&- 2>&- &); sleep 1; true",
        ).returncode
        == 0
    )
    assert [each.in_job for each in report_of("out.zip").processes if each.name == "sleep"] == [
        True,
        True,
    ]


@pytest.mark.slow
def test_a_ctrl_c_after_the_jobs_end_still_stops_the_loop():
    Path("loop").write_text('"$@" collect --no-gpu -o out.zip -- true; touch went-on')
    done = shell("""
        set -m; bash loop $HF &
        await '[ -e out.zip ]'; kill -INT -- -$!; wait $!""")
    assert (done.returncode, Path("went-on").exists()) == (130, False)
    assert report_of("out.zip").command.exit_status == 0


@pytest.mark.slow
def test_the_recorder_leaves_no_core_of_its_own():
    code = "import os, sys; print(os.waitpid(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[1])"
    done = shell(f"""
        ulimit -c unlimited
        $PY -c '{code}' $HF collect --no-gpu -o out.zip -- sh -c 'ulimit -c 0; kill -ABRT $$'""")
    assert int(done.stdout) == 6  # With a core, it would be 134.
