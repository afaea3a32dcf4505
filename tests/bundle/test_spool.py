"""Cut or damage the spool anywhere: every poll that comes back is right, and few are lost."""

import io
import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from hostforensics.bundle import reading, spool_format
from hostforensics.records.poll import Poll
from hostforensics.records.session import ClockStep
from tests.support.hosts import Story
from tests.support.run import MIB, finding, missing, report_of

FULL_EVERY = 10


def _story():
    story = Story()
    for n in range(40):
        poll = story.poll([(40, "server", (n + 1) * MIB)])
        if n % FULL_EVERY == 0:
            poll.full, poll.processes = True, story.records[1].processes
            story.add(story.host)
    return story


STORY = _story()
POLLS = [each for each in STORY.records if isinstance(each, Poll)]
FRAMES = list(map(spool_format.Encoder().frame, STORY.records))
SPOOL = b"".join(FRAMES)
PLACES = st.integers(0, len(SPOOL) - 1)


def polls_in(content):
    return [each for each in reading.read_spool(io.BytesIO(content)) if isinstance(each, Poll)]


def test_a_cut_at_any_byte_keeps_every_whole_poll():
    ends = [
        end
        for end, record in zip(itertools.accumulate(map(len, FRAMES)), STORY.records, strict=True)
        if isinstance(record, Poll)
    ]
    for place in range(len(SPOOL) + 1):
        assert polls_in(SPOOL[:place]) == POLLS[: sum(end <= place for end in ends)]


@settings(max_examples=500)
@given(PLACES, st.binary(max_size=12), st.integers(0, 12))
def test_damage_costs_a_bounded_stretch(place, noise, removed):
    found = polls_in(SPOOL[:place] + noise + SPOOL[place + removed :])
    assert all(poll == POLLS[poll.n] for poll in found)
    assert len(found) >= len(POLLS) - FULL_EVERY - 1


def test_the_report_says_what_was_lost(tmp_path):
    middle = len(SPOOL) // 2
    (tmp_path / "spool").write_bytes(SPOOL[:middle] + bytes(20) + SPOOL[middle + 20 :])
    report = report_of("spool")
    assert f"lost {40 - report.poll_count} poll" in finding(report, "damaged-spool").title
    assert (len(report.timeline.gaps), "damaged" in missing(report)) == (1, True)
    assert report.timeline.processes[0].bytes == [
        (int(t) + 1) * MIB for t in report.timeline.seconds
    ]


def test_a_clock_step_reorders_nothing():
    report = _story().add(ClockStep(20, -3600)).report()
    assert report.timeline.times == sorted(report.timeline.times)
    assert "-3600" in finding(report, "clock-step").evidence[0]
