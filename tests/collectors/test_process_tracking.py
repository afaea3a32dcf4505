"""The collector's shortcuts lose no change of a real process."""

import json
from pathlib import Path

from hostforensics.collectors.processes import SWEEP_POLLS
from tests.support.run import MIB, shell

# A child runs each statement that it is sent. After each, the collector takes some polls.
DRIVER = """
import itertools, json, subprocess, sys
from hostforensics.collectors.job.own_pids import OwnPids
from hostforensics.collectors.job.tracker import JobTracker
from hostforensics.collectors.processes import Processes
from hostforensics.collectors.source import Source
from hostforensics.records.poll import Poll

obey = "import mmap, sys\\nfor line in sys.stdin: exec(line); print(flush=True)"
child = subprocess.Popen([sys.executable, "-Sc", obey], stdin=-1, stdout=-1, text=True, bufsize=1)
processes, numbers = Processes(JobTracker(Source(), OwnPids()), 100), itertools.count()
known, sizes = {}, {}
for statement, polls in json.load(open("steps")):
    print(statement, file=child.stdin)
    child.stdout.readline()
    for number in itertools.islice(numbers, polls):
        processes.read(poll := Poll(0, number), None, False)
        known |= {each.pid: each for each in poll.processes}
        sizes |= {each.id: each for each in poll.usage}
    it = known[child.pid]
    print(json.dumps({"name": it.name, "score": it.oom_score_adj, **sizes[it.id]._asdict()}))
"""
TAKE = "held.append(mmap.mmap(-1, 4 << 20, mmap.MAP_PRIVATE | mmap.MAP_POPULATE))"


def seen_after(*steps):
    Path("driver.py").write_text(DRIVER)
    Path("steps").write_text(json.dumps([("held = []", 1), *steps]))
    done = shell("$PY driver.py")
    assert done.returncode == 0, done.stderr
    return list(map(json.loads, done.stdout.splitlines()))


def test_the_sweep_finds_each_change_that_leaves_the_size_alone():
    _, _, score, name, mark = seen_after(
        ("open('/proc/self/oom_score_adj', 'w').write('300')", SWEEP_POLLS),
        ("open('/proc/self/oom_score_adj', 'w').write('700')", SWEEP_POLLS),
        ("open('/proc/self/comm', 'w').write('renamed')", SWEEP_POLLS),
        (f"{TAKE}; {TAKE}; held.clear()", SWEEP_POLLS),
    )
    assert (score["score"], name["name"]) == (700, "renamed")
    assert mark["hwm_bytes"] - name["hwm_bytes"] > 6 * MIB


def test_a_size_is_followed_through_a_rest_and_back_to_an_earlier_one():
    steps = [TAKE, TAKE, "pass", "held.pop()", TAKE, TAKE, "pass", "pass", "held.clear()"]
    first, *others = (each["anon_bytes"] for each in seen_after(*((each, 1) for each in steps)))
    assert [round((each - first) / (4 * MIB)) for each in others] == [1, 2, 2, 1, 2, 3, 3, 3, 0]
