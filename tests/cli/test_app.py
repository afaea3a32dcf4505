import os
import signal
import subprocess

from tests.support.run import HOSTFORENSICS, assert_refused, isolated


def test_ctrl_c_gives_the_status_of_the_signal_and_not_that_of_a_failed_check():
    os.mkfifo("pipe")
    command = ["env", "--default-signal=INT", *HOSTFORENSICS, "report", "pipe"]
    # Opening the pipe waits until the command has opened it too.
    with subprocess.Popen(command, stderr=subprocess.PIPE) as report, open("pipe", "wb"):
        report.send_signal(signal.SIGINT)
        assert (report.wait(), report.stderr.read()) == (130, b"")


def test_a_bound_that_is_not_a_number_is_refused():
    assert_refused(isolated("precheck", "--dry-run", "--max-runnable", "nan"), "--max-runnable")
