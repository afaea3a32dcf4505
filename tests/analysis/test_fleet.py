"""`report` and `export` on many bundles."""

import csv
import json
import re
import zipfile
from pathlib import Path

import duckdb
import pytest

from hostforensics import api
from hostforensics.records.gpu import Gpu, GpuPoll, GpuProcess
from hostforensics.records.measured_tests import TestRun as Ran
from hostforensics.records.session import KernelLine
from hostforensics.render.github import annotations
from tests.support import logs
from tests.support.hosts import STARTED, Story, cgroup
from tests.support.run import GIB, MIB, REPOSITORY, assert_refused, cli


def record(path, label, start=0, kills=(), victim="unit-tests", hidden=0):
    """Every host has the same boot id, as clones of one snapshot do."""
    story = Story(label=label, boot_id="same", monotonic_seconds=1000 + start)
    story.host.started_unix_seconds = STARTED + start
    for moment in kills:
        lines = logs.report([(moment, victim, 200), (40, "hog", 3000), *logs.DAEMONS])
        story.add(
            *(KernelLine(moment - start, line, uptime_seconds=1000 + moment) for line in lines)
        )
    for n in range(5):
        story.poll(
            [(40, "hog", 3000 * MIB)],
            [cgroup("/ci", (n + 1) * 100 * MIB, limit=GIB)],
            hidden=hidden,
        )
        story.add(
            GpuPoll(
                n,
                "nvml",
                [
                    Gpu(
                        "GPU-1",
                        0,
                        total_bytes=16 * GIB,
                        used_bytes=n * GIB,
                        processes=[GpuProcess(40, True, bytes=n * GIB)],
                    )
                ],
            )
        )
    story.add(
        Ran(
            1,
            0,
            "test_big",
            "pytest",
            "passed",
            1,
            start_bytes=MIB,
            peak_bytes=(101 + start) * MIB,
            end_bytes=MIB,
        )
    )
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return story.bundle(path)


@pytest.fixture
def fleet():
    record("fleet/a/1.zip", "runner-a", kills=[3])
    record("fleet/a/overlap.zip", "runner-a", start=1, kills=[3])
    record("fleet/a/2.zip", "runner-a", start=500, kills=[502])
    record("fleet/b.zip", "runner-b", kills=[3])
    record("fleet/c.zip", "runner-c", hidden=2 * GIB)
    Path("fleet/bad.zip").write_bytes(Path("fleet/b.zip").read_bytes()[:200])


def test_the_overview(fleet):
    done = cli("report", "fleet", "--format", "json")
    found = json.loads(done.stdout)
    assert done.returncode == 0
    assert [
        (each["label"], each["recording_count"], each["kill_count"]) for each in found["hosts"]
    ] == [("runner-a", 3, 2), ("runner-b", 1, 1), ("runner-c", 1, 0)]
    assert {
        (each["role"], each["name"], each["count"], *each["hosts"]) for each in found["recurring"]
    } == {
        ("victim", "unit-tests", 3, "runner-a", "runner-b"),
        ("holder", "hog", 3, "runner-a", "runner-b"),
    }
    report = api.report(*Path("fleet").rglob("*.zip"))
    assert report.headline == found["headline"]
    for form in ("text", "md", "html"):
        assert all(word in api.render(report, form) for word in ("bad.zip", "runner-c", "hog"))


def test_among_equals_the_host_with_the_least_room_is_the_worst():
    for label, anon in (("a-roomy", 1000), ("b-tight", 5000), ("b-tight", 2000), ("c-half", 3000)):
        story = Story(label=label)
        story.poll(anon=anon * MIB)
        story.bundle(f"{label}-{anon}.zip")
    report = api.report(*sorted(Path().glob("*.zip")))
    assert [(each.worst_recording, each.advice) for each in report.hosts] == [
        ("b-tight-5000.zip", None),
        ("c-half-3000.zip", None),
        ("a-roomy-1000.zip", None),
    ]
    assert report.headline.endswith("The fullest is b-tight, with 3.0 GiB available at the least.")


def test_the_victims_of_one_incident_do_not_recur():
    record("burst.zip", "runner-a", kills=[2, 3])
    record("quiet.zip", "runner-b")
    report = api.report("burst.zip", "quiet.zip")
    assert [kill.incident for kill in report.kills] == [1, 1]
    assert (report.recurring, report.findings) == ([], [])


def test_a_terminal_shows_each_file_name_whole():
    names = ["a-killed-build-of-the-night.zip", "a-build-that-went-well.zip"]
    record(names[0], "runner-a", kills=[3])
    record(names[1], "runner-b")
    _, _, hosts = api.render(api.report(*names)).partition("\nHosts\n")
    assert [name for name in names if name in hosts] == names


def test_nothing_readable():
    Path("a.zip").write_bytes(b"PK\3\4")
    Path("b.zip").touch()
    assert_refused(cli("export", "a.zip", "b.zip", "-o", "out"), "a.zip")
    assert not Path("out").exists()
    with pytest.raises(api.HostforensicsError, match=r"a\.zip.*b\.zip"):
        api.report("a.zip", "b.zip")


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_the_documented_queries(fleet, form):
    (skipped,) = api.export("fleet", folder="tables", format=form)
    assert "bad.zip" in str(skipped)
    queries = re.findall(r"```sql\n(.*?)```", (REPOSITORY / "docs/fleet.md").read_text(), re.DOTALL)
    assert [duckdb.sql(each.replace(".parquet", f".{form}")).fetchall() for each in queries] == [
        [("hog", 3, 2)],
        [("runner-c", 2048)],
        [("runner-a", "/ci", 49), ("runner-b", "/ci", 49), ("runner-c", "/ci", 49)],
        [("hog", 4096)],
        [("test_big", 100, 600)],
    ]


def test_the_documented_columns(fleet):
    page = (REPOSITORY / "docs/fleet.md").read_text()
    for name, table in api.tables(api.load("fleet/b.zip")).items():
        row = re.search(rf"^\| `{name}` \|.*", page, re.MULTILINE)[0]
        assert set(re.findall(r"`(\w+)`", row)) - {name} <= set(table), name
        assert len(table) > 0


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1"])
def test_a_name_is_no_formula(name):
    api.export(record("a.zip", name), folder="tables")
    with open("tables/polls.csv", newline="") as file:
        assert {row["host"] for row in csv.DictReader(file)} == {"'" + name}


def test_a_name_is_no_workflow_command():
    (line,) = annotations(api.report(record("a.zip", "a", kills=[3], victim="%0A::x::\r##[y]")))
    assert line.startswith("::") and line.count("\n") == 1
    assert "%250A::x::\\r# #[y]" in line


@pytest.mark.parametrize("options", [{}, {"private": True}])
def test_workers_give_the_overview_of_one_process(fleet, options, monkeypatch):
    """The logs' hosts are numbered across all inputs, which no worker sees."""
    monkeypatch.setenv("HOSTFORENSICS_SALT", "the same pseudonyms in both reports")
    for name in ("first", "second"):
        with zipfile.ZipFile(f"fleet/{name}.zip", "w") as logs_of_host:
            logs_of_host.writestr("a.log", logs.journal(logs.report(), host=name))
    inputs = sorted(Path("fleet").rglob("*.zip"))
    alone, shared = (api.report(*inputs, workers=count, **options) for count in (1, 3))
    assert sum(each.recording_count for each in shared.hosts) == 7
    assert shared == alone
