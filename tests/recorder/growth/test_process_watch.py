"""The recorder's alerts and metrics, on made-up polls."""

import re

import pytest

from hostforensics.collectors.source import Source
from hostforensics.recorder.flight.incidents import Incidents
from hostforensics.recorder.growth.process_watch import ProcessWatch
from hostforensics.recorder.incident_command import IncidentCommand
from hostforensics.recorder.metrics import exposition
from hostforensics.records.composition import Heap, Inside, InsideScan
from hostforensics.records.session import KernelLine
from tests.support import logs
from tests.support.hosts import Story, Tree, cgroup, docker
from tests.support.run import MIB

HOME = docker("a")


def watched(story, has_job=False):
    watch = ProcessWatch(Source(Tree().root), has_job)
    alerts = [each for record in story.records for each in watch.see(record)]
    return watch, [*alerts, *watch.counted_kill()]


def server(mib_at, seconds, limit=None, name="server"):
    story = Story(5.0)
    for t in range(0, seconds, 5):
        count = int(mib_at(t) * MIB)
        story.poll(
            [(40, name, count, {"cgroup": HOME})], [cgroup(HOME, count, limit and limit * MIB)]
        )
    return story


@pytest.mark.parametrize(
    ("mib_at", "seconds", "began"),
    [
        (lambda t: 100 + t / 5, 280, None),
        (lambda t: 100 + t / 5, 7200, 0),
        (lambda t: 500 + max(t - 40000, 0) / 5, 41000, 40000),
        (lambda t: 100 + t / 200, 20000, 0),
        (lambda t: 100 + min(t, 200), 3000, None),
        (lambda t: 100 + t % 250, 5000, None),
    ],
    ids=["short", "lasting", "after-a-rest", "slow", "plateau", "sawtooth"],
)
def test_a_lasting_leak_is_one_alert(mib_at, seconds, began):
    alerts = watched(server(mib_at, seconds))[1]
    assert [(each.reason, each.pid) for each in alerts] == [("leak", 40)] * (began is not None)
    assert all(abs(each.since - began) < max(60, each.t / 100) for each in alerts)


def test_the_bundle_of_a_slow_leak_reaches_back_to_its_start():
    incidents = Incidents(86400)
    incidents.trigger(9000, "leak", since=2000)
    assert incidents.due(9010).start == 2000


@pytest.mark.parametrize(
    ("start", "end", "is_near"), [(100, 290, False), (100, 310, True), (380, 385, False)]
)
def test_near_a_limit_is_for_a_process_that_grew(start, end, is_near):
    alerts = watched(server(lambda t: min(start + 5 * t, end), 100, limit=400))[1]
    assert [each.reason for each in alerts] == ["near-limit"] * is_near


@pytest.mark.parametrize(("heap", "limit", "seconds"), [(None, "cgroup", 1620), (400, "heap", 620)])
def test_the_metrics_give_the_rate_and_the_nearest_limit(heap, limit, seconds):
    story = server(lambda t: 60 + t / 2, 125, limit=930)
    for t in (60, 120) if heap else ():
        inside = Inside(40, heap_bytes=(30 + t // 2) * MIB, heap=Heap("node", heap * MIB))
        story.add(InsideScan(t, [inside]))
    text = "".join(exposition.growth(watched(story)[0].growing()))
    found = {
        name: float(value) for name, value in re.findall(r"^hostforensics_(\S+) (\S+)", text, re.M)
    }
    assert found == {
        'process_growth_bytes_per_second{name="server"}': pytest.approx(MIB / 2, rel=0.02),
        f'process_until_full_seconds{{name="server",limit="{limit}"}}': pytest.approx(
            seconds, rel=0.02
        ),
    }


@pytest.mark.parametrize("has_line", [True, False])
@pytest.mark.parametrize("in_job", [True, False])
def test_a_kill_is_one_alert_and_with_a_job_only_its_own(has_line, in_job):
    story, job = Story(), (7, "make", 20 * MIB, {"in_job": True})
    story.poll([job, (40, "hog", 90 * MIB, {"in_job": in_job})])
    story.add(*[KernelLine(0.5, logs.killed(40, "hog", 90))] * has_line)
    for _ in range(3):
        story.poll([job], oom_kill=1)
    alerts = watched(story, has_job=True)[1]
    assert [(each.reason, each.pid) for each in alerts] == [("oom-kill", 40)] * in_job


def test_the_command_runs_three_times_at_once_and_then_once_in_ten_minutes():
    class Children:
        started = 0

        def fork_own(self, *_):
            self.started += 1

    command = IncidentCommand("true", 1, children := Children())
    alert = watched(server(lambda t: 100 + t, 400))[1][0]
    for t in range(0, 1300, 10):
        command.alert(alert._replace(t=t))
    assert children.started == 5
