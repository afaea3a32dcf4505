"""What `--why` costs an ordinary job in each runtime, with its tools and `hf-why`."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from benchmarks.measure import Row, at_most_times, costs
from hostforensics.util.units import size
from tests.support.run import HOSTFORENSICS, report_of

WORKLOADS = Path(__file__).with_name("workloads")
_MOST_ADDED = 0.5


def _jobs():
    """Each parses and indexes text for some seconds, and keeps part of what it makes."""
    subprocess.run(["javac", "-d", ".", WORKLOADS / "Index.java"], check=True)
    library = shutil.copytree(Path(sysconfig.get_path("stdlib"), "email"), "email_sources")
    yield "Python with memray", [sys.executable, WORKLOADS / "index.py", library]
    yield "Python with py-spy", [sys.executable, "-E", WORKLOADS / "index.py", library]
    yield "a JVM", ["java", "-Xmx512m", "Index"]
    yield "Node", ["node", WORKLOADS / "index.js"]


def why_cost():
    collect = [*HOSTFORENSICS, "collect", "--force", "--no-gpu", "-o", "run.zip"]
    for name, job in _jobs():
        alone, without, profiled = costs(
            job, [*collect, "--", *job], [*collect, "--why", "--", *job], runs=3
        )
        added = profiled.cpu_seconds - without.cpu_seconds
        yield at_most_times(
            f"CPU that `--why` adds to {name}",
            f"{added:.1f} s",
            added / alone.cpu_seconds,
            _MOST_ADDED,
            f"the job's own {alone.cpu_seconds:.1f} s",
        )
        if found := report_of("run.zip").profiling:
            inside, beside = size(found.added_bytes), size(found.tool_bytes)
            yield Row("Its memory", f"{inside} in the job, {beside} beside it")
