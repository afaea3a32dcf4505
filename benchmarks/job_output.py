"""How fast `--read-output` passes a job's output on."""

import subprocess
from pathlib import Path

from benchmarks.measure import QUIET, Row
from benchmarks.reports import ordinary_log
from tests.support.run import HOSTFORENSICS, python, report_of

_MESSAGE = "java.lang.OutOfMemoryError: Java heap space\n"
# It writes a file many times over, and notes its own time and the CPU time of the copier.
_WRITER = """
    import os, pathlib, sys, time, psutil
    data, times = pathlib.Path("output").read_bytes(), int(sys.argv[1])
    # An earlier run's copier can be left as a zombie: the benchmark is pid 1, and reaps none.
    living = (each for each in psutil.process_iter() if each.status() != "zombie")
    (copier,) = (each for each in living if each.name() == "hf-tests")
    cpu, start = sum(copier.cpu_times()[:2]), time.perf_counter()
    for _ in range(times):
        os.write(1, data)
    spent = time.perf_counter() - start, sum(copier.cpu_times()[:2]) - cpu
    pathlib.Path("spent").write_text("%f %f" % spent)
    os.write(1, b"Allowed memory size of 4096 bytes exhausted (tried to allocate 8 bytes)\\n")
    sys.exit(1)
"""


def _speed(text, megabytes):
    """Return the megabytes that pass in a second of wall time, and in one of the copier's CPU."""
    times = megabytes * 10**6 // Path("output").write_bytes(text.encode())
    collect = [*HOSTFORENSICS, "collect", "--force", "-o", "a.zip", "--no-gpu", "--read-output"]
    subprocess.run([*collect, "--", *python(_WRITER), str(times)], check=False, **QUIET)
    # The last line has to have been read, too.
    assert "php" in [each.reporter for each in report_of("a.zip").failures]
    return (times * len(text) / 1e6 / float(each) for each in Path("spent").read_text().split())


def read_output():
    wall, cpu = _speed(ordinary_log(), 1000)
    shown = f"{wall:.0f} MB/s ({cpu:.0f} MB a second of CPU)"
    yield Row("`--read-output` on ordinary lines", shown, "≥ 200 MB/s", wall >= 200)
    wall, cpu = _speed(_MESSAGE * 100_000, 20)
    yield Row("Where every line is a message", f"{wall:.0f} MB/s ({cpu:.0f} MB a second of CPU)")
