"""Boots of one disk, with the real journald and sysstat. Each begins as a user's morning after."""

import json
import os
import shutil
import subprocess
import time
from datetime import date
from pathlib import Path

from scenarios.plant import HOSTFORENSICS, meminfo, sh, spawn, touch

SADC = "/usr/lib/sysstat/sadc -F -L"
SAMPLE_SECONDS, STEP_MIB = 600, 32
LEAKER = f"""
import sys
from scenarios.plant import become, touch
become("billing-api")
kept = []
for _ in sys.stdin:
    kept.append(touch({STEP_MIB}))
    print(flush=True)
"""


def _sample():
    sh(f"{SADC} 1 1 /var/log/sysstat")


def _boot(collects=True):
    """Mark the boot as sysstat.service does. sadf never prints the first sample after that."""
    sh(f"{SADC} /var/log/sysstat")
    _sample()
    if collects:
        _collect()


def _collect():
    subprocess.run([*HOSTFORENSICS, "collect", "--no-gpu", "-o", "/var/tmp/after.zip"], check=True)
    shutil.copy("/var/tmp/after.zip", "/exchange")


def _ten_minutes_pass():
    """sadc also wants the uptime to have moved."""
    time.clock_settime(time.CLOCK_REALTIME, time.time() + SAMPLE_SECONDS)
    time.sleep(0.05)


def _settle(truth):
    """Write out what the kernel would have written within half a minute."""
    sh("journalctl --sync; sync")
    Path("/exchange/truth.json").write_text(json.dumps(truth))


def _cut_power(truth):
    _settle(truth)
    Path("/exchange/cut").touch()
    time.sleep(300)


def _leak(limit, steps=100):
    """Run a service that takes more at each sample, until it is killed or has had its steps."""
    os.mkfifo("/run/ask")
    os.mkfifo("/run/done")
    Path("/run/leaker.py").write_text(LEAKER)
    sh(
        f"systemd-run --quiet --unit billing -p MemoryMax={limit} -E PYTHONPATH=/mnt"
        " sh -c 'exec python3 /run/leaker.py < /run/ask > /run/done'"
    )
    with open("/run/ask", "w", buffering=1) as ask, open("/run/done") as done:
        pid = int(subprocess.check_output(["systemctl", "show", "-P", "MainPID", "billing"]))
        truth = {"pid": pid, "total": meminfo("MemTotal"), "steps": 0}
        first_day = date.today()
        while truth["steps"] < steps and ask.write("\n") and done.readline():
            truth["steps"] += 1
            _ten_minutes_pass()
            _sample()
        # Each day has a file of its own, whose first sample sadf never prints.
        truth["samples"] = truth["steps"] - (date.today() - first_day).days
        time.sleep(2)  # For journald to read the kernel's report.
        _cut_power({**truth, "ended": time.time()})


def leak_and_cut():
    _boot(collects=False)
    _leak("infinity")


def leak_to_a_limit_and_cut():
    _boot(collects=False)
    _leak("500M")


def cut_near_the_top():
    _boot(collects=False)
    _leak("infinity", steps=meminfo("MemAvailable") // (STEP_MIB << 20) - 1)


def collect_and_reboot():
    _boot()
    _sample()
    return {}


def collect_and_cut():
    _boot()
    for _ in range(3):
        _sample()
        time.sleep(1)
    _cut_power({})


def _without_journal():
    """BusyBox's syslog daemon keeps the log."""
    sh(
        "busybox mount -t ext4 /dev/vdc /var/log; busybox syslogd -O /var/log/messages; sleep 1; busybox klogd; sleep 2"
    )


def kill_under_syslog_and_cut():
    # klogd comes later and reads the buffer. If it ran during the kill, the kernel could panic.
    pid = spawn("billing-api", lambda: [touch(64) for _ in range(100)])
    _without_journal()
    time.sleep(3)
    sh("sync")
    Path("/exchange/truth.json").write_text(json.dumps({"pid": pid}))
    Path("/exchange/cut").touch()
    time.sleep(300)


def collect_under_syslog():
    _without_journal()
    _collect()
    return {}


def _panic(trigger):
    _boot(collects=False)
    _settle({})
    Path("/exchange/finished").touch()
    trigger()


def panic_for_memory():
    sh("sysctl -q vm.panic_on_oom=1")
    _panic(lambda: [touch(64) for _ in range(100)])


def panic_by_sysrq():
    _panic(lambda: Path("/proc/sysrq-trigger").write_text("c"))
