"""A few drawn incidents, planted anew. The benchmark plants many more."""

import json
import os

import pytest

from tests.kernel import image
from tests.kernel.scenarios.lottery import draw
from tests.lottery.recordings import Run, record
from tests.lottery.score import score
from tests.support.run import need, report_of

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "seeds", [(0, 2, 6), pytest.param((3, 4, 7), marks=pytest.mark.long)], ids=["v2", "v1"]
)
def test_drawn_incidents(seeds, tmp_path):
    need(*image.TOOLS)
    if os.geteuid():
        pytest.skip("building the guest needs root")
    record(map(Run.first, seeds), tmp_path)
    scores = [
        score(
            draw(seed),
            json.loads((tmp_path / f"{seed}.json").read_text()),
            report_of(tmp_path / f"{seed}.zip"),
        )
        for seed in seeds
    ]
    # A starved guest can cost a poll, and with it an answer. It must never give a wrong one.
    assert [each for each in scores if each.outcome.startswith("wrong")] == []
    assert sum(each.outcome == "right" for each in scores) >= len(seeds) - 1, scores
