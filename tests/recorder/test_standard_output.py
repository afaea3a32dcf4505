"""`collect -o -`."""

import os
import pty
import re
import zipfile
from pathlib import Path

import pytest

from tests.support.hosts import Tree
from tests.support.run import assert_refused, cli, ids, report_of, shell

COLLECT = "mkdir tmp; export TMPDIR=$PWD/tmp; $HF collect --root root --no-gpu -o -"


@pytest.fixture(autouse=True)
def _host():
    Tree()


def test_a_pipe_gets_the_whole_bundle_and_nothing_else():
    done = shell(f"{COLLECT} --count 2 --interval 10ms | cat > piped; exit $PIPESTATUS")
    assert (done.returncode, "memory is healthy" in done.stderr) == (0, True)
    assert Path("piped").read_bytes().startswith(b"PK")
    assert "report.html" in zipfile.ZipFile("piped").namelist()
    assert (report_of("piped").poll_count, os.listdir("tmp")) == (2, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("redirection", "cause"), [("> /dev/full", "No space left"), ("> >(true)", "Broken pipe")]
)
def test_a_bundle_that_cannot_be_sent_is_kept(redirection, cause):
    done = shell(f"{COLLECT} --count 1 {redirection}")
    (kept,) = re.findall(r"The bundle is kept in (\S+)", done.stderr)
    assert (done.returncode, cause in done.stderr, report_of(kept).poll_count) == (2, True, 1)


@pytest.mark.slow
def test_a_killed_recorder_has_said_where_its_spool_is():
    done = shell(f"""
        {COLLECT} --duration 1h > piped &
        await 'find tmp -size +1 -type f | grep -q .'; kill -9 $!""")
    (bundle,) = re.findall(r"recording into (\S+),", done.stderr)
    assert "abrupt-end" in ids(report_of(f"{bundle}.partial"))


def test_a_terminal_is_refused():
    ours, theirs = pty.openpty()
    options = {"capture_output": False, "stdout": theirs, "stderr": -1}
    assert_refused(cli("collect", "--root", "root", "-o", "-", **options), "terminal", "no -t")
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize("more", ["--detach", "--keep 1h", "-- echo A", ">&-"])
def test_standard_output_has_to_be_free_for_it(more):
    assert_refused(shell(f"{COLLECT} {more}"), "closed" if ">" in more else "give a file")
