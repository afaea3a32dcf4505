"""The morning after: one disk is booted again and again, with nothing of ours running between."""

import zipfile

import pytest

from hostforensics.records.report.source import unix_seconds
from tests.kernel import image
from tests.kernel.conftest import Boot
from tests.support.run import MIB, finding, ids, need, said

pytestmark = pytest.mark.slow


@pytest.fixture
def again(tmp_path):
    need("mke2fs")
    image.run("mke2fs", "-q", "-t", "ext4", tmp_path / "disk", "200M")

    def boot(scenario, kernel="6.1"):
        work = tmp_path / f"boot-{len(list(tmp_path.glob('boot-*')))}"
        work.mkdir()
        return Boot(
            work, f"history.{scenario}", kernel=kernel, cgroups="v2" if "syslog" in scenario else "history", disk=tmp_path / "disk",
            cut_when="cut" if "cut" in scenario else None, pstore=tmp_path / "pstore",
        )  # fmt: skip

    return boot


def test_a_leak_and_a_power_cut_then_a_reboot_then_a_cut_with_room(again):
    planted = again("leak_and_cut").truth
    morning = again("collect_and_reboot")
    report = morning.report("after.zip")
    assert said(report) == ("host", "measured", "earlier-oom-kill")
    ((victim, total),) = ((each.victim, each.total_bytes) for each in report.kills)
    assert (victim.name, victim.pid) == ("billing-api", planted["pid"])
    assert total == pytest.approx(planted["total"], rel=0.02)
    assert (report.cures[0].action, report.cures[0].target) == ("fix-leak", "billing-api")
    assert "3.2 MiB/min" in report.cures[0].advice
    assert report.previous_boot.ending == "abrupt"
    assert unix_seconds(report.previous_boot.last_logged) == pytest.approx(planted["ended"], abs=60)
    climb = report.samples.timeline.buckets["anon"]
    assert len(climb) == planted["samples"]
    assert climb[-1] - climb[0] == pytest.approx((planted["steps"] - 1) * 32 * MIB, rel=0.05)
    assert [mark.kind for mark in report.samples.timeline.marks] == ["kill", "stop"]
    with zipfile.ZipFile(morning.work / "after.zip") as bundle:
        assert not any(b"guesthost" in bundle.read(name) for name in bundle.namelist())

    # sysstat still has that climb, two and three boots later.
    report = again("collect_and_cut").report("after.zip")
    assert (said(report), report.kills) == (("nothing", "measured", None), [])
    assert (report.previous_boot.ending, ids(report)) == ("orderly", ["previous-boot-orderly"])
    report = again("collect_and_reboot").report("after.zip")
    assert (said(report), report.kills) == (("unknown", None, "previous-boot-abrupt"), [])
    assert ids(report, "warning", "critical") == []
    assert "--keep 24h" in finding(report, "previous-boot-abrupt").advice


@pytest.mark.long
def test_a_leak_to_its_units_limit(again):
    planted = again("leak_to_a_limit_and_cut", "6.12").truth
    report = again("collect_and_reboot", "6.12").report("after.zip")
    assert said(report) == ("cgroup", "measured", "earlier-oom-kill")
    (kill,) = report.kills
    assert (kill.victim.pid, kill.total_bytes) == (planted["pid"], 500 * MIB)
    assert kill.limited_cgroup == "/system.slice/billing.service"
    assert report.cures[0].action == "fix-leak"


@pytest.mark.long
def test_a_kill_in_a_syslog_daemons_files(again):
    planted = again("kill_under_syslog_and_cut").truth
    report = again("collect_under_syslog").report("after.zip")
    assert said(report) == ("host", "measured", "earlier-oom-kill")
    assert [(each.victim.pid, each.tasks.complete) for each in report.kills] == [
        (planted["pid"], True)
    ]
    assert (report.previous_boot.ending, report.previous_boot.sources) == ("abrupt", ["log-files"])


@pytest.mark.long
def test_a_cut_at_the_top_of_a_climb_with_no_kill_in_the_log(again):
    again("cut_near_the_top")
    report = again("collect_and_reboot").report("after.zip")
    assert (said(report), report.kills) == (("host", "likely", "previous-boot-abrupt"), [])


@pytest.mark.long
@pytest.mark.parametrize(
    ("scenario", "kernel", "ending", "verdict"),
    [
        ("panic_for_memory", "6.12", "oom-panic", ("host", "measured", "oom-without-victim")),
        ("panic_by_sysrq", "6.1", "panic", ("unknown", None, "previous-boot-panic")),
    ],
)
def test_a_panic_that_only_pstore_has(again, scenario, kernel, ending, verdict):
    again(scenario, kernel)
    report = again("collect_and_reboot", kernel).report("after.zip")
    assert (report.previous_boot.ending, said(report)) == (ending, verdict)
    assert report.previous_boot.sources == ["journal", "pstore"]
