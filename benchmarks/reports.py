"""What reading costs, on made-up recordings and logs."""

import os
import random
import shutil
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.measure import at_most, cost, hostforensics
from hostforensics import api
from hostforensics.bundle import archive
from hostforensics.inputs.literal_search import anchors
from hostforensics.records.measured_tests import TestRun
from hostforensics.records.poll import Poll, Process, Usage
from hostforensics.records.session import End, Host, KernelLine
from tests.support import logs
from tests.support.hosts import STARTED, Story, cgroup, docker, meminfo
from tests.support.run import GIB, MIB


def record(path, seconds, label="host", start=0):
    """Seal, without thinning, 1,000 processes in 20 containers, a tenth of them changing."""
    host = Host(0, STARTED + start, 1, 4096, 1000, label=label, view="host")
    groups = [docker(f"{n:x}"[-1]).replace("system", f"s{n}") for n in range(20)]
    processes = [
        Process(n, n + 1, f"name-{n % 70}", 1, 0, n, "S", groups[n % 20], 0) for n in range(1000)
    ]

    def records():
        chance = random.Random(1)
        usage = [Usage(n, 8 * MIB, MIB, 0, 0, 20 * MIB) for n in range(1000)]
        yield host
        yield from (KernelLine(seconds / 2, line) for line in logs.report())
        yield End(seconds, "done")
        for n in range(seconds):
            usage[::10] = [
                each._replace(anon_bytes=chance.randrange(2048, 4096) << 12) for each in usage[::10]
            ]
            is_full, anon = n % 60 == 0, sum(each.anon_bytes for each in usage[::10]) + 7 * GIB
            poll = Poll(
                n, n, is_full, meminfo(64 * GIB, anon), {"oom_kill": int(n > seconds / 2)}, 0, 1
            )
            poll.processes, poll.usage = (processes, usage) if is_full else ([], usage[::10])
            poll.cgroups = [cgroup(path, anon // 20) for path in groups[:: 1 if is_full else 10]]
            yield poll

    archive.seal_records(records, host, path)
    return path


def long_recordings():
    hour = hostforensics("report", record("hour.zip", 3600), "-o", "hour.html")
    yield at_most("`report` on one hour", hour.seconds, 3, "s")
    yield at_most("Its memory", hour.mib, 400, "MiB")
    ten = hostforensics("report", record("ten.zip", 36_000), "-o", "ten.html", runs=1)
    yield at_most("`report` on ten hours", ten.seconds, 10 * hour.seconds, "s")
    yield at_most("Its memory", ten.mib / 1024, 10 * hour.mib / 1024, "GiB")
    yield at_most("Its page", os.path.getsize("ten.html") / 1e6, 8, "MB")
    with sync_playwright() as playwright:
        browser, times = playwright.chromium.launch(executable_path=shutil.which("chromium")), []
        for _ in range(3):
            page, started = browser.new_page(), time.perf_counter()
            page.goto(Path("ten.html").absolute().as_uri())
            page.wait_for_selector("#timeline .scatterlayer .trace", state="attached")
            times.append(time.perf_counter() - started)
            page.close()
    yield at_most("That page opens in Chromium, timeline drawn, in", sorted(times)[1], 2, "s")


# Lines that speak of memory, kills or limits, and tell of no failure.
_ORDINARY = [
    "Started session {n} of user backup",
    "Accepted publickey for deploy from 192.0.2.{small} port {n}",
    'GET /api/memory?id={id} HTTP/1.1" 200 137',
    "memory usage: {small} MiB of 512 MiB, RSS {n} kB",
    "garbage collector finished in {small} ms, {n} bytes to free at the next cycle",
    "worker {small} is running, and has taken longer than usual",
    "read failed: Resource temporarily unavailable, trying again",
    "Readiness probe succeeded for pod web-{id}",
]
# These hold an anchor of the search, and make up one line in a thousand.
_NEAR_MISSES = [
    "starting java -Xmx2g -XX:+ExitOnOutOfMemoryError -XX:MaxMetaspaceSize=256m -jar {id}.jar",
    'container {id} state: {{"Running": false, "OOMKilled": false, "ExitCode": 0}}',
    "cache.service: Killing process {n} (worker) with signal SIGTERM.",
    "Killed {small} idle connections",
    "OOM killer enabled.",
    "tests/test_pool.py::test_raises_MemoryError PASSED",
    "WARNING overcommit_memory is set to 0! Background save may fail under low memory condition.",
    "mounted /dev/shm for session {n}",
    "request {id} finished with status 1370",
]


def ordinary_log():
    chance = random.Random(1)
    return "".join(
        f"Dec 25 10:{n % 60:02}:{n % 59:02} runner-7 daemon[{chance.randrange(99999)}]: "
        + chance.choice(_ORDINARY if n % 1000 else _NEAR_MISSES).format(
            n=chance.randrange(1000, 99999),
            small=chance.randrange(99),
            id=f"{chance.getrandbits(64):016x}",
        )
        + "\n"
        for n in range(100_000)
    )


def large_log():
    noise = ordinary_log()
    with open("syslog", "w") as file:
        for n in range(10**9 // len(noise) + 1):
            file.write(noise + logs.journal(logs.report(), STARTED + 1000 * n) * (n % 30 == 0))
    Path("small").write_text(logs.journal(logs.report()))
    Path("anchors").write_bytes(b"\n".join(anchors()))
    log = api.load("syslog").log
    assert len(log.kills) >= 3
    yield at_most("Failures found in 1 GB of ordinary lines", len(log.statements), 0, "")
    # With its output on /dev/null, grep would stop at the first match.
    grep = cost(["sh", "-c", "LC_ALL=C grep -Ff anchors syslog > found"])
    start, ours = hostforensics("report", "small"), hostforensics("report", "syslog")
    detail = f"grep {grep.seconds:.1f} s, start-up {start.seconds:.1f} s"
    yield at_most("A 1 GB syslog", ours.seconds, grep.seconds, "s", detail)
    yield at_most("Its memory", ours.mib, 300, "MiB")


def many_kills():
    def kills(count):
        reports = (logs.report([(1000 + n, "job", 900), *logs.DAEMONS]) for n in range(count))
        return "".join(logs.dmesg(each, 1000 + 100 * n) for n, each in enumerate(reports))

    def rows(count):
        return logs.dmesg(logs.report([(1000 + n, f"name-{n % 500}", 1) for n in range(count)]))

    for make, count, what in ((kills, 10_000, "kills"), (rows, 100_000, "rows in a table")):
        found = []
        for size in (count // 10, count):
            Path("log").write_text(make(size))
            found.append(hostforensics("report", "log", "--format", "json", runs=1).seconds)
        detail = f"{found[1]:.1f} s against {found[0]:.1f} s"
        yield at_most(f"{count:,} {what}", found[1] / found[0], 10, f"× {count // 10:,}", detail)


def comparison():
    for name, grown in (("old", 0), ("new", 100 * MIB)):
        story = Story(follows_tests=True)
        story.poll()
        for n in range(20_000):
            peak = 90 * MIB + grown * (n == 7)
            story.add(
                TestRun(
                    n / 50,
                    n,
                    f"test_{n}",
                    "pytest",
                    "passed",
                    0.02,
                    None,
                    7,
                    40 * MIB,
                    peak,
                    40 * MIB,
                )
            )
        Path(f"{name}.json").write_text(api.render(api.report(story.bundle(f"{name}.zip")), "json"))
    for ending, what in (("json", "JSON reports"), ("zip", "bundles")):
        found = hostforensics("compare", f"old.{ending}", f"new.{ending}", statuses=(1,))
        yield at_most(f"`compare` of 20,000 tests, from {what}", found.seconds, 3, "s")


def fleet():
    for n in range(200):
        os.makedirs(folder := "all/few" if n < 20 else "all/rest", exist_ok=True)
        record(f"{folder}/{n}.zip", 600, f"host-{n % 40}", 1000 * n)
    few, every = (hostforensics("report", folder, runs=1) for folder in ("all/few", "all"))
    yield at_most("`report` on 200 ten-minute bundles", every.seconds, 60, "s")
    yield at_most("Its memory", every.mib / few.mib, 1.1, "× 20 bundles", f"{every.mib:.0f} MiB")
