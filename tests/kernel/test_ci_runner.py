"""A CI runner under real systemd, on a kernel that runs out of memory."""

import pytest

from tests.kernel import image
from tests.support.run import finding, ids

pytestmark = pytest.mark.slow


@pytest.fixture
def boot_runner(boot, tmp_path):
    image.run("mke2fs", "-q", "-t", "ext4", disk := tmp_path / "disk.img", "64M")
    return lambda name, **options: boot(
        f"ci_runner.{name}", cgroups="systemd", disk=disk, **options
    )


def holder(report):
    return next(each.name for each in report.failures if each.reporter == "hostforensics")


def was_warned(guest, name):
    return " left" in (guest.work / f"{name}.txt").read_text()


def test_a_shortage_stops_the_runner_and_the_steps_output_names_the_holder(boot_runner):
    guest = boot_runner("shortage", seconds=600)
    report = guest.report("step.txt")
    assert (guest.truth["result"], report.verdict.ran_out) == ("oom-kill", "host")
    assert "holder was likely linker" in report.headline
    for name in ("step.txt", "journal.txt"):
        assert "OOMPolicy=continue" in finding(guest.report(name), "runner-oom-policy").advice


@pytest.mark.long
def test_the_holder_is_next_door(boot_runner):
    guest = boot_runner("shortage_next_door", seconds=600)
    assert (guest.truth["result"], holder(guest.report("step.txt"))) == ("oom-kill", "indexer")
    assert "runner-oom-policy" in ids(guest.report("step.zip"))


@pytest.mark.long
def test_the_output_until_3_s_before_a_power_cut_names_the_holder(boot_runner):
    guest = boot_runner("power_cut", cut_when="cut-now", seconds=600)
    report = guest.report("sent.txt")
    assert guest.truth["stalled_seconds"] > 3 and guest.truth["kills"] == 0
    assert (report.verdict.ran_out, report.verdict.certainty, holder(report)) == (
        "host",
        "likely",
        "webpack",
    )


@pytest.mark.long
def test_stop_below_acts_before_the_kernel_20_times_in_20(boot_runner):
    """Emulation is too slow for 500 MiB a second of real time, so the guest has its own clock."""
    guest = boot_runner("stop_below", own_clock=True, seconds=2400)
    truth = guest.truth
    assert (truth["kills"], truth["runner_lives"], len(truth["trials"])) == (0, True, 20)
    for number, trial in enumerate(truth["trials"]):
        report = guest.report(f"trial-{number}.zip")
        assert trial["mib_a_second"] >= 500 and trial["status"] in (137, 143)
        assert (report.command.killed_by, report.verdict.ran_out) == ("stop-below", "host")
        assert "linker in unit" in report.headline and "abrupt-end" not in ids(report)
        assert holder(guest.report(f"trial-{number}.txt")) == "linker"
    assert (truth["healthy"], was_warned(guest, "healthy")) == (0, False)
    assert min(guest.report("healthy.zip").timeline.buckets["free"]) < 100 << 20


@pytest.mark.long
def test_stop_below_counts_swap_until_it_thrashes(boot_runner):
    guest = boot_runner("swap", seconds=900)
    assert (guest.truth["idle"], guest.truth["kills"], was_warned(guest, "idle")) == (0, 0, False)
    headline = guest.report("thrashing.zip").headline
    assert "swap was thrashing" in headline and "solver" in headline
    assert guest.report("forbidden.zip").command.killed_by == "stop-below"


@pytest.mark.long
def test_a_limit_on_the_unit_and_the_advised_policy(boot_runner):
    guest = boot_runner("cgroup_limit", seconds=600)
    assert guest.truth == {"healthy": 0, "status": 137, "state": "active"}
    report = guest.report("limited.txt")
    assert (report.verdict.ran_out, holder(report), was_warned(guest, "healthy")) == (
        "cgroup",
        "linker",
        False,
    )
    assert "MemoryMax=" in report.findings[0].advice and "runner-oom-policy" not in ids(report)


@pytest.mark.long
def test_a_services_job_ignores_sigpipe_as_its_unit_says(boot_runner):
    guest = boot_runner("signals_of_a_service", seconds=600)
    bare, wrapped = (
        [(guest.work / f"{name}-{setting}.txt").read_text() for setting in ("yes", "no")]
        for name in ("bare", "wrapped")
    )
    assert wrapped == bare and bare[0] != bare[1]
