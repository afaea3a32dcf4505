"""Pastes of sar and sadf."""

import re
from pathlib import Path

import pytest

from hostforensics import api
from tests.support import history, logs
from tests.support.history import HOUR, TOTAL, sadf, sar
from tests.support.hosts import STARTED, Story
from tests.support.run import MIB, finding, ids, missing, report_of_text, said

FLAT = [2000, 2050, 1980, 2020, 2000, 2040]
CLIMB = list(range(2000, 9800, 400))
OTHER_TABLE = (
    "\n15:00:00  tps rtps wtps dtps bread/s bwrtn/s a/s b/s c/s\n15:10:00" + " 7.00" * 9 + "\n"
)
FORMS = {
    "plain": sar(FLAT),
    "sar -r": sar(FLAT, without=("anonpg", "slab")),
    "before 11.7.4": sar(FLAT, meaning="all"),
    "RHEL 7": sar(FLAT, without=("avail", "anonpg", "slab"), meaning="all", clock="%I:%M:%S %p", date="%m/%d/%Y"),
    "memused is what is not available": sar(FLAT, meaning="not-available"),
    "German": re.sub(r"(\d)\.(\d\d)\b(?![.\d])", r"\1,\2", sar(FLAT, date="%Y-%m-%d")),
    "Japanese": sar(FLAT, clock="%H時%M分%S秒", date="%Y年%m月%d日"),
    "-h": re.sub(r" (\d{6,})", lambda m: f" {int(m[1]) / 1024:.1f}M", sar(FLAT)),
    "quoted": "".join(f"> {each}\r\n" for each in sar(FLAT).splitlines()),
    "no banner, past midnight": sar(FLAT, start=9 * HOUR + 1200, date=""),
    "twice, with another table": 2 * (sar(FLAT) + OTHER_TABLE),
    "sadf": sadf(FLAT),
    "sadf through jq, cut": sadf([*FLAT, 9900], indent=2)[:-200],
}  # fmt: skip


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_samples_and_rules_out_no_spike(form):
    report = report_of_text(FORMS[form])
    assert report.memory.total_bytes == pytest.approx(TOTAL * MIB, rel=0.001)
    assert report.timeline.seconds == [600 * n for n in range(len(FLAT))]
    assert report.timeline.available_bytes == [(TOTAL - each) * MIB for each in FLAT]
    assert said(report) == ("unknown", None, "sar-roomy")
    assert "10 min apart, so a shorter spike does not show" in report.headline
    assert "private-host" not in api.render(report, "json")


@pytest.mark.parametrize(
    ("date", "day", "shown"),
    [("%m/%d/%y", 11, "2026-10-02"), ("%d.%m.%Y", 11, "2026-10-02"), ("%d/%m/%Y", 0, "2026-09-21"), ("%d/%m/%Y", 11, "")],
)  # fmt: skip
def test_a_date_is_given_only_where_its_order_is_sure(date, day, shown):
    report = report_of_text(sar(FLAT, start=day * history.DAY, date=date))
    assert (report.source.started or "")[:10] == shown


@pytest.mark.parametrize(("used", "lead"), [(8990, "sar-roomy"), (9010, "sar-short")])
def test_one_short_sample_is_a_shortage(used, lead):
    assert report_of_text(sar([*FLAT, used, *FLAT])).verdict.finding == lead


def test_a_climb_is_a_leak_with_its_rate_and_the_time_left():
    report = report_of_text(sadf(CLIMB[:12]))
    assert said(report) == ("unknown", None, "likely-leak")
    (growth,) = report.growth
    assert (growth.name, growth.bytes_per_second) == ("anon", 400 * MIB // 600)
    assert growth.seconds_until_full == pytest.approx((TOTAL - CLIMB[11]) * 1.5, abs=1)


def test_a_climb_that_a_restart_ended_is_found_and_one_that_came_down_is_no_leak():
    report = report_of_text(sar([*FLAT, *CLIMB, None, *FLAT]))
    assert (said(report), ids(report)) == (
        ("host", "likely", "sar-short"),
        ["sar-short", "likely-leak"],
    )
    assert report.growth[0].seconds_until_full is None
    assert ids(report_of_text(sar([*CLIMB[:12], *FLAT]))) == ["sar-roomy"]


@pytest.mark.parametrize(("committed", "lead"), [(7400, "sar-unclear"), (7600, "sar-short")])
def test_without_kbavail_memory_that_no_process_asked_for_may_be_slab(committed, lead):
    text = sar([9700] * 6, without=("avail", "anonpg", "slab"), meaning="all", committed=committed)
    assert report_of_text(text).verdict.finding == lead


def test_a_large_file_gives_every_sample():
    filler = "15:00:00  all  1.00 0.00 2.00\n" * 50_000
    used = [2000 + n % 7 for n in range(700)]
    assert report_of_text(filler + sar(used) + filler).poll_count == len(used)
    assert report_of_text(sadf(used * 8, indent=4)).poll_count == 8 * len(used)


def kill_at(seconds, tasks):
    return logs.journal(logs.report([*tasks, *logs.DAEMONS]), STARTED + seconds)


@pytest.mark.parametrize(
    ("tasks", "late", "action"),
    [
        ([(7, "api", 9000)], 300, "fix-leak"),
        ([(7, "api", 9000)], 2 * HOUR, "raise"),
        ([(7, "api", 5500), (8, "db", 4000)], 300, "raise"),
        ([(7, "cc1plus", 9000)], 300, "raise"),
    ],
)
def test_a_climb_is_the_victims_only_if_no_other_fits(tasks, late, action):
    Path("sar").write_text(sar(CLIMB))
    Path("log").write_text(kill_at(600 * len(CLIMB) + late, tasks))
    report = api.report("log", "sar")
    assert (report.verdict.finding, report.cures[0].action) == ("oom-kill", action)


def test_a_kill_among_roomy_samples_is_a_spike_and_the_log_is_not_asked_for():
    report = report_of_text(sar(FLAT) + kill_at(2000, [(7, "api", 9000)]))
    assert (said(report), ids(report)) == (("host", "measured", "oom-kill"), ["oom-kill"])
    assert "a shorter spike does not show" in " ".join(finding(report, "oom-kill").evidence)


def test_beside_a_bundle_the_samples_are_said_to_be_left_out():
    (story := Story()).poll()
    Path("sar").write_text(sar(CLIMB))
    report = api.report(story.bundle(), "sar")
    assert report.poll_count == 1 and "the samples beside the bundle" in missing(report)
