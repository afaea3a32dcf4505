"""Among hundreds of real processes the quiet ones take turns, until the host's counters move."""

import json
from pathlib import Path

import pytest

from tests.support.run import MIB, shell

# Four children rest, and then each takes 4 MiB. The polls' counters are made up, and one of them
# moves at that moment. It prints for how many of the children each later poll has a new size.
DRIVER = """
import json, subprocess, sys
from hostforensics.collectors.job.own_pids import OwnPids
from hostforensics.collectors.job.tracker import JobTracker
from hostforensics.collectors.processes import Processes
from hostforensics.collectors.source import Source
from hostforensics.records.poll import Poll

crowd, moved, in_job = json.loads(sys.argv[1])
tracker = JobTracker(Source(), OwnPids())
grow = "import mmap; print(flush=True); input(); held = mmap.mmap(-1, 4 << 20, mmap.MAP_PRIVATE | mmap.MAP_POPULATE); print(flush=True); input()"
children = [subprocess.Popen([sys.executable, "-Sc", grow], stdin=-1, stdout=-1, bufsize=0) for _ in range(4)]
for each in children:
    each.stdout.readline()
subprocess.run(f"for n in $(seq {crowd}); do sleep 100 & done; sleep 0.2", shell=True)
tracker.pids.update(each.pid for each in children if in_job)
processes = Processes(tracker, 1000)
ids, seen = {}, []
for number in range(12):
    counters = dict.fromkeys(("AnonPages", "Mapped", "SwapFree", "oom_kill"), 0)
    if number == 8:
        for each in children:
            each.stdin.write(b"\\n")
            each.stdout.readline()
    if number >= 8:
        counters |= moved
    poll = Poll(0, number, meminfo=counters, vmstat=counters)
    processes.read(poll, None, False)
    ids |= {each.pid: each.id for each in poll.processes}
    seen.append(len({each.id for each in poll.usage} & {ids.get(each.pid) for each in children}))
print(json.dumps(seen[8:]))
"""


def seen_at_each_poll(crowd, moved, in_job=False):
    Path("driver.py").write_text(DRIVER)
    done = shell(f"$PY driver.py '{json.dumps([crowd, moved, in_job])}'")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    "moved", [{"AnonPages": 16 * MIB}, {"Mapped": 3 * MIB}, {"SwapFree": 3 * MIB}, {"oom_kill": 1}]
)
def test_all_are_read_at_once_when_the_counters_move(moved):
    assert seen_at_each_poll(260, moved) == [4, 0, 0, 0]


def test_a_change_that_the_counters_hide_is_seen_within_a_turn():
    """The first to be read shows growth that the counters lack, and then all are read."""
    assert sum(seen_at_each_poll(260, {})) == 4


def test_the_others_wait_while_one_explains_the_counters():
    first, *later = seen_at_each_poll(260, {"AnonPages": 4 * MIB})
    assert (first, sum(later)) == (1, 3)


@pytest.mark.parametrize(("crowd", "in_job"), [(200, False), (260, True)])
def test_the_job_and_a_small_host_are_read_at_every_poll(crowd, in_job):
    assert seen_at_each_poll(crowd, {"AnonPages": 4 * MIB}, in_job) == [4, 0, 0, 0]
