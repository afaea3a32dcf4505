"""What the standalone takes to start, and what looking back adds to a plain `collect`."""

import os
import subprocess
import time
from pathlib import Path

from benchmarks.cached import installed
from benchmarks.measure import Row, at_most, at_most_times, costs
from tests.support import history, logs
from tests.support.history import BANNER, DAY, HOUR, PREVIOUS, RUNNING
from tests.support.hosts import Tree
from tests.support.run import REPOSITORY, report_of

_JOURNAL_FILES, _ENTRIES_IN_FILE = 8, 225_000


def standalone():
    subprocess.run([REPOSITORY / "scripts/build-standalone", "."], check=True, capture_output=True)
    file = Path("hostforensics-linux-x86_64").absolute()
    os.environ["HOSTFORENSICS_UNPACK_DIR"] = os.getcwd()
    yield at_most("Size of the standalone", file.stat().st_size / 1e6, 50, "MB")
    yield Row("Its first run, which unpacks it", str(costs([file, "--version"], runs=1)[0]))
    job = "collect", "--force", "-o", "run.zip", "--", "true"
    for name, arguments in (("`--version`", ["--version"]), ("`collect -- true`", job)):
        own, copy = costs([file, *arguments], [*installed(), *arguments], runs=21)
        ratio = own.seconds / copy.seconds
        other = f"an installed copy's {copy.seconds:.3f} s"
        yield at_most_times(f"Its {name}", f"{own.seconds:.3f} s", ratio, 1.2, other)


def _entries(part, now):
    """A tenth is the firewall's, and a tenth the kubelet's. The last part is this boot's."""
    is_running = part == _JOURNAL_FILES - 1
    boot, began = (RUNNING, now - HOUR) if is_running else (PREVIOUS, now - 2 * DAY)
    step = (HOUR if is_running else DAY / _JOURNAL_FILES) / (_ENTRIES_IN_FILE + 1)
    for n in range(_ENTRIES_IN_FILE):
        uptime = step * (1 + n + (0 if is_running else part * _ENTRIES_IN_FILE))
        tag = {0: "kernel", 1: "kubelet"}.get(n % 10, "app")
        yield (
            boot,
            began + uptime,
            uptime,
            tag,
            6,
            BANNER if n == 0 else f"request {part}-{n} " * 20,
        )
        if (part, n) == (_JOURNAL_FILES - 3, 0):
            for place, text in enumerate(logs.report(), 1):
                at = uptime + place / 1e4
                yield boot, began + at, at, "kernel", 3 if "Killed" in text else 4, text


def look_back():
    tree, now = Tree(), time.time()
    tree.write("proc/uptime", f"{HOUR}.00 1.00").write("proc/sys/kernel/random/boot_id", RUNNING)
    for part in range(_JOURNAL_FILES):
        folder = tree.root / "var/log/journal"
        history.write_journal(folder, _entries(part, now))
        for number, each in enumerate(folder.glob("system*.journal")):
            each.rename(folder / f"part{part}-{number}.journal")
    journal = sum(each.stat().st_size for each in folder.iterdir())
    collect = [*installed(), "collect", "--force", "--no-gpu", "--root", tree.root, "-o"]
    plain, counted = costs([*collect, "plain.zip"], [*collect, "three.zip", "--count", "3"], runs=5)
    assert report_of("plain.zip").kills[0].tasks.complete and not report_of("three.zip").kills
    detail = f"{plain.seconds:.2f} s against {counted.seconds:.2f} s with `--count 3`"
    measure = f"Time that looking back adds, on a journal of {journal / 1e9:.2f} GB"
    yield at_most(measure, plain.seconds - counted.seconds, 2, "s", detail)
    yield Row("The CPU time that it adds", f"{plain.cpu_seconds - counted.cpu_seconds:.2f} s")
