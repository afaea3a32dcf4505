"""A poll reads its files one after another, while processes grow and exit."""

import pytest
from msgspec.structs import replace

from hostforensics.records.session import JobEnd, JobStart, KernelLine
from tests.support import logs
from tests.support.hosts import Story
from tests.support.incidents import OURS, counted, group, process
from tests.support.run import MIB, ids


@pytest.mark.parametrize(
    ("state", "later", "cgroup"), [("Z", 3, OURS), ("R", 0, OURS), ("R", 3, "/")]
)
def test_cgroup_v1_shows_an_exiting_process_in_the_root(state, later, cgroup):
    story, tasks = Story(cgroup_version="v1"), [process(40, "xz", 90)]
    (seen,) = story.poll(tasks).processes
    story.poll(tasks).processes.append(replace(seen, cgroup="/", state=state))
    for alive in (*[tasks] * later, []):
        story.poll(alive)
    assert story.report().processes[0].cgroup == cgroup


@pytest.mark.parametrize(("on_host", "is_swapping"), [(0, False), (60, True)])
def test_a_v1_cgroup_has_no_more_in_swap_than_its_host(on_host, is_swapping):
    story = Story(cgroup_version="v1")
    for n in range(2):
        swap = {"SwapTotal": 100 * MIB, "SwapFree": (100 - n * on_host) * MIB}
        story.poll(cgroups=[group(OURS, 295, 300, swap=1 + n * 50, max=n)], **swap)
    assert ("swapping" in ids(story.report())) == is_swapping


@pytest.mark.parametrize(("unlisted", "holder"), [(0, "helper"), (70, None)])
def test_memory_that_has_no_row_is_a_rival(unlisted, holder):
    story, tasks = Story(cgroup_version="v2"), [process(40, "helper", 45)]
    for kills in (0, 0, 1):
        used = 45 + unlisted * (not kills)
        story.poll(tasks, [group(OURS, used, 45 + unlisted, oom=kills, oom_kill=kills)], kills)
    (kill,) = story.report().kills
    assert (kill.holder and kill.holder.name) == holder


def test_pages_that_were_being_freed_two_polls_before_a_kill_are_no_hidden_holder():
    story = Story(cgroup_version="v2")
    for anon, hidden, kills in ((500, 0, 0), (100, 400, 0), (60, 0, 0), (60, 0, 1)):
        memory = {"total": 1000 * MIB, "cache": 0, "hidden": hidden * MIB}
        story.poll([process(40, "cc1", anon)], [group(OURS, anon, oom_kill=kills)], kills, **memory)
    (kill,) = story.report().kills
    assert (kill.scope, kill.holder) == ("global", None)


@pytest.mark.parametrize(("tables", "victim"), [(1, "worker"), (160, None)])
def test_page_tables_may_have_made_a_smaller_process_the_victim(tables, victim):
    story = counted([[process(40, "worker", 38), process(41, "mapper", 10)]] * 2, [], 48 + tables)
    for poll in story.records[1:3]:
        (cgroup,) = poll.cgroups
        cgroup.stat |= {"pagetables": tables * MIB, "kernel": tables * MIB}
        cgroup.usage_bytes += tables * MIB
    assert story.report().kills[0].victim.name == victim


@pytest.mark.parametrize(("lost", "holder"), [(0, "db"), (3, None)])
def test_a_poll_does_not_stand_in_for_a_kill_across_lost_polls(lost, holder):
    story = counted([[process(40, "db", 150), process(41, "app", 50)]] * 2, [])
    for poll in story.records[3:]:
        poll.n += lost
    (kill,) = story.report().kills
    assert (kill.holder and kill.holder.name) == holder


@pytest.mark.parametrize(("strangers", "ran_out"), [(0, "cgroup"), (1, "unknown")])
def test_a_victim_that_no_poll_saw_is_the_jobs_if_nothing_else_ran_there(strangers, ran_out):
    story = Story(cgroup_version="v2").add(JobStart(0, ["make"], 500))
    tasks = [process(500, "make", 5, in_job=True), *[process(400, "sshd", 5)] * strangers]
    tasks.append(process(502, "as", 1, None, in_job=True))
    for kills in (0, 0, 1):
        story.poll(tasks, [group(OURS, 10, 200, oom=kills, oom_kill=kills)], kills)
    state = logs.cgroup_block(OURS, 200, anon=200)
    lines = logs.report([(501, "cc1", 190), (500, "make", 5)], state=state, limited=OURS)
    story.add(*(KernelLine(1.5, line) for line in lines), JobEnd(2, 0))
    assert story.report().verdict.ran_out == ran_out
