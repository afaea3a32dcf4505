"""For the benchmarks: only the guest may make cgroups."""

import time
from pathlib import Path

from scenarios.plant import TOP, Collect, cgroup, sh

_SECONDS = 60


def cgroups():
    """Return the milliseconds of CPU a poll, with 100 and with 1,000 cgroups that hold memory."""
    found, parent = [], cgroup("/many/0").removesuffix("/0")
    for count in (100, 1000):
        sh(
            f"for n in $(seq {count}); do mkdir -p {TOP}{parent}/$n; echo $$ > {TOP}{parent}/$n/cgroup.procs;"
            " echo x > /dev/shm/$n; done"
        )
        recorder = Collect(f"cgroups-{count}")
        clock = Path(f"/proc/{recorder.process.pid}/schedstat")
        time.sleep(15)
        before = int(clock.read_text().split()[0])
        time.sleep(_SECONDS)
        found.append((int(clock.read_text().split()[0]) - before) / 1e6 / _SECONDS)
        recorder.finish()
    return found
