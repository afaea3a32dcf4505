"""Advice names the setting of the platform that the input shows, and no other."""

import pytest

from tests.support import logs
from tests.support.incidents import (
    OURS,
    UNIT,
    logged,
)
from tests.support.logs import DAEMONS
from tests.support.run import report_of_text


@pytest.mark.parametrize(
    ("path", "setting"),
    [
        ("/kubepods.slice", "kubeReserved"),
        (
            "/kubepods/burstable/pod11111111-2222-3333-4444-555555555555",
            "resources.limits.memory: 400Mi",
        ),
        ("/lxc.payload.web/system.slice/api.service", "MemoryMax=400M"),
        (f"/lxc.payload.web{OURS}", "docker run --memory=400m"),
        ("/lxc.payload.web", "lxc.cgroup2.memory.max = 400M"),
        ("/lxc/104", "pct set 104 --memory 400"),
        (f"/lxc/104/ns{OURS}", "docker run --memory=400m"),
        ("/lxc/web", "lxc.cgroup.memory.limit_in_bytes = 400M"),
        ("/nomad.slice/share.slice/1b2c.worker.scope", "`memory = 400`, or memory_max"),
        (f"/actions_job/{'c' * 64}", "400M in the container's settings"),
        (f"/machine.slice/libpod-{'c' * 64}.scope/container", "podman run --memory=400m"),
        ("/slurm/uid_1/job_7/step_0", "sbatch --mem=400M"),
        (UNIT, "MemoryMax=400M"),
        ("/batch", "400M in its memory.max"),
    ],
)
def test_advice_names_the_innermost_owners_setting(path, setting):
    report = logged([(500, "app", 195)], limited=path, state=logs.cgroup_block(path, 200, anon=195))
    assert setting in report.findings[0].advice


def test_advice_names_no_tool_that_nothing_shows():
    text = logs.dmesg(logs.report()).replace("/ci.slice", "/")
    assert "MemoryMax" not in report_of_text(text).findings[0].advice


def test_advice_names_the_size_of_huge_page():
    lines = logs.report([(500, "make", 100), *DAEMONS], huge=2048)
    text = logs.dmesg(lines).replace("total=1024 hugepages_free=1024", "total=2 hugepages_free=2")
    advice = report_of_text(text.replace("size=2048kB", "size=1048576kB")).findings[0].advice
    assert ("hugepages-1048576kB/nr_hugepages" in advice, "vm.nr_hugepages" in advice) == (
        True,
        False,
    )
