"""What differs between two made-up hosts."""

import json
from pathlib import Path

import msgspec
import pytest

from hostforensics import api
from hostforensics.compare import runs
from hostforensics.compare.tolerance import Tolerance
from hostforensics.compare.verdicts import compare, exit_status
from hostforensics.records.comparison import Amount, Run
from hostforensics.records.session import JobEnd, JobStart
from hostforensics.render import comparison_tables, digest
from tests.support.hosts import Story, Tree, meminfo, meminfo_text
from tests.support.run import GIB, MIB, cli

FACTS = {"kernel": "6.1.0", "cpus": 8, "cgroup_version": "v2", "settings": {"vm.swappiness": "60"}}


def story(programs, memory=None, **facts):
    """`programs` has the MiB of each name's process, or a list for several."""
    sizes = [(n, e) for n, m in programs.items() for e in (m if isinstance(m, list) else [m])]
    made = Story(**FACTS | facts)
    made.poll([(10 + i, name, mib * MIB) for i, (name, mib) in enumerate(sizes)], **memory or {})
    return made


def host(*arguments, **facts):
    return msgspec.convert(story(*arguments, **facts).report(), Run, from_attributes=True)


def of(*hosts):
    return compare(list(hosts[:-1]), hosts[-1], Tolerance())


def shown(found, form="text", full=False):
    return digest.render(comparison_tables.digest(found, full), form)


def differing(rows):
    return [
        (each.name, each.more_bytes and each.more_bytes // MIB) for each in rows if each.differs
    ]


def program(found, name):
    return next(each for each in found.host_memory.programs if each.name == name)


def test_the_largest_differences_come_first_and_do_not_fail():
    found = of(
        host({"db": 4000, "cache": 200}, {"total": 16 * GIB}),
        host({"db": 4500, "backup": 700}, {"slab": 1124 * MIB, "hidden": 90 * MIB}, kernel="6.8.0"),
    )
    assert found.headline == (
        "The new host differs from the baseline in kernel (6.8.0, against 6.1.0) and RAM (8.0 GiB,"
        " against 16.0 GiB). It holds 1.0 GiB more in unreclaimable slab, 700 MiB more"
        " in backup (only on the new host) and 500 MiB more in db."
    )
    assert differing(found.host_memory.programs) == [("backup", 700), ("db", 500), ("cache", -200)]
    assert differing(found.host_memory.buckets) == [
        ("slab_unreclaimable", 1024), ("anon", 1000), ("unaccounted", 90),
    ]  # fmt: skip
    assert exit_status(found) == 0


def test_settings_swap_and_what_is_only_nearly_equal():
    swap = {"total": 8 * GIB - 20 * MIB, "SwapTotal": GIB, "SwapFree": GIB}
    settings = {"vm.swappiness": "10", "transparent_hugepage": "always"}
    found = of(host({"db": 90}), host({"db": 90}, swap, cgroup_version="v1", settings=settings))
    assert {e.name: (e.baselines, e.new) for e in found.host_facts if e.differs} == {
        "swap_bytes": ([0], GIB), "cgroup_version": (["v2"], "v1"), "vm.swappiness": (["60"], "10"),
    }  # fmt: skip
    assert found.warnings == ["Not known of both hosts: transparent_hugepage."]


def test_our_own_processes_neither_appear_nor_decide():
    found = of(
        host({"db": 90, "hostforensics": 24}),
        host({"db": 90, "hostforensics": 137, "hf-analyst": 200}),
    )
    assert exit_status(found) == 0
    assert "No bucket or program is known to differ" in found.headline
    assert not any(name in shown(found, "json") for name in ("hostforensics", "hf-"))


@pytest.mark.parametrize("others", [10, 25])
def test_a_program_below_the_top_rows_is_neither_absent_nor_zero(others):
    crowd = {f"p{n}": 50 for n in range(others)}
    old, new = host(crowd | {"db": 40}), host(crowd | {"db": 500})
    found = of(old, new)
    most = 40 if others == 10 else 50
    assert program(found, "db").baseline == Amount(None, most * MIB)
    assert f"at least {500 - most} MiB more in db" in found.headline
    assert f"at least {500 - most} MiB less in db" in of(new, old).headline
    assert found.process_groups[0].verdict == ("regressed" if others == 10 else "unmeasured")
    assert "not running" not in shown(found, full=True)


def test_a_program_of_one_host_that_is_below_its_top_rows():
    crowd = {f"p{n}": 500 for n in range(10)}
    found = of(host(crowd), host(crowd | {"backup": 300}))
    assert "up to 300 MiB more in backup (only on the new host)" in found.headline


def test_a_container_may_not_have_seen_a_program():
    inside = host({"web": 100}, {"anon": 900 * MIB}, view="container")
    found = of(inside, host({"web": 100, "db": 800}))
    assert (program(found, "db").differs, program(found, "db").baseline.is_absent) == (None, False)
    assert "may not have seen every process" in found.warnings[0]


def test_forked_workers_count_once_although_their_rss_decides():
    found = of(host({"web": [400]}), host({"web": [400] * 8}, {"anon": 450 * MIB}))
    assert differing(found.host_memory.programs) == [("web", 50)]
    assert found.headline.endswith("the summed RSS of web went from 400 MiB to 3.1 GiB.")
    assert exit_status(found) == 1


def test_several_baselines():
    old = [host({"noisy": mib, "db": 100}, kernel=f"6.{mib}") for mib in (100, 300)]
    found = of(*old, host({"noisy": 350, "db": 115}))
    assert differing(found.host_memory.programs) == [("db", 15)]
    assert "kernel (6.1.0, against 6.100 or 6.300)" in found.headline


def test_other_pseudonyms_make_no_program_new():
    story({"db": 90}).bundle("a.zip")
    Path("b.json").write_text(api.render(api.report("a.zip", private=True), "json"))
    found = of(runs.load("a.zip"), runs.load("b.json"))
    assert (found.obstacle, found.host_memory.programs) == ("other-pseudonyms", [])
    assert {each.verdict for each in found.process_groups} == {"unmeasured"}


def test_a_meminfo_shows_its_differences_but_is_no_pass():
    Path("paste").write_text(meminfo_text(meminfo(total=4 * GIB, anon=90 * MIB, hidden=GIB)))
    done = cli("compare", story({"db": 90}).bundle(), "paste", "--format", "json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["obstacle"]) == (2, "nothing-in-common")
    assert "Programs decide the exit status" in done.stderr
    assert found["headline"].endswith("It holds 1.0 GiB more in unaccounted memory.")
    assert "kernel" in found["warnings"][0] and "programs" in found["warnings"][0]
    (db,) = found["host_memory"]["programs"]
    assert (db["new"]["bytes"], db["new"]["is_absent"], db["differs"]) == (None, False, None)


def test_a_job_on_one_side_only_shows_the_hosts_but_is_no_pass():
    wrapped = story({"db": 90}).add(JobStart(0, ["make"], 40), JobEnd(1, 0, None, 9 * MIB))
    done = cli("compare", wrapped.bundle("a.zip"), story({"db": 90}, kernel="6.8.0").bundle())
    assert (done.returncode, "only one has a job" in done.stderr) == (2, True)
    assert "6.8.0" in done.stdout


def test_a_cut_meminfo_does_not_say_that_there_is_no_swap():
    Path("paste").write_text("".join(meminfo_text(meminfo()).splitlines(True)[:5]))
    found = of(host({"db": 90}, {"SwapTotal": GIB, "SwapFree": GIB}), runs.load("paste"))
    assert not any(each.differs for each in [*found.host_facts, *found.host_memory.buckets])


def test_an_sos_report_against_a_json_report():
    tree = Tree("sosreport-a", anon=601 * MIB).process(9, "db", 600 * MIB)
    tree.write("proc/sys/kernel/osrelease", "5.14.0").write("sos_commands/empty", "")
    Path("a.json").write_text(api.render(story({"db": 100, "cache": 50}).report(), "json"))
    found = of(runs.load("a.json"), runs.load("sosreport-a"))
    assert "kernel (5.14.0, against 6.1.0)" in found.headline
    assert differing(found.host_memory.programs) == [("db", 500), ("cache", -50)]


def test_hosts_that_differ_in_everything_fit_one_screen():
    def crowded(n):
        sizes = dict.fromkeys(("shmem", "cache", "hidden", "slab", "PageTables"), n * 99 * MIB)
        return host(
            {"db": n * 99} | {f"long-program-{n}{i}": n * 400 for i in range(8)},
            sizes | {"total": n * 16 * GIB, "SwapTotal": n * GIB, "SwapFree": GIB},
            kernel=f"5.14.0-42{n}.13.1.el9_4.x86_64",
            cpus=n,
            settings={f"vm.oom_kill_allocating_tas{i}": str(n) for i in range(9)} | {str(n): "1"},
        )

    lines = shown(of(crowded(1), crowded(2))).splitlines()
    assert len(lines) <= 40 and max(map(len, lines)) <= 80


@pytest.mark.parametrize(
    ("form", "name"),
    [("text", "<b>@x"), ("md", "`<b>@x`"), ("html", "&lt;b&gt;@x"), ("json", '"<b>@x"')],
)
def test_formats(form, name):
    text = shown(of(host({"db": 90}), host({"db": 90, "<b>@x": 300}, kernel="6.8.0")), form)
    assert name in text and "6.8.0" in text and (form != "html" or "<b>@x" not in text)


def test_a_job_on_another_host_passes_and_shows_what_differs():
    def run(total, **facts):
        made = Story(**FACTS | facts).add(JobStart(0, ["make"], 40), JobEnd(1, 0))
        made.poll([(40, "make", 100 * MIB, {"in_job": True})], total=total)
        return msgspec.convert(made.report(), Run, from_attributes=True)

    found = of(run(8 * GIB), run(4 * GIB, kernel="6.8.0"))
    assert (exit_status(found), found.host_memory) == (0, None)
    assert "kernel 6.1.0 6.8.0 RAM 8.0 GiB 4.0 GiB" in " ".join(shown(found).split())
    assert "kernel" not in shown(of(run(8 * GIB), run(8 * GIB)))
