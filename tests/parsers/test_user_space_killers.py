"""earlyoom and systemd-oomd announce more than they do, and their figures changed meaning."""

import pytest

from hostforensics.parsers.log import read
from tests.support import logs
from tests.support.run import MIB

STATE = "mem avail:   300 of  4000 MiB ( 7.50%), swap free:    0 of    0 MiB ( 0.00%)"
SIGNAL = 'sending SIG{} to process 71 uid 0 "indexer": {} 900, VmRSS 3000 MiB'
TERM = SIGNAL.format("TERM", "oom_score")
RULE = "Rule 'slow' conditions met for cgroup /work.slice (lasting 5s), taking action kill-all"
UNIT = "render.service: systemd-oomd killed 3 process(es) in this unit."
OWN = "Killed /work.slice/render.service due to memory pressure for /work.slice being 80% > 50%"


def said(program, *lines):
    return "".join(f"2026-09-21T14:13:23+0000 runner-7 {program}[9]: {line}\n" for line in lines)


def log_of(*texts):
    return read.parse_blocks(["".join(texts).encode()])


@pytest.mark.parametrize(
    ("after", "kills"),
    [
        (["process 71 exited after 0.1 seconds"], 1),
        (["kill failed: Operation not permitted"], 0),
        (["kill failed: No such process"], 0),
        (["process 71 did not exit", "kill failed: Timer expired"], 0),
        (["escalating to SIGKILL after 0.3 seconds", "kill failed: Timer expired"], 1),
        (["dryrun, not actually sending any signal"], 0),
    ],
)
def test_a_signal_that_failed_is_no_kill(after, kills):
    assert len(log_of(said("earlyoom", STATE, TERM, *after)).kills) == kills


def test_another_programs_failed_kill_withdraws_nothing():
    assert log_of(said("earlyoom", TERM), said("cron", "kill failed: No such process")).kills


@pytest.mark.parametrize(
    ("lines", "totals"),
    [
        ([STATE, SIGNAL.format("TERM", "badness")], (4000 * MIB, None)),
        ([STATE, TERM], (None, 4000 * MIB)),
        (
            ["mem total: 32000 MiB, user mem total: 31000 MiB", STATE, TERM],
            (32000 * MIB, 4000 * MIB),
        ),
    ],
)
def test_earlyooms_total_is_ram_only_in_old_versions(lines, totals):
    (kill,) = log_of(said("earlyoom", *lines)).kills
    assert (kill.sizes.get("host-total"), kill.sizes.get("user-total")) == totals


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("late", "asked_by"), [(0, "earlyoom"), (3600, None)])
def test_earlyoom_asks_the_kernel(order, late, asked_by):
    asked = said("earlyoom", STATE, "trigger_kernel_oom: successfully triggered kernel OOM killer")
    kernel = logs.journal(
        ["sysrq: Manual OOM execution", *logs.report(order=-1)], 1790000003 + late
    )
    (kill,) = log_of(*[asked, kernel][::order]).kills
    assert (kill.killer, kill.dump.asked_by) == ("kernel", asked_by)


@pytest.mark.parametrize(
    ("texts", "victims"),
    [
        ([said("systemd-oomd", RULE)], []),
        ([said("systemd-oomd", RULE), said("systemd", UNIT)], ["render.service"]),
        ([said("systemd-oomd", OWN), said("systemd", UNIT)], ["/work.slice/render.service"]),
        ([said("systemd", UNIT), said("systemd-oomd", OWN)], ["/work.slice/render.service"]),
    ],
)
def test_systemd_oomd_kills_once_and_only_when_a_victim_is_named(texts, victims):
    kills = log_of(*texts).kills
    assert [(each.cgroup, each.limited_cgroup) for each in kills] == [
        (victim, "/work.slice") for victim in victims
    ]


@pytest.mark.parametrize(
    ("line", "waited"),
    [
        ("make: page allocation stall for 17 secs: order:0, mode:0xcc0", {"seconds": "17"}),
        (
            "make: page allocation stalls for 10044ms, order:0, mode:0xcc0",
            {"milliseconds": "10044"},
        ),
    ],
)
def test_a_stall_is_an_event_and_no_part_of_a_report(line, waited):
    log = log_of(logs.dmesg([line, *logs.mem_info(4096, anon=900)]))
    assert (log.kills, log.unfinished) == ([], [])
    assert [each.fields for each in log.events] == [{"name": "make", "order": "0", **waited}]


def test_months_of_an_unknown_language_keep_the_logs_order():
    dates = ["Mei-Fomh 29 10:00:00", "Xyz 30 10:00:00", "Qrs 01 09:00:00", "Qrs 02 09:00:00"]
    lines = [f"{date} h kernel: {logs.killed(pid, 'a', 9)}\n" for pid, date in enumerate(dates, 1)]
    assert [kill.pid for kill in log_of(*lines).kills] == [1, 2, 3, 4]
