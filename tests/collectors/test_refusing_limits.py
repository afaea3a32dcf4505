"""The collector of the limits that refuse, on a made-up host."""

import pytest

from hostforensics.collectors.job.own_pids import OwnPids
from hostforensics.collectors.job.sampler import JobSampler
from hostforensics.collectors.job.tracker import JobTracker
from hostforensics.collectors.refusing_limits.limit_watch import LimitWatch
from hostforensics.collectors.source import Source
from tests.support.hosts import Tree
from tests.support.run import MIB

LIMITS = """Limit                     Soft Limit           Hard Limit           Units
Max data size             unlimited            unlimited            bytes
Max processes             50                   90                   processes
Max address space         {space:<20} unlimited            bytes
"""


class Host(Tree):
    """The job is process 500, in the cgroup /ci/job."""

    def __init__(self, version="v2"):
        super().__init__()
        kind = "cgroup2 none rw" if version == "v2" else "cgroup none rw,pids"
        self.write("proc/self/mountinfo", f"30 1 0:26 / {self.root}/cg rw - {kind}\n")
        self.write("proc/sys/vm/max_map_count", 1000)
        self.line, self.t = "0::/ci/job" if version == "v2" else "4:pids:/ci/job\n0::/", 0

    def job(self, mib, pid=500, ppid=1, uid=7, peak=0, space=1000 * MIB, mappings=1):
        sizes = f"VmPeak:\t{max(mib, peak) << 10} kB\nVmSize:\t{mib << 10} kB\nVmData:\t4 kB\n"
        self.process(pid, f"job{pid}", ppid=ppid, uid=uid, extra=sizes)
        self.write(f"proc/{pid}/statm", f"{mib << 8} 1 0 0 0 1 0\n")
        self.write(f"proc/{pid}/limits", LIMITS.format(space=space))
        self.write(f"proc/{pid}/maps", "a mapping\n" * mappings)
        return self.write(f"proc/{pid}/cgroup", self.line + "\n")

    def pids(self, path, current, most="max", refused=0):
        for name, value in (("current", current), ("max", most), ("events", f"max {refused}")):
            self.write(f"cg{path}/pids.{name}", f"{value}\n")

    def start(self):
        self.sampler = JobSampler(JobTracker(Source(self.root), OwnPids()))
        self.sampler.tracker.pids.add(500)
        self.watch = LimitWatch(self.sampler)
        return self

    def look(self, limit):
        self.t += 1
        self.sampler.sample(self.t, self.sampler.tracker.scan())
        return [each for each in self.watch.follow(self.t) if each.limit == limit]


def test_the_process_nearest_to_each_limit_is_recorded():
    host = Host().start().job(100).job(600, pid=501, ppid=500).job(900, pid=502, ppid=1)
    (found,) = host.look("address-space")
    assert (found.name, found.used, found.allowed) == ("job501", 600 * MIB, 1000 * MIB)
    assert [each.used for each in host.job(101, mappings=700).look("mappings")] == [700]


def test_only_a_change_that_matters_is_recorded():
    host = Host().start()
    sizes = [100, 104, 106, 20, 106, 500, 504, 506, 460, 450]
    recorded = [each.used // MIB for mib in sizes for each in host.job(mib).look("address-space")]
    assert recorded == [100, 106, 500, 506, 450]


def test_a_peak_between_two_looks_counts_once():
    host = Host().start()
    host.job(300).look("address-space")
    assert [each.used for each in host.job(310, peak=990).look("address-space")] == [990 * MIB]
    assert [each.used for each in host.look("address-space")] == [310 * MIB]


def test_a_limit_that_no_process_has_any_more_is_closed():
    host = Host().start()
    host.job(10).look("address-space")
    assert [each.used for each in host.job(11, space="unlimited").look("address-space")] == [0]


def test_a_users_other_processes_count_against_its_tasks_and_root_is_free():
    host = Host().process(40, "other", uid=7).process(41, "stranger", uid=8).start().job(10)
    assert [(each.used, each.allowed) for each in host.look("user-tasks")] == [(2, 50)]
    assert host.start().job(10, uid=0).look("user-tasks") == []


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_the_tightest_pids_max_above_the_job_and_only_its_own_refusals(version):
    host = Host(version)
    host.pids("/ci", 95, most=100)
    host.pids("/ci/job", 10, most=50, refused=4)
    host.start().job(10)
    assert [(each.cgroup, each.used, each.refusals) for each in host.look("cgroup-tasks")] == [("/ci", 95, 0)]  # fmt: skip
    host.pids("/ci/job", 10, most=50, refused=7)
    assert [each.refusals for each in host.look("cgroup-tasks")] == [3]
