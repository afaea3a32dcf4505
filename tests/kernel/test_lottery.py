"""A few drawn incidents, planted anew. The benchmark plants many more."""

import json
import os

import pytest

from tests.kernel import image
from tests.kernel.scenarios.lottery import draw
from tests.lottery import reruns
from tests.lottery.recordings import PROGRAMS, Run, record
from tests.lottery.score import score
from tests.support.run import need, report_of

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _guest():
    need(*image.TOOLS)
    if os.geteuid():
        pytest.skip("building the guest needs root")


@pytest.mark.parametrize(
    "seeds",
    [(0, 2, 6), pytest.param((4, 8, 10), marks=pytest.mark.long)],
    ids=["first", "more"],
)
def test_drawn_incidents(seeds, tmp_path):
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


@pytest.mark.long
@pytest.mark.parametrize(("seed", "action"), [(2015, "raise"), (2103, "fix-leak"), (2013, "free")])
def test_the_first_cure_passes_a_rerun(seed, action, tmp_path):
    """Redis as it saves, a leak beneath a sawtooth, and a locked file."""
    need(*PROGRAMS)
    record([Run.first(seed)], tmp_path)
    (proof,) = reruns.prove([seed], tmp_path)
    assert (proof.first_cure, proof.outcome) == (f"`{action}`", "passed")
