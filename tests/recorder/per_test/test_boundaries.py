"""A boundary that is read late, staged with a real process that takes orders."""

import os
import subprocess

import pytest

from hostforensics.parsers.runners import Event
from hostforensics.recorder.per_test.runner_processes import Family, Member
from hostforensics.recorder.per_test.tracker import Tracker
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
        family = Family(None, [], None)
        member = Member(child.pid, None, os.open(f"/proc/{child.pid}/statm", os.O_RDONLY))
        monkeypatch.setattr(family, "look", lambda: None)
        monkeypatch.setattr(family, "find", lambda *_: member)
        tracker = Tracker(family)

        def hold(mib, sampled=True):
            child.stdin.write(b"%d\n" % mib)
            child.stdout.readline()
            if sampled:
                tracker.sample(0)

        hold(1)
        tracker.handle(Event("start", "gtest", name="a"), 0)
        hold(41)
        hold(at_boundary, sampled=not is_moving)
        tracker.handle(Event("start", "gtest", name="b"), 1)
        hold(61)
        hold(end)
        tracker.finish(2)
        os.close(member.fd)
    a, b = {each.id: each for each in tracker.records}.values()
    assert (b.peak_bytes - b.start_bytes) / MIB == pytest.approx(growth, abs=1)
    assert (a.end_bytes - a.start_bytes) / MIB == pytest.approx(left, abs=1)
    assert (a.peak_bytes - a.start_bytes) / MIB == pytest.approx(40, abs=1)
