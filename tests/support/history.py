"""What a host has on record of earlier boots: sar's output, log files and a journal. Sizes are in MiB."""

import datetime
import json
import os
import subprocess
import uuid

from hostforensics import api
from hostforensics.collectors.history.look_back import LookBack
from hostforensics.collectors.source import Source
from hostforensics.privacy.identities import Identities
from hostforensics.privacy.record_filter import Privacy
from hostforensics.records.history import SarSample
from tests.support.hosts import STARTED, Story
from tests.support.run import MIB

JOURNAL_REMOTE = "/lib/systemd/systemd-journal-remote"
HOUR, DAY = 3600, 86400
TOTAL, CACHE, SLAB = 10_000, 200, 100
BANNER = "Linux version 5.15.0-1-generic (builder@private-builder)"
RUNNING, PREVIOUS = (uuid.UUID(int=n) for n in (0xA << 124, 0xB << 124))


def at(seconds):
    return datetime.datetime.fromtimestamp(STARTED + seconds, datetime.timezone.utc)


def columns(used, meaning="without-cache", committed=None):
    """Return the row of a host on which `used` is not available. Processes hold all but the slab."""
    free = TOTAL - used - CACHE
    memused = {"all": used + CACHE, "without-cache": used - SLAB, "not-available": used}[meaning]
    row = {
        "memfree": free, "avail": free + CACHE, "memused": memused, "%memused": 100 * memused / TOTAL,
        "buffers": 0, "cached": CACHE, "commit": committed or used, "anonpg": used - SLAB, "slab": SLAB,
    }  # fmt: skip
    return {key: value if "%" in key else int(value * 1024) for key, value in row.items()}


def sar(used, start=0, without=(), clock="%H:%M:%S", date="%m/%d/%y", **options):
    """Return `sar -r ALL`, with a row each ten minutes. None in `used` is a restart."""
    names = [each for each in columns(0) if each not in without]
    head = "".join(f"{each if '%' in each else 'kb' + each:>10}" for each in names)
    lines = [f"Linux 5.15.0 (private-host) \t{at(start):{date}} \t_x86_64_\t(2 CPU)", ""] * bool(
        date
    )
    lines.append(f"{at(start):{clock}}  {head}")
    for n, each in enumerate(used, 1):
        time = f"{at(start + 600 * n):{clock}}"
        if each is None:
            lines += ["", f"{time}     LINUX RESTART\t(2 CPU)", "", f"{time}  {head}"]
        else:
            row = columns(each, **options)
            cells = (f"{row[name]:10.2f}" if "%" in name else f"{row[name]:10}" for name in names)
            lines.append(f"{time}  {''.join(cells)}")
    return "\n".join([*lines, "Average:  " + "".join(f"{1:10}" for _ in names), ""])


def sadf(used, start=0, indent=None):
    def entry(n, each):
        moment = at(start + 600 * n)
        memory = {key.replace("%memused", "memused-percent"): v for key, v in columns(each).items()}
        return {
            "timestamp": {"date": f"{moment:%F}", "time": f"{moment:%T}", "utc": 1},
            "memory": memory,
        }

    statistics = [entry(n, each) for n, each in enumerate(used, 1)]
    host = {"nodename": "private-host", "statistics": statistics, "restarts": []}
    return json.dumps({"sysstat": {"hosts": [host]}}, indent=indent)


def samples(used, last):
    """Return the records of samples ten minutes apart, of which the last is at `last`."""
    keys = {
        "MemFree": "memfree",
        "MemAvailable": "avail",
        "Cached": "cached",
        "AnonPages": "anonpg",
    }
    return [
        SarSample(
            last - 600 * back,
            {"MemTotal": TOTAL * MIB}
            | {key: columns(each)[name] << 10 for key, name in keys.items()},
        )
        for back, each in reversed(list(enumerate(reversed(used))))
    ]


def syslog(seconds, lines, tag="kernel"):
    return "".join(f"{at(seconds):%FT%T.%f}+00:00 private-host {tag}: {each}\n" for each in lines)


def write_journal(folder, entries):
    """`entries` are (boot, Unix seconds, uptime, tag, priority, text), in their order."""
    os.makedirs(folder, exist_ok=True)
    command = [JOURNAL_REMOTE, "--compress=no", f"--output={folder}/system.journal", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as writer:
        for boot, wall, uptime, tag, priority, text in entries:
            writer.stdin.write(
                f"__REALTIME_TIMESTAMP={int(wall * 1e6)}\n__MONOTONIC_TIMESTAMP={int(uptime * 1e6)}\n"
                f"_BOOT_ID={boot.hex}\n_TRANSPORT={'kernel' if tag == 'kernel' else 'syslog'}\n"
                f"SYSLOG_IDENTIFIER={tag}\nPRIORITY={priority}\nMESSAGE={text}\n\n".encode()
            )
    assert writer.returncode == 0


def now(*records):
    """Return a plain recording of a host with room."""
    story = Story(boot_id=str(RUNNING))
    story.poll()
    return story.add(*records)


def looked_back(tree, uptime=HOUR, *more):
    """Run the real collector on a tree, and return the report."""
    if uptime:
        tree.write("proc/uptime", f"{uptime}.00 1.00\n")
    story, source = now(), Source(tree.root)
    story.host.monotonic_seconds = uptime
    found = [*LookBack(source, story.host)("read", 0), *source.take_missing(), *more]
    story.add(*filter(None, map(Privacy(Identities({}, []), set).filter, found)))
    return api.report(story.bundle())
