"""A boundary that is read late, staged with a real process that takes orders."""

import subprocess

import pytest

from hostforensics.collectors.job.own_pids import OwnPids
from hostforensics.collectors.job.sampler import JobSampler
from hostforensics.collectors.job.tracker import JobTracker
from hostforensics.collectors.source import Source
from hostforensics.parsers.runners import Event
from hostforensics.recorder.per_test import boundaries
from hostforensics.recorder.per_test.runner_processes import RunnerProcesses
from tests.support.run import MIB, python

HOLDER = """
    import mmap, sys
    for line in sys.stdin:
        held = None
        held = mmap.mmap(-1, int(line) << 20, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
        print(flush=True)
"""


@pytest.mark.parametrize(
    ("at_boundary", "is_moving", "end", "growth", "left"),
    [(21, True, 1, 60, 0), (21, True, 21, 40, 20), (21, False, 1, 40, 20), (55, True, 41, 20, 40)],
    ids=["read late", "a leak", "left, and freed by the next", "read late after a leak"],
)
def test_each_test_gets_its_own_memory(at_boundary, is_moving, end, growth, left, monkeypatch):
    with subprocess.Popen(
        python(HOLDER), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as child:
        processes = RunnerProcesses(JobSampler(JobTracker(Source(), OwnPids())), True, None)
        processes.sample(named=[child.pid])
        monkeypatch.setattr(processes, "is_due", lambda: True)
        meter = boundaries.TestMeter(processes)

        def hold(mib, sampled=True):
            child.stdin.write(b"%d\n" % mib)
            child.stdout.readline()
            if sampled:
                meter.sample(0)

        hold(1)
        meter.handle(Event("start", "gtest", name="a"), 0)
        hold(41)
        hold(at_boundary, sampled=not is_moving)
        meter.handle(Event("start", "gtest", name="b"), 1)
        hold(61)
        hold(end)
        meter.finish(2)
        processes.living[child.pid].close()
    a, b = {each.id: each for each in meter.records}.values()
    assert (b.peak_bytes - b.start_bytes) / MIB == pytest.approx(growth, abs=1)
    assert (a.end_bytes - a.start_bytes) / MIB == pytest.approx(left, abs=1)
    assert (a.peak_bytes - a.start_bytes) / MIB == pytest.approx(40, abs=1)
