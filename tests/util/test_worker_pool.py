import os
import signal

from hostforensics.util import worker_pool


def pid_or_death(job):
    if job == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    return job, os.getpid()


def test_results_come_from_other_processes_and_in_order():
    results = list(worker_pool.attempts(pid_or_death, range(20), 2))
    assert [job for job, _ in results] == list(range(20))
    assert os.getpid() not in {pid for _, pid in results}


def test_the_job_of_a_killed_worker_is_left_to_the_caller():
    results = list(worker_pool.attempts(pid_or_death, ["a", "die", "b"], 2))
    assert (len(results), results[1]) == (3, None)


def test_a_single_worker_is_never_forked():
    assert list(worker_pool.attempts(pid_or_death, "ab", 1)) == [None, None]
