"""A step of the wall clock is told from a stall of the recorder."""

import time

import pytest

from hostforensics.recorder.wall_clock import WallClock


@pytest.mark.parametrize(
    ("stall", "error", "steps"), [(5, 0, [None] * 2), (0, 0.5, [None] * 2), (0, -60, [-60, None])]
)
def test_only_a_step_is_reported_and_only_once(stall, error, steps):
    readings = iter([0, stall, stall, stall])
    walls = iter([1000 + error, 1000 + stall + error])
    clock = WallClock(1000, readings.__next__)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", walls.__next__)
        found = [clock.step(), clock.step()]
    assert found == steps
