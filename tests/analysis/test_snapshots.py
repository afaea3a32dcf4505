"""A tool's view of one moment. Often the answer is that it is only cache."""

import pytest

from hostforensics.parsers.log import read
from tests.support import snapshots
from tests.support.run import GIB, report_of_text
from tests.support.snapshots import free, memory_stat, nvidia_smi, ps, slabtop


@pytest.mark.parametrize("text", snapshots.HOSTS)
def test_every_layout_gives_the_same_host(text):
    (host,) = read.parse_blocks([text.encode()]).snapshots
    assert (host.total_bytes, host.available_bytes, host.free_bytes) == (8 * GIB, 5 * GIB, GIB)


@pytest.mark.parametrize(
    ("text", "ran_out", "says"),
    [
        (free(10_000, 9000, 8900), "nothing", "8.8 GiB (90% of RAM) was available"),
        (free(10_000, 1010, 900), "nothing", "to spare"),
        (free(10_000, 990, 900), "host", "short of memory"),
        (free(10_000, 1490, 900, swap=(2000, 2000)), "host", "short of memory"),
        (free(10_000, 1510, 900, swap=(2000, 2000)), "nothing", "to spare"),
        (free(10_000, 9000, 900) + free(10_000, 300, 200), "host", "300 MiB"),
        (free(10_000, 500, 8000, shared=7800), "host", "7.6 GiB (78% of RAM) was tmpfs"),
        # These may be megabytes or gigabytes, so no size is given.
        (free(512, 256, 100, command=""), "nothing", ": 50% of RAM was available"),
        (free(1, 0, 0, command="$ free -g\n"), "unknown", "does not show how much"),
        (memory_stat(500, anon=100, file=390, shmem=0), "nothing", "mostly cache: 390 MiB"),
        (memory_stat(500, anon=100, file=390, shmem=360), "cgroup", "held 460 MiB, of a limit of 500"),
        (memory_stat(500, anon=440, file=50, shmem=0), "nothing", "held 440 MiB"),
        (memory_stat(anon=440, file=50, shmem=0), "unknown", "held 440 MiB"),
        (memory_stat(anon=40, file=5, kernel=900, slab_reclaimable=890), "nothing", "cache: 895 MiB"),
        (memory_stat(cache=0, rss=0, total_cache=900, total_rss=20), "nothing", "only 20 MiB"),
        ("NAME  CPU %  MEM USAGE / LIMIT  MEM %\nweb  0.5%  250MiB / 256MiB  97.66%", "cgroup", "Container web"),
        (nvidia_smi(18_100, 0), "gpu", "GPU 3 was nearly full, though it was idle"),
        (nvidia_smi(17_900, 99, ("/usr/bin/python3", 17_000)), "nothing", "17.5 GiB of 19.5 GiB"),
        (ps(("/bin/db -D /a", 3000), ("php-fpm: pool", 2000), ("php-fpm: pool", 1500)), "unknown", "2 php-fpm processes (up to 2.0 GiB each) and db"),
        (ps(("/bin/db", 3000)).partition("\n")[2], "unknown", "db (2.9 GiB, 30% of RAM)"),
        (slabtop(dentry=20, nf_conntrack=900), "unknown", "nf_conntrack, with 900 MiB: tracked network"),
        ("SReclaimable: 2048 kB\nSUnreclaim: 4194304 kB", "unknown", "4.0 GiB was slab that the kernel cannot"),
        ("MemTotal: 8000000 kB\nMemAvailable: 300000 kB\nGPUReclaim: 5000000 kB", "nothing", "idle pool"),
    ],
)  # fmt: skip
def test_verdicts(text, ran_out, says):
    report = report_of_text(text)
    assert (report.verdict.ran_out, report.failures) == (ran_out, [])
    assert says in report.headline


@pytest.mark.parametrize("prefix", ["2026-04-14T22:05:23.860590612Z ", "22:05:23  "])
@pytest.mark.parametrize("text", [*snapshots.HOSTS, nvidia_smi(900, 5, ("/bin/train", 800))])
def test_a_time_before_each_line_changes_no_table(text, prefix):
    timed = "".join(f"{prefix}{line}\n" for line in text.splitlines())
    plain, found = (read.parse_blocks([each.encode()]).snapshots for each in (text, timed))
    assert plain and found == plain
