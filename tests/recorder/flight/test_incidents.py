"""When bundles are due, and what a cut holds."""

import pytest

from hostforensics.bundle import archive, spool_format
from hostforensics.bundle.cut import Cut
from hostforensics.bundle.segments import Folder
from hostforensics.recorder.flight.incidents import Incidents
from hostforensics.records.base import Missing
from hostforensics.records.poll import Poll
from hostforensics.records.scan import TmpfsMount, TmpfsScan
from hostforensics.records.session import ClockStep, KernelLine
from tests.support import logs
from tests.support.hosts import STARTED, Story
from tests.support.run import MIB, ids, missing, report_of


def seals(seconds, kills=(), stalled=lambda t: 0):
    """Return when each bundle is sealed, by its first trigger."""
    incidents, found, total = Incidents(86400), {}, 0
    for t in range(seconds):
        if t in kills:
            incidents.trigger(t, "oom-kill")
        total += stalled(t) * 1_000_000
        incidents.polled(Poll(t, t, pressure={"memory_full": total}))
        if due := incidents.due(t):
            incidents.sealing(due, t)
            found.setdefault((due.reason, due.first, due.start), []).append(t)
    return found


def test_a_kill_is_sealed_early_and_again_with_the_time_after_it():
    assert seals(3000, [1000, 2000]) == {
        ("oom-kill", 1000, 400): [1010, 1120],
        ("oom-kill", 2000, 1400): [2010, 2120],
    }


def test_a_storm_is_one_bundle_an_hour():
    (times,) = seals(3000, range(100, 1100)).values()
    assert (times[-1], len(times) < 15) == (1099 + 120, True)
    assert len(seals(4 * 3600, range(0, 4 * 3600, 30))) == 4


def test_only_sustained_pressure_is_an_incident():
    assert seals(500, stalled=lambda t: 0.1) == seals(500, stalled=lambda t: t % 100 < 4) == {}
    assert [reason for reason, *_ in seals(500, stalled=lambda t: 0.5 * (100 < t < 140))] == [
        "pressure"
    ]


def test_a_cut_stands_alone(tmp_path):
    story = Story().add(
        Missing(0, "a source", "denied"),
        TmpfsScan(0, [TmpfsMount(1, "/dev/shm", 50 * MIB, 99 * MIB)]),
    )
    for n in range(100):
        story.poll(
            [
                (7, "steady", 100 * MIB),
                *[(8, "gone", 900 * MIB)] * (n < 50),
                *[(9, "victim", n * MIB)] * (n <= 90),
            ],
            shmem=50 * MIB,
        )
        story.add(
            *[ClockStep(20, 3600)] * (n == 20),
            *[KernelLine(n + 0.5, logs.killed(n // 10, "victim", 90))] * (n in (30, 90)),
        )
    (tmp_path / ".segments").mkdir()
    folder, encoder = Folder(str(tmp_path)), spool_format.Encoder()
    with open(folder.create(1, 0)[1], "wb") as file:
        file.write(b"".join(map(encoder.frame, story.records)) + b"torn")
    with Cut(folder.segments(), is_live=True, last=29) as cut:
        archive.seal_records(cut.records, cut.host, "cut.zip")
        assert cut.wall_seconds(cut.start) == STARTED + 70 + 3600
    report = report_of("cut.zip")
    assert (
        report.poll_count,
        report.source.duration_seconds,
        ids(report, "critical", "warning"),
    ) == (
        30,
        29,
        ["oom-kill"],
    )
    assert {each.name: each.peak_rss_bytes for each in report.processes} == {
        "steady": 100 * MIB,
        "victim": 90 * MIB,
    }
    assert [(each.victim.pid, each.seconds) for each in report.kills] == [(9, pytest.approx(20.5))]
    assert report.memory.shmem_holders[0].name == "/dev/shm"
    assert "a source: denied" in missing(report)


def test_old_bundles_go_by_the_rule_and_other_files_stay(tmp_path):
    names = [
        "hostforensics-20260103-000000Z-stopped.zip",
        "hostforensics-20260101-000000Z-oom-kill.zip",
        "hostforensics-20260102-000000Z-cut.zip",
    ]
    for name in [*names, "mine.zip", "hostforensics-20260101-000000Z.zip"]:
        (tmp_path / name).write_bytes(bytes(100))
    for gone in (1, 2, 3):
        Folder(str(tmp_path)).trim_bundles(300 - 100 * gone, spared="")
        assert {each.name for each in tmp_path.iterdir()} == {
            *names[gone:],
            "mine.zip",
            "hostforensics-20260101-000000Z.zip",
        }
