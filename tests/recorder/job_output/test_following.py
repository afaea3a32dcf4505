"""Any output passes through unchanged, and only what was recognised is kept."""

import itertools
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostforensics.parsers.runners import RunnerEventReader
from tests.support.run import MIB, ids, report_of, shell

OUTPUT = (
    b"running 2 tests\ntest m::a ... \x1b[32mok\x1b(B\x1b[m\ntest m::b - should panic ... noise\n\xff\x00\nFAILED\r\n"
    b"test result: FAILED.\nt.py::test_b[x ] y] \x1b[32mPASSED\x1b[0m  [ 50%]\nFAILED t.py::test_c - boom\n"
    b"=== RUN   TestA\n    --- SKIP: TestA (0.80s)\n[ RUN      ] S.A\nnoise[       OK ] S.A (400 ms)\n[  FAILED  ] S.B\n"
    b'{"Action":"fail","Package":"p","Test":"TestB","Elapsed":1}\n        PASS [   0.406s] (1/3) demo m::c\n'
)


@given(st.lists(st.integers(0, len(OUTPUT)), max_size=8))
def test_it_does_not_matter_where_the_output_is_cut(cuts):
    # Half of a pytest id with `] ` in it is a whole one, and pytest writes an id in one piece.
    inside = range(OUTPUT.index(b"x ] y") + 4, OUTPUT.index(b"x ] y") + 7)
    edges, reader = [0, *sorted(set(cuts) - set(inside)), len(OUTPUT)], RunnerEventReader()
    events = [
        each for start, end in itertools.pairwise(edges) for each in reader.feed(OUTPUT[start:end])
    ]
    assert [each.name for each in events if each.kind == "start"] == [
        "m::a",
        "m::b",
        "t.py::test_b[x ] y]",
        "TestA",
        "S.A",
    ]
    assert [each.outcome for each in events if each.kind == "end"] == [
        "passed",
        "failed",
        "passed",
        "skipped",
        "passed",
        "failed",
        "passed",
    ]


JOB = r"""
import mmap, os, sys, time
def test(name, mib, say):
    say(b"BEGIN %s\n" % name)
    with mmap.mmap(-1, mib << 20, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE):
        time.sleep(0.2)
    say(b"DONE ok\n")
    time.sleep(0.05)
"""
PATTERNS = "--test-start '^BEGIN (.+)' --test-end '^DONE (?P<outcome>.+)'"


def growths(report):
    return {each.name: each.growth_bytes / MIB for each in report.tests}


@pytest.mark.slow
def test_odd_output_and_a_users_own_patterns():
    Path("job.py").write_text(
        JOB
        + r"""
def say(data):
    sys.stdout.buffer.write(data); sys.stdout.flush()
say(bytes(range(256)) * 4000 + b"private words" + b"x" * 5_000_000 + b"\n"); time.sleep(0.2)
test(b"first", 100, say)
os.write(2, b"RuntimeError: CUDA error: out of memory in /private words\n")
test(b"second", 40, say)
say(b"no line end"); sys.exit(3)
"""
    )
    done = shell(
        f"$PY job.py > bare 2> /dev/null; $HF collect -o out.zip {PATTERNS} -- $PY job.py | cat > wrapped; echo ${{PIPESTATUS[0]}}; cmp bare wrapped"
    )
    report = report_of("out.zip")
    assert (done.returncode, done.stdout, "in /private words" in done.stderr) == (0, "3\n", True)
    assert growths(report) == pytest.approx({"first": 100, "second": 40}, abs=10)
    assert "cuda-oom" in ids(report)
    with zipfile.ZipFile("out.zip") as bundle:
        assert not any(b"private words" in bundle.read(name) for name in bundle.namelist())


@pytest.mark.slow
def test_a_test_that_begins_behind_a_backlog_in_a_file_gets_no_wrong_figure():
    Path("job.py").write_text(
        JOB
        + r"""
def say(data):
    os.write(1, data)
test(b"before", 60, say)
say(b"a line of noise\n" * 200_000)
test(b"behind", 90, say)
"""
    )
    shell(f"$HF collect --no-gpu -o out.zip {PATTERNS} -- $PY job.py > output")
    found = {each.name: each.growth_bytes for each in report_of("out.zip").tests}
    assert found["before"] == pytest.approx(60 * MIB, abs=10 * MIB)
    assert found["behind"] in (None, pytest.approx(90 * MIB, abs=10 * MIB))


@pytest.mark.slow
@pytest.mark.parametrize(
    "way",
    [
        "$HF collect -o out.zip {} -- $PY job.py",
        "$HF collect --detach -o out.zip {}; $PY job.py; $HF finish out.zip",
    ],
    ids=["wrapped", "detached"],
)
def test_a_log_that_appears_late_and_is_rotated(way):
    Path("job.py").write_text(
        JOB
        + """
for name, mib, after in ((b"late", 60, lambda: os.rename("log", "log.1")), (b"rotated", 90, lambda: os.truncate("log", 0)), (b"emptied", 30, int)):
    time.sleep(0.2)
    os.dup2(os.open("log", os.O_WRONLY | os.O_CREAT | os.O_APPEND), 1)
    os.write(1, b"collecting\\n")
    time.sleep(0.2)
    test(name, mib, lambda data: os.write(1, data))
    after()
"""
    )
    assert shell(way.format(f"--tests-log log {PATTERNS}")).returncode == 0
    assert growths(report_of("out.zip")) == pytest.approx(
        {"late": 60, "rotated": 90, "emptied": 30}, abs=10
    )


def test_the_output_outlives_the_recorder_and_a_closed_pipe_reaches_the_job():
    done = shell("""
        mkfifo gate
        $HF collect --tests -o a.zip -- sh -c 'echo one; read go < gate; echo two' > said 2> /dev/null &
        await 'grep -q one said'; kill -9 $!; echo > gate; await 'grep -q two said'; await '! pgrep -r R,S,D hf-'
        $HF collect --tests -o b.zip -- yes 2> /dev/null | head -1; echo ${PIPESTATUS[0]}
        $PY -c "import pty, sys; pty.spawn(sys.argv[1:])" $HF collect --tests -o c.zip -- sh -c 'test -t 1 && echo a terminal' | grep -c 'a terminal.$'
    """)
    assert done.stdout.split()[-3:] == ["y", "141", "1"]
