"""What reading costs, on made-up recordings and logs."""

import inspect
import random
from pathlib import Path

from benchmarks.cached import kept
from benchmarks.measure import Row, at_most, at_most_times, costs, hostforensics
from hostforensics import api
from hostforensics.bundle import archive
from hostforensics.inputs.literal_search import anchors
from hostforensics.parsers.registry import printout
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


def recording(hours):
    """Return the path of a long recording. It is made once, and kept for later runs."""
    folder = kept(
        f"{hours}-hours", inspect.getsource(record), lambda at: record(at / "a.zip", 3600 * hours)
    )
    return folder / "a.zip"


def long_recordings():
    one, ten = (hostforensics("report", recording(hours), "-o", "page.html") for hours in (1, 10))
    yield Row("`report` on one hour, as HTML", str(one))
    yield Row("`report` on ten hours, as HTML", str(ten), "≤ 300 MiB", ten.mib <= 300)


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
    failures = [each for each in log.statements if printout(each.kind).outcome != "setting"]
    yield at_most("Failures found in 1 GB of ordinary lines", len(failures), 0, "")
    # With its output on /dev/null, grep would stop at the first match.
    (grep,) = costs(["sh", "-c", "LC_ALL=C grep -Ff anchors syslog > found"], runs=1)
    start, ours = hostforensics("report", "small"), hostforensics("report", "syslog")
    shown = f"{ours.seconds:.1f} s ({start.seconds:.1f} to start)"
    peer = f"grep's {grep.seconds:.1f} s"
    yield at_most_times("`report` on a 1 GB syslog", shown, ours.seconds / grep.seconds, 1, peer)
    yield at_most("Its memory", ours.mib, 300, "MiB")


def _scaling(what, seconds, many, few, most):
    shown, other = f"{seconds[many]:.1f} s", f"the {seconds[few]:.1f} s for {few:,}"
    return at_most_times(f"{many:,} {what}", shown, seconds[many] / seconds[few], most, other)


def many_kills():
    def kills(count):
        reports = (logs.report([(1000 + n, "job", 900), *logs.DAEMONS]) for n in range(count))
        return "".join(logs.dmesg(each, 1000 + 100 * n) for n, each in enumerate(reports))

    def rows(count):
        return logs.dmesg(logs.report([(1000 + n, f"name-{n % 500}", 1) for n in range(count)]))

    for make, count, what in ((kills, 10_000, "kills"), (rows, 100_000, "rows in a table")):
        seconds = {}
        for size in (count // 10, count):
            Path("log").write_text(make(size))
            seconds[size] = hostforensics("report", "log", "--format", "json", runs=1).seconds
        yield _scaling(what, seconds, count, count // 10, 10)


def many_failures():
    line = (
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {}.00 MiB. GPU 0 has a total"
        " capacity of 15.77 GiB of which 1.2 GiB is free.\n"
    )
    # The largest count that is parsed whole, the first that is searched, and ten times that.
    seconds = {}
    for count in (7000, 8000, 80_000):
        Path("log").write_text("".join(map(line.format, range(count))))
        seconds[count] = hostforensics("report", "log", "--format", "json", runs=1).seconds
    for many, few, most in ((8000, 7000, 1.5), (80_000, 8000, 10)):
        yield _scaling("failure lines", seconds, many, few, most)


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


def _record_fleet(folder):
    for n in range(200):
        (inner := folder / ("few" if n < 20 else "rest")).mkdir(exist_ok=True)
        record(inner / f"{n}.zip", 600, f"host-{n % 40}", 1000 * n)


def fleet():
    folder = kept("fleet", inspect.getsource(record), _record_fleet)
    many, few = (hostforensics("report", each, runs=1) for each in (folder, folder / "few"))
    measure, other = "`report` on 200 ten-minute bundles", f"the {few.mib:.0f} MiB for 20"
    yield at_most_times(measure, str(many), many.mib / few.mib, 1.1, other)
