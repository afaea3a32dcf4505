"""BPF maps, vmalloc's callers, NVIDIA's pools and the leads for what is unexplained."""

import pytest

from hostforensics import api
from hostforensics.records.scan import BpfMaps, DescriptorScan, KernelScan, OpenCounts
from hostforensics.records.session import KernelLine
from tests.support import logs
from tests.support.hosts import Story, Tree
from tests.support.run import GIB, MIB, finding, ids

AREA = "0xffffb00000000000-0xffffb00040001000 {size} {caller} pages={pages} vmalloc N0={pages}\n"
MODULES = (
    "ext4 1 0 - Live 0xffffffffc0000000\nlustre 1 0 - Live 0xffffffffc0100000 (OE)\n"
    "staged 1 0 - Live 0xffffffffc0200000 (C)\nnvidia 1 2 nvidia_uvm, Live 0xffffffffc0300000 (POE)\n"
)


def with_areas(tree, **mib):
    callers = {
        "table": "xt_alloc_table_info+0x3c/0x90 [x_tables]",
        "stacks": "dup_task_struct+0x5b/0x1b0",
        "unnamed": "0xffffffffc0ffee00",
    }
    areas = (
        AREA.format(size=n * MIB, caller=callers[key], pages=n * 256) for key, n in mib.items()
    )
    ioremap = "0xffffb1-0xffffb2 999999999 pci_iomap+0x1/0x2 phys=0x00000000fe000000 ioremap\n"
    return tree.write("proc/vmallocinfo", 2 * "".join(areas) + ioremap)


@pytest.mark.parametrize("has_counter", [True, False])
def test_vmalloc_by_caller_with_no_address(has_counter):
    memory = {"VmallocUsed": (2048 + 30) * MIB} if has_counter else {"VmallocUsed": 0}
    report = with_areas(Tree(hidden=2 * GIB, **memory), table=1000, stacks=4, unnamed=24).report()
    assert [(each.name, each.bytes) for each in report.memory.vmalloc_callers] == [
        ("xt_alloc_table_info [x_tables]", 2000 * MIB),
        ("an unnamed caller", 48 * MIB),
    ]
    assert ids(report) == ["vmalloc" if has_counter else "hidden-vmalloc"]
    assert "xt_alloc_table_info [x_tables]: 2.0 GiB." in report.findings[0].evidence
    assert "ffff" not in api.render(report, "json")


@pytest.mark.parametrize(
    ("setting", "hidden", "found"),
    [(529, 430, ["hidden-nvidia-pools"]), (529, 390, ["unaccounted"]), (0, 2000, ["unaccounted"])],
)
def test_nvidias_pools_are_only_likely(setting, hidden, found):
    tree = Tree(hidden=hidden * MIB)
    report = tree.write(
        "proc/driver/nvidia/params", f"EnableSystemMemoryPools: {setting}\n"
    ).report()
    assert ids(report) == found
    assert {each.certainty for each in report.memory.unaccounted_holders} <= {"likely"}


@pytest.mark.parametrize(
    ("config", "advised"),
    [
        ("CONFIG_PAGE_OWNER=y", {"page_owner=on"}),
        ("CONFIG_MEM_ALLOC_PROFILING=y", {"mem_profiling"}),
        ("# CONFIG_PAGE_OWNER is not set", set()),
        (None, set()),
    ],
)
def test_the_leads_for_what_is_unexplained(config, advised):
    tree = (
        Tree(hidden=2 * GIB)
        .write("proc/modules", MODULES)
        .write("proc/sys/kernel/osrelease", "6.1")
    )
    if config:
        tree.write("boot/config-6.1", f"#\n{config}\n")
    advice = finding(tree.report(), "unaccounted").advice
    assert {each for each in ("page_owner=on", "mem_profiling") if each in advice} == advised
    assert "(lustre and nvidia)" in advice


def test_a_map_that_two_processes_have_open_counts_once():
    tree = Tree(hidden=GIB, VmallocUsed=(1024 + 30) * MIB)
    info = f"map_type:\t2\nkey_size:\t4\nvalue_size:\t8\nmax_entries:\t{GIB // 8}\nmap_flags:\t0x0\nmemlock:\t{2 * GIB}\nmap_id:\t7\n"
    for pid, size in ((20, 9), (21, 5)):
        tree.process(pid, f"agent{pid}", size * MIB, fds=["anon_inode:bpf-map"])
        tree.write(f"proc/{pid}/fdinfo/3", info)
    report = tree.report()
    assert [(e.process, e.bytes) for e in report.memory.hidden_holders] == [("agent20", GIB)]
    assert ids(report) == ["hidden-bpf-maps"]


@pytest.mark.parametrize("holder", ["bpf_maps", None])
def test_at_a_kill_maps_can_be_the_holder_and_nvidias_pools_cannot(holder):
    story, tasks = Story(), [(7, "api", 90), (8, "agent", 10)]
    memory = {"total": 1000 * MIB, "cache": 0, "slab": 10 * MIB, "hidden": 760 * MIB}
    memory |= {"VmallocUsed": 790 * MIB} if holder else {}
    for _ in range(3):
        story.poll([(pid, name, mib * MIB) for pid, name, mib in tasks], **memory)
    counts = [OpenCounts(8, bpf_maps=[BpfMaps("vmalloc", 760 * MIB)])] * bool(holder)
    story.add(KernelScan(0, has_nvidia_pools=True), DescriptorScan(0, counts, [], 2, 2, 0, 9))
    story.add(*(KernelLine(2.9, each) for each in logs.report(tasks, hidden=860)))
    (kill,) = story.report().kills
    assert (kill.cause, kill.holder.name) == ("unaccounted", holder)
