"""Real runtimes die at pids.max, vm.max_map_count, strict overcommit and a cgroup's limit."""

import pytest

from tests.support import growers
from tests.support.run import MIB, finding

pytestmark = [pytest.mark.slow, pytest.mark.long]
RUNTIMES = ("jvm", "node", "go", "python", "gcc")


@pytest.fixture
def boot_with_growers(boot, tmp_path):
    growers.build(tmp_path / "growers")
    return lambda scenario, **options: boot(scenario, runtimes=True, seconds=900, **options)


def verdicts(guest, limit, names, ending="zip"):
    return {name: guest.report(f"{limit}-{name}.{ending}").verdict.ran_out for name in names}


def test_limits_on_tasks_and_on_mappings(boot_with_growers):
    guest, threaded = boot_with_growers("refusals.tasks_and_mappings"), RUNTIMES[:4]
    assert verdicts(guest, "tasks", threaded) == dict.fromkeys(threaded, "tasks")
    assert verdicts(guest, "tasks", threaded, "log") == dict.fromkeys(threaded, "tasks")
    assert "--pids-limit=80" in finding(guest.report("tasks-go.zip"), "task-limit").advice
    assert guest.report("tasks-silent.zip").verdict.ran_out == "tasks"
    assert guest.report("tasks-earlier.zip").verdict.finding == "job-failed"
    mappers = ["python", "jvm"]
    assert verdicts(guest, "mappings", mappers) == dict.fromkeys(mappers, "mappings")
    # The same words come of `ulimit -v`, and for a thread of `ulimit -u`.
    assert verdicts(guest, "mappings", ["python"], "log") == {"python": "unknown"}
    assert guest.report("mappings-jvm.log").verdict.certainty != "measured"


def test_strict_overcommit(boot_with_growers):
    guest = boot_with_growers("refusals.commit", kernel="6.12")
    assert verdicts(guest, "commit", RUNTIMES) == dict.fromkeys(RUNTIMES, "commit")
    assert verdicts(guest, "commit", ["silent"]) == {"silent": "commit"}
    for name in RUNTIMES:
        pasted = guest.report(f"commit-{name}.log")
        assert (pasted.verdict.ran_out, bool(pasted.failures)) == ("unknown", True), name
        assert "overcommit" in pasted.headline


def test_a_cgroups_limit(boot_with_growers):
    guest = boot_with_growers("refusals.cgroup")
    assert verdicts(guest, "cgroup", RUNTIMES) == dict.fromkeys(RUNTIMES, "cgroup")
    # The output shows only SIGKILL, which proves no limit.
    assert verdicts(guest, "cgroup", RUNTIMES, "log") == dict.fromkeys(RUNTIMES, "unknown")
    assert "SIGKILL" in guest.report("cgroup-gcc.log").headline
    report = guest.report("cgroup-jvm.zip")
    assert "larger heap (-Xmx) will not help" in finding(report, "oom-kill").advice
    assert 64 * MIB in [each.limit_bytes for each in report.cgroups]
