"""Files of each released format version open whole. Never edit or remake them: add a folder."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

from hostforensics import api
from hostforensics.bundle import archive, manifest, reading, spool_format, state_file
from hostforensics.bundle.segments import Folder
from hostforensics.compare import runs, verdicts
from hostforensics.compare.tolerance import Tolerance
from hostforensics.parsers import run_identity
from hostforensics.recorder.flight import cutting
from hostforensics.records.base import FORMAT_VERSION
from hostforensics.records.watched_job import JobPeak
from tests.support import jobs
from tests.support.run import MIB, ids

V1 = Path(__file__).parent / "v1"


def shape(node, path=""):
    """Return the path of every key in a JSON value."""
    if isinstance(node, list):
        return {each for item in node for each in shape(item, path)}
    return (
        {each for key, item in node.items() for each in shape(item, f"{path}.{key}")}
        if isinstance(node, dict) and node
        else {path}
    )


def test_the_current_version_has_fixtures():
    assert (V1.parent / f"v{FORMAT_VERSION}/bundle.zip").exists()


@pytest.mark.parametrize("route", ["bundle", "spool", "sealed spool", "segment"])
def test_recordings(route):
    path = V1 / ("bundle.zip" if route == "bundle" else "spool.partial")
    if route == "sealed spool":
        with open(path, "rb") as spool:
            archive.seal(spool, path := "sealed.zip")
    if route == "segment":
        Path("flight/.segments").mkdir(parents=True)
        shutil.copy(path, "flight/.segments/000001-000000000000.spool")
        path = cutting.seal_run(Folder("flight"), 1, "flight")
    report = api.report(path)
    (kill,) = report.kills
    assert (report.poll_count, report.source.label, report.command.exit_status) == (
        6,
        "fixture",
        137,
    )
    assert (kill.victim.name, kill.holder.name, kill.holder.bytes) == (
        "unit-tests",
        "hog",
        3072 * MIB,
    )
    assert {each.name: each.bytes for each in report.memory.unaccounted_holders} == {
        "sockets": 300 * MIB,
        "zram": 30 * MIB,
    }
    assert {each.kind: each.bytes for each in report.memory.shmem_holders} == {
        "tmpfs": 100 * MIB,
        "memfd": 60 * MIB,
        "sysv": 40 * MIB,
    }
    assert (report.gpus[0].peak_used_bytes, report.vgpu[0].devices[0].used_bytes) == (
        2048 * MIB,
        1024 * MIB,
    )
    assert (report.tests[0].growth_bytes, report.quiet.precheck_passed) == (100 * MIB, True)


def test_no_field_of_a_record_is_dropped():
    with open(V1 / "spool.partial", "rb") as spool:
        lines = [
            line
            for kinds in manifest.OBSERVATIONS.values()
            for line in spool_format.lines(spool, kinds)
        ]
    assert len({json.loads(line)["type"] for line in lines}) == 20
    for line in lines:
        assert json.loads(msgspec.json.encode(reading.decode(line, ""))) == json.loads(line)


def test_the_json_report_keeps_its_keys_and_serves_as_a_baseline():
    now = json.loads(api.render(api.report(V1 / "bundle.zip"), "json"))
    assert shape(json.loads((V1 / "report.json").read_text())) <= shape(now)
    found = verdicts.compare(
        [runs.load(str(V1 / "report.json"))],
        runs.load(str(V1 / "bundle.zip")),
        Tolerance(0.2, MIB),
    )
    assert [(each.name, each.verdict) for each in found.tests] == [("test_big", "same")]


def test_the_files_of_the_gate():
    boot = "11111111-2222-3333-4444-555555555555"
    assert run_identity.entries((V1 / "job.pids").read_text()) == (
        [((41, 900, boot), ((40, 890, boot), 4026531836)), ((42, 901, boot), None)],
        [],
    )
    assert state_file.read(str(V1 / "state.json")).precheck.reaped[0].name == "server"


def test_the_records_that_a_later_release_added():
    job, node = api.report(V1 / "sized-job.zip"), api.report(V1 / "node.zip")
    subjects = {each.subject for each in job.sizing.steps}
    assert subjects >= {"parser.cc", "lexer.cc", "table.cc", "main.cc"}
    victim = node.kills[0].victim.workload
    assert (victim.namespace, victim.container, victim.qos) == ("shop", "app", "Burstable")
    skipped = [each for each in job.not_measured + node.not_measured if "newer" in each.what]
    assert skipped == []


def test_a_budget_that_the_watcher_recorded():
    story = jobs.job(100).add(JobPeak(1, 100 * MIB, 100 * MIB, is_final=True, budget_bytes=MIB))
    assert (story.report().sizing.budget, "over-budget" in ids(story.report())) == ("over", True)
