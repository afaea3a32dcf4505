"""The culprit is who changed, or who is protected, before it is who is largest."""

import pytest

from hostforensics.records.poll import Usage
from hostforensics.records.session import JobEnd, JobStart
from tests.support import logs
from tests.support.edges import Edges
from tests.support.hosts import Story
from tests.support.incidents import OURS, THEIRS, UNIT, group, logged, process, with_swap
from tests.support.logs import DAEMONS
from tests.support.run import MIB, report_of_text
from tests.support.shortages import blamed, climb, cures, shortage, steady

edge = Edges()
BATCH = [0, 90, 180, 180, 0] * 4 + [174]


def test_a_leak_beneath_a_sawtooth_is_blamed_and_not_the_batch():
    report = shortage([("batch", BATCH), ("agent", climb(6, 126))], 300).report()
    assert (blamed(report), report.verdict.culprit.grew_bytes) == (("agent", "grew"), 120 * MIB)
    assert cures(report) == [("fix-leak", "agent", None), ("raise", OURS, 600)]
    # 300 MiB more, at 6 MiB a second.
    assert report.cures[1].lasts_seconds == 50
    assert ("agent (pid 501) had grown" in report.headline, report.kills[0].holder.name) == (
        True,
        "batch",
    )


def test_one_leaker_among_namesakes_is_no_pool_of_workers():
    report = shortage([("ruby", climb(20, 140)), *[("ruby", steady(22))] * 8], 316).report()
    culprit = report.verdict.culprit
    assert (culprit.pid, culprit.bytes, culprit.reason) == (500, 140 * MIB, "grew")
    assert [each.action for each in report.cures] == ["fix-leak", "raise"]


def test_where_nobody_stands_out_the_largest_few_are_listed():
    services = [(f"service{n}", steady(38, start=n)) for n in range(16)]
    report = shortage([("grafana", steady(70)), *services]).report()
    assert (blamed(report), [each.action for each in report.cures]) == (None, ["raise"])
    assert "No one holder stands out: the largest were grafana (70 MiB), service" in report.headline


def test_a_newcomer_is_blamed_beside_a_steady_holder_of_its_size():
    programs = [("db", steady(420), {"cgroup": UNIT}), ("import", climb(5, 400, 4, 15))]
    report = shortage(programs).report()
    assert (blamed(report), "which had not grown" in report.headline) == (("import", "grew"), True)


@edge(390, 410)
def a_larger_neighbour_is_blamed_and_not_the_job(mib):
    programs = [("make", climb(5, 310, 4)), ("db", steady(mib), {"cgroup": UNIT})]
    return blamed(shortage(programs, job=0).report()) == ("db", "largest")


@edge(380, 400)
def one_of_two_stands_out(mib):
    return blamed(logged([(500, "a", mib), (501, "b", 300), *DAEMONS])) is not None


@edge(200, 240)
def the_largest_is_more_than_one_among_many(mib):
    small = [(600 + n, f"service{n}", 30) for n in range(20)]
    return blamed(logged([(500, "a", mib), *small, *DAEMONS])) is not None


@edge(110, 130)
def one_row_stands_out_among_its_namesakes(mib):
    rows = [(500, "ruby", mib), *[(501 + n, "ruby", 60) for n in range(3)]]
    return logged([*rows, *DAEMONS]).verdict.culprit.pid == 500


def leaks(programs, **options):
    whole = round(sum(each[1][-1] for each in programs))
    return cures(shortage(programs, whole, **options).report())[0][0] == "fix-leak"


@edge(5, 7)
def a_climb_is_long_enough_for_a_leak(seconds):
    return leaks([("ruby", climb(20, 140, seconds)), *[("ruby", steady(22))] * 4])


@edge(1, 2)
def enough_namesakes_stayed_steady(count):
    return leaks([("ruby", climb(20, 140)), *[("ruby", steady(40))] * count])


@edge(140, 160)
def the_batch_had_passed_this_peak_before(mib):
    return leaks([("batch", [min(e, mib) for e in BATCH[:-1]] + [174]), ("agent", climb(6, 126))])


@pytest.mark.parametrize(
    "programs",
    [
        [("ld", climb(6, 126)), ("cc1plus", BATCH)],
        [("load", climb(5, 900, 10)), ("unpack", [0, 500, 500] + [0] * 17 + [95])],
        [("python3", climb(50, 980, 10)), *[("python3", steady(40), {"ppid": 500})] * 2],
        [
            ("pg", steady(25)),
            *[("pg", e, {"ppid": 500}) for e in (climb(20, 900, 8), *[steady(20)] * 4)],
        ],
    ],
    ids=["a-linker", "after-another-step", "its-own-helpers", "a-servers-idle-forks"],
)
def test_work_that_only_looks_like_a_leak(programs):
    assert not leaks(programs)


@edge(330, 270)
def a_leak_answers_for_the_shortage_beside_a_runaway(mib):
    programs = [
        ("import", climb(5, mib, 2, 18)),
        ("ruby", climb(20, 180)),
        *[("ruby", steady(20))] * 2,
    ]
    return blamed(shortage(programs).report())[0] == "ruby"


def test_a_lone_climb_is_work_of_unknown_size_and_no_leak():
    report = shortage([("solver", climb(10, 300))], 300).report()
    assert (cures(report), report.cures[0].is_guess) == ([("raise", OURS, 600)], True)
    assert "That is a guess. To measure the need" in report.findings[0].advice


@pytest.mark.parametrize(("later", "action"), [(30, "fix-leak"), (0, "raise")])
@pytest.mark.parametrize("name", ["app", "compile"])
def test_a_pool_leaks_if_it_goes_on_growing_once_a_worker_is_replaced(name, later, action):
    fork = {"ppid": 503}
    workers = [(name, climb(10, 95), fork)] * 3
    programs = [*workers, (name, steady(10)), (name, steady(0), fork)]
    after = [[0, 95 + later * n / 4, 95, 10, 10] for n in range(5)]
    assert cures(shortage(programs, 295, after=after).report())[0][0] == action


def test_an_idle_process_in_a_full_swap_is_no_leak():
    rows = [(500, "solver", 700), (501, "idle", 10), *DAEMONS]
    assert blamed(with_swap(logs.report(rows), 300, 0, idle=290)) == ("solver", "largest")


def squeezed(neighbour, cgroups=(), view="host", job=250, cache=600, **lines):
    """A job is killed at its size, with no log, on a host of 1,000 MiB."""
    story = Story(view=view, cgroup_version="v2").add(JobStart(0, ["etl"], 500))
    anon = sum(each.stat["anon"] for each in cgroups)
    for kills, mib in ((0, 10), (0, job // 2), (0, job), (1, 0)):
        tasks = [process(500, "etl", mib, in_job=True)] * bool(mib) + neighbour
        groups = [group(OURS, mib, oom_kill=kills), *cgroups]
        memory = {"total": 1000 * MIB, "anon": anon + mib * MIB, "cache": cache * MIB - anon}
        poll = story.poll(tasks, groups, kills, **memory)
        poll.meminfo |= {key: count * MIB for key, count in lines.items()}
        poll.vmstat["pgscan_direct"] = 1000 * kills
        if neighbour and poll.n == 0:
            poll.usage[-1] = Usage(1, MIB, 600 * MIB, 0, 0, 601 * MIB)
    return story.add(JobEnd(2.6, 137, 9)).report()


def test_locked_files_are_not_free_and_their_locker_is_named():
    lines = {"Unevictable": 600, "Active(file)": 0, "Inactive(file)": 0, "MemAvailable": 5}
    report = squeezed([process(400, "vmtouch", 1, UNIT)], **lines)
    assert (blamed(report), cures(report)[0]) == (
        ("vmtouch", "protected"),
        ("free", "vmtouch", None),
    )
    assert "files that vmtouch in unit indexer.service had locked" in report.headline


def test_locked_files_in_a_pasted_report():
    text = logs.dmesg(logs.report([(500, "etl", 250), *DAEMONS], cache=600))
    text = text.replace(" active_file:153600", " active_file:0")
    text = text.replace(" unevictable:0", " unevictable:153600")
    culprit = report_of_text(text).verdict.culprit
    assert (culprit.kind, culprit.bytes, culprit.reason) == ("locked", 600 * MIB, "protected")


@pytest.mark.parametrize(("floor", "culprit"), [(700, ("db.slice", "protected")), (0, None)])
def test_cache_under_memory_min_is_not_free(floor, culprit):
    protected = group("/db.slice", 0, cache=600)
    protected.min_bytes = floor * MIB or None
    report = squeezed([], [protected])
    assert (blamed(report) == ("db.slice", "protected")) == bool(culprit)
    assert ("MemoryMin=0" in report.findings[0].advice) == bool(culprit)


def test_a_floor_is_not_blamed_for_a_runaway_that_is_much_larger():
    protected = group("/db.slice", 0, cache=260)
    protected.min_bytes = 300 * MIB
    assert blamed(squeezed([], [protected], job=580, cache=260)) == ("etl", "grew")


def test_a_cgroup_is_the_holder_where_its_processes_are_hidden():
    report = squeezed([], [group("/user.slice/user-7.slice", 600)], "own-processes")
    assert (blamed(report), report.kills[0].holder.kind) == (("user-7.slice", "largest"), "cgroup")
    assert "cap" not in [each.action for each in report.cures]


def test_the_newest_incident_leads_and_the_oldest_go_untold():
    def incident(day):
        rows = [(500, f"app{day}", 195)]
        lines = logs.report(rows, limited=THEIRS, state=logs.cgroup_block(THEIRS, 200, anon=195))
        return [f"2026-11-{day:02}T10:00:00+0000 box kernel: {line}" for line in lines]

    report = report_of_text("\n".join(line for day in range(1, 13) for line in incident(day)))
    told = [each.title.split()[0] for each in report.findings if each.id == "oom-kill"]
    assert (told, blamed(report)) == ([f"app{n}" for n in range(12, 2, -1)], ("app12", "largest"))


def test_a_full_numa_node_is_not_fragmented_by_the_free_pages_of_another():
    lines = logs.report([(500, "solver", 700), *DAEMONS], order=1, constraint="CPUSET", free=900)
    zone = "Node {} Normal free:{}kB min:20480kB low:25600kB high:30720kB managed:800000kB"
    lists = "Node {} Normal: 0*4kB {}*8kB (UM) = {}kB"
    lines = [line for line in lines if not line.startswith("Node 0 Normal")]
    place = lines.index("Mem-Info:") + 7
    for node, kib in enumerate((10240, 890 << 10)):
        lines[place:place] = [zone.format(node, kib), lists.format(node, kib // 8, kib)]
    (kill,) = report_of_text(logs.dmesg(lines)).kills
    assert (kill.cause, kill.holder.name) == ("node-limit", "solver")


test_both_sides = edge.as_test()
