"""Verdicts on a Kubernetes node, from made-up recordings, logs and output of kubectl."""

from pathlib import Path

import pytest
import yaml

from hostforensics import api
from hostforensics.inputs.scrubbing import Scrubber
from hostforensics.privacy.identities import Identities
from hostforensics.privacy.record_filter import Privacy
from hostforensics.records.poll import Cgroup
from hostforensics.records.scan import TmpfsMount, TmpfsScan
from hostforensics.records.session import JobSignal, JobStart, KernelLine
from hostforensics.records.workload import Workload
from tests.support import logs
from tests.support.hosts import STARTED, Story, cgroup
from tests.support.pods import Pod
from tests.support.run import GIB, MIB, finding, ids, missing, report_of

NODE_MIB = 4096
WEB = Pod("shop", "web", {"app": (200, 256), "proxy": (10, 64)})
BATCH = Pod("data", "batch", {"job": (500, None)})
FORMS = ("describe", "yaml", "json", "one line", "list")
KUBELET = 'I1226 11:23:47.145217 231 eviction_manager.go:387] "Eviction manager: '


def kill(tasks, victim_cgroup, limited=None, limit=256, **stat):
    """Return the kernel's lines. The first task dies."""
    stat = stat or {"anon": sum(each[2] for each in tasks), "file": 0}
    state = limited and logs.cgroup_block(limited, limit, **stat)
    lines = logs.report(tasks, state=state, limited=limited, cache=NODE_MIB // 100)
    return [
        each.replace(f"task_memcg={limited or '/ci.slice'}", f"task_memcg={victim_cgroup}")
        for each in lines
    ]


AT_OWN_LIMIT = kill([(500, "java", 250, 952)], WEB.path("app"), WEB.path("app"))


def node(uses, lines=(), kubelet=(), polls_after=1, cache=None, **memory):
    """Record containers that use so many MiB for 3 s. Then the first is gone, as the lines tell."""
    story = Story()
    for pod in {pod.name: pod for pod, _, _ in uses}.values():
        story.add(*pod.names())

    def poll(uses, **more):
        processes, groups, sums = [], [], {}
        for pod, name, mib in uses:
            fields = {"cgroup": pod.path(name), "oom_score_adj": pod.score(name, NODE_MIB)}
            processes.append(
                (500 + [each[1] for each in every].index(name), name, mib * MIB, fields)
            )
            limit = pod.containers[name][1]
            groups.append(group(pod.path(name), mib, limit, (cache or {}).get(name, 0)))
            sums[pod.path()] = sums.get(pod.path(), 0) + mib
        groups += [group(path, mib) for path, mib in sums.items()]
        return story.poll(processes, groups, **{"total": NODE_MIB * MIB, "cache": 0, **more})

    every = uses
    for _ in range(4):
        poll(uses, **memory)
    story.add(*(KernelLine(3.5, each) for each in lines))
    privacy = Privacy(Identities({}, []), set)
    story.add(*filter(None, (privacy.filter(KernelLine(3.5, each, "kubelet")) for each in kubelet)))
    for _ in range(polls_after):
        poll(uses[1:], oom_kill=int(bool(lines)))
    return story


def group(path, mib, limit=None, active=0):
    stat = {"anon": mib * MIB, "file": active * MIB, "shmem": 0, "inactive_file": 0}
    events = {"oom": 0, "oom_kill": 0}
    return Cgroup(path, (mib + active) * MIB, None, limit and limit * MIB, events=events, stat=stat)


def beside(first, text):
    Path("pod.txt").write_text(text)
    if isinstance(first, Story):
        return report_of(first.bundle(), "pod.txt")
    Path("kernel.log").write_text(first)
    return report_of("kernel.log", "pod.txt")


def pasted(found):
    """Return the request and the limit that the lines to paste give each container."""
    return {
        each["name"]: tuple(each["resources"][key]["memory"] for key in ("requests", "limits"))
        for each in yaml.safe_load(found.snippet)
    }


def test_a_container_at_its_own_limit():
    report = node([(WEB, "app", 240), (WEB, "proxy", 5)], AT_OWN_LIMIT).report()
    (found,) = report.kills
    assert (found.level, found.victim.workload) == ("container", WEB.workload("app"))
    assert found.holder.workload == WEB.workload("app")
    assert "container app of pod shop/web (Burstable) reached its 256 MiB" in report.headline
    assert pasted(report.findings[0]) == {"app": ("390Mi", "390Mi")}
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
    # The pod's limit rises by half, all of it through the victim's own.
    assert list(pasted(report.findings[0]).values()) == [("420Mi", "420Mi")]


def test_a_pods_dev_shm_is_named_by_its_pause_container():
    pause, story = f"{WEB.path()}/cri-containerd-{'0' * 64}.scope", Story().add(*WEB.names())
    story.poll(cgroups=[cgroup(pause, MIB)], shmem=64 * MIB)
    mount = f"/run/containerd/io.containerd.grpc.v1.cri/sandboxes/{'0' * 64}/shm"
    report = story.add(TmpfsScan(0, [TmpfsMount(1, mount, 64 * MIB, 64 * MIB)])).report()
    assert report.memory.shmem_holders[0].workload == WEB.workload()
    assert report.headline.startswith("/dev/shm of pod shop/web (Burstable) filled up")
    assert "medium: Memory and sizeLimit: 130Mi" in report.findings[0].advice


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


def evicting(resource="memory", outcome='is evicted successfully"'):
    return [
        f'{KUBELET}must evict pod(s) to reclaim" resourceName="{resource}"',
        f'{KUBELET}pods ranked for eviction" pods=["data/batch","shop/web"]',
        f'{KUBELET}pod {outcome} pod="data/batch"',
    ]


SHORT = [(BATCH, "job", 3700), (WEB, "app", 240), (WEB, "proxy", 5)]
LISTS = {"Inactive(file)": 0}


@pytest.mark.parametrize(
    "outcome", ['is evicted successfully"', 'failed to evict" err="a timeout"']
)
def test_an_eviction_in_the_kubelets_log(outcome):
    report = node(SHORT, kubelet=evicting(outcome=outcome), **LISTS).report()
    lead = report.findings[0]
    assert (lead.id, report.verdict.ran_out, report.verdict.certainty) == (
        "eviction",
        "host",
        "measured",
    )
    assert (
        "pod data/batch (Burstable)" in lead.title
        and "3.6 GiB, against a request of about 50" in lead.title
    )
    assert any("memory.available fell to about 151 MiB" in each for each in lead.evidence)
    assert any(each.startswith("Other pods") and "shop/web" in each for each in lead.evidence)
    assert (report.kills, [each.workload for each in report.failures]) == ([], [BATCH.workload()])
    assert pasted(lead) == {"job": ("4100Mi", "4100Mi")}


@pytest.mark.parametrize(("uses", "name"), [(SHORT, "eviction"), (SHORT[1:], "earlier-eviction")])
def test_an_eviction_in_a_log_beside_a_bundle_counts_if_the_bundle_has_that_pod(uses, name):
    report = beside(node(uses, **LISTS), "\n".join(evicting()))
    assert (name in ids(report), report.verdict.ran_out == "host") == (True, name == "eviction")


def test_an_old_kubelets_eviction_in_a_paste():
    Path("log").write_text(
        "eviction manager: must evict pod(s) to reclaim memory\n"
        f"eviction manager: pod batch_data({BATCH.uid}) is evicted successfully\n"
    )
    assert "evicted pod data/batch because its node was low on memory" in report_of("log").headline


@pytest.mark.parametrize(
    ("lines", "name"),
    [(evicting("ephemeral-storage"), "evicted-not-for-memory"), (evicting()[2:], None)],
)
def test_an_eviction_for_anything_else_is_not_about_memory(lines, name):
    report = node([(BATCH, "job", 100)], kubelet=lines, **LISTS).report()
    assert (report.verdict.ran_out, report.verdict.finding) == ("nothing", name)


@pytest.mark.parametrize(("mib", "is_possible"), [(3755, True), (3745, False)])
def test_without_the_kubelets_word_an_eviction_is_only_possible(mib, is_possible):
    report = node([(BATCH, "job", mib), *SHORT[1:]], **LISTS).report()
    assert ("possible-eviction" in ids(report), "eviction" in ids(report)) == (is_possible, False)
    assert (report.verdict.certainty, report.failures) == ("likely", [])


def test_a_failed_probe_is_no_memory_death():
    line = (
        '"Message for Container of pod" containerName="app" containerStatusID={"ID":"0a"}'
        ' pod="shop/web" containerMessage="Container app failed liveness probe, will be restarted"'
    )
    report = node([(WEB, "app", 50), (WEB, "proxy", 5)], kubelet=[line]).report()
    assert (report.verdict.ran_out, report.verdict.finding) == ("nothing", "probe-kill")
    assert "container app of pod shop/web (Burstable)" in report.headline


@pytest.mark.parametrize("lines", [(), AT_OWN_LIMIT], ids=["no kill", "a kill"])
def test_a_restart_is_told_where_no_kill_explains_it(lines):
    story = node([(WEB, "app", 50), (WEB, "proxy", 5)], lines).add(WEB.names(5, run=1)[1])
    story.poll(cgroups=[group(WEB.path("app", 1), 5)], oom_kill=int(bool(lines)))
    assert ("container-restarted" in ids(story.report())) == (not lines)


@pytest.mark.parametrize(("seconds", "ran_out"), [(3, "nothing"), (-600, "unknown")])
def test_status_137_is_cleared_only_by_a_recording_of_that_moment(seconds, ran_out):
    story = node([(WEB, "app", 50), (WEB, "proxy", 5)])
    report = beside(story, WEB.printed("describe", "app", "Error", STARTED + seconds))
    assert (report.verdict.ran_out, report.verdict.finding) == (ran_out, "container-sigkill")


def test_an_event_explains_status_137_from_before_the_recording():
    text = WEB.printed("describe", "app", "Error", STARTED - 600)
    event = "  Normal  Killing  9m  kubelet  Container app failed liveness probe, will be restarted"
    report = beside(node([(WEB, "app", 50)], polls_after=0), f"{text}{event}\n")
    assert (report.verdict.ran_out, report.verdict.certainty) == ("nothing", "likely")
    assert "container app of pod shop/web" in report.headline and "probe" in report.headline


@pytest.mark.parametrize(
    ("form", "start", "stop"),
    [("describe", "Containers:", "Restart Count"), ("yaml", "status:", "qosClass")],
)
def test_a_cut_output_gives_what_it_has_and_no_request_of_zero(form, start, stop):
    text = WEB.printed(form, "app")
    report = beside(logs.dmesg(AT_OWN_LIMIT), text[text.index(start) : text.index(stop)])
    assert report.kills[0].victim.workload == Workload(None, None, "app", "Burstable")
    assert "no request" not in " ".join(report.findings[0].evidence)


@pytest.mark.parametrize("form", FORMS)
def test_kubectls_output_names_the_victim_of_a_log(form):
    report = beside(logs.dmesg(AT_OWN_LIMIT), WEB.printed(form, "app"))
    assert (ids(report), report.failures) == (["oom-kill"], [])
    assert report.kills[0].victim.workload == WEB.workload("app")
    assert any("a request of 200 MiB" in each for each in report.findings[0].evidence)
    assert "hunter2" not in repr(api.load("pod.txt"))


def test_kubectls_output_in_one_paste_with_the_log_and_in_private():
    Path("paste").write_text(f"It died:\n{WEB.printed('yaml', 'app')}\n{logs.dmesg(AT_OWN_LIMIT)}")
    workload = api.report("paste", private=True).kills[0].victim.workload
    assert (workload.pod[:4], workload.container[:10]) == ("pod-", "container-")


@pytest.mark.parametrize(
    ("log", "late", "is_tied"),
    [(logs.journal, 3, True), (logs.journal, 4, False), (logs.dmesg, 0, False)],
)
def test_after_a_restart_only_the_time_can_tie_describe_to_a_kill(log, late, is_tied):
    text = WEB.printed("describe", "app", at=STARTED + 3 + late, is_running_again=True)
    report = beside(log(AT_OWN_LIMIT), text)
    workload = WEB.workload("app") if is_tied else Workload(qos="Burstable")
    assert report.kills[0].victim.workload == workload
    assert ("what happened to web" in missing(report)) != is_tied


@pytest.mark.parametrize("form", ["describe", "yaml"])
def test_a_replica_with_the_same_limit_and_time_is_not_the_victim(form):
    replica = Pod("shop", "web-2", WEB.containers)
    report = beside(logs.journal(AT_OWN_LIMIT), replica.printed(form, "app", at=STARTED + 3))
    assert report.kills[0].victim.workload == Workload(qos="Burstable")


def test_kubectls_output_makes_an_earlier_kill_the_verdict():
    story = node([(BATCH, "job", 10), (WEB, "proxy", 5)])
    story.add(*(KernelLine(-500, each) for each in AT_OWN_LIMIT))
    assert story.report().verdict.ran_out == "nothing"
    assert "The last was in container app of pod shop/web" in story.report().headline
    report = beside(story, WEB.printed("describe", "app", is_running_again=True))
    assert (report.verdict.ran_out, report.verdict.finding) == ("cgroup", "oom-kill")
    proxy = next(each for each in report.cgroups if each.path == WEB.path("proxy"))
    assert (proxy.request_bytes, proxy.request_is_exact) == (10 * MIB, True)


def test_a_sidecars_kill_does_not_take_the_name_of_the_container_that_kubectl_blames():
    pod = Pod("shop", "web", {"app": (200, 256), "proxy": (10, 256), "logs": (1, 9)})
    own, sidecar = (
        kill([(n, "x", 250)], pod.path(c, r), pod.path(c, r))
        for n, c, r in ((7, "app", 0), (8, "proxy", 5))
    )
    log = logs.journal(own, STARTED) + logs.journal(sidecar, STARTED + 3600)
    report = beside(log, pod.printed("describe", "app", at=STARTED, is_running_again=True))
    assert [each.victim.workload for each in report.kills] == [pod.workload("app"), pod.workload()]


@pytest.mark.parametrize(("pod", "ran_out"), [(WEB, "host"), (BATCH, "nothing")])
def test_a_described_eviction_is_the_verdict_only_of_its_own_node(pod, ran_out):
    message = "Reason: Evicted\nMessage: The node was low on resource: memory.\n"
    report = beside(node([(WEB, "app", 50)], polls_after=0), pod.printed("describe") + message)
    assert report.verdict.ran_out == ran_out
    assert ids(report)[0] == ("eviction" if pod is WEB else "earlier-eviction")


def test_of_two_pods_with_a_container_of_one_name_the_killed_ones_limit_counts():
    other = Pod("shop", "other", {"app": (200, 2048)})
    Path("pods").write_text(f"{other.printed('yaml')}---\n{WEB.printed('yaml', 'app')}")
    (failure,) = report_of("pods").failures
    assert (failure.limit_bytes, failure.workload) == (256 * MIB, WEB.workload("app"))


def test_kubectls_output_alone_names_its_pod():
    Path("pod").write_text(WEB.printed("describe", "proxy"))
    report = report_of("pod")
    assert "container proxy of pod shop/web (Burstable)" in report.headline
    assert report.failures[0].workload == WEB.workload("proxy")


@pytest.mark.parametrize(
    ("held", "cache", "is_told"), [(140, 70, True), (150, 60, False), (100, 90, False)]
)
def test_a_working_set_that_is_cache_is_explained_when_it_matters(held, cache, is_told):
    report = node([(WEB, "app", held)], polls_after=0, cache={"app": cache}).report()
    assert ("working-set-is-cache" in ids(report)) == is_told
    assert not is_told or ("210 MiB" in report.headline and "only 140 MiB" in report.headline)


@pytest.mark.parametrize(("active", "is_told"), [(3700, True), (3690, False)])
def test_active_cache_can_bring_the_node_near_eviction(active, is_told):
    story = Story().add(*WEB.names())
    story.poll(
        cgroups=[group(WEB.path("app"), 100)],
        total=4 * GIB,
        anon=100 * MIB,
        cache=active * MIB,
        **LISTS,
    )
    assert ("node-working-set-is-cache" in ids(story.report())) == is_told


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
        assert "resources.limits.memory: 390Mi" in finding(report, "container-killed").advice
        assert report.sizing.limit_bytes == (None if was_told else 390 * MIB)


def test_a_kill_seen_from_inside_gets_its_platforms_advice():
    story = Story(view="container", platform="kubernetes")
    story.poll([(7, "app", 250 * MIB)], [cgroup("/", 250 * MIB, 256 * MIB)])
    story.poll([], [cgroup("/", MIB, 256 * MIB, oom=1, oom_kill=1)], oom_kill=1)
    assert "resources.limits.memory: 390Mi" in finding(story.report(), "oom-kill").advice


@pytest.mark.parametrize("reason", ["OOMKilled", "Error"])
@pytest.mark.parametrize("form", ["describe", "yaml"])
def test_a_pod_of_another_node_is_no_part_of_a_bundles_verdict(form, reason):
    report = beside(node([(BATCH, "job", 50)], polls_after=0), WEB.printed(form, "app", reason))
    assert (report.verdict.ran_out, report.verdict.finding, report.failures) == (
        "nothing",
        None,
        [],
    )
    assert "what happened to web" in missing(report)


def test_of_two_killed_pods_the_one_on_the_recorded_node_is_the_verdict():
    other = Pod("shop", "other", {"worker": (200, 2048)})
    text = f"{other.printed('yaml', 'worker')}---\n{WEB.printed('yaml', 'app')}"
    report = beside(node([(WEB, "proxy", 5)], polls_after=0), text)
    assert (report.verdict.ran_out, report.verdict.finding) == ("cgroup", "oom-echo")
    assert [each.workload for each in report.failures] == [WEB.workload("app")]
