"""`--why` and `--on-incident` at real OOM kills, as root and as an ordinary user."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from scenarios import runtimes
from scenarios.plant import HOSTFORENSICS, TOP, become, container, sh

USER = 1234
SPIKE = """
import time
def load():
    return bytearray(b"x") * (400 << 20)
time.sleep(3)
kept = load()
time.sleep(1)
"""
LEAK = """
import time
kept = []
def remember():
    kept.append(bytearray(b"x") * (1 << 20))
while True:
    remember()
    time.sleep(0.1)
"""


def install():
    shutil.copytree("/exchange/libraries", "/opt/why")
    shutil.move("/opt/why/py-spy", "/usr/local/bin")
    sh("python3 -m compileall -q /opt/why; chmod -R a+rX /opt/why")
    os.environ["PATH"] += ":/usr/local/bin"


def record(name, options, command, has_memray=True, group=None, uid=None):
    """The recorder runs in `group`, and as `uid`."""
    path = os.environ["PYTHONPATH"] + ":/opt/why" * has_memray
    job = ["--", *command] if command else []
    done = subprocess.run(
        [*HOSTFORENSICS, "collect", "--no-gpu", "-o", f"/var/tmp/{name}.zip", *options, *job],
        env={**os.environ, "PYTHONPATH": path}, preexec_fn=lambda: become(group=group, uid=uid), check=False,
    )  # fmt: skip
    shutil.copy(f"/var/tmp/{name}.zip", "/exchange")
    return done.returncode


def under(group, command):
    return ["sh", "-c", f'echo 0 > {TOP}{group}/cgroup.procs; exec "$@"', "sh", *command]


def until_killed():
    install()
    runtimes.mount()
    os.chdir(shutil.copytree("/exchange/job", "/root/job"))
    command, limit = json.loads(Path("/exchange/program.json").read_text())
    # gunicorn's two workers each load what the one program does.
    limit += (limit - 120) // 2 * ("gunicorn" in command[-1]) + 60 * ("gunicorn" in command[-1])
    # At its limit, a program can thrash on its own code for long before it is killed.
    record(
        "run",
        ["--why"],
        ["timeout", "-s", "KILL", "180", *under(container("a", limit=limit), command)],
    )


def as_an_ordinary_user():
    install()
    os.chdir("/var/tmp")
    Path("spike.py").write_text(SPIKE)
    Path("leak.py").write_text(LEAK)
    sh("sysctl kernel.yama.ptrace_scope=1")
    hook = ["--on-incident", 'echo "$HOSTFORENSICS_REASON $HOSTFORENSICS_PID" >> /var/tmp/hook']
    statuses = {
        "killed": record(
            "killed",
            ["--why", *hook],
            ["python3", "leak.py"],
            group=container("a", limit=200),
            uid=USER,
        ),
        "stacks": record("stacks", ["--why"], ["python3", "spike.py"], has_memray=False, uid=USER),
    }
    with subprocess.Popen(
        [sys.executable, "-c", SPIKE.replace("(3)", "(15)")], preexec_fn=lambda: become(uid=USER)
    ) as job:
        time.sleep(1)
        statuses["refused"] = record("refused", ["--why", "--pid", str(job.pid)], None, uid=USER)
    statuses["attached"] = job.returncode
    left = [each.name for each in Path("/var/tmp").glob("hostforensics-why-*")]
    return {"statuses": statuses, "hook": Path("hook").read_text().splitlines(), "left": left}
