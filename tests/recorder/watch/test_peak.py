"""The peak of a made-up process, whose files change exactly between two samples."""

import os
import time

import pytest

from hostforensics.collectors.job.own_pids import OwnPids
from hostforensics.collectors.job.sampler import JobSampler
from hostforensics.collectors.job.tracker import JobTracker
from hostforensics.collectors.source import Source
from hostforensics.recorder.watch.size_watch import SizeWatch
from tests.support.run import MIB

PID, THREADS = 700, 3000
# As Linux 6.1 shows 3,000 Python threads: RSS has about half of what smaps_rollup counts.
RSS_MIB, ANON_MIB = 24, 52


def plant(root):
    pages = RSS_MIB * MIB // os.sysconf("SC_PAGE_SIZE")
    status = {"VmHWM": RSS_MIB, "VmRSS": RSS_MIB, "RssAnon": RSS_MIB, "RssFile": 0, "RssShmem": 0}
    rollup = {"Anonymous": ANON_MIB, "Pss_Anon": ANON_MIB, "Shared_Dirty": 0, "Pss_Shmem": 0}
    files = {
        "stat": f"{PID} (server) S 1{' 0' * 48}\n",
        "statm": f"{4 * pages} {pages} 0 0 0 0 0\n",
        "status": f"Name:\tserver\nTgid:\t{PID}\nPPid:\t1\nThreads:\t{THREADS}\n{lines(status)}",
        "smaps_rollup": f"00400000-7ffc0000 ---p 00000000 00:00 0 [rollup]\n{lines(rollup)}",
    }
    (root / f"proc/{PID}").mkdir(parents=True)
    for name, text in files.items():
        (root / f"proc/{PID}/{name}").write_text(text)


def lines(mib_by_key):
    return "".join(f"{key}: {mib << 10} kB\n" for key, mib in mib_by_key.items())


@pytest.mark.parametrize("grown_mib", [0, 40])
def test_pages_that_reach_rss_only_as_threads_exit_count_once(tmp_path, grown_mib):
    plant(tmp_path)
    sampler = JobSampler(JobTracker(Source(str(tmp_path)), OwnPids()))
    watch = SizeWatch(sampler, PID)

    def sample(now):
        sampler.sample(now, [PID])
        watch.follow(now, time.thread_time())
        return now

    sample(1)
    (tmp_path / f"proc/{PID}/statm").write_text("")
    max_rss = (ANON_MIB + grown_mib) * MIB
    *_, peak = watch.last(lambda: sample(2), max_rss, max_rss)
    assert peak.peak_bytes - peak.kernel_bytes == pytest.approx(max_rss, abs=MIB)
