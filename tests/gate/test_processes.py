"""precheck and reap on real processes, each time in a pid namespace of its own."""

import json
import os
from pathlib import Path

import pytest

from tests.support.run import assert_refused, finding, isolated, report_of, shell

SET_UP = """
mkdir -p job; JOB=$PWD/job; FAST="--quiet-window 1 --max-runnable 9999"
living() { ps -eo stat=,args= | awk '$1 !~ /^Z/ && $2 == "sleep" && $3 > 99 {print $3}' | sort | xargs; }
started() { await "[ \\"\\$(living)\\" = '$*' ]"; }
record() { echo "$1 $(cut -d' ' -f22 /proc/$1/stat) ${2:-$(cat /proc/sys/kernel/random/boot_id)}" >> pids; }
gate() { $HF "$@" > said 2> warned; echo "$? [$(living)]"; }
"""


def run(script, **options):
    """Return what the script prints: for each `gate`, its status and the `sleep`s that live."""
    done = shell(SET_UP + script, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def said():
    return Path("said").read_text()


def test_a_leak_with_a_deleted_directory_goes_and_a_live_process_fails_the_check():
    assert run("""
        mkdir job/old job2
        sh -c '(cd job/old; exec sleep 101) & (cd job; exec sleep 102) & (cd job2; exec sleep 103) & wait' &
        started 101 102 103; rmdir job/old
        gate precheck --job-dir $JOB $FAST --dry-run; cp said dry
        gate precheck --job-dir $JOB $FAST --state state.json
    """) == ["1 [101 102 103]", "1 [102 103]"]
    assert "would stop" in Path("dry").read_text()
    assert "its directory is gone" in said()
    state = json.loads(Path("state.json").read_text())["precheck"]
    assert sorted(each["outcome"] for each in state["reaped"]) == ["left alone", "stopped"]
    assert (state["passed"], state["refusals"][0]["check"], len(state["end"]["load_averages"])) == (
        False,
        "leftovers",
        3,
    )


def test_detached_stubborn_and_forking_processes_all_go():
    assert run("""
        (HOME=$JOB/home setsid sleep 101 &)
        (cd job; trap '' TERM; exec sleep 102) &
        started 101 102
        (cd job; trap '' TERM; while :; do sleep 103 & sleep 0.02; done) 2>&- &
        (cd job; exec $PY -c 'import os, time
while os.fork() == 0: open("../beat", "w").close(); time.sleep(0.03)') &
        await 'test -e beat'
        cd job; $HF reap --job-dir $JOB --grace 300ms --state ../state.json | cat > ../said; echo "${PIPESTATUS[*]} [$(living)]"
        rm ../beat; sleep 0.3; test ! -e ../beat
    """) == ["0 0 []"]
    assert {
        each["outcome"] for each in json.loads(Path("state.json").read_text())["reap"]["decisions"]
    } == {"stopped"}


def test_a_killed_run_is_reaped_and_a_concurrent_one_is_not():
    assert run("""
        cd job
        $HF collect --job ci --pid-file ../pids --interval 100ms -o dead.zip -- sh -c '(cd /; setsid sleep 101 &); (cd /; env -i sleep 102 &); exec sleep 103' & dead=$!
        $HF collect --job ci --pid-file ../pids -o live.zip -- sh -c 'env -i sleep 201 & exec sleep 202' &
        cd ..; $HF collect --detach -o job/detached.zip > /dev/null
        started 101 102 103 201 202; await "grep -q \\"^$(pgrep -f '^sleep 102') \\" pids"; kill -9 $dead
        gate precheck --job ci $FAST
        gate reap --job ci --job-dir $JOB --pid-file pids
        pgrep -c -x hostforensics; pgrep -c -x cat
    """) == ["1 [102 201 202]", "0 [201 202]", "2", "1"]
    assert "its run is alive" in said()


def test_a_group_whose_leader_has_gone():
    assert run("""
        setsid sh -c 'sleep 101 & exec sleep 102' & leader=$!
        setsid sh -c 'sleep 201 & cd job; exec sleep 202' &
        started 101 102 201 202; record $leader; kill $leader; wait $leader
        gate reap --pid-file pids --job-dir $JOB
    """) == ["0 [201]"]


def test_a_shell_on_a_terminal_is_spared():
    assert run("""
        $PY -c 'import pty, os
if pty.fork()[0] == 0: os.chdir("job"); os.execlp("sleep", "sleep", "101")
os.wait()' &
        started 101; record $(pgrep -x sleep | head -1)
        gate reap --job-dir $JOB --pid-file pids
    """) == ["1 [101]"]
    assert "it has a terminal" in said()


def test_a_reused_pid_and_another_boot():
    assert run("""
        echo 4999 > /proc/sys/kernel/ns_last_pid; sleep 100 & record $!; kill $!; wait $!; sleep 0.05
        echo 4999 > /proc/sys/kernel/ns_last_pid; setsid sleep 101 & echo $!
        sleep 102 & record $! 11111111-2222-3333-4444-555555555555
        sleep 103 & record $!; echo 'half a line' >> pids
        started 101 102 103; gate reap --pid-file pids
    """) == ["5000", "0 [101 102]"]
    assert "1 bad line" in Path("warned").read_text()


def test_a_bad_pid_file_fails_but_the_sweep_runs():
    assert run("""
        gate reap --pid-file absent
        (cd job; exec sleep 101) & started 101; echo 1234 > pids
        gate reap --pid-file pids --job-dir $JOB
        mkfifo pipe; gate reap --pid-file pipe
    """) == ["0 []", "1 []", "1 []"]


def test_another_uid():
    if os.geteuid():
        pytest.skip("changing the uid needs root")
    assert run("""
        (cd job; setpriv --reuid 4242 sleep 101 &); started 101; record $(pgrep -f '^sleep 101')
        gate precheck --job-dir $JOB --pid-file pids $FAST
        gate reap --job-dir $JOB --pid-file pids
    """) == ["1 [101]", "1 [101]"]
    assert "another uid (4242)" in said()


# A seccomp filter that answers pidfd_open with ENOSYS, as a kernel before 5.3 does.
OLD_KERNEL = """
import ctypes, struct
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 434), (6, 0, 0, 0x50000 + 38), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == libc.prctl(22, 2, struct.pack("HP", 4, ctypes.addressof(code))) == 0
"""


def test_without_pidfd_nothing_is_signalled_and_a_python_without_it_still_has_it():
    for name, code in (
        ("old", OLD_KERNEL),
        ("conda", "import os, signal; del os.pidfd_open, signal.pidfd_send_signal"),
    ):
        Path(name).mkdir()
        Path(name, "sitecustomize.py").write_text(code)
    assert run("""
        (cd job; exec sleep 101) & started 101
        PYTHONPATH=old gate reap --job-dir $JOB; cp said refused
        PYTHONPATH=conda gate reap --job-dir $JOB
    """) == ["1 [101]", "0 []"]
    assert "pidfd is not available" in Path("refused").read_text()


def test_a_name_cannot_forge_a_line():
    run("""
        (cd job; exec $PY -c 'import time; open("/proc/self/comm", "wb").write(b"\\n::error::\\xff)"); open("up", "w"); time.sleep(99)') &
        await 'test -e job/up'; gate reap --job-dir $JOB""")
    assert [line.split(":")[0] for line in said().splitlines()] == [
        "stopped",
        "reap stopped 1 process",
    ]


@pytest.mark.slow
def test_gpus(standin):
    assert run(
        """
        mkdir private; (cd private; exec sleep 101) & foreign=$!; (cd job; sleep 102 &); started 101 102
        export STANDIN_USERS="1:$foreign:4096 0:$(pgrep -f '^sleep 102'):2048"
        gate precheck --job-dir $JOB $FAST; cp said first; echo $foreign
        gate precheck $FAST --gpu 0 --require-gpu
        gate precheck $FAST --allow-gpu-process sleep
        STANDIN_MODE=denied gate precheck $FAST --gpu 0
        STANDIN_INIT_ERROR=18 gate precheck $FAST
        STANDIN_INIT_ERROR=9 gate precheck $FAST --require-gpu
        """,
        env=standin(mode="follow-processes"),
    ) == [
        "1 [101]",
        (foreign := Path("first").read_text().split("in use: pid ")[1].split()[0]),
        "0 [101]",
        "0 [101]",
        "1 [101]",
        "1 [101]",
        "1 [101]",
    ]
    first = Path("first").read_text()
    assert (
        f"GPU 1 is in use: pid {foreign} (sleep), memory 4.0 GiB, parent 1 (bash), uid 0" in first
    )
    assert ("GPU 0" in first, "private" in first, "/job" in first) == (False, False, True)


@pytest.mark.slow
def test_a_busy_host_that_goes_quiet():
    """The count is the whole host's, so the bar is far above what other tests add to it."""
    assert run("""
        for _ in $(seq 60); do nice -n 19 yes > /dev/null & done
        gate precheck --quiet-window 3 --quiet-timeout 1 --max-runnable 30 --min-available 900T --state busy.json; cp said busy
        (sleep 3; kill $(pgrep -x yes)) &
        gate precheck --quiet-window 2 --max-runnable 30 --state state.json
        $HF collect --host-state state.json -o out.zip -- sh -c 'sleep 1; exit 3'; echo $?
    """) == ["1 []", "0 []", "3"]
    busy, quiet = (
        json.loads(Path(name).read_text())["precheck"] for name in ("busy.json", "state.json")
    )
    assert (len(busy["samples"]), [each["check"] for each in busy["refusals"]]) == (
        3,
        ["quiet", "memory"],
    )
    assert "(yes, uid 0" in Path("busy").read_text()
    assert (quiet["samples"][0] >= 60, sum(quiet["samples"][-2:]) <= 60) == (True, True)
    assert (
        finding(report_of("out.zip"), "host-quiet").title
        == "The host was quiet before, during and after the job."
    )


def test_wrong_usage():
    assert_refused(isolated("reap", "--job-dir", "/tmp"), "too wide")
    assert_refused(isolated("reap"), "--job")
    assert_refused(isolated("precheck", "--job-dir", "/", "--state", "state.json"), "too wide")
    assert json.loads(Path("state.json").read_text())["precheck"]["refusals"][0]["check"] == "usage"
