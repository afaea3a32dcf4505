"""Thresholds on a kill that only counters show, and on tying a log to the polls."""

from pathlib import Path

from hostforensics.records.session import KernelLine
from tests.support import logs
from tests.support.edges import Edges
from tests.support.hosts import Story
from tests.support.incidents import (
    counted,
    process,
    ran_out,
)
from tests.support.run import MIB, report_of

edge = Edges()


@edge(85, 75)
def a_victim_stands_out(rival):
    tasks = [process(40, "ld", 120), process(41, "cc1", rival)]
    return counted([tasks] * 2, [], limit=120 + rival).report().kills[0].victim.name == "ld"


@edge(95, 105)
def a_holder_outweighs_what_was_not_seen(size):
    return counted([[process(40, "ld", size)]] * 2, []).report().kills[0].holder is not None


@edge(2.7, 2.3)
def a_poll_can_straddle_the_kill(interval):
    polls = [[process(40, "ld", 190)], [process(40, "ld", 1)]]
    return counted(polls, [], interval=interval).report().kills[0].holder is not None


@edge(2600, 2400)
def the_host_can_have_run_out(available):
    story = Story(view="container")
    story.poll(total=10_000 * MIB, cache=0, anon=(9850 - available) * MIB)
    story.poll(total=10_000 * MIB, oom_kill=1)
    return ran_out(story) == "host"


@edge(2.8, 3.2)
def a_count_is_another_kill_than_the_logged_one(seconds):
    story = Story()
    for n in range(8):
        story.poll(oom_kill=int(n >= 1))
    return len(story.add(KernelLine(1 + seconds, logs.killed(7, "app", 45))).report().kills) == 2


@edge(21, 19)
def a_poll_with_no_room_may_have_missed_the_victim(room):
    tasks = [process(40, "ld", 200 - room)]
    polls = [[process(40, "ld", 30), process(41, "cc1", 140)], tasks]
    polls[0][1][3]["oom_score_adj"] = 1000
    return counted(polls, []).report().kills[0].victim.name is None


@edge(5.6, 4.6)
def another_log_is_near_enough_to_join(seconds):
    story = Story()
    story.poll([process(7, "app", 45)])
    story.poll(oom_kill=1)
    Path("log").write_text(logs.dmesg([logs.killed(7, "app", 45)], 1001 + seconds))
    return len(report_of(story.bundle(f"{seconds}.zip"), "log").kills) == 1


@edge(0.55, 0.45)
def a_line_was_read_after_the_poll_that_saw_the_kill(seconds):
    story = Story()
    story.poll([process(7, "app", 7000)], cache=0)
    story.poll([process(8, "sshd", 10)], oom_kill=1)
    report = story.add(KernelLine(1 + seconds, logs.killed(7, "app", 7000))).report()
    return report.kills[0].buckets["anon"] == 7000 * MIB


test_both_sides = edge.as_test()
