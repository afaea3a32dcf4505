"""`report` on files that are no failure: installed sources and manuals, and logs of passing tests.

MORE_FOLDERS, with colons between, names further folders of installed packages.
"""

import gzip
import hashlib
import multiprocessing
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

from benchmarks.measure import Row, at_most
from hostforensics import api
from tests.support import passing_suites
from tests.support.run import REPOSITORY

FOLDERS = (
    "/usr/share/doc", "/usr/share/man", "/usr/share/info", "/usr/share/perl", "/usr/include",
    sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"),
    REPOSITORY / ".tools/lib/node_modules",
)  # fmt: skip
_TEXT = re.compile(
    r"(?:\.(?:pyi?|[cm]?js|ts|[ch](?:pp)?|go|rb|java|p[lm]|pod|md|rst|txt|html|info|\d\w{0,4})"
    r"|README|NEWS|METADATA|[Cc]hangelog(?:\.Debian)?)(?:\.gz)?$"
)
_NAMES_AN_ERROR = re.compile(
    rb"(?i)out.?of.?memory|MemoryError|ENOMEM|cannot allocate|bad_alloc|\boom\b|SIGKILL"
)
_LARGEST_BYTES = 4 << 20


def files():
    """Yield each file once, however many copies are installed."""
    seen = set()
    for folder in (*FOLDERS, *filter(None, os.environ.get("MORE_FOLDERS", "").split(":"))):
        for path in sorted(Path(folder).rglob("*")):
            if _TEXT.search(path.name) and path.is_file() and not path.is_symlink():
                raw = path.read_bytes()
                digest = hashlib.sha1(raw).digest()
                if 0 < len(raw) <= _LARGEST_BYTES and digest not in seen:
                    seen.add(digest)
                    yield path


def test_logs():
    yield from passing_suites.logs()
    for suite in ("test_exceptions", "test_memoryio", "test_bigmem", "test_resource"):
        done = subprocess.run(
            [sys.executable, "-m", "test", "-v", suite], capture_output=True, check=False
        )
        if done.returncode == 0:
            Path(f"{suite}.log").write_bytes(done.stdout + done.stderr)
            yield Path(f"{suite}.log")


def names_an_error(path):
    raw = path.read_bytes()
    return bool(_NAMES_AN_ERROR.search(gzip.decompress(raw) if raw[:2] == b"\x1f\x8b" else raw))


def judged(path):
    """Return whether a file names a memory error, and how sure its report is of a limit."""
    try:
        verdict = api.report(path).verdict
    except api.HostforensicsError:
        return path, False, "refused"
    certainty = verdict.certainty if verdict.ran_out != "nothing" else None
    return path, names_an_error(path), certainty


def false_alarms():
    with multiprocessing.get_context("fork").Pool() as pool:
        found = pool.map(judged, [*files(), *test_logs()], chunksize=50)
    for path, _, certainty in found:
        if certainty in ("measured", "likely"):
            print(f"{certainty}: {path}", file=sys.stderr)
    read = [each for each in found if each[2] != "refused"]
    naming = [each for each in read if each[1]]

    def count(rows, certainty):
        return sum(each[2] == certainty for each in rows)

    yield Row("Files read that are no failure", f"{len(read):,}", "≥ 20,000", len(read) >= 20_000)
    yield at_most("Those given a limit as `measured`", count(read, "measured"), 0, "")
    likely = count(read, "likely")
    yield Row("As `likely`", str(likely), "≤ 1 in 2,000", 2000 * likely <= len(read))
    yield Row(
        "Those that name a memory error",
        f"{len(naming):,}: {count(naming, 'measured')} `measured`, {count(naming, 'likely')}"
        f" `likely`",
    )
