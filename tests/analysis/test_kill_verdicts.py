"""What a log alone says about a kill."""

import pytest

from tests.support import logs
from tests.support.hosts import docker
from tests.support.logs import DAEMONS
from tests.support.run import MIB, finding, ids, missing, report_of_text

SMALL = [(500, "postgres", 100), *DAEMONS]


def verdict(*arguments, **options):
    report = report_of_text(logs.dmesg(logs.report(*arguments, **options)))
    return report, report.kills[0]


def test_victim_trigger_and_holder_are_told_apart():
    report, kill = verdict()
    assert (
        report.headline
        == "unit-tests (210 MiB) was killed as a bystander when the host ran out of RAM: 14 cc1plus"
        " processes held 630 MiB (71% of RAM)."
    )
    assert sum(kill.buckets.values()) == kill.total_bytes == 884 * MIB
    assert {each.uid: each.count for each in kill.tasks.by_user} == {0: 11, 1000: 9}
    assert kill.tasks.by_cgroup is None
    assert "the kernel reserves 20 MiB (zone watermarks)" in kill.why_request_failed
    # One table cannot show that they had stopped growing, so each counts as 90 MiB.
    assert "at most 6 cc1plus processes at once (a guess" in report.findings[0].advice
    # They held 630 MiB, and a cap leaves a tenth of RAM more to the rest.
    assert "MemoryMax=540M" in report.findings[0].advice


@pytest.mark.parametrize(
    ("memory", "cause"),
    [
        ({"shmem": 600}, "shmem"),
        ({"slab": 600}, "slab"),
        ({"huge": 600}, "hugetlb"),
        ({"tables": 600}, "page-tables"),
        ({"hidden": 600}, "unaccounted"),
        ({"anon": 710}, "unaccounted"),
    ],
)
def test_memory_that_no_row_shows_is_a_cause(memory, cause):
    _, kill = verdict(SMALL, **memory)
    assert (kill.cause, kill.holder.kind, kill.holder.bytes) == (cause, cause, 600 * MIB)


def test_one_large_process_is_no_bystander():
    report, kill = verdict([(500, "java", 700), (501, "java", 20), *DAEMONS])
    assert (kill.cause, kill.holder.kind, kill.holder.pid) == ("process", "process", 500)
    assert "bystander" not in report.headline


def test_oom_score_adj_is_named_when_it_decided():
    report, kill = verdict([(500, "java", 30, 1000), (501, "java", 700, -500), *DAEMONS])
    assert kill.why_this_victim.startswith("oom_score_adj decided it: java (pid 501) was larger")
    assert (kill.holder.pid, "bystander" in report.headline) == (501, True)
    assert "oom_score_adj" not in verdict()[1].why_this_victim


@pytest.mark.parametrize("layout", ["5.4", "6.8"])
def test_a_fork_family_is_not_blamed_for_pages_it_shares(layout):
    tasks = [
        *((100 + n, "gunicorn", 200) for n in range(10)),
        *((200 + n, "rustc", 40) for n in range(15)),
        *DAEMONS,
    ]
    _, kill = verdict(tasks, anon=810, layout=layout)
    assert kill.tasks.by_name[0].name == "gunicorn"
    assert (kill.holder.name, kill.holder.bytes, kill.holder.certainty) == (
        "rustc",
        600 * MIB,
        "likely",
    )


def test_no_shortage():
    assert verdict(SMALL, order=3, free=300, blocks=[76800, 0, 0, 0])[1].cause == "fragmentation"
    assert verdict(order=2)[1].cause == "many-processes"
    assert verdict(SMALL, order=-1, free=300)[1].cause == "manual"
    assert verdict(order=-1)[1].cause == "many-processes"
    assert verdict(SMALL, constraint="CPUSET", free=800)[1].cause == "node-limit"
    assert verdict(constraint="MEMORY_POLICY")[1].cause == "many-processes"


@pytest.mark.parametrize(
    ("stat", "cause"),
    [
        ({"anon": 190, "file": 5, "shmem": 0}, "cgroup-limit"),
        ({"anon": 40, "file": 155, "shmem": 155}, "shmem"),
        ({"anon": 40, "file": 1, "kernel": 159}, "slab"),
        ({}, "cgroup-limit"),
    ],
)
def test_inside_a_limit(stat, cause):
    report, kill = verdict(
        [(500, "app", stat.get("anon", 190))],
        limited=docker("c"),
        state=logs.cgroup_block(docker("c"), 200, **stat),
    )
    assert (kill.scope, kill.limited_cgroup, kill.cause, kill.total_bytes) == (
        "cgroup",
        docker("c"),
        cause,
        200 * MIB,
    )
    assert "docker run --memory=400m" in report.findings[0].advice


def test_a_lone_line_says_what_is_missing_and_how_to_get_it():
    report = report_of_text(logs.killed(7, "uwsgi", 250))
    (kill,) = report.kills
    assert (kill.cause, kill.holder, kill.tasks, kill.trigger, kill.time) == (
        "unknown",
        None,
        None,
        None,
        None,
    )
    assert "does not show who held" in report.headline
    assert "journalctl -k" in missing(report)


def test_a_snipped_table_names_no_holder_that_it_cannot_prove():
    lines = [line if "cc1plus" not in line else "[...]" for line in logs.report()]
    (kill,) = report_of_text(logs.dmesg(lines)).kills
    assert (kill.tasks.complete, kill.holder, kill.cause) == (False, None, "unknown")


def test_a_burst_is_one_incident_and_later_kills_get_no_table():
    burst = logs.report() + [logs.killed(600 + n, "cc1plus", 45) for n in range(3)]
    report = report_of_text(logs.dmesg(burst) + logs.dmesg(logs.report(SMALL, shmem=600), 9000))
    assert [kill.incident for kill in report.kills] == [1, 1, 1, 1, 2]
    assert [kill.tasks is not None for kill in report.kills] == [True, False, False, False, True]
    assert ids(report) == ["oom-kill", "oom-kill"]


def test_a_victim_on_several_days_recurs():
    days = [
        logs.journal([logs.killed(n + 9, "mysqld", 900)], 1_790_000_000 + n * 86400)
        for n in range(3)
    ]
    report = report_of_text("".join(days))
    assert "3 different days" in finding(report, "recurring-victim").title
    assert (report.kills[0].time, report.kills[0].host) == ("2026-09-21T14:13:20.000Z", "host-1")
    assert "recurring-victim" not in ids(report_of_text(days[0]))


@pytest.mark.parametrize(("hours", "recurs"), [(0.2, False), (5.9, False), (6.1, True)])
def test_two_kills_around_one_midnight_are_not_two_days(hours, recurs):
    before_midnight = 20_718 * 86400 - 60
    text = "".join(
        logs.journal([logs.killed(n + 9, "mysqld", 900)], before_midnight + n * hours * 3600)
        for n in range(2)
    )
    assert ("recurring-victim" in ids(report_of_text(text))) == recurs


def test_user_space_killers_count_and_echoes_do_not():
    report = report_of_text(
        "Jun 11 20:17:19 host earlyoom[5]: sending SIGTERM when mem <= 10.00% and swap <="
        " 10.00%,\nJun 11 20:17:20 host earlyoom[5]: sending SIGTERM to process 41 uid 1000"
        ' "node": oom_score 900, oom_score_adj 0, VmRSS 2000 MiB, cmdline "node'
        ' --token=hunter2"\nJun 11 20:17:22 host earlyoom[5]: sending SIGKILL to process 41 uid'
        ' 1000 "node": oom_score 900, oom_score_adj 0, VmRSS 2000 MiB\nJun 11 21:00:00 host'
        " systemd-oomd[6]: Killed /app.slice/ide.scope due to memory pressure for /app.slice being"
        " 71.00% > 50.00% for > 20s with reclaim activity\nJun 11 21:00:00 host systemd[1]:"
        " ide.scope: systemd-oomd killed 4 process(es) in this unit.\nJun 11 22:00:00 host"
        f" node-problem-detector[8]: event: {logs.killed(9, 'app', 5)}\n"
    )
    assert [(k.killer, k.victim.pid, k.victim.cgroup) for k in report.kills] == [
        ("earlyoom", 41, None),
        ("systemd-oomd", None, "/app.slice/ide.scope"),
    ]
    assert "hunter2" not in repr(report)


def test_texts_without_a_kill():
    headline = report_of_text("make: *** [all] Error 2\nKilled process 12\n").headline
    assert "does not rule one out" in headline and "searched for OOM kills" in headline
    panic = report_of_text(
        logs.dmesg(
            [
                *logs.report()[:-2],
                "Kernel panic - not syncing: Out of memory: system-wide panic_on_oom is enabled",
            ]
        )
    )
    assert (panic.kills, "panicked" in panic.headline) == ([], True)
    assert "14 cc1plus processes" in panic.headline
    assert panic.cures[0].action == "fewer-workers"
    assert ids(report_of_text("Message: The node was low on resource: memory.")) == ["eviction"]


def test_the_boots_map_of_cpus_is_no_task_table():
    lines = [
        f"pcpu-alloc: [{node}] " + " ".join(f"{cpu:02}" for cpu in range(node, 32, 2))
        for node in (0, 1)
    ]
    assert report_of_text(logs.dmesg(lines, 0.02)).findings == []
