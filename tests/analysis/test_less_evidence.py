"""Less evidence may weaken a verdict, but never turn it."""

import json
import random
from pathlib import Path

import pytest

from tests.kernel.scenarios.lottery import tidy, untidy
from tests.lottery import less_evidence
from tests.lottery.score import score
from tests.support import logs
from tests.support.incidents import (
    OURS,
)
from tests.support.logs import DAEMONS
from tests.support.run import REPOSITORY, report_of, report_of_text

KEPT = sorted((REPOSITORY / "tests/lottery/kept").glob("*.zip"))


@pytest.mark.slow
@pytest.mark.parametrize("bundle", KEPT, ids=lambda path: path.stem)
def test_recorded_incidents_are_right_and_less_evidence_turns_none(bundle):
    truth = json.loads(bundle.with_suffix(".json").read_text())
    seed = int(bundle.stem)
    assert score((untidy if seed > 2000 else tidy).draw(seed), truth, report_of(bundle)) == (
        "right",
        [],
    )
    assert list(less_evidence.turns_in_bundle(Path(bundle), trials=2)) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "lines",
    [
        logs.report(),
        logs.report([(500, "postgres", 100), *DAEMONS], shmem=600),
        logs.report([(500, "postgres", 100), *DAEMONS], slab=600),
        logs.report([(500, "app", 30, 1000), (501, "java", 700), *DAEMONS], layout="6.8"),
        logs.report(
            [(500, "app", 40)],
            limited=OURS,
            state=logs.cgroup_block(OURS, 200, anon=40, file=155, shmem=155),
        ),
    ],
    ids=["neighbour", "shmem", "slab", "adjustment", "cgroup"],
)
def test_a_cut_paste_turns_no_verdict(lines):
    whole = report_of_text("\n".join(lines))
    assert whole.kills[0].holder
    for seed in range(15):
        cut = less_evidence.without_lines(lines, random.Random(seed))
        assert less_evidence.turns(whole, report_of_text("\n".join(["dmesg", *cut]))) == [], seed
