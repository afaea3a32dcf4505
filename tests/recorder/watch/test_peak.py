"""The peak of a made-up process, whose files change exactly between two samples."""

import time

import pytest

from hostforensics.collectors.job.own_pids import OwnPids
from hostforensics.collectors.job.sampler import JobSampler
from hostforensics.collectors.job.tracker import JobTracker
from hostforensics.collectors.source import Source
from hostforensics.recorder.watch.size_watch import SizeWatch
from tests.support.hosts import Tree, meminfo_text
from tests.support.run import MIB

PID, THREADS = 700, 3000
# As Linux 6.1 shows 3,000 Python threads: RSS has about half of what smaps_rollup counts.
RSS_MIB, ANON_MIB = 24, 52


@pytest.mark.parametrize("grown_mib", [0, 40])
def test_pages_that_reach_rss_only_as_threads_exit_count_once(tmp_path, grown_mib):
    tree = Tree(tmp_path).process(PID, "server", RSS_MIB * MIB, threads=THREADS)
    anon = ANON_MIB * MIB
    rollup = meminfo_text({"Anonymous": anon, "Pss_Anon": anon, "Shared_Dirty": 0, "Pss_Shmem": 0})
    tree.write(f"proc/{PID}/smaps_rollup", f"00400000-7ffc0000 ---p 0 00:00 0 [rollup]\n{rollup}")
    sampler = JobSampler(JobTracker(Source(str(tmp_path)), OwnPids()))
    watch = SizeWatch(sampler, PID)

    def sample(now):
        sampler.sample(now, [PID])
        watch.follow(now, time.thread_time())
        return now

    sample(1)
    tree.write(f"proc/{PID}/statm", "")
    max_rss = (ANON_MIB + grown_mib) * MIB
    *_, peak = watch.last(lambda: sample(2), max_rss, max_rss)
    assert peak.peak_bytes - peak.kernel_bytes == pytest.approx(max_rss, abs=MIB)
