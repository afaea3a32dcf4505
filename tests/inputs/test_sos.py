"""sos keeps only the end of a large log, in another folder, and leaves a link in its place."""

import shutil
from pathlib import Path

import pytest

from tests.support import logs
from tests.support.run import SAMPLES, missing, report_of


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("var/log/messages", "sos_strings/logs/var.log.messages.tailed"),
        (
            "sos_commands/logs/journalctl_--no-pager",
            "sos_strings/logs/journalctl_--no-pager.tailed",
        ),
    ],
)
def test_a_log_that_sos_cut(link, target, packed):
    top = Path("sosreport-a").absolute()
    for name in (link, target, "proc/meminfo"):
        (top / name).parent.mkdir(parents=True)
    shutil.copy(SAMPLES / "hidden.meminfo", top / "proc/meminfo")
    (top / target).write_text(logs.journal(logs.report()))
    (top / link).symlink_to(f"../../{target}")
    report = report_of(shutil.make_archive("sos", "xztar", ".", top.name) if packed else top)
    assert [kill.victim.name for kill in report.kills] == ["unit-tests"]
    assert "sos kept only its end" in missing(report)
