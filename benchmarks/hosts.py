"""Crowded hosts: descriptors, GPUs, processes to sweep, and a test suite."""

import statistics
import subprocess
import time
from pathlib import Path

from benchmarks.cached import installed
from benchmarks.measure import (
    QUIET,
    at_most,
    crowd,
    family,
    hostforensics,
    pss_mib,
    start_recorder,
)
from benchmarks.recorder import per_poll
from hostforensics import api
from hostforensics.collectors.costly_scan import SCAN_SECONDS, Scanner
from hostforensics.collectors.source import Source
from hostforensics.records.scan import DescriptorScan
from tests.support import nvml, regions
from tests.support.hosts import Tree
from tests.support.run import GIB, python

PIPES = """
    import os, signal
    for _ in range(200):
        if os.fork() == 0:
            kept = [os.pipe() for _ in range(250)]
            print(flush=True)
            break
    signal.pause()
"""
SUITE = """
import pytest, time
@pytest.mark.parametrize("n", range(200))
def test_work(n):
    held = b"x" * (20 << 20)
    assert sum(range(600_000)) > len(held)
"""


def descriptors():
    holders = subprocess.Popen(python(PIPES), stdout=subprocess.PIPE)
    holders.stdout.read(200)
    started = time.perf_counter()
    records = list(Scanner(Source(), None)("all", 0))
    seconds = time.perf_counter() - started
    (scan,) = (each for each in records if isinstance(each, DescriptorScan))
    detail = f"{scan.descriptors_read:,} read"
    yield at_most("A scan of 100,000 descriptors", seconds, SCAN_SECONDS, "s", detail)
    hostforensics("collect", "--count", "20", "--interval", "250ms", "-o", "a.zip", runs=1)
    late = api.report("a.zip").longest_gap_seconds - 0.25
    yield at_most("The longest delay of a poll meanwhile", 1000 * late, 50, "ms")


def gpus():
    tree = Tree("regions")
    for n in range(50):
        tree.write(f"pod{n}_main/a.cache", regions.region([(1, 1, GIB)] * 4))
    users = " ".join(f"{n % 8}:{n + 1}:512" for n in range(16))
    environment = nvml.Standin(Path.cwd())(gpus=8, users=users)
    with crowd(16):
        both = [
            start_recorder("gpus.zip", "--vgpu-dir", "regions", env=environment),
            start_recorder("none.zip", "--no-gpu"),
        ]
        time.sleep(5)
        helpers = [each for each in family(both[0].pid) if each.name() in ("hf-nvml", "hf-vgpu")]
        size = pss_mib(helpers)
        with_gpus, without = per_poll(both)
    report = api.report("gpus.zip.partial")
    assert (len(report.gpus), len(report.vgpu), len(helpers)) == (8, 50, 2)
    yield at_most(
        "CPU that 8 stand-in GPUs and 50 regions add to a poll", with_gpus - without, 10, "ms"
    )
    yield at_most("PSS of their two helpers", size, 20, "MiB")


def sweep():
    Path("job").mkdir()
    with crowd(5000):
        found = hostforensics("reap", "--job", "x", "--job-dir", "job", runs=5)
    yield at_most("`reap` over 5,000 processes, start-up included", found.seconds, 1, "s")


def tests():
    """The suite times itself, so that sealing is not counted."""
    Path("test_suite.py").write_text(SUITE)
    suite = python("""
        import pytest, time
        started = time.perf_counter()
        pytest.main(["-v", "-p", "no:cacheprovider", "test_suite.py"])
        open("seconds", "w").write(str(time.perf_counter() - started))
    """)

    def seconds(*options):
        command = [*installed(), "collect", "--force", "-o", "a.zip", *options, "--", *suite]
        subprocess.run(command, check=True, **QUIET)
        return float(Path("seconds").read_text())

    seconds("--tests")
    assert len(api.report("a.zip").tests) == 200
    ratios = []
    for run in range(20):
        first, second = seconds(*["--tests"] * (run % 2)), seconds(*["--tests"] * (1 - run % 2))
        ratios.append(100 * ((first / second if run % 2 else second / first) - 1))
    low, middle, high = statistics.quantiles(ratios)
    detail = f"quartiles {low:.1f} and {high:.1f}, of 20 pairs"
    yield at_most("`--tests` slows a suite by", middle, 5, "%", detail)
