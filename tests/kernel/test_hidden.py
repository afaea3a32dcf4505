"""Each planted holder is named, with its size within 10% and its owner."""

import tarfile
import zipfile

import pytest

from tests.support.run import MIB, finding, ids, report_of

pytestmark = pytest.mark.slow
HIDDEN = {"pipes": "pipes", "unix_sockets": "unix_sockets", "tcp": "sockets", "zram": "zram"}
SHARED = {
    "memfd": "memfd",
    "deleted": "/dev/shm",
    "namespace": "/srv",
    "sysv": "sysv",
    "abandoned_sysv": "sysv",
    "shared_anonymous": "shared-anonymous",
}


def assert_named(memory, name, planted):
    if name in HIDDEN:
        holder = next(each for each in memory.unaccounted_holders if each.name == HIDDEN[name])
        assert (holder.cgroup, holder.pid) == (
            (None, None) if name == "zram" else (planted["cgroup"], planted["pid"])
        )
        count = holder.bytes
    elif name in SHARED:
        holder = next(
            each for each in memory.shmem_holders if SHARED[name] in (each.kind, each.name)
        )
        assert (holder.pid, holder.abandoned) == (planted.get("pid"), name == "abandoned_sysv")
        count = holder.bytes
    else:
        dentries = sum(each.bytes for each in memory.slab_caches if each.name == "dentry")
        count = memory.hugetlb_unused_bytes if name == "huge_pages" else dentries
    assert count == pytest.approx(planted["bytes"], rel=0.1), name
    assert (
        abs(memory.unexplained_bytes) + abs(memory.shmem_unexplained_bytes)
        < 0.02 * memory.total_bytes
    )


@pytest.mark.parametrize(
    ("scenario", "options"),
    [
        ("buffers", {}),
        pytest.param("buffers_v1", {"cgroups": "v1"}, marks=pytest.mark.long),
        pytest.param("shared", {"kernel": "6.12"}, marks=pytest.mark.long),
    ],
)
def test_singly(boot, scenario, options):
    guest = boot(f"hidden.{scenario}", **options)
    for name, planted in guest.truth.items():
        memory = guest.report(f"{name}.zip").memory
        assert_named(memory, name, planted)
        assert [each.name for each in memory.unaccounted_holders] == (
            [HIDDEN[name]] if name in HIDDEN else []
        )
    if scenario == "buffers":
        idle = guest.report("idle.zip")
        assert (idle.findings, "healthy" in idle.headline) == ([], True)


@pytest.mark.parametrize("kernel", ["6.1", pytest.param("6.12", marks=pytest.mark.long)])
def test_a_bpf_map_is_named_with_its_owner_and_counted_once(boot, kernel):
    guest = boot("hidden.bpf", kernel=kernel)
    for name, planted in guest.truth.items():
        report = guest.report(f"{name}.zip")
        memory, (holder,) = report.memory, report.memory.hidden_holders
        assert (holder.name, holder.pid) == ("bpf_maps", planted.get("pid"))
        assert holder.cgroup == (None if name == "bpf_pinned" else planted["cgroup"])
        assert holder.bucket == ("unaccounted" if name == "bpf_ring" else "vmalloc")
        assert holder.bytes == pytest.approx(planted["bytes"], rel=0.05), name
        assert ids(report) == ["hidden-bpf-maps"]
        others = sum(each.bytes for each in memory.vmalloc_callers)
        assert others > 0 and others + abs(memory.unexplained_bytes) < 20 * MIB
        assert sum(filter(None, memory.buckets.values())) == memory.total_bytes
        with zipfile.ZipFile(guest.work / f"{name}.zip") as bundle:
            assert b"0x" not in bundle.read("scans.jsonl")


@pytest.mark.long
@pytest.mark.parametrize("kernel", ["6.1", "6.12"])
def test_bpf_maps_that_grow_or_are_per_cpu(boot, kernel):
    guest = boot("hidden.other_bpf", kernel=kernel)
    assert ids(guest.report("bpf_empty.zip")) == []
    for name, bucket in (("bpf_growing", "slab_unreclaimable"), ("bpf_per_cpu", "percpu")):
        (holder,), planted = guest.report(f"{name}.zip").memory.kernel_holders, guest.truth[name]
        assert (holder.bucket, holder.pid) == (bucket, planted["pid"])
        assert holder.bytes == pytest.approx(planted["bytes"], rel=0.05)
        is_bound = (name, kernel) == ("bpf_growing", "6.1")
        assert holder.certainty == ("likely" if is_bound else "measured")


def test_all_at_once(boot):
    # On this machine's clock, a busy one would end the scan at its deadline.
    guest = boot("hidden.together", kernel="6.12", own_clock=True)
    memory = guest.report("together.zip").memory
    for name, planted in guest.truth.items():
        assert_named(memory, name, planted)
    with zipfile.ZipFile(guest.work / "together.zip") as bundle:
        assert not any(b"private-" in bundle.read(name) for name in bundle.namelist())


def test_a_full_container_and_a_warming_cache(boot):
    guest = boot("hidden.in_a_container")
    report = guest.report("containers.zip")
    full = next(each for each in report.cgroups if each.path == guest.truth["full"])
    assert full.buckets["shmem"] == pytest.approx(185 * MIB, rel=0.02)
    assert ids(report, "warning", "critical") == ["cgroup-near-limit"]
    assert guest.truth["reader"] in finding(report, "cgroup-full-of-cache").evidence[0]
    assert not [each for each in report.growth if each.name == guest.truth["reader"]]


@pytest.mark.long
def test_an_sos_report(boot):
    guest = boot("sos.archive")
    report, truth = guest.report("sosreport.tar.xz"), guest.truth
    assert ([kill.victim.pid for kill in report.kills], report.memory.total_bytes) == (
        [truth["victim"]],
        truth["total"],
    )
    top = report.processes[0]
    assert (top.pid, top.name, top.cgroup, top.peak_rss_bytes) == (
        truth["holder"],
        "postgres",
        truth["service"],
        pytest.approx(150 * MIB, rel=0.1),
    )
    assert (
        next(each.limit_bytes for each in report.cgroups if each.path == truth["service"])
        == 400 * MIB
    )
    assert (report.memory.shmem_holders[0].name, report.memory.shmem_holders[0].bytes) == (
        "/dev/shm",
        120 * MIB,
    )
    assert report.memory.slab_caches
    with tarfile.open(guest.work / "sosreport.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (path := guest.work / "unpacked" / member.name).parent.mkdir(
                parents=True, exist_ok=True
            )
            path.write_bytes(archive.extractfile(member).read())
    assert report_of(guest.work / "unpacked") == report
