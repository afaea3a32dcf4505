import os
import signal
import subprocess

from tests.support.run import HOSTFORENSICS, SAMPLES, assert_refused, isolated, python


def test_ctrl_c_gives_the_status_of_the_signal_and_not_that_of_a_failed_check():
    os.mkfifo("pipe")
    command = ["env", "--default-signal=INT", *HOSTFORENSICS, "report", "pipe"]
    # Opening the pipe waits until the command has opened it too.
    with subprocess.Popen(command, stderr=subprocess.PIPE) as report, open("pipe", "wb"):
        report.send_signal(signal.SIGINT)
        assert (report.wait(), report.stderr.read()) == (130, b"")


def test_a_bound_that_is_not_a_number_is_refused():
    assert_refused(isolated("precheck", "--dry-run", "--max-runnable", "nan"), "--max-runnable")


def test_a_bundle_can_be_read_on_a_system_other_than_linux():
    as_on_a_mac = python("""
        import os, sys
        from hostforensics.util import lean_analysis
        lean_analysis.prepare()
        import hostforensics.api  # The libraries load as they do on Linux.
        from hostforensics.cli.app import main
        del os.sched_getaffinity
        sys.platform = "darwin"
        main()
    """)
    said = subprocess.check_output([*as_on_a_mac, "report", SAMPLES / "neighbour.zip"], text=True)
    assert said.startswith("unit-tests (211 MiB) was killed")
