"""Real processes that leak, copy their parent or die at their heap's cap, with no profiler."""

import re
import time
from pathlib import Path

import pytest

from tests.support.run import MIB, finding, ids, need, report_of, said, shell

pytestmark = pytest.mark.slow
NODE = "node -e 'k = []; setInterval(() => { for (let i = 0; i < 5000; i++) k.push({i, a: [i]}); }, 25)'"
HOOK = """--on-incident 'echo "$HOSTFORENSICS_REASON $HOSTFORENSICS_PID" | tee -a hook; echo zqOUTPUTzq'"""
FORKS = """
import os, sys, time
rows = [str(i) * 9 for i in range(600000)]
for _ in range(3):
    if os.fork() == 0:
        kept = []
        for n, row in enumerate(rows if sys.argv[1] == "read" else range(600000)):
            kept += [str(n) * 9] * (sys.argv[1] == "own")
            n % 20000 or time.sleep(0.04)
        time.sleep(0.7)
        os._exit(0)
for _ in range(3):
    os.wait()
"""


def test_a_watched_node_that_dies_at_its_heap():
    need("node")
    done = shell(f"""
        ulimit -c 0; NODE_OPTIONS=--max-old-space-size=100 {NODE} 2> /dev/null & echo $! > pid
        $HF collect --no-gpu {HOOK} --pid $! -o run.zip
    """)
    report, pid = report_of("run.zip"), Path("pid").read_text().strip()
    assert (said(report), report.sizing.limit_bytes) == (("heap", "likely", "heap-full"), None)
    assert report.cures[0].setting == "--max-old-space-size=200"
    assert "the process ended" in [each.label for each in report.timeline.marks]
    assert Path("hook").read_text() == f"near-limit {pid}\nheap-full {pid}\n"
    assert "zqOUTPUTzq" in done.stderr and "zqOUTPUTzq" not in done.stdout + repr(report)


@pytest.mark.long
def test_the_flight_recorder_seals_a_death_at_a_heaps_cap_and_a_stuck_command_delays_no_poll():
    need("node")
    started = time.monotonic()
    done = shell(f"""
        $HF collect --no-gpu --keep 40s -o flight --on-incident 'sleep 600' --incident-timeout 3s &
        recorder=$!; await 'pgrep -x hf-scan'
        ulimit -c 0; NODE_OPTIONS=--max-old-space-size=120 {NODE}
        await 'compgen -G "flight/*-heap-full.zip"'; kill $recorder; wait
    """)
    (bundle,) = Path("flight").glob("*-heap-full.zip")
    report = report_of(bundle)
    assert (report.verdict.ran_out, report.longest_gap_seconds < 2.5) == ("heap", True)
    assert "was killed after 3 s" in done.stderr and time.monotonic() - started < 200


@pytest.mark.parametrize(("mode", "is_copying"), [("read", True), ("own", False)])
def test_forks_that_copy_their_parent(mode, is_copying):
    Path("forks.py").write_text(FORKS)
    shell(f"$HF collect --no-gpu -o run.zip -- $PY forks.py {mode}")
    report = report_of("run.zip")
    assert ("copy-on-write" in ids(report)) == is_copying
    if is_copying:
        assert len([e for e in finding(report, "copy-on-write").evidence if "went from" in e]) == 3
        assert report.cures[0].workers > 3 and "fix-leak" not in [e.action for e in report.cures]


@pytest.mark.parametrize(("script", "status"), [("exit 0", 0), ("kill -TERM $$", 143)])
def test_a_watched_process_that_ends_with_room(script, status):
    shell(f"""
        sh -c 'until [ -e go ]; do sleep 0.1; done; {script}' & job=$!
        $HF collect --no-gpu --pid $job -o run.zip & await 'pgrep -x hf-watch'; sleep 1; touch go; wait
    """)
    report = report_of("run.zip")
    assert said(report) == ("nothing", "likely", "process-ended")
    # Only Linux 6.15 and later tell how.
    told = {0: "exited with status 0", 143: "was ended by SIGTERM"}[status]
    assert told in report.headline or "not known" in finding(report, "process-ended").evidence[0]
    assert report.sizing.peak_bytes < 20 * MIB


@pytest.mark.long
def test_the_flight_recorder_seals_a_lasting_leak_once_and_gives_its_heaps_time():
    """An array of 27,000 small integers takes 216 kB, so that is 12.4 MiB a minute."""
    need("node")
    leak = "k = []; setInterval(() => k.push(new Array(27000).fill(1)), 1000)"
    done = shell(
        f"""
        node --max-old-space-size=400 -e '{leak}' & echo $! > pid
        $HF collect --no-gpu --keep 1h -o flight --textfile m.prom {HOOK} & recorder=$!
        sleep 400; cp m.prom metrics; kill $recorder; wait $recorder
        """,
        timeout=600,
    )
    (bundle,) = Path("flight").glob("*-leak.zip")
    assert Path("hook").read_text() == f"leak {Path('pid').read_text()}", done.stderr
    report = report_of(bundle)
    growth = next(each for each in report.growth if each.kind == "process")
    assert ("likely-leak" in ids(report), growth.nearest_limit) == (True, "heap")
    assert growth.seconds_until_full == pytest.approx(400 * MIB / 216000 - 400, rel=0.25)
    (seconds,) = re.findall(
        r'until_full_seconds{name="node.*heap"} (\d+)', Path("metrics").read_text()
    )
    assert int(seconds) == pytest.approx(growth.seconds_until_full, rel=0.15)
