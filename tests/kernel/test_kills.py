"""Real OOM kills. Who died comes from `waitpid`, and who held the memory from what was planted."""

import pytest

from tests.support.hosts import docker
from tests.support.run import MIB, cli, ids, missing

pytestmark = pytest.mark.slow


def assert_blames_the_neighbour(report, truth, certainty):
    # The kernel may take a compiler too, before the first victim's memory is free.
    (kill,) = [each for each in report.kills if each.victim.cgroup != truth["theirs"]]
    assert (kill.victim.pid, kill.victim.cgroup, kill.certainty) == (
        truth["victim"],
        truth["ours"],
        certainty,
    )
    assert (kill.scope, kill.cause, kill.holder.name, kill.holder.cgroup) == (
        "global",
        "many-processes",
        "cc1plus",
        truth["theirs"],
    )
    # The last compiler was still growing.
    assert kill.holder.bytes == pytest.approx((truth["compilers"] - 0.5) * 45 * MIB, rel=0.15)
    assert (truth["status"], report.command.killed_by, "bystander" in report.headline) == (
        137,
        "oom",
        True,
    )


def test_a_noisy_neighbour(boot):
    guest = boot("kills.neighbour", kernel="6.12")
    report = guest.report("neighbour.zip")
    assert_blames_the_neighbour(report, guest.truth, "measured")
    assert report.kills[0].tasks.by_cgroup[0].cgroup == guest.truth["theirs"]
    alone = guest.report("neighbour.log").kills[0]
    assert (alone.holder.name, alone.holder.cgroup) == ("cc1plus", None)
    logged, recorded = (
        [(each.name, each.count, each.rss_bytes) for each in kill.tasks.by_name]
        for kill in (alone, report.kills[0])
    )
    assert logged == recorded
    # Only the recording shows which pages our own helpers share, so the estimates differ.
    assert alone.holder.bytes == pytest.approx(report.kills[0].holder.bytes, rel=0.1)
    assert len(guest.report("neighbour.zip", "neighbour.log").kills) == len(report.kills)


def test_without_root(boot):
    guest = boot("kills.without_root")
    report = guest.report("without-root.zip")
    assert_blames_the_neighbour(report, guest.truth, "likely")
    assert "sudo dmesg" in missing(report)
    assert_blames_the_neighbour(
        guest.report("without-root.zip", "without-root.log"), guest.truth, "measured"
    )


@pytest.mark.parametrize("cgroups", ["v1", "v2"])
def test_a_limit_and_what_only_looks_like_one(boot, cgroups):
    guest = boot("kills.limits", cgroups=cgroups)
    report, truth = guest.report("limit.zip"), guest.truth["limit"]
    (kill,) = report.kills
    assert (kill.victim.pid, kill.limited_cgroup, kill.cause, kill.total_bytes) == (
        truth["victim"],
        truth["cgroup"],
        "cgroup-limit",
        150 * MIB,
    )
    assert (
        report.command.exit_status,
        truth["status"],
        report.command.killed_by,
        report.source.cgroup_version,
    ) == (101, 101, "oom", cgroups)
    limited = next(each for each in report.cgroups if each.path == truth["cgroup"])
    assert (limited.limit_bytes, limited.oom_kills, limited.peak_bytes) == (
        150 * MIB,
        1,
        pytest.approx(150 * MIB, rel=0.02),
    )
    for name, killed_by, finding in (
        ("kill-9", "signal", "job-killed"),
        ("time-out", "none", "job-timed-out"),
    ):
        report = guest.report(f"{name}.zip")
        assert (report.command.killed_by, ids(report, "critical", "warning")) == (
            killed_by,
            [finding],
        )
        assert [kill.earlier for kill in report.kills] == [True]


def test_a_group_kill_and_a_job_that_a_daemon_runs(boot):
    guest = boot("kills.group_and_daemon")
    kills = guest.report("group.zip").kills
    assert sorted(kill.victim.pid for kill in kills) == sorted(guest.truth["members"])
    assert {(kill.incident, kill.victim.cgroup) for kill in kills} == {(1, guest.truth["cgroup"])}
    assert guest.report("daemon.zip").command.peak_bytes == pytest.approx(300 * MIB, rel=0.08)
    client = guest.report("client.zip")
    assert (client.command.peak_bytes, "--job-cgroup" in missing(client)) == (None, True)


def test_a_full_tmpfs(boot):
    guest = boot("kills.tmpfs", kernel="6.12")
    kills = guest.report("tmpfs.zip").kills
    assert [kill.victim.pid for kill in kills] == guest.truth["dead"]
    assert (kills[0].cause, kills[0].holder.name, kills[0].holder.bytes) == (
        "shmem",
        "/scratch",
        pytest.approx(600 * MIB, rel=0.01),
    )


def test_a_fork_family(boot):
    guest = boot("kills.fork_family")
    for name, cgroup in (("fork-family.zip", docker("f")), ("fork-family.log", None)):
        kill = guest.report(name).kills[0]
        assert (kill.victim.name, kill.tasks.by_name[0].name) == ("gunicorn", "gunicorn")
        assert (kill.holder.name, kill.holder.cgroup) == ("rustc", cgroup)


def test_a_storm_is_one_incident_and_the_recorder_survives_it(boot):
    guest = boot("kills.storm")
    report = guest.report("storm.zip")
    assert len(guest.truth["dead"]) >= 30
    assert sorted(kill.victim.pid for kill in report.kills) == sorted(guest.truth["dead"])
    assert ({kill.incident for kill in report.kills}, report.kills[0].holder.name) == (
        {1},
        "ballast",
    )
    assert report.kills[0].why_this_victim.startswith("oom_score_adj decided it")
    assert (guest.truth["status"], "abrupt-end" in ids(report)) == (0, False)


def test_earlyoom_through_the_journal(boot):
    guest = boot("kills.user_space")
    for name in ("earlyoom.zip", *(path.name for path in guest.work.glob("journal-*.log"))):
        assert [(kill.killer, kill.victim.pid) for kill in guest.report(name).kills] == [
            ("earlyoom", guest.truth["victim"])
        ], name
    holder = guest.report("earlyoom.zip").kills[0].holder
    assert (holder.name, holder.cgroup) == ("leaker", "/app")


def test_both_endings_of_the_ticket(boot):
    guest = boot("kills.ticket")
    assert guest.truth == [137, 137]
    bystander, culprit = (
        cli("compare", guest.work / "baseline.zip", guest.work / name, "--format", "json")
        for name in ("bystander.zip", "culprit.zip")
    )
    assert (bystander.returncode, culprit.returncode) == (2, 1)
    assert "index::rebuild was within its baseline" in bystander.stdout
    assert "a neighbour took the memory" in bystander.stdout
    assert "index::rebuild itself grew" in culprit.stdout
    assert "The test index::rebuild was running" in guest.report("culprit.zip").headline
