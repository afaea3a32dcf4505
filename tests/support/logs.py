"""OOM reports in the kernel's formats, with figures that a test chooses. Sizes are in MiB."""

import datetime

HEADS = {
    "2.6": ("[ pid ]   uid  tgid total_vm      rss cpu oom_adj oom_score_adj name", "  0       0"),
    "3.10": (
        "[ pid ]   uid  tgid total_vm      rss nr_ptes swapents oom_score_adj name",
        "     12        0",
    ),
    "4.4": (
        "[ pid ]   uid  tgid total_vm      rss nr_ptes nr_pmds swapents oom_score_adj name",
        "     12       3        0",
    ),
    "5.4": (
        "[  pid  ]   uid  tgid total_vm      rss pgtables_bytes swapents oom_score_adj name",
        "   65536        0",
    ),
    "6.8": (
        (
            "[  pid  ]   uid  tgid total_vm      rss rss_anon rss_file rss_shmem pgtables_bytes"
            " swapents oom_score_adj name"
        ),
        "{pages:8}        0         0    65536        0",
    ),
}
DAEMONS = [
    (300 + n, name, 2)
    for n, name in enumerate(["systemd-journal", "sshd", "cron", "(sd-pam)", "tmux: server"])
]
NEIGHBOURS = [(500, "unit-tests", 210), *((600 + n, "cc1plus", 45) for n in range(14)), *DAEMONS]


def killed(pid, name, anon, reason="Out of memory", adj=0):
    return (
        f"{reason}: Killed process {pid} ({name}) total-vm:{anon * 2048}kB,"
        f" anon-rss:{anon * 1024}kB, file-rss:0kB, shmem-rss:0kB, UID:0 pgtables:64kB"
        f" oom_score_adj:{adj}"
    )


def mem_info(
    page, anon, free=20, cache=2, shmem=0, slab=10, tables=2, huge=0, hidden=0, blocks=None
):
    def pages(mib):
        return (mib << 20) // page

    total = anon + free + cache + shmem + slab + tables + huge + hidden
    counts = blocks or [pages(free), 0, 0, 0]
    lists = " ".join(f"{count}*{page << order >> 10}kB (UM)" for order, count in enumerate(counts))
    return [
        "Mem-Info:",
        f"active_anon:{pages(anon + shmem)} inactive_anon:0 isolated_anon:0",
        f" active_file:{pages(cache)} inactive_file:0 isolated_file:0",
        " unevictable:0 dirty:0 writeback:0",
        f" slab_reclaimable:0 slab_unreclaimable:{pages(slab)}",
        f" mapped:0 shmem:{pages(shmem)} pagetables:{pages(tables)} bounce:0",
        f" free:{pages(free)} free_pcp:0 free_cma:0",
        (
            f"Node 0 Normal free:{free << 10}kB min:20480kB low:25600kB high:30720kB"
            f" present:{total << 10}kB managed:{total << 10}kB"
        ),
        "lowmem_reserve[]: 0 0 0 0",
        f"Node 0 Normal: {lists} = {free << 10}kB",
        (
            f"Node 0 hugepages_total={huge // 2} hugepages_free={huge // 2} hugepages_surp=0"
            " hugepages_size=2048kB"
        ),
        f"{pages(cache + shmem)} total pagecache pages",
        "Free swap  = 0kB",
        "Total swap = 0kB",
        f"{pages(total + 16)} pages RAM",
        f"{pages(16)} pages reserved",
    ]


def cgroup_block(path, limit, **stat):
    return [
        f"memory: usage {limit << 10}kB, limit {limit << 10}kB, failcnt 9",
        "swap: usage 0kB, limit 0kB, failcnt 0",
        f"Memory cgroup stats for {path}:",
        *(f"{key} {mib << 20}" for key, mib in stat.items()),
    ]


def report(
    tasks=NEIGHBOURS,
    victim=0,
    layout="5.4",
    page=4096,
    order=0,
    state=None,
    limited=None,
    constraint="NONE",
    **memory,
):
    """`tasks` are (pid, name, MiB) with an optional oom_score_adj; `victim` is an index into them."""
    head, middle = HEADS[layout]
    pid, name, anon, *adj = tasks[victim]
    memory.setdefault("anon", sum(task[2] for task in tasks))
    rows = []
    for each, label, mib, *score in tasks:
        pages = (mib << 20) // page
        rows.append(
            f"[{each:7}] {each % 2 * 1000:5} {each:5} {2 * pages:8} {pages:8}"
            f" {middle.format(pages=pages)} {score[0] if score else 0:13} {label}"
        )
    place = f"oom_memcg={limited}" if limited else "global_oom"
    return [
        (
            "kworker/u4 invoked oom-killer: gfp_mask=0x100cca(GFP_HIGHUSER_MOVABLE),"
            f" order={order}, oom_score_adj=0"
        ),
        "CPU: 1 PID: 77 Comm: kworker/u4 Not tainted 5.15.0-1-generic #1",
        "Call Trace:",
        " dump_header+0x4a/0x1f0",
        *(mem_info(page, **memory) if state is None else state),
        head,
        *rows,
        (
            f"oom-kill:constraint=CONSTRAINT_{'MEMCG' if limited else constraint},nodemask=(null),cpuset=/,mems_allowed=0,"
            f"{place},task_memcg={limited or '/ci.slice'},task={name},pid={pid},uid=0"
        ),
        killed(
            pid, name, anon, "Memory cgroup out of memory" if limited else "Out of memory", *adj
        ),
    ]


def dmesg(lines, uptime=1003.5):
    return "".join(f"[{uptime + n / 1e4:12.6f}] {line}\n" for n, line in enumerate(lines))


def journal(lines, unix_seconds=1_790_000_003, host="runner-7"):
    date = datetime.datetime.fromtimestamp(unix_seconds, datetime.timezone.utc)
    return "".join(f"{date:%Y-%m-%dT%H:%M:%S}+0000 {host} kernel: {line}\n" for line in lines)
