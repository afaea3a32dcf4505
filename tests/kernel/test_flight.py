"""The flight recorder and the action, on a real kernel."""

from pathlib import Path

import pytest

from hostforensics.render import github
from tests.kernel import image
from tests.support.action import Use
from tests.support.run import MIB, ids, missing

pytestmark = pytest.mark.slow


@pytest.mark.long
def test_the_unit_seals_a_kill_and_then_the_boot_that_was_cut_off(boot, tmp_path):
    disk = tmp_path / "disk.img"
    image.run("mke2fs", "-q", "-t", "ext4", disk, "256M")
    first = boot("flight.first_boot", cgroups="systemd", disk=disk, cut_when="cut-now")
    incident, truth = first.report("incident.zip"), first.truth
    (kill,) = incident.kills
    assert (kill.victim.pid, kill.cause, kill.certainty, kill.host) == (
        truth["recorded"],
        "cgroup-limit",
        "measured",
        "guest",
    )
    assert kill.seconds >= 4 and incident.source.duration_seconds >= kill.seconds + 8
    # The unit's hardening hides nothing.
    assert [each.what for each in incident.not_measured if "GPU" not in each.what] == [], missing(
        incident
    )
    assert (incident.memory.shmem_holders[0].pid, incident.memory.shmem_holders[0].bytes) == (
        truth["holder"],
        80 * MIB,
    )

    second = boot("flight.second_boot", cgroups="systemd", disk=disk)
    last_boot = second.report("last-boot.zip")
    assert [each.victim.pid for each in last_boot.kills] == [truth["recorded"], truth["frozen"]]
    assert last_boot.kills[1].limited_cgroup == "/frozen"
    assert last_boot.source.boot_id == truth["boot_id"]
    assert "abrupt-end" in ids(last_boot)
    assert second.truth["result"] == "success"
    assert [name[31:] for name in second.truth["files"] if name.endswith(".zip")] == [
        "oom-kill.zip",
        "abrupt-end.zip",
    ]


@pytest.mark.long
def test_a_storm_makes_one_bundle_and_the_folder_stays_bounded(boot):
    guest = boot("flight.storm_and_rotations")
    (bundle,) = guest.work.glob("*.zip")
    assert len(guest.truth["victims"]) == 8
    assert [each.victim.pid for each in guest.report(bundle).kills] == guest.truth["victims"]
    assert (
        guest.truth["status"],
        guest.truth["largest"] <= MIB,
        guest.truth["segments"] <= 14,
    ) == (0, True, True)


def test_a_killed_job_under_the_action(boot, tmp_path, capfd):
    """The action runs in the guest. Its report needs pandas, and is made outside."""
    job = "python3 -c \"open('/proc/self/comm', 'w').write('linker'); import time; time.sleep(3); b'x' * (400 << 20)\""
    use = Use(
        tmp_path / "runner", action_path="/mnt", run=job, upload="never", python="/exchange/python"
    )
    # Less -I: the guest needs its PYTHONPATH.
    (tmp_path / "python").write_text('#!/bin/sh\nshift; exec python3 "$@"\n')
    (tmp_path / "python").chmod(0o755)
    (tmp_path / "steps.sh").write_text(use.command().replace(str(tmp_path), "/exchange"))
    assert boot("flight.action", runtimes=True).truth["status"] == 137
    github.main(use.outputs["bundle"].replace("/exchange", str(tmp_path)), "summary", "report.json")
    headline = Path("summary").read_text().splitlines()[0]
    assert "linker" in headline and "300 MiB limit" in headline and "runner.service" in headline
    assert "::error title=OOM kill::linker" in capfd.readouterr().out
    assert "hostforensics: an OOM kill" in (tmp_path / "output.log").read_text()
