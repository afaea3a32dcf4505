"""Records real workloads, and reruns them under the limits that were advised outside."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

from scenarios import plant, runtimes
from scenarios.plant import MIB, TOP

from hostforensics.recorder.options import Options, hand_over

_RERUNS, _BISECTIONS = 10, 6
# A job that takes this many times as long as usual is thrashing, which counts as failing.
_PATIENCE = 4


def _in_cgroup(command, mib):
    """Return the command in a container of its own. The recorder stays outside that."""
    path = plant.cgroup(f"/system.slice/docker-{os.urandom(32).hex()}.scope", mib)
    return ["sh", "-c", f"echo 0 > {TOP}{path}/cgroup.procs; exec {command} > /dev/null"]


def _passes(command, mib, seconds=600):
    wrapped = ["timeout", "-s", "KILL", str(seconds), *_in_cgroup(command, mib)]
    return subprocess.run(wrapped, preexec_fn=plant.become, check=False).returncode == 0


def _ask(name, command, mib):
    """Record a run, and return the advice on it. The guest has no pandas to work that out."""
    if (pid := os.fork()) == 0:
        plant.become()
        hand_over(Options(f"/var/tmp/{name}.zip", gpu=False, command=_in_cgroup(command, mib)))
    os.waitpid(pid, 0)
    shutil.copy(f"/var/tmp/{name}.zip", "/exchange/copying")
    os.rename("/exchange/copying", f"/exchange/{name}.zip")
    answer = Path(f"/exchange/{name}.advice")
    while not (answer.exists() or Path("/exchange/abandoned").exists()):
        time.sleep(0.1)
    return json.loads(answer.read_text())


def _prove(name, template, workers):
    command = template.format(workers)
    assert _passes(command, None), command  # This also brings its files into the cache.
    found = _ask(name, command, None)
    if heap := found["heap_bytes"]:
        command = command.replace("java ", f"java -Xmx{heap // MIB}m ")
    limit, began = found["limit_bytes"] // MIB, time.monotonic()
    found["passes"] = sum(_passes(command, limit) for _ in range(_RERUNS - 1))
    seconds = _PATIENCE * (time.monotonic() - began) / (_RERUNS - 1)
    fails, passes = found["peak_bytes"] // MIB // 2, limit
    for _ in range(_BISECTIONS):
        middle = (fails + passes) // 2
        fails, passes = (fails, middle) if _passes(command, middle, seconds) else (middle, passes)
    found["failing_mib"], found["passing_mib"] = fails, passes
    if workers:
        found["tight_mib"] = tight = passes * 3 // 4
        found["fewer"] = fewer = _ask(f"{name}-killed", command, tight)["workers"]
        found["fewer_passes"] = bool(fewer) and _passes(template.format(fewer), tight)
    # The last rerun has to read its programs from the disk, at the expense of its own limit.
    Path("/proc/sys/vm/drop_caches").write_text("1")
    found["passes"] += _passes(command, limit)
    Path(f"/exchange/{name}.result").write_text(json.dumps(found))
    return found


def sample():
    """A small build in a container, for samples/build.zip."""
    runtimes.mount()
    shutil.rmtree("/mnt/hostforensics/render")
    sources = {"parser": "map string vector", "lexer": "string", "table": "vector", "main": "array"}
    for name, headers in sources.items():
        Path(f"{name}.cc").write_text("".join(f"#include <{each}>\n" for each in headers.split()))
    Path("Makefile").write_text("all: " + " ".join(f"{name}.o" for name in sources))
    # The programs come from outside, slowly, and are to be in the cache before the build.
    plant.sh("make main.o; rm main.o")
    if (pid := os.fork()) == 0:
        plant.become(group=plant.container("d"))
        hand_over(Options("/var/tmp/build.zip", gpu=False, command=["make", "-j4"]))
    assert os.waitpid(pid, 0)[1] == 0
    shutil.copy("/var/tmp/build.zip", "/exchange")
    return {}


def advice():
    runtimes.mount()
    shutil.rmtree("/mnt/hostforensics/render")
    shutil.copytree("/exchange/workloads", "/root/workloads")
    os.chdir("/root/workloads")
    Path("input").write_bytes(os.urandom(1 << 8) * (12 << 12))
    return {
        name: _prove(name, *each)
        for name, each in json.loads(Path("plan.json").read_text()).items()
    }
