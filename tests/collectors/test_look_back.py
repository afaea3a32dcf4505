"""What a plain `collect` finds of the time before it, in made-up log files and a real journal."""

import gzip
import os
import time
import zipfile

import pytest

from hostforensics import api
from hostforensics.records.history import LookedBack, PreviousBoot
from hostforensics.records.session import KernelLine
from tests.support import history, logs
from tests.support.history import BANNER, DAY, HOUR, PREVIOUS, RUNNING, looked_back, now, syslog
from tests.support.hosts import STARTED, Tree
from tests.support.run import MIB, cli, finding, ids, missing, need, report_of, said

KILL = logs.report([(7, "api", 800), *logs.DAEMONS])
PANIC = [
    *KILL[:-2],
    "Kernel panic - not syncing: Out of memory: system-wide panic_on_oom is enabled",
]
BEGAN, ENDED = -9 * HOUR, -5 * HOUR
THIS_BOOT = syslog(-HOUR + 5, [BANNER])
KILLED = ("host", "measured", "earlier-oom-kill")


def stamped(lines, uptime):
    return logs.dmesg(lines, uptime).splitlines()


def before(*parts, name="syslog"):
    text = syslog(BEGAN, stamped([BANNER], 0)) + "".join(parts)
    return Tree().write(f"var/log/{name}", text + syslog(ENDED, ["secret"], "app[9]") + THIS_BOOT)


def save(tree, name, text, seconds):
    tree.write(name, text)
    os.utime(tree.root / name, (STARTED + seconds,) * 2)


@pytest.mark.parametrize("uptime", [HOUR, None])
def test_a_kill_in_a_rotated_log_leads(uptime):
    tree = Tree().write("var/log/messages", THIS_BOOT)
    old = syslog(BEGAN, [BANNER]) + syslog(ENDED - 60, [*KILL, *["[UFW BLOCK]" * 9] * 20_000])
    save(tree, "var/log/messages.2.gz", gzip.compress(old.encode()), ENDED - 60)
    save(tree, "var/log/messages.1", syslog(ENDED, ["secret"], "app[9]") + "\0" * 99, ENDED)
    report = looked_back(tree, uptime)
    assert (said(report), report.kills[0].victim.name) == (KILLED, "api")
    assert report.headline.startswith("5 h before the recording, in the previous boot: api")
    assert report.previous_boot.ending == "abrupt"
    assert report.previous_boot.last_logged == f"{history.at(ENDED):%FT%T}.000Z"


@pytest.mark.parametrize(
    ("tag", "text", "ending"),
    [
        ("systemd[1]", "Stopped target multi-user.target - Multi-User System.", "orderly"),
        ("systemd-logind[5]", "System is rebooting.", "orderly"),
        ("init", "Switching to runlevel: 6", "orderly"),
        ("systemd[1]", "Starting systemd-poweroff.service - System Power Off...", "orderly"),
        ("systemd[1]", "Starting locksmith.service - Reboot Manager...", "abrupt"),
        ("systemd[900]", "Reached target Shutdown.", "abrupt"),
        ("rsyslogd", '[origin software="rsyslogd"] exiting on signal 15.', "abrupt"),
        ("app[9]", "System is rebooting.", "abrupt"),
    ],
)
def test_only_the_systems_own_shutdown_is_one(tag, text, ending):
    report = looked_back(before(syslog(ENDED - 1, [text], tag)))
    assert (report.previous_boot.ending, ids(report)) == (ending, [f"previous-boot-{ending}"])
    assert report.verdict.ran_out == ("nothing" if ending == "orderly" else "unknown")


def test_kern_log_alone_cannot_show_a_shutdown():
    report = looked_back(before(name="kern.log"))
    assert (report.previous_boot.ending, ids(report)) == ("unknown", [])


def test_with_no_log_it_says_how_to_keep_one():
    assert "Storage=persistent" in missing(looked_back(Tree()))
    assert "previous boot" not in missing(looked_back(Tree("old"), 31 * DAY))


@pytest.mark.parametrize(
    "name", ["sys/fs/pstore/dmesg-efi-", "var/lib/systemd/pstore/17/001/dmesg-efi-", "var/crash/2026/dmesg."]
)  # fmt: skip
def test_a_panic_for_memory_in_parts(name):
    tree, lines = before(), [f"<4>{each}\n" for each in stamped(PANIC, 4 * HOUR + 30)]
    save(tree, f"{name}1", "Panic#1 Part1\n" + "".join(lines[9:]), ENDED + 30)
    save(tree, f"{name}2", "Panic#1 Part2\n" + "".join(lines[:9]), ENDED + 30)
    report = looked_back(tree)
    assert said(report) == ("host", "measured", "oom-without-victim")
    assert (report.previous_boot.ending, report.verdict.culprit.name) == ("oom-panic", "api")


def test_the_crash_of_an_older_boot_is_not_this_ones_end():
    save(tree := before(), "var/crash/old/vmcore-dmesg.txt", logs.dmesg(PANIC), BEGAN - 60)
    assert looked_back(tree).previous_boot.ending == "abrupt"


def test_a_kill_in_both_the_log_and_the_crash_counts_once_and_another_panic_keeps_no_text():
    tree = before(syslog(ENDED - 9, stamped(KILL, 4 * HOUR - 9)))
    text = logs.dmesg(KILL, 4 * HOUR - 9) + logs.dmesg(
        ["Kernel panic - not syncing: secret: Fatal exception"], 4 * HOUR + 1
    )
    save(tree, "var/crash/127.0.0.1-2026/vmcore-dmesg.txt", text, ENDED + 60)
    report = looked_back(tree)
    assert (len(report.kills), report.previous_boot.ending) == (1, "panic")
    assert "Fatal exception" in finding(report, "previous-boot-panic").evidence[0]
    with zipfile.ZipFile("story.zip") as bundle:
        assert not any(each in bundle.read("events.jsonl") for each in (b"secret", b"private-"))


def test_the_boot_in_which_kdump_saved_the_crash_is_passed_over():
    capture = syslog(ENDED + 50, [BANNER]) + syslog(ENDED + 90, ["Shutting down."], "systemd[1]")
    tree = Tree().write(
        "var/log/syslog",
        syslog(BEGAN, [BANNER]) + syslog(ENDED, ["x"], "cron[1]") + capture + THIS_BOOT,
    )
    save(tree, "var/crash/2026/dmesg.2026", logs.dmesg(PANIC, 4 * HOUR + 9), ENDED + 70)
    assert looked_back(tree).previous_boot.ending == "oom-panic"


def test_a_kill_that_the_kernels_buffer_has_lost():
    tree = Tree().write("var/log/syslog", syslog(-9 * HOUR, [BANNER]) + syslog(-8 * HOUR, KILL))
    tree.write("dev/kmsg", f"4,900,{7 * HOUR * 10**6},-;[UFW BLOCK]\n")
    report = looked_back(tree, 9 * HOUR)
    assert said(report) == KILLED and report.headline.startswith("8 h before the recording: api")


def lines(t):
    return [KernelLine(t, each) for each in KILL]


@pytest.mark.parametrize(
    ("records", "leads"),
    [
        ([LookedBack(0, -9 * DAY), *lines(-3 * DAY + 60)], True),
        ([LookedBack(0, -9 * DAY), *lines(-3 * DAY - 60)], False),
        # The host was off for a week.
        ([LookedBack(0, -HOUR), PreviousBoot(-7 * DAY, ["journal"], -8 * DAY, True), *lines(-7 * DAY - 9)], True),
        ([LookedBack(0, -HOUR), PreviousBoot(-2 * HOUR, ["journal"], -3 * HOUR, True), *lines(-4 * HOUR)], False),
        (lines(-60), False),
    ],
)  # fmt: skip
def test_what_is_recent_enough_to_lead(records, leads):
    report = now(*records).report()
    assert said(report) == (KILLED if leads else ("nothing", "measured", None))
    assert bool(report.cures) or not leads


def test_of_many_recent_incidents_only_the_newest_is_a_warning():
    report = now(LookedBack(0, -DAY), *lines(-3 * HOUR), *lines(-2 * HOUR), *lines(-HOUR)).report()
    assert ids(report, "warning") == ["earlier-oom-kill"]
    assert report.headline.startswith("60 min before the recording: api")


def test_an_overview_counts_a_kill_once_that_the_next_boot_found_again():
    then = now(*lines(ENDED))
    then.host.boot_id = str(PREVIOUS)
    after = now(LookedBack(0, -HOUR), PreviousBoot(ENDED + 9, ["journal"], BEGAN), *lines(ENDED))
    then.host.label = after.host.label = "web"
    (host,) = api.report(then.bundle("a.zip"), after.bundle("b.zip")).hosts
    assert host.kill_count == 1


def test_a_shortage_now_is_still_told_beside_an_earlier_kill():
    story = now(LookedBack(0, -DAY), *lines(-HOUR))
    story.poll([(9, "db", 7800 * MIB)], cache=0)
    assert {"earlier-oom-kill", "low-memory"} <= set(ids(story.report(), "warning"))


@pytest.mark.parametrize(
    ("used", "age", "has_shutdown", "verdict"),
    [
        ([2000] * 9, 300, False, ("unknown", None, "previous-boot-abrupt")),
        ([2000] * 8 + [9500], 300, False, ("host", "likely", "previous-boot-abrupt")),
        ([2000] * 8 + [9500], 2 * HOUR, False, ("unknown", None, "previous-boot-abrupt")),
        ([2000] * 8 + [9500], 300, True, ("nothing", "measured", None)),
        ([2000] * 8 + [9500], 300, None, ("host", "likely", "previous-boot")),
        (list(range(600, 8900, 1150)), 300, False, ("unknown", None, "previous-boot-abrupt")),
        (list(range(400, 8900, 1200)), 300, False, ("host", "likely", "previous-boot-abrupt")),
    ],
)
def test_an_end_is_a_shortage_only_by_the_last_sample(used, age, has_shutdown, verdict):
    boot = PreviousBoot(ENDED, ["journal"], BEGAN, has_shutdown)
    assert (
        said(now(LookedBack(0, -HOUR), boot, *history.samples(used, ENDED - age)).report())
        == verdict
    )


def test_samples_after_the_last_log_line_end_the_boot_however_long_the_host_was_off():
    boot = PreviousBoot(-7 * DAY - HOUR, ["journal"], -8 * DAY, False)
    samples = history.samples([2000] * 8 + [9500], -7 * DAY)
    report = now(LookedBack(0, -HOUR), boot, *samples).report()
    assert said(report) == ("host", "likely", "previous-boot-abrupt")
    assert "sar-short" not in ids(report)
    assert [each.seconds for each in report.samples.timeline.marks] == [8 * 600]


def test_an_old_sadf_is_asked_for_less_and_a_missing_one_is_noted(monkeypatch, tmp_path):
    tree = Tree()
    save(tree, "var/log/sa/sa21", "", -60)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "sadf is not on PATH" in missing(looked_back(tree))
    output = history.sadf([2000, 2100], start=-HOUR)
    (tmp_path / "sadf").write_text(f"#!/bin/sh\ncase $* in *ALL*) exit 1;; esac; echo '{output}'")
    (tmp_path / "sadf").chmod(0o755)
    assert looked_back(tree).samples.timeline.available_bytes == [8000 * MIB, 7900 * MIB]


@pytest.mark.slow
def test_only_a_plain_collect_looks_back_and_private_hides_what_it_finds():
    shift = time.time() - STARTED
    text = syslog(shift + BEGAN, [BANNER]) + syslog(
        shift + ENDED, [*KILL, "NVRM: Xid (PCI:0000:01:00): 79, x"]
    )
    tree = Tree().write("proc/uptime", "3600.00 1.00").write("var/log/syslog", text)
    (tree.root / "dev/kmsg").unlink()
    options = "collect", "--root", tree.root, "--no-gpu", "--private", "-o"
    assert "before the recording, in the previous boot" in cli(*options, "plain.zip").stdout
    report = report_of("plain.zip")
    assert said(report) == KILLED and '"api"' not in api.render(report, "json")
    # The reader of the log, which stands in for /dev/kmsg, has seen those lines too.
    assert [each.count for each in report.gpu_events] == [1]
    for more in (["--count", "1"], ["--", "true"]):
        cli(*options, "other.zip", "--force", *more)
        assert report_of("other.zip").previous_boot is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("has_running_boot", "suspended"), [(True, 0), (False, 0), (True, 2 * HOUR)]
)
def test_a_kill_in_the_journal_under_a_firewalls_lines(has_running_boot, suspended):
    need("journalctl", history.JOURNAL_REMOTE)

    def entries(boot, began, uptime, texts, tag="kernel"):
        for n, text in enumerate(texts):
            at = uptime + n / 1000
            yield boot, STARTED + began + at, at, tag, 3 if "Killed process" in text else 4, text

    history.write_journal(
        (tree := Tree()).root / "var/log/journal",
        [
            *entries(PREVIOUS, BEGAN - suspended, HOUR, KILL),
            *entries(PREVIOUS, BEGAN, 2 * HOUR, ["[UFW BLOCK] SRC=192.0.2.1"] * 6000),
            *entries(PREVIOUS, BEGAN, 4 * HOUR, ["Journal stopped"], "systemd-journald"),
            *entries(RUNNING, -HOUR, 1, [BANNER] * has_running_boot),
        ],
    )
    report = looked_back(tree)
    assert (said(report), report.previous_boot.ending) == (KILLED, "orderly")
    assert report.kills[0].tasks.complete and report.kills[0].tasks.count == 6
