"""The ledger, and the holders that a guest cannot make, on made-up trees."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostforensics import api
from hostforensics.analysis.measures.core import Measures
from hostforensics.parsers import cgroup_stat
from hostforensics.records.poll import Cgroup
from tests.support.hosts import Story, Tree, cgroup, docker, meminfo, meminfo_text
from tests.support.run import GIB, MIB, finding, ids, missing, report_of_text

SIZES = st.integers(0, 1 << 20).map(lambda kib: kib << 10)
DEBUG = "sys/kernel/debug"


@given(st.lists(st.tuples(SIZES, SIZES, SIZES, SIZES, SIZES), min_size=1, max_size=4))
def test_every_poll_adds_up_and_the_remainder_keeps_its_sign(polls):
    story = Story()
    for anon, shmem, cache, hidden, huge in polls:
        story.poll(anon=anon, shmem=shmem, cache=cache, hidden=hidden - GIB // 2, Hugetlb=huge)
    ledger = api.ledger(story.recording())
    assert ledger.sum(axis=1).tolist() == [8 * GIB] * len(polls)
    columns = ledger[["anon", "shmem", "page_cache", "unaccounted", "hugetlb"]].to_numpy().tolist()
    assert columns == [
        [anon, shmem, cache, hidden - GIB // 2, huge] for anon, shmem, cache, hidden, huge in polls
    ]


HOLDERS = {
    "zfs_arc": {"proc/spl/kstat/zfs/arcstats": f"name type data\nsize      4    {2 * GIB}\n"},
    "zswap": {f"{DEBUG}/zswap/pool_total_size": 2 * GIB},
    "dma_buf": {f"{DEBUG}/dma_buf/bufinfo": f"\nTotal 9 objects, {2 * GIB} bytes\n"},
    "ttm_pool": {f"{DEBUG}/ttm/page_pool": f"total\t: {2 * GIB >> 12} of 999999\n"},
    "gtt": {"sys/class/drm/card0/device/mem_info_gtt_used": 2 * GIB},
    "nvmap": {f"{DEBUG}/nvmap/iovmm/clients": f"total        {2 * GIB >> 10}K\n"},
    "balloon (virtio)": {
        "proc/vmstat": f"balloon_inflate {3 * GIB >> 12}\nballoon_deflate {GIB >> 12}\n"
    },
    "balloon (VMware)": {
        f"{DEBUG}/vmmemctl": f"current:   {2 * GIB >> 12} pages\n",
        "sys/module/vmw_balloon/version": 1,
    },
    "balloon (Hyper-V)": {f"{DEBUG}/hv-balloon": f"pages_ballooned       : {2 * GIB >> 12}\n"},
}


@pytest.mark.parametrize("name", HOLDERS)
def test_holders_inside_the_remainder(name):
    tree = Tree(hidden=2 * GIB + 10 * MIB)
    for path, content in HOLDERS[name].items():
        tree.write(path, content)
    memory = tree.report().memory
    assert [(each.name, each.bytes) for each in memory.unaccounted_holders] == [
        (name.split()[0], 2 * GIB)
    ]
    assert memory.unexplained_bytes == 10 * MIB


def test_holders_never_exceed_the_remainder_and_the_overlap_is_marked():
    tree = Tree(hidden=3 * GIB)
    for path, content in (HOLDERS["zfs_arc"] | HOLDERS["gtt"]).items():
        tree.write(path, content)
    first, second = tree.report().memory.unaccounted_holders
    assert first.bytes + second.bytes == 3 * GIB
    assert "it reports 2.0 GiB" in second.overlaps


def test_pinned_pages_have_an_owner():
    tree = Tree(hidden=2 * GIB, Active=3 * GIB).process(
        40, "rdma", extra=f"VmPin:\t{2 * GIB >> 10} kB\n", cgroup=docker("a")
    )
    (holder,) = tree.report().memory.unaccounted_holders
    assert (holder.name, holder.bytes, holder.pid, holder.cgroup) == (
        "pinned",
        2 * GIB,
        40,
        docker("a"),
    )


def test_what_is_left_is_said_with_its_allocation_site():
    report = (
        Tree(hidden=3 * GIB)
        .write(
            "proc/allocinfo",
            f"allocinfo - version: 1.0\n{3 * GIB} 9 drivers/net/x.c:7 [nic] func:fill_ring\n",
        )
        .report()
    )
    assert ids(report, "warning") == ["unaccounted"]
    assert "fill_ring" in " ".join(report.findings[0].evidence)


def test_the_kernels_own_buckets():
    tree = Tree(
        slab=2 * GIB,
        PageTables=GIB,
        Hugetlb=2 * GIB,
        HugePages_Total=1024,
        HugePages_Free=1024,
        HugePages_Rsvd=24,
        Hugepagesize=2 * MIB,
    )
    tree.write(
        "proc/slabinfo",
        "kmalloc-4k 524288 524288 4096 8 8 : tunables 0 0 0 : slabdata 65536 65536 0\n",
    )
    tree.write("sys/fs/cgroup/cgroup.controllers", "memory").write(
        "sys/fs/cgroup/cgroup.stat", "nr_dying_descendants 4000\n"
    )
    report = tree.process(40, "oracle", extra=f"VmPTE:\t{900 << 10} kB\n").report()
    memory = report.memory
    assert (memory.slab_caches[0].name, memory.slab_caches[0].bytes) == ("kmalloc-4k", 2 * GIB)
    assert (memory.page_tables[0].pid, memory.hugetlb_unused_bytes, memory.dying_cgroups) == (
        40,
        2000 * MIB,
        4000,
    )
    assert {"slab-unreclaimable", "page-tables", "unused-huge-pages", "dying-cgroups"} <= set(
        ids(report)
    )


@pytest.mark.parametrize(
    ("name", "path", "content"),
    [
        (
            "lxcfs",
            "proc/self/mountinfo",
            "9 1 0:40 /proc/meminfo /proc/meminfo rw - fuse.lxcfs lxcfs rw\n",
        ),
        ("WSL1", "proc/sys/kernel/osrelease", "4.4.0-19041-Microsoft"),
        (
            "gVisor",
            "proc/meminfo",
            meminfo_text(meminfo(hidden=3 * GIB)).replace("SwapCached", "SwapCache"),
        ),
    ],
)
def test_an_emulated_meminfo_has_no_remainder(name, path, content):
    report = Tree(hidden=3 * GIB).write(path, content).report()
    assert (report.memory.buckets["unaccounted"], report.findings) == (None, [])
    assert name in missing(report)
    assert "healthy" not in report.headline


def test_a_container_at_its_limit():
    story = Story()
    story.poll(
        cgroups=[
            cgroup(docker("a"), 50 * MIB, GIB, shmem=950 * MIB),
            cgroup(docker("b"), 50 * MIB, GIB, cache=970 * MIB),
        ]
    )
    report = story.report()
    assert ids(report, "warning") == ["cgroup-near-limit"]
    assert "its processes hold only 50 MiB: 950 MiB is shared memory" in report.headline
    assert "bbbbbbbbbbbb" in finding(report, "cgroup-full-of-cache").title


def growing(shape, polls=120):
    story = Story(interval=10)
    for n in range(polls):
        story.poll([(40, "server", (100 + shape(n)) * MIB)], cache=GIB + n * 10 * MIB)
    return story.report()


def test_a_leak_has_a_rate_and_a_time_left():
    report = growing(lambda n: 10 * n)
    growth = next(each for each in report.growth if each.pid == 40)
    assert ids(report) == ["likely-leak"]
    assert growth.bytes_per_second == pytest.approx(MIB, rel=0.01)
    assert growth.seconds_until_full == pytest.approx(report.memory.available_bytes / MIB, rel=0.01)


@pytest.mark.parametrize(
    "shape",
    [lambda n: min(n, 40) * 20, lambda n: n % 25 * 40, lambda n: 900 * (n > 60), lambda n: 0],
    ids=["plateau", "sawtooth", "step", "warming cache"],
)
def test_what_is_no_leak(shape):
    assert growing(shape).findings == []


def test_a_short_recording_proves_no_leak():
    assert ids(growing(lambda n: 100 * n, polls=10), "warning") == []


PASTE = meminfo_text(meminfo(hidden=3 * GIB))


@pytest.mark.parametrize(
    "text",
    [
        PASTE,
        "me@box:~$ cat /proc/meminfo\n" + PASTE,
        PASTE.replace("\n", "\r\n> "),
        "```\n    " + PASTE.replace("\n", "\n    ") + "```",
        PASTE.replace("\n", " "),
        PASTE.encode("utf-16"),
    ],
    ids=["plain", "prompt", "quoted", "indented", "run together", "UTF-16"],
)
def test_a_paste(text):
    report = report_of_text(text)
    assert (report.memory.buckets["unaccounted"], ids(report)) == (3 * GIB, ["unaccounted"])
    assert "hostforensics collect" in report.findings[0].advice


@given(st.integers(30, len(PASTE)))
def test_a_cut_paste_gives_the_right_remainder_or_none(place):
    report = report_of_text(PASTE[:place])
    remainder = report.memory.buckets["unaccounted"]
    assert (
        "incomplete" in missing(report)
        if remainder is None
        else 0 <= remainder - 3 * GIB <= 30 * MIB
    )


def test_several_pastes_make_a_timeline():
    text = "".join(
        f"Fri Dec 25 1{n}:00:00 UTC 2026\n{meminfo_text(meminfo(slab=(n + 1) * 360 * MIB))}\n"
        for n in range(5)
    )
    report = report_of_text(text)
    assert report.timeline.times[1] == "2026-12-25T11:00:00.000Z"
    assert report.timeline.buckets["slab_unreclaimable"] == [n * 360 * MIB for n in range(1, 6)]
    assert "6.0 MiB/min" in finding(report, "likely-leak").title


@pytest.mark.parametrize(
    "stat",
    [
        {"anon": 40, "file": 100, "shmem": 30, "slab_reclaimable": 5},
        {"anon": 40, "file": 100, "shmem": 10, "inactive_file": 20, "unevictable": 90},
        {"anon": 40, "file": 100, "active_file": 70, "inactive_file": 30, "unevictable": 40},
    ],
)
def test_the_report_and_the_warnings_agree_on_what_a_cgroup_cannot_drop(stat):
    """The report works on arrays, and the recorder on one sample."""
    stat = {key: mib * MIB for key, mib in {"active_file": 0, **stat}.items()}
    story = Story()
    story.poll(cgroups=[Cgroup("/app", 150 * MIB, limit_bytes=200 * MIB, stat=stat)])
    (held,) = Measures(story.recording()).cgroups.series("/app", "held_bytes")
    assert held == cgroup_stat.unreclaimable(150 * MIB, stat)
