"""--max-size thins the quiet stretches, and nothing that matters."""

import os
import random

import pytest

from hostforensics import api
from hostforensics.records.session import KernelLine
from tests.support import logs
from tests.support.hosts import Story
from tests.support.run import GIB, MIB, ids, missing


@pytest.mark.parametrize("most", [128 << 10, 256 << 10])
def test_kills_and_peaks_keep_their_polls(most):
    chance, story = random.Random(1), Story(max_bundle_bytes=most)
    story.add(
        *(KernelLine(900.5, line) for line in logs.report([(40, "victim", 900), *logs.DAEMONS]))
    )
    for n in range(1500):
        noise = [(100 + each, f"busy-{each}", chance.randrange(MIB, 9 * MIB)) for each in range(12)]
        story.poll(
            [
                *noise,
                *[(40, "victim", 900 * MIB)] * (n <= 900),
                *[(41, "spike", 3 * GIB)] * (n == 333),
            ],
            oom_kill=int(n > 900),
        )
    whole, recording = story.report(), api.load(story.bundle())
    thinned = api.analyse(recording)
    assert os.path.getsize("story.zip") <= most // 2
    assert thinned.poll_count < 1000
    assert {*range(890, 911), 333, 0, 1499} <= set(recording.t)
    assert (thinned.headline, thinned.kills, thinned.memory) == (
        whole.headline,
        whole.kills,
        whole.memory,
    )
    assert [(each.name, each.peak_rss_bytes) for each in thinned.processes] == [
        (each.name, each.peak_rss_bytes) for each in whole.processes
    ]
    assert f"{thinned.poll_count} of 1,500 polls" in missing(thinned)
    # What was left out on purpose is neither a gap nor damage.
    assert (ids(thinned), thinned.timeline.gaps, thinned.longest_gap_seconds) == (ids(whole), [], 1)


def test_an_eviction_keeps_its_polls():
    chance, story = random.Random(1), Story(max_bundle_bytes=64 << 10)
    line = 'Eviction manager: pod is evicted successfully" pod="data/batch"'
    story.add(KernelLine(700.5, line, source="kubelet"))
    for _ in range(1500):
        story.poll([(100 + n, f"busy-{n}", chance.randrange(MIB, 9 * MIB)) for n in range(4)])
    kept = set(api.load(story.bundle()).t)
    assert len(kept) < 750
    assert set(range(690, 711)) <= kept
