"""Runs make, and leaves its wall time and the CPU time of each party in cost.json."""

import json
import os
import subprocess
import time
from pathlib import Path

import psutil


def others():
    """Return the CPU time of our parent and of its other children, by name and pid."""
    parent = psutil.Process().parent()
    return {
        (each.name(), each.pid): sum(
            int(path.read_text().split()[0]) / 1e9
            for path in Path(f"/proc/{each.pid}/task").glob("*/schedstat")
        )
        for each in (parent, *parent.children())
        if each.pid != os.getpid()
    }


before, began = others(), time.monotonic()
subprocess.run(["make", "-sB", f"-j{os.cpu_count()}"], check=True)
wall = time.monotonic() - began
spent = {key: seconds - before.get(key, 0) for key, seconds in others().items()}
cost = {
    "wall": wall,
    "build": os.times().children_user + os.times().children_system,
    "ours": sum(spent.values()),
    "watcher": sum(seconds for (name, _), seconds in spent.items() if name == "hf-watch"),
}
Path("cost.json").write_text(json.dumps(cost))
