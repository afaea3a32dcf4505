"""`collect --why` around real programs. tests/kernel/test_why.py has the OOM kills."""

import os
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support import planted_code
from tests.support.run import (
    MIB,
    UNUSUAL_PIDS,
    assert_refused,
    cli,
    ids,
    missing,
    need,
    report_of,
    shell,
)

slow, long = pytest.mark.slow, pytest.mark.long
SPIKE = """\
import os, sys, time
def busy():
    return sum(i * i for i in range(2000000))
def load_table():
    return bytearray(b"zqVALUEzq") * (40 << 20)
busy()
kept = load_table()
busy()
"""
HOLDER = """
import java.util.*;
public class Holder {
  static class Session { long[] data = new long[2000]; }
  public static void main(String[] arguments) throws Exception {
    List<Object> kept = new ArrayList<>();
    for (int i = 0; i < 2000; i++) kept.add(new float[16000]);
    new java.io.File("loaded").createNewFile();
    for (int i = 0; i < 7000; i++) { kept.add(new Session()); if (i % 10 == 0) Thread.sleep(10); }
    System.out.println("done");
  }
}
"""


@pytest.fixture(autouse=True)
def _profiles_stay_here(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))


def why(job, options=""):
    done = shell(f"{UNUSUAL_PIDS}$HF collect --no-gpu --why {options} -o run.zip -- {job}")
    return done, report_of("run.zip")


def first_place(report):
    assert report.profiling.names_a_place, report.profiling
    return report.allocations[0].function, report.allocations[0].file, report.allocations[0].line


@slow
@pytest.mark.parametrize(
    ("kind", "shape", "payload"),
    [
        ("python", "leak", "tuples"),
        ("node", "leak", "objects"),
        pytest.param("gunicorn", "leak", "blocks", marks=long),
        pytest.param("python", "spike", "parsed", marks=long),
        pytest.param("node", "spike", "arrays", marks=long),
        pytest.param("jvm", "leak", "App$Entry", marks=long),
    ],
)
def test_the_planted_place_is_named_after_sigkill(kind, shape, payload):
    """A larger block that was loaded at the start, and three busier functions, are not."""
    chosen = {"kind": kind, "shape": shape, "payload": payload, "loaded": 150, "mib": 120}
    program = planted_code.draw(1, ".", python=sys.executable, seconds=8, **chosen)
    if kind == "jvm":
        subprocess.run(["javac", "App.java"], check=True)
    done, report = why(shlex.join(program.command))
    assert (done.returncode, planted_code.judged(program, report)) == (137, "right"), (
        report.profiling
    )
    assert 60 * MIB < report.allocations[0].bytes < 400 * MIB


@slow
def test_the_table_is_in_the_spool_if_the_recorder_is_killed_too():
    Path("app.py").write_text(SPIKE + "time.sleep(600)\n")
    shell("""
        $HF collect --no-gpu --why -o run.zip -- $PY app.py & recorder=$!
        for _ in $(seq 30); do $HF report run.zip.partial 2> /dev/null | grep -q load_table && break; done
        kill -9 $recorder
    """)
    assert first_place(report_of("run.zip.partial")) == ("load_table", "app.py", 5)
    assert list(Path("tmp").glob("*/profiles"))
    shell("$HF collect --no-gpu --why -o next.zip -- true")
    assert not list(Path("tmp").glob("*/profiles"))


@slow
def test_only_names_and_sizes_are_stored_and_private_hides_the_names():
    Path("app.py").write_text(SPIKE)
    _, report = why("$PY app.py")
    assert report.allocations[0].bytes == pytest.approx(360 * MIB, rel=0.02)
    assert "allocated in `load_table` (app.py:5)" in report.headline
    assert 0 < report.profiling.added_bytes < 20 * MIB
    assert (os.listdir("tmp"), "collect --why" in cli("report", "run.zip").stdout) == ([], False)
    with zipfile.ZipFile("run.zip") as bundle:
        stored = b"".join(map(bundle.read, bundle.namelist()))
    assert b"zqVALUEzq" not in stored and b"load_table" in stored
    _, private = why("$PY app.py", "--force --private")
    assert first_place(private)[2] == 5
    with zipfile.ZipFile("run.zip") as bundle:
        stored = b"".join(map(bundle.read, bundle.namelist()))
    assert b"load_table" not in stored and b"app.py" not in stored


SAME = {
    "python": "$PY -c 'import os, sys, marker; print(sys.argv, sys.path, sys.modules[\"sitecustomize\"].OWN); os.fork() or os._exit(0); 1 / 0' a",
    "own-memray": "$PY -c 'import memray\nwith memray.Tracker(\"own-%d.bin\" % id(memray)): print(1)'",
    "tracemalloc": "$PY -c 'import tracemalloc as t; t.start(); k = [str(i) for i in range(500000)]; print(t.get_traced_memory()[0] >> 22)'",
    "sigwait": "$PY -c 'import os, signal as s; s.pthread_sigmask(s.SIG_BLOCK, [15]); os.kill(os.getpid(), 15); __import__(\"time\").sleep(0.3); print(s.sigwait([15]))'",
    "node": "node -e 'k = []; for (let i = 0; i < 2e6; i++) k.push({i}); console.log(process.execArgv.length); process.exit(3)'",
    "node-throws": "node -e 'k = []; for (let i = 0; i < 2e6; i++) k.push({i}); throw 1'",
}


@slow
@pytest.mark.parametrize("job", SAME.values(), ids=SAME)
def test_the_job_keeps_its_status_and_its_output(job):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text("OWN = 'its own'\n")
    Path("site/marker.py").touch()
    shell(f"""
        export PYTHONPATH=$PWD/site
        job() {{ {job}; echo "status $?"; }}
        export -f job; export PY
        job > alone 2>&1
        $HF collect --no-gpu --why -o run.zip -- bash -c 'job > profiled 2>&1'
    """)
    assert Path("profiled").read_text() == Path("alone").read_text()


@slow
@pytest.mark.alone
def test_without_memray_stacks_name_a_spike_and_never_a_slow_leak():
    Path("app.py").write_text(SPIKE.replace("40 <<", "120 <<"))
    _, spike = why("/usr/bin/python3 app.py")
    assert (first_place(spike), spike.allocations[0].method) == (
        ("load_table", "app.py", 5),
        "py-spy",
    )
    assert "`python3 -m pip install memray`" in missing(spike)
    chosen = {"kind": "python", "shape": "leak", "payload": "blocks", "loaded": 150, "mib": 100}
    program = planted_code.draw(1, ".", python="/usr/bin/python3", seconds=5, **chosen)
    assert why(shlex.join(program.command), "--force")[1].allocations == []


@slow
@long
@pytest.mark.parametrize(
    ("job", "innocent"),
    [
        # Each dict that it keeps comes from a free list, which the parser has filled.
        (
            "$PY -c 'import json\nkept = []\n"
            'def parse(): json.loads("[" + "{},[]," * 300 + "0]")\n'
            "for _ in range(100000): parse(); kept.extend({} for _ in range(9))'",
            "parse",
        ),
        (
            "node -e 'function load() { return Array.from({length: 6e5}, (_, i) => ({i})); } m = load(); k = [];"
            " setInterval(() => k.push(Buffer.alloc(2 << 20, 1)) > 100 && process.exit(1), 60)'",
            "load",
        ),
    ],
    ids=["free-lists", "buffers"],
)
def test_innocent_code_is_not_named(job, innocent):
    report = why(job)[1]
    assert report.profiling.measured_bytes > 20 * MIB
    assert f"`{innocent}`" not in report.headline


@slow
@long
def test_a_full_capture_is_followed_by_a_new_one():
    Path("app.py").write_text(
        "import glob, os\nfolder = os.environ['HOSTFORENSICS_WHY'].partition(':')[2]\n"
        "first = glob.glob(folder + '/*.bin')\n"
        "while glob.glob(folder + '/*.bin') in (first, []):\n    for n in range(100000): bytes(600 + n % 99)\n"
        + SPIKE
    )
    done, report = why("$PY app.py")
    assert (done.returncode, first_place(report)[0]) == (0, "load_table")


@slow
@long
def test_one_slow_call_that_keeps_the_gil_is_named():
    """No window can open meanwhile, and its pools come too slowly to be a burst."""
    Path("app.py").write_text(
        "import itertools\ndef load():\n"
        "    return list(map(hex, map(sum, itertools.repeat(range(150), 1500000))))\n"
        "kept = load()\n"
    )
    assert first_place(why("$PY app.py")[1]) == ("load", "app.py", 3)


@pytest.fixture
def _a_jvm():
    need("javac", "jcmd")
    Path("Holder.java").write_text(HOLDER)
    subprocess.run(["javac", "Holder.java"], check=True)


@slow
@pytest.mark.usefixtures("_a_jvm")
def test_a_running_jvm_gives_its_classes():
    done = shell(
        UNUSUAL_PIDS
        + """
        java -Xmx600m Holder & await '[ -e loaded ]'
        $HF collect --no-gpu --why --pid $! -o run.zip > /dev/null; wait $!
    """
    )
    report = report_of("run.zip")
    assert (done.stdout, report.allocations[0].type) == ("done\n", "long[]")
    assert "`Holder$Session`" in " ".join(e for each in report.findings for e in each.evidence)


@slow
@long
@pytest.mark.usefixtures("_a_jvm")
@pytest.mark.parametrize(
    ("jcmd", "option", "why_not"),
    [
        ("exec sleep 600", "", "jcmd had not answered when the JVM ended"),
        ("echo zqOUTPUTzq; exit 1", "", "jcmd ended with status 1"),
        (None, "-XX:+DisableAttachMechanism", "does not show that jcmd may attach"),
        (None, "-Xrs", "does not show that jcmd may attach"),
    ],
)
def test_a_profiler_that_fails_costs_only_the_table(jcmd, option, why_not):
    if jcmd:
        Path("jcmd").write_text(f"#!/bin/sh\n{jcmd}\n")
        Path("jcmd").chmod(0o755)
    done = shell(
        f"{UNUSUAL_PIDS}PATH=$PWD:$PATH $HF collect --no-gpu --why -o run.zip -- java {option} Holder"
    )
    report = report_of("run.zip")
    assert (done.returncode, done.stdout, report.allocations) == (0, "done\n", [])
    assert why_not in missing(report) and "zqOUTPUTzq" not in missing(report)
    assert "allocated-in" not in ids(report)


@pytest.mark.parametrize(
    ("options", "words"), [(["--why"], "a command or --pid"), (["--on-incident", " "], "a command")]
)
def test_wrong_usage(options, words):
    assert_refused(cli("collect", *options), words)
