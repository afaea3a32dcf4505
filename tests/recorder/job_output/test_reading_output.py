"""The reader of the job's output, by itself and inside `collect --read-output`."""

import zipfile
from pathlib import Path

import pytest

from hostforensics.parsers import find_statements
from hostforensics.recorder.job_output.messages import Literals, MessageReader
from tests.support.printouts import EXAMPLES
from tests.support.run import MIB, assert_refused, cli, missing, report_of, shell

NOISE = b"2026-01-02 03:04:05 INFO handled a request, with memory to spare\n"
TOO_LARGE = b"numpy._core._exceptions._ArrayMemoryError: Unable to allocate 512. MiB for an array\n"
HEAP = b"java.lang.OutOfMemoryError: Java heap space\n"


@pytest.fixture(scope="module")
def literals():
    return Literals()


def read(literals, *chunks, flush=False):
    """Each chunk comes a second after the one before."""
    reader = MessageReader(literals)
    for t, chunk in enumerate(chunks):
        reader.feed(chunk, t)
        if flush:
            reader.flush()
    reader.flush(is_last=True)
    return reader.records


def figures(records, kind="numpy-array"):
    found = find_statements.merged(each.statement for each in records)
    return [each.figures for each in found if each.kind == kind]


def test_every_wording_of_the_registry_is_found_with_its_figures(literals):
    for kind, text, expected in EXAMPLES:
        found = figures(read(literals, NOISE * 3, text.encode() + b"\n"), kind)
        sizes = {key: value for key, value in expected.items() if isinstance(value, int)}
        assert any(sizes.items() <= each.items() for each in found), text


@pytest.mark.parametrize("flush", [False, True])
def test_a_message_is_read_whole_wherever_a_chunk_ends(literals, flush):
    for cut in range(0, len(TOO_LARGE), 3):
        records = read(literals, NOISE + TOO_LARGE[:cut], TOO_LARGE[cut:], flush=flush)
        assert figures(records) == [{"requested_bytes": 512 * MIB}], cut


def test_a_message_is_found_wherever_a_batch_ends(literals):
    for lines in range(1900, 2120, 11):
        text = NOISE * lines + TOO_LARGE + NOISE * 2500
        chunks = [text[start : start + 4096] for start in range(0, len(text), 4096)]
        (found,) = read(literals, *chunks)
        assert found.t == (lines * len(NOISE) + TOO_LARGE.index(b" 512") - 1) // 4096


@pytest.mark.parametrize(
    "text",
    [
        b"\x1b[31mMemoryError\x1b[0m\r\n",
        b"2026-01-02T03:04:05.678Z MemoryError\n",
        b"10%\r20%\rMemoryError",
        bytes(range(256)) * 600 + b"\nMemoryError\n",
    ],
)
def test_colours_dates_progress_bars_and_binary_hide_nothing(literals, text):
    assert figures(read(literals, text), "python-refused") == [{}]


def test_harmless_lines_with_the_same_words_hide_no_message(literals):
    harmless = b"    except MemoryError:\n* What went wrong:\nA test failed\n" * 5000
    assert read(literals, harmless) == []
    records = read(literals, harmless, b"MemoryError\n* What went wrong:\nMetaspace\n", harmless)
    assert {each.statement.kind for each in records} == {"python-refused", "jvm-metaspace"}


def test_of_a_flood_the_first_few_and_the_last_are_kept(literals):
    records = read(literals, *[HEAP * 1000] * 20)
    assert len(records) < 20 and (records[0].t, records[-1].t) == (0, 19)


@pytest.mark.parametrize(
    ("before", "after", "has_passed"),
    [
        (b"test_a.py::test_a ", b"PASSED\n", True),
        (b"test_a.py::test_a ", b"FAILED\ntest_a.py::test_b PASSED\n", False),
        (b"=== RUN   TestA\n", b"--- PASS: TestA (0.01s)\n", True),
        (b"=== RUN   TestA\n", b"--- PASS: TestB (0.01s)\n", False),
        (b"", b"--- PASS: TestA (0.01s)\n", False),
    ],
)
def test_a_message_inside_a_test_that_passes(literals, before, after, has_passed):
    assert read(literals, before + HEAP, after, flush=True)[-1].is_in_passed_test == has_passed


def test_the_output_passes_unchanged_and_only_figures_are_stored():
    Path("printed").write_bytes(
        bytes(range(256)) * 2000
        + b"\nSECRET1: out of memory allocating 4096 bytes after a total of 8192 bytes, SECRET2\n"
    )
    done = shell(
        "$HF collect --no-gpu --read-output -o run.zip -- sh -c 'cat printed; exit 5' > copy"
    )
    assert (done.returncode, Path("copy").read_bytes()) == (5, Path("printed").read_bytes())
    (failure,) = report_of("run.zip").failures
    assert (failure.name, failure.requested_bytes, failure.used_bytes) == (None, 4096, 8192)
    with zipfile.ZipFile("run.zip") as bundle:
        assert not [name for name in bundle.namelist() if b"SECRET1" in bundle.read(name)]
        assert not [name for name in bundle.namelist() if b"SECRET2" in bundle.read(name)]


@pytest.mark.slow
def test_a_terminal_stays_a_terminal():
    Path("job.sh").write_text("test -t 1 && test -t 2 && echo MemoryError; exit 1")
    Path("terminal.py").write_text("import pty, sys; pty.spawn(sys.argv[1:])")
    done = shell("$PY terminal.py $HF collect --no-gpu --read-output -o run.zip -- sh job.sh")
    assert "MemoryError\n" in done.stdout
    assert [each.reporter for each in report_of("run.zip").failures] == ["python"]


@pytest.mark.slow
def test_a_reader_that_cannot_start_costs_neither_output_nor_status():
    Path("broken").mkdir()
    Path("broken/hyperscan.py").write_text("raise ImportError")
    done = shell(
        "PYTHONPATH=$PWD/broken $HF collect --no-gpu --read-output -o run.zip"
        " -- sh -c 'echo A; exit 5'"
    )
    report = report_of("run.zip")
    assert (done.returncode, done.stdout, report.verdict.ran_out) == (5, "A\n", "unknown")
    assert "messages in the job's output" in [each.what for each in report.not_measured]


def test_it_needs_a_command():
    assert_refused(cli("collect", "--read-output"), "--read-output needs a command")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("redirect", "is_read"), [(">> log", True), ("> /dev/null", True), ("> /dev/full", False)]
)
def test_wherever_the_output_goes(redirect, is_read):
    Path("log").write_bytes(HEAP)  # An earlier job's.
    shell(
        f"$HF collect --no-gpu --read-output -o run.zip -- sh -c 'echo MemoryError; exit 1' {redirect}"
    )
    report = report_of("run.zip")
    assert [each.reporter for each in report.failures] == ["python"] * is_read
    assert ("it went to a device" in missing(report)) != is_read
