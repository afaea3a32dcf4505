"""HAMi's regions, as files and under --vgpu-dir."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostforensics import api
from tests.support.hosts import Tree
from tests.support.regions import LAYOUTS, UUID, region
from tests.support.run import GIB, MIB, cli, finding, ids, report_of, report_of_text

SLOTS = st.lists(
    st.tuples(
        st.sampled_from([0, 1, 2]), st.just(9), st.integers(0, 4000).map(lambda mib: mib * MIB)
    ),
    max_size=6,
)


@given(st.sampled_from(LAYOUTS), SLOTS, st.sampled_from([None, -5, 2, 5000]))
def test_sums_are_over_the_live_slots_below_the_clamped_count(layout, slots, procnum):
    (found,) = report_of_text(region(slots, layout, (GIB, 0), procnum)).vgpu
    counted = slots[: None if procnum is None else max(procnum, 0)]
    live = sum(count for status, _, count in counted if status)
    assert (found.layout, found.live_slots) == (
        layout if layout == "v0" else "v1",
        sum(bool(each[0]) for each in counted),
    )
    for index, device in enumerate(found.devices):
        eighth = live * (index + 1) // 8
        assert (
            device.context_bytes,
            device.module_bytes,
            device.buffer_bytes,
            device.offset_bytes,
            device.used_bytes,
        ) == (eighth, 2 * eighth, 4 * eighth, eighth, 8 * eighth)
        assert (device.uuid, device.limit_bytes, device.sm_util) == (
            UUID.format(index),
            (GIB, 0)[index],
            7 * found.live_slots,
        )
    assert found.devices[0].stale_bytes == sum(each[2] for each in counted) - live


@pytest.mark.parametrize(
    ("content", "word"),
    [(b"\1" + region([])[1:], "magic"), (region([])[:1_500_000], "truncated")],
    ids=["magic", "cut"],
)
def test_a_bad_file_is_refused(content, word):
    with pytest.raises(api.HostforensicsError, match=word):
        report_of_text(content)


def test_each_container_stands_alone(standin):
    tree, top = Tree().process(40, "trainer").process(41, "cheat"), "usr/local/vgpu/containers"
    tree.write(
        f"{top}/pod1_full/a.cache",
        region([(1, 40, 3000 * MIB), (1, 77, 1000 * MIB), (0, 0, 800 * MIB)], limits=[4 * GIB]),
    )
    tree.write(f"{top}/pod2_cheat/a.cache", region([(1, 41, 8 * MIB)], limits=[GIB]))
    tree.write(f"{top}/pod3_torn/a.cache", region([(1, 1, 8 * MIB)], torn=True))
    tree.write(f"{top}/pod4_cut/a.cache", region([])[:9999])
    tree.link(f"{top}/pod5_link/a.cache", tree.root / top / "pod1_full/a.cache")
    (tree.root / top / "pod6_fifo").mkdir()
    os.mkfifo(tree.root / top / "pod6_fifo/a.cache")
    assert (
        cli(
            "collect",
            "--root",
            tree.root,
            "--count",
            "1",
            "-o",
            "out.zip",
            env=standin(users="0:40:3000 0:41:5000"),
        ).returncode
        == 0
    )
    report = report_of("out.zip")
    found = {each.container: each for each in report.vgpu}
    assert {name for name, each in found.items() if each.error} == {"torn", "cut", "link", "fifo"}
    (device,) = found["full"].devices
    assert (found["full"].pod, found["full"].dead_slots, found["link"].devices) == ("pod1", 1, [])
    assert (device.used_bytes, device.dead_bytes, device.stale_bytes, device.nvml_bytes) == (
        4000 * MIB,
        1000 * MIB,
        800 * MIB,
        3000 * MIB,
    )
    assert {"vgpu-quota", "vgpu-dead-slots", "vgpu-exited-slots"} <= set(ids(report))
    assert (
        "Container cheat of pod pod2 counts 8.0 MiB on device 0, but NVML shows 4.9 GiB, over its"
        " quota" in finding(report, "vgpu-differs").title
    )
