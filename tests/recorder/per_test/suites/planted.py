"""A pytest suite with known allocations, in MiB. PLANTED changes them: `name=MiB,name=MiB`."""

import mmap
import os
import subprocess
import sys
import time

import pytest

SIZES = dict(each.split("=") for each in os.environ.get("PLANTED", "").split(",") if each)
KEPT = []


def hold(mib):
    memory = mmap.mmap(-1, mib << 20, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
    time.sleep(0.06)
    return memory


def test_large():
    hold(300)


def test_small():
    hold(30)


def test_leak():
    KEPT.append(hold(int(SIZES.get("leak", 50))))


def test_child():
    subprocess.run(
        [sys.executable, "-Sc", "import time; x = b'x' * (100 << 20); time.sleep(0.2)"], check=True
    )


def test_fork():
    if (pid := os.fork()) == 0:
        hold(40)
        os._exit(0)
    os.waitpid(pid, 0)


@pytest.mark.parametrize("number", range(20), ids="case {}".format)
def test_many(number):
    hold(int(SIZES.get(str(number), 40 + 2 * number)))


def test_killed():
    with hold(80):
        if "killed" in SIZES:
            os.kill(os.getpid(), 9)
