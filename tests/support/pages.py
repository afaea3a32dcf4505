"""A report of each kind, for the tests of the page and for scripts/screenshots."""

import functools
import tempfile
from pathlib import Path

from hostforensics import api
from hostforensics.compare import runs, verdicts
from hostforensics.compare.tolerance import Tolerance
from hostforensics.records.composition import Heap, Inside, InsideScan
from hostforensics.records.gpu import Gpu, GpuPoll, GpuProcess
from hostforensics.records.measured_tests import TestRun
from hostforensics.records.memory_warnings import Headroom
from hostforensics.records.refusals import LimitUse, Printed
from hostforensics.records.session import JobEnd, JobStart, JobStopped, KernelLine, Warned
from hostforensics.records.statements import Statement
from hostforensics.records.watched_job import JobPeak, Running
from hostforensics.render import comparison_tables, digest
from tests.support import incidents, logs
from tests.support.hosts import Story, cgroup, docker
from tests.support.jobs import HOME, IN_JOB, step
from tests.support.run import GIB, MIB, REPOSITORY, SAMPLES, report_of

KILLED_AT_SECONDS = 1812.4


@functools.cache
def example(kind):
    """Return the report of a kind, or for a comparison its digest. Tests must not change it."""
    return KINDS[kind]()


def page_of(report):
    is_digest = isinstance(report, digest.Digest)
    return digest.render(report, "html") if is_digest else api.render(report, "html")


def long_recording(name="server", seconds=KILLED_AT_SECONDS):
    """One process leaks to 900 MiB on a host of 1,200, and is killed. The polls quicken before that."""
    idle = [(100 + n, f"idle-{n}", (n + 1) * MIB) for n in range(14)]
    rows = [(40, name[:15], 900), *((pid, each, size // MIB) for pid, each, size in idle)]
    lines = logs.report(rows, hidden=163)
    story = Story(label=name).add(*(KernelLine(seconds, line) for line in lines))
    memory = {"total": 1200 * MIB, "cache": 2 * MIB, "slab": 10 * MIB}
    while story.t < seconds - 0.6:
        size = int((100 + 700 * max(story.t, 0) / seconds) * MIB)
        after = 0.2 if story.t > seconds - 3 else 1
        story.poll(
            [(40, name[:15], size), *idle], [cgroup(f"/{name}", size)], after=after, **memory
        )
    for _ in range(4):
        story.poll(idle, [cgroup(f"/{name}", MIB)], oom_kill=1, **memory)
    return story.report()


def sized_job(extra_mib=0):
    story = Story(0.5, follows_tests=True).add(JobStart(0, ["pytest", "-n", "0"], 40))
    sizes = [60, 90, 240 + extra_mib, 120, 80, 150]
    for n, mib in enumerate(sizes):
        name = f"tests/test_index.py::test_case_{n}"
        peak = mib * MIB
        story.add(
            TestRun(2 * n, n, name, "pytest", "passed", 2, None, 40, 50 * MIB, peak, 50 * MIB)
        )
        for share in (0.3, 0.6, 0.9, 0.7):
            tasks = [(40, "pytest", int(share * peak), IN_JOB), (41, "redis", 20 * MIB, IN_JOB)]
            story.poll(tasks, [cgroup(HOME, int(share * peak) + 20 * MIB, GIB)])
    peak = (max(sizes) + 20) * MIB
    running = [Running("pytest", 1, peak - 20 * MIB), Running("redis", 1, 20 * MIB)]
    story.add(step(0, "pytest", max(sizes), seconds=12), step(1, "redis", 20, seconds=12))
    return story.add(JobPeak(11.5, peak, peak, 5.2, running, is_final=True), JobEnd(11.5, 0))


def _heap():
    story = Story().add(JobStart(0, ["java", "-Xmx256m", "Cache"], 40))
    for n in range(20):
        used = (30 + 12 * n - 14 * (n % 3 == 2)) * MIB
        story.poll([(40, "java", used + 60 * MIB, IN_JOB)], [cgroup(HOME, used + 60 * MIB, GIB)])
        heap = Heap("jvm", 256 * MIB, None, min(used, 252 * MIB), used // 2, collections=n)
        story.add(*[InsideScan(n, [Inside(40, used, 60 * MIB, heap=heap)])] * (n % 2))
    story.poll([])
    return story.add(Printed(19.4, Statement("jvm-heap")), JobEnd(19.5, 1)).report()


def _gpu():
    story = Story()
    for n in range(20):
        story.poll(
            [(9, "bash", MIB), (40, "train", GIB, {"ppid": 9}), (41, "notebook", GIB, {"ppid": 9})]
        )
        users = [
            GpuProcess(40, True, bytes=(n + 1) * 600 * MIB),
            GpuProcess(41, True, bytes=4 * GIB),
        ]
        used = sum(each.bytes for each in users) + 200 * MIB
        cards = [Gpu("GPU-0", 0, "Card", total_bytes=16 * GIB, used_bytes=GIB, processes=[])]
        cards.append(
            Gpu("GPU-1", 1, "Card", total_bytes=16 * GIB, used_bytes=used, processes=users)
        )
        story.add(GpuPoll(n, "nvml", cards))
    return story.report()


def _stopped():
    story, total = Story().add(JobStart(0, ["make", "-j"], 40)), 4 * GIB
    for count in range(1, 13):
        tasks = [(50 + n, "cc1plus", 300 * MIB, IN_JOB) for n in range(count)]
        poll = story.poll([(9, "agent", 150 * MIB), *tasks], total=total, cache=0)
        room = Headroom(poll.meminfo["MemAvailable"], total)
        story.add(*[Warned(poll.t, room)] * (count in (8, 10)))
    story.add(JobStopped(11.1, 400 * MIB, room), JobEnd(11.3, 137, 9))
    story.poll([(9, "agent", 150 * MIB)], total=total, cache=0, after=0.4)
    return story.report()


def _tasks_limit():
    uses = [LimitUse(n / 2, "cgroup-tasks", 64, 8 * (n + 2), cgroup=docker("a")) for n in range(6)]
    refused = LimitUse(3.2, "cgroup-tasks", 64, 64, cgroup=docker("a"), refusals=1)
    return incidents.ended(1, None, *uses, refused).report()


def _in_a_folder(make):
    def made():
        with tempfile.TemporaryDirectory() as folder:
            return make(Path(folder))

    return made


@_in_a_folder
def _paste(folder):
    (folder / "paste").write_text(
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 4.00 GiB (GPU 0; 16.00 GiB"
        " total capacity; 13.00 GiB already allocated; 1.00 GiB free; 14.00 GiB reserved in total by PyTorch)\n"
    )
    return report_of(folder / "paste")


@_in_a_folder
def _comparison(folder):
    old, new = (
        runs.load(sized_job(mib).bundle(folder / f"{mib}.zip").as_posix()) for mib in (0, 200)
    )
    return comparison_tables.digest(verdicts.compare([old], new, Tolerance(0.2, 12 * MIB)))


def _overview():
    names = ("limit.zip", "hidden.zip", "neighbour.zip")
    return api.report(*(SAMPLES / name for name in names))


KINDS = {
    "host-kill": lambda: report_of(SAMPLES / "neighbour.zip"),
    "cgroup-kill": lambda: report_of(SAMPLES / "limit.zip"),
    "counted-kill": lambda: incidents.counted(
        [[incidents.process(40, "worker", mib)] for mib in (40, 90, 140, 185)], []
    ).report(),
    "hidden-memory": lambda: report_of(SAMPLES / "hidden.zip"),
    "pods": lambda: report_of(SAMPLES / "node.zip"),
    "stopped": _stopped,
    "throttled": lambda: incidents.strained(anon=290, cache=10, high=300).report(),
    "long-recording": long_recording,
    "sized-job": lambda: sized_job().report(),
    "heap": _heap,
    "tasks-limit": _tasks_limit,
    "gpu": _gpu,
    "kernel-log": lambda: report_of(SAMPLES / "neighbour.log"),
    "paste": _paste,
    "meminfo": lambda: report_of(SAMPLES / "hidden.meminfo"),
    "overview": _overview,
    "comparison": _comparison,
}
# Recordings of a real kernel, with causes that were drawn by lot.
LOTTERY = sorted((REPOSITORY / "tests/lottery/kept").glob("*.zip"))
