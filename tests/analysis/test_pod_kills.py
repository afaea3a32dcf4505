"""OOM kills on a Kubernetes node, seen from the node or from inside a container."""

import pytest

from hostforensics import api
from hostforensics.inputs.scrubbing import Scrubber
from hostforensics.records.scan import TmpfsMount, TmpfsScan
from hostforensics.records.session import JobSignal, JobStart, KernelLine
from tests.support import logs
from tests.support.hosts import Story, cgroup
from tests.support.nodes import (
    AT_OWN_LIMIT,
    BATCH,
    WEB,
    group,
    kill,
    node,
    pasted,
)
from tests.support.pods import Pod
from tests.support.run import GIB, MIB, finding, ids, report_of


def test_a_container_at_its_own_limit():
    report = node([(WEB, "app", 240), (WEB, "proxy", 5)], AT_OWN_LIMIT).report()
    (found,) = report.kills
    assert (found.level, found.victim.workload) == ("container", WEB.workload("app"))
    assert found.holder.workload == WEB.workload("app")
    assert "container app of pod shop/web (Burstable) reached its 256 MiB" in report.headline
    assert pasted(report.findings[0]) == {"app": ("512Mi", "512Mi")}
    for form in ("text", "md", "html"):
        assert "  resources:\n" in api.render(report, form)


def test_a_group_kill_goes_on_past_a_member_that_was_exiting():
    reason = "Memory cgroup out of memory"
    lines = [
        *AT_OWN_LIMIT,
        f"Tasks in {WEB.path('app')} are going to be killed due to memory.oom.group set",
        f"{reason}: OOM victim 501 (sh) is already exiting. Skip killing the task",
        logs.killed(502, "sleep", 1, reason),
    ]
    report = node([(WEB, "app", 240)], lines).report()
    assert [each.level for each in report.kills] == ["container"] * 2
    assert "oom-without-victim" not in ids(report)


def test_a_line_that_a_starved_recorder_reads_late_is_the_kill_that_it_counted():
    story = node([(WEB, "app", 240)], polls_after=0)
    story.poll(oom_kill=1)
    story.add(*(KernelLine(11, each) for each in AT_OWN_LIMIT)).poll(oom_kill=1, after=10)
    assert [each.certainty for each in story.report().kills] == ["measured"]


@pytest.mark.parametrize("private", [False, True])
def test_a_pods_limit_that_its_empty_dir_fills(private):
    """Another pod's volume is larger, and is no part of it."""
    lines = kill([(500, "app", 20)], WEB.path("app"), WEB.path(), 320, anon=20, file=295, shmem=295)
    story = node([(WEB, "app", 20), (BATCH, "job", 10)], lines, shmem=1295 * MIB)
    mounts = (BATCH.empty_dir("big"), 1000), (WEB.empty_dir("cache"), 295)
    story.add(
        TmpfsScan(
            3, [TmpfsMount(n, path, mib * MIB, 2 * GIB) for n, (path, mib) in enumerate(mounts)]
        )
    )
    report = api.analyse(Scrubber(private).scrub(story.recording()))
    (found,) = report.kills
    assert (found.level, found.cause) == ("pod", "shmem")
    assert found.holder.workload == found.limited_workload
    assert "outlive a restart" in report.findings[0].advice
    name = "container-" if private else "cache of pod shop/web"
    assert f"memory-backed emptyDir {name}" in report.headline
    # The pod's limit doubles, all of it through the victim's own.
    assert list(pasted(report.findings[0]).values()) == [("576Mi", "576Mi")]


def test_a_pods_dev_shm_is_named_by_its_pause_container():
    pause, story = f"{WEB.path()}/cri-containerd-{'0' * 64}.scope", Story().add(*WEB.names())
    story.poll(cgroups=[cgroup(pause, MIB)], shmem=64 * MIB)
    mount = f"/run/containerd/io.containerd.grpc.v1.cri/sandboxes/{'0' * 64}/shm"
    report = story.add(TmpfsScan(0, [TmpfsMount(1, mount, 64 * MIB, 64 * MIB)])).report()
    assert report.memory.shmem_holders[0].workload == WEB.workload()
    assert report.headline.startswith("/dev/shm of pod shop/web (Burstable) filled up")
    assert "medium: Memory, sizeLimit: 128Mi" in report.findings[0].advice


@pytest.mark.parametrize(
    ("limited", "level", "ran_out"),
    [(None, "node", "host"), ("/kubepods.slice", "kubepods", "cgroup")],
)
def test_a_sidecar_that_dies_for_another_pod(limited, level, ran_out):
    tasks = [(500, "proxy", 40, 998), (501, "job", 3700, 878), (502, "app", 150, 952)]
    lines = kill(tasks, WEB.path("proxy"), limited, 3900)
    report = node([(WEB, "proxy", 40), (BATCH, "job", 3700), (WEB, "app", 150)], lines).report()
    (found,), lead = report.kills, report.findings[0]
    assert (found.level, report.verdict.ran_out) == (level, ran_out)
    assert found.victim.workload == WEB.workload("proxy")
    assert found.holder.workload == BATCH.workload("job")
    assert (
        "in container proxy of pod shop/web (Burstable) was killed as a bystander"
        in report.headline
    )
    assert "This one had a request of about 10 MiB" in found.why_this_victim
    (over,) = (each for each in lead.evidence if "over their request" in each)
    assert over.index("container job") < over.index("container proxy") and "app" not in over
    assert pasted(lead)["proxy"] == ("48Mi", "64Mi")


def test_the_runtimes_own_process_says_nothing_of_a_request():
    story, path = Story(), WEB.path("app")
    scores = (7, "runc", -998), (8, "sh", WEB.score("app", 8192)), (9, "child", 1000)
    story.poll(
        [
            (pid, name, MIB, {"cgroup": path, "oom_score_adj": score, "start_ticks": pid})
            for pid, name, score in scores
        ],
        [group(path, 3)],
    )
    assert story.report().cgroups[0].request_bytes == pytest.approx(200 * MIB, abs=9 * MIB)


def test_a_holder_within_its_request_is_not_capped():
    large = Pod("data", "db", {"postgres": (3800, None)})
    lines = kill([(500, "proxy", 40, 998), (501, "postgres", 3700, 73)], WEB.path("proxy"))
    lead = node([(WEB, "proxy", 40), (large, "postgres", 3700)], lines).report().findings[0]
    assert ("stayed within" in lead.advice, list(pasted(lead))) == (True, ["proxy"])


@pytest.mark.parametrize(
    ("sizes", "has_met_it", "was_told", "ran_out"),
    [
        ((172, 200), False, False, "cgroup"),
        ((173, 200), False, False, "unknown"),
        ((172, 200), False, True, "cgroup"),
        ((240, 240), False, False, "unknown"),
        ((240, 240), True, False, "cgroup"),
        ((240, 240), True, True, "unknown"),
    ],
)
def test_a_spool_that_stops_short_of_its_containers_limit(sizes, has_met_it, was_told, ran_out):
    story = Story(view="container", platform="kubernetes").add(JobStart(0, ["app"], 7))
    for n, mib in enumerate(sizes):
        poll = story.poll([(7, "app", mib * MIB, {"in_job": True})], [group("/", mib, 256)])
        poll.cgroups[0].events["max"] = n * has_met_it
    story.add(*[JobSignal(0.5, 15)] * was_told)
    report = report_of(story.spool("left.partial", ended=False))
    assert report.verdict.ran_out == ran_out
    if ran_out == "cgroup":
        assert "resources.limits.memory: 512Mi" in finding(report, "container-killed").advice
        assert report.sizing.limit_bytes == 512 * MIB


def test_a_killed_container_names_who_grew_and_not_who_is_largest():
    story = Story(view="container", platform="kubernetes").add(JobStart(0, ["app"], 7))
    for mib in range(10, 111, 20):
        tasks = [
            (7, "app", 140 * MIB, {"in_job": True}),
            (8, "export", mib * MIB, {"in_job": True}),
        ]
        story.poll(tasks, [group("/", 140 + mib, 256)])
    report = report_of(story.spool("left.partial", ended=False))
    title = finding(report, "container-killed").title
    assert (report.verdict.culprit.name, "export likely held 110 MiB" in title) == ("export", True)


@pytest.mark.parametrize(
    ("sizes", "ran_out"), [((226, 242, 246), "cgroup"), ((242, 242, 246), "unknown")]
)
def test_a_spool_that_ends_with_an_extra_poll(sizes, ran_out):
    story = Story(view="container", platform="kubernetes").add(JobStart(0, ["app"], 7))
    for mib, after in zip(sizes, (1, 0.8, 0.2), strict=True):
        story.poll([(7, "app", mib * MIB, {"in_job": True})], [group("/", mib, 256)], after=after)
    assert report_of(story.spool("left.partial", ended=False)).verdict.ran_out == ran_out


def test_a_kill_seen_from_inside_gets_its_platforms_advice():
    story = Story(view="container", platform="kubernetes")
    story.poll([(7, "app", 250 * MIB)], [cgroup("/", 250 * MIB, 256 * MIB)])
    story.poll([], [cgroup("/", MIB, 256 * MIB, oom=1, oom_kill=1)], oom_kill=1)
    assert "resources.limits.memory: 512Mi" in finding(story.report(), "oom-kill").advice
