"""The recorder on a real kernel that is in trouble."""

import pytest

from tests.kernel import image
from tests.support.run import MIB, finding, missing

pytestmark = pytest.mark.slow


def test_polls_go_on_while_the_host_thrashes(boot):
    guest = boot("survival.thrashing")
    report = guest.report("thrashing.zip")
    assert guest.truth["stalled_seconds"] > 20
    assert report.source.duration_seconds > 45
    assert report.longest_gap_seconds <= 2
    assert "ballast" in finding(report, "thrashing").title


def test_a_spike_between_polls_and_self_protection(boot):
    guest = boot("survival.spike")
    report = guest.report("spike.zip")
    assert report.processes[0].peak_rss_bytes == pytest.approx(300 * MIB, rel=0.06)
    assert next(
        each.peak_bytes for each in report.cgroups if each.path == guest.truth["cgroup"]
    ) == pytest.approx(300 * MIB, rel=0.06)
    job, recorder, _, locked_kib, _ = guest.truth["scores"]
    assert (job, recorder, int(locked_kib) > 0) == ("300", "-1000", True)


def test_a_power_cut(boot, tmp_path):
    disk = tmp_path / "disk.img"
    image.run("mke2fs", "-q", "-t", "ext4", disk, "64M")
    guest = boot("survival.power_cut", disk=disk, cut_when="cut-now")
    image.recover(disk, "/cut.zip.partial", tmp_path / "spool")
    report = guest.report("spool")
    assert report.source.duration_seconds >= guest.truth["seconds"] - 5
    assert "down" in finding(report, "abrupt-end").title


def test_a_helper_that_cannot_be_killed(boot):
    guest = boot("survival.stuck_helper", cgroups="v1")
    report = guest.report("stuck.zip")
    assert (guest.truth["scanners"], guest.truth["status"]) == ([guest.truth["helper"]], 0)
    assert "stuck in the kernel" in missing(report)
    assert report.timeline.buckets["shmem"][-1] >= 140 * MIB


def test_the_analysis_is_left_out_where_it_would_get_the_container_killed(boot):
    guest = boot("survival.analysis_in_a_group")
    assert guest.truth == {"tight": [0, False], "roomy": [0, True]}
    assert guest.report("tight.zip").command.exit_status == 0
