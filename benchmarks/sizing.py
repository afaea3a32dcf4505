"""Does the advised limit work, is the peak steady, and what does watching a build cost?"""

import json
import os
import shutil
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from benchmarks.measure import QUIET, Row, at_most, at_most_times
from hostforensics.compare import runs
from hostforensics.compare.tolerance import Tolerance
from hostforensics.compare.verdicts import compare
from tests.kernel import guest
from tests.support.run import HOSTFORENSICS, MIB, REPOSITORY, report_of

# Each workload's command, and the number of workers that goes into it.
WORKLOADS = {
    "xz": ("xz -3 -T{} --block-size=3MiB -c input", 4),
    "pool": ("python3 pool.py {}", 4),
    "node": ("node cache.js", None),
    "jvm": ("java -Xmx160m Cache", None),
    "build": ("make -j{}", 4),
    "jvm-default-heap": ("java Cache", None),
}
_GOOGLETEST = Path("/usr/src/googletest")
_BUILD_PAIRS = 8


def _answer(bundle):
    report = report_of(bundle)
    fewer = (each.workers for each in report.cures if each.action == "fewer-workers")
    answer = {
        "peak_bytes": report.sizing.peak_bytes,
        "limit_bytes": report.sizing.limit_bytes,
        "heap_bytes": report.sizing.heap_bytes,
        "workers": next(fewer, None),
    }
    Path("answer").write_text(json.dumps(answer))
    os.rename("answer", bundle.with_suffix(".advice"))


def advice(names=WORKLOADS):
    work = Path("work").absolute()
    folder = shutil.copytree(Path(__file__).with_name("workloads"), work / "workloads")
    subprocess.run(["javac", folder / "Cache.java"], check=True)
    (folder / "plan.json").write_text(json.dumps({name: WORKLOADS[name] for name in names}))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(guest.run, "sizing.advice", work, seconds=3600, runtimes=True)
        try:
            while wait([running], 0.5).not_done:
                for bundle in work.glob("*.zip"):
                    if not bundle.with_suffix(".advice").exists():
                        _answer(bundle)
        finally:
            # After an error here, the guest would wait an hour for its answer.
            (work / "abandoned").touch()
    for name, found in running.result().items():
        limit, passes = found["limit_bytes"] // MIB, found["passes"]
        measure = f"{name}: reruns under {limit} MiB, for a peak of {found['peak_bytes'] // MIB}"
        yield Row(measure, f"{passes} of 10 pass", "10", passes == 10)
        # The smallest limit that passes lies above the largest that was seen to fail.
        between = f"the {found['failing_mib']} MiB that fails; {found['passing_mib']} passes"
        ratio = limit / found["failing_mib"]
        yield at_most_times(f"{name}: that limit", f"{limit} MiB", ratio, 1.4, between)
        if "fewer" in found:
            measure = (
                f"{name}: {found['fewer']} workers, after a kill under {found['tight_mib']} MiB"
            )
            passed = found["fewer_passes"]
            yield Row(measure, "passes" if passed else "fails", "passes", passed)


def _collect(name, *command):
    arguments = ["collect", "--no-gpu", "--force", "-o", name, "--", *command]
    subprocess.run([*HOSTFORENSICS, *arguments], check=True, **QUIET)
    return name


def bursts():
    """Four forks hold 60 MiB each for 0.1 s, while a loop keeps each CPU busy."""
    loops = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(os.cpu_count())]
    job = [
        sys.executable,
        "-S",
        REPOSITORY / "tests/recorder/watch/jobs/burst.py",
        "4",
        "60",
        "0.1",
    ]
    bundles = [_collect(f"{number}.zip", *job) for number in range(20)]
    for each in loops:
        each.kill()
    loaded = list(map(runs.load, bundles))
    peaks = [each.command.peak_bytes / MIB for each in loaded]
    unsure = sum(each.sizing.at_least for each in loaded)
    yield Row(
        "Peaks of 20 bursty runs", f"{min(peaks):.0f} to {max(peaks):.0f} MiB, {unsure} 'at least'"
    )
    regressions = sum(
        compare([old], new, Tolerance()).regressed for old in loaded for new in loaded
    )
    yield at_most("Regressions among all pairs of them", regressions, 0, "")


def build_cost():
    """GoogleTest's own libraries are built on every CPU, with and without the recorder in turn."""
    sources = sorted(_GOOGLETEST.glob("*/src/*.cc"), key=lambda each: -each.stat().st_size)
    objects = [f"{each.stem}.o" for each in sources if not each.stem.endswith("-all")]
    folders = [_GOOGLETEST / name for name in ("googletest", "googlemock")]
    Path("Makefile").write_text(
        f"VPATH = {' '.join(f'{each}/src' for each in folders)}\n"
        f"CPPFLAGS = {' '.join(f'-I{each} -I{each}/include' for each in folders)}\n"
        f"all: {' '.join(objects)}\n"
    )
    job = [sys.executable, Path(__file__).with_name("metered_build.py")]
    wrapped, bare = [], []
    for number in range(_BUILD_PAIRS):
        # The order alternates, so that a drift in the machine's speed favours neither.
        for found in (wrapped, bare) if number % 2 else (bare, wrapped):
            _collect("build.zip", *job) if found is wrapped else subprocess.run(job, check=True)
            found.append(json.loads(Path("cost.json").read_text()))

    def share(name):
        return statistics.median(100 * e[name] / e["wall"] / os.cpu_count() for e in wrapped)

    def slowdown(measure, time_of):
        pairs = zip(wrapped, bare, strict=True)
        percents = [100 * (time_of(ours) / time_of(other) - 1) for ours, other in pairs]
        detail = f"from {min(percents):.1f} to {max(percents):.1f}"
        return at_most(measure, statistics.median(percents), 3, "%", detail)

    seconds = statistics.median(each["wall"] for each in bare)
    detail = f"the watcher {share('watcher'):.2g}%, in a build of {seconds:.0f} s"
    yield at_most("Our share of the CPUs during a build", share("ours"), 3, "%", detail)
    yield slowdown("The build's wall time rises by", lambda each: each["wall"])
    yield slowdown("The same, for each second of its own CPU", lambda e: e["wall"] / e["build"])
