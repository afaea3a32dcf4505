"""Real runtimes that grow until they meet a limit which only a guest may set."""

import os
import shutil
import subprocess
from pathlib import Path

from scenarios import runtimes
from scenarios.plant import HOSTFORENSICS, MIB, TOP, become, container, meminfo, sh

JAVA = "java -Xint -Xshare:auto -XX:+UseSerialGC -XX:ErrorFile=/dev/null"
MEMORY = {
    "jvm": f"{JAVA} -Xms8m -Xmx2g Grow heap",
    "node": "node grow.js native",
    "go": "./grow touched",
    "python": "python3 grow.py native",
    "gcc": "gcc -c -o /dev/null grow.c",
}
TASKS = {
    "jvm": f"{JAVA} -Xmx32m Grow threads",
    "node": "node grow.js processes",
    "go": "./grow threads",
    "python": "python3 grow.py threads",
}


def prepare():
    runtimes.mount()
    shutil.copytree("/exchange/growers", "/root/growers")
    os.chdir("/root/growers")


def record(name, job, group=None, options=("--read-output",), ours=None):
    """Leave the bundle, and the job's output alone. `ours` is the recorder's own cgroup."""
    join = f"echo 0 > {TOP}{group}/cgroup.procs;" if group else ""
    command = ["bash", "-c", f"exec 2>&1; {join} {job}; exit $?"]
    # On the shared folder, Go's many small writes of a traceback would take seconds.
    with open(f"/var/tmp/{name}.log", "w") as output:
        subprocess.run(
            [*HOSTFORENSICS, "collect", "--no-gpu", "-o", f"/var/tmp/{name}.zip", *options, "--", *command],
            stdout=output, preexec_fn=lambda: become(group=ours), check=False,
        )  # fmt: skip
    for ending in ("zip", "log"):
        shutil.copy(f"/var/tmp/{name}.{ending}", "/exchange")


def tasks_and_mappings():
    prepare()
    for folder in (TOP, TOP + container("0").rpartition("/")[0]):
        Path(folder, "cgroup.subtree_control").write_text("+pids")
    for letter, (name, job) in zip("abcd", TASKS.items(), strict=True):
        record(f"tasks-{name}", job, container(letter, pids_max="40"))
    # The recorder shares this limit, and the job says nothing.
    shared = container("e", pids_max="40")
    record("tasks-silent", TASKS["python"] + " 2> /dev/null", options=(), ours=shared)
    # That cgroup has counted refusals by now, which are not this job's.
    record("tasks-earlier", "echo no such file; false", shared)
    sh("sysctl vm.max_map_count=1500")
    record("mappings-python", "python3 grow.py mappings")
    record("mappings-jvm", TASKS["jvm"])


def commit():
    prepare()
    allowed = meminfo("Committed_AS") + 330 * MIB
    sh(f"sysctl vm.overcommit_memory=2 vm.overcommit_kbytes={allowed >> 10}")
    for name, job in MEMORY.items():
        record(f"commit-{name}", job)
    record("commit-silent", "python3 -c 'bytearray(600 << 20)' 2> /dev/null", options=())


def cgroup():
    prepare()
    for letter, (name, job) in zip("abcde", MEMORY.items(), strict=True):
        record(f"cgroup-{name}", job, container(letter, limit=64))
