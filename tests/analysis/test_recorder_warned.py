"""A verdict from the recorder's own lines in a saved log, and from a runner's end."""

import pytest

from hostforensics import api
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.kills import last_poll
from hostforensics.records.memory_warnings import Headroom
from hostforensics.records.session import JobEnd, JobSignal, JobStart, JobStopped, KernelLine
from tests.support import logs
from tests.support.hosts import STARTED, Story
from tests.support.run import GIB, MIB, finding, ids, report_of_text

SHORT = 'hostforensics: memory is running out after 40 s: the host has 300 MiB of 8.0 GiB left, falling by 90 MiB/s. Largest: 14 x "cc1plus" 6.1 GiB, "java" 1.2 GiB.'
ROOMY_STOP = 'hostforensics: told to stop after 44 s: just before, the host had 6.0 GiB of 8.0 GiB left. Largest: "java" 1.2 GiB.'
RECOVERED = "hostforensics: memory has room again after 50 s: the host has 6.0 GiB of 8.0 GiB left."
SHUTDOWN = "##[error]The runner has received a shutdown signal. This can happen when the runner service is stopped."
UNIT = "actions.runner.some-project.one.service"


def kill(left="100 MiB", largest='"cc1plus" 6.1 GiB, "java" 1.2 GiB', logged=""):
    return f"hostforensics: an OOM kill after 42 s{logged}: just before, the host had {left} of 8.0 GiB left. Largest: {largest}."


def verdict(*lines):
    report = report_of_text("\n".join(["make all", *lines, ""]))
    names = [each.name for each in report.failures if each.reporter == "hostforensics"]
    return report.verdict.ran_out, report.verdict.certainty, next(iter(names), None)


@pytest.mark.parametrize(
    "form",
    [
        "2026-03-01T10:00:00.1234567Z {}\n",
        "build\tRun make\t2026-03-01T10:00:00.1234567Z {}\r\n",
        "2026-03-01T10:00:00.123456Z 01E \x1b[31;1m{}\x1b[0;m\n",
        "section_start:1772359200:step_script\r\x1b[0K[ 71%] Building a.o{}\n",
    ],
)
def test_a_log_as_a_service_saves_it(form):
    report = report_of_text("".join(map(form.format, ["make all", SHORT, SHUTDOWN])))
    assert (report.verdict.ran_out, report.verdict.certainty) == ("host", "likely")
    assert "14 cc1plus processes, with 6.1 GiB" in report.headline
    assert "does not show why" not in finding(report, "sigkill").title


@pytest.mark.slow
def test_a_large_log_with_many_shortages_is_judged_by_its_last():
    filler = "compiling one more unit of the project\n" * 1000
    passed = f"{SHORT.replace('cc1plus', 'earlier')}\n{RECOVERED}\n{filler}" * 60
    assert verdict(passed, filler * 10, SHORT, filler) == ("host", "likely", "cc1plus")


def test_a_line_that_is_cut_anywhere_gives_no_other_holder_or_size():
    second = SHORT.replace("300 MiB", "120 MiB")
    for length in range(60, len(second), 9):
        report = report_of_text(f"{SHORT}\n{second[:length]}")
        assert "14 cc1plus processes, with 6.1 GiB" in report.headline, length


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([SHORT, RECOVERED, SHUTDOWN], ("unknown", None, None)),
        ([SHORT, RECOVERED, ROOMY_STOP, SHUTDOWN], ("nothing", "likely", None)),
        ([SHORT, kill(), RECOVERED, ROOMY_STOP, SHUTDOWN], ("host", "likely", "cc1plus")),
        ([kill(logged=", at the host's limit, of \"java\" with 1.2 GiB")], ("host", "measured", "cc1plus")),
        # The last look had room, which anybody may have taken.
        ([kill("4.0 GiB", '"java" 3.0 GiB')], ("unknown", None, None)),
        ([kill("1.9 GiB", '"java" 3.0 GiB, "ld" 1.2 GiB')], ("host", "likely", None)),
        ([kill("1.7 GiB", '"java" 3.0 GiB, "ld" 1.2 GiB')], ("host", "likely", "java")),
        ([kill("5.0 GiB", '"java" 2.5 GiB', ", at the host's limit, of \"ld\" with 5.0 GiB")], ("host", "measured", "ld")),
        # The limit was out of view, so the host's largest is not its holder.
        ([kill(logged=", at a cgroup's limit, of \"ld\" with 1.0 GiB")], ("cgroup", "measured", None)),
        ([kill(largest='"a" 1.9 GiB, "b" 1.0 GiB')], ("host", "likely", None)),
        ([kill(largest='"a" 2.1 GiB, "b" 1.0 GiB')], ("host", "likely", "a")),
        ([SHORT, "java.lang.OutOfMemoryError: Java heap space"], ("heap", "likely", "cc1plus")),
        ([SHORT.replace("the host", 'cgroup "/ci.slice"')], ("cgroup", "likely", "cc1plus")),
    ],
)  # fmt: skip
def test_it_is_no_surer_than_the_lines(lines, expected):
    assert verdict(*lines) == expected


def test_a_private_report_hides_the_names():
    report_of_text(SHORT.replace("cc1plus", "zqname").replace("the host", 'cgroup "/zqunit"'))
    assert "zq" not in repr(api.report("input", private=True))


@pytest.mark.parametrize(
    ("lines", "is_found"),
    [
        ([kill(), ROOMY_STOP, SHUTDOWN], True),
        ([kill(), ROOMY_STOP.replace("44 s", "73 s"), SHUTDOWN], False),
        ([SHORT, SHUTDOWN], False),
        ([kill(), SHUTDOWN], True),
        # The step outlived the kill, or another one began.
        ([kill(), RECOVERED.replace("50 s", "7200 s"), SHUTDOWN], False),
        ([kill(), ROOMY_STOP.replace("44 s", "9 s"), SHUTDOWN], False),
        ([kill(), RECOVERED.replace("memory has room again", "the job succeeded all the same"), SHUTDOWN], False),
        ([f"{UNIT}: Failed with result 'oom-kill'."], True),
        ([f"{UNIT}: A process of this unit has been killed by the OOM killer."], False),
        (["web.service: Failed with result 'oom-kill'."], False),
    ],
)  # fmt: skip
def test_a_runner_that_systemd_stopped_in_a_log(lines, is_found):
    assert ("runner-oom-policy" in ids(report_of_text("\n".join(lines)))) == is_found


@pytest.mark.parametrize(
    ("seconds", "is_found"),
    [(29, True), (31, False), (5 * 3600, False), (-60, False), (None, False)],
)
def test_a_runners_shutdown_is_a_kills_doing_only_just_after_it(seconds, is_found):
    lines = [each.replace("/ci.slice", f"/system.slice/{UNIT}") for each in logs.report()]
    shutdown = SHUTDOWN
    if seconds is not None:
        shutdown = logs.journal([SHUTDOWN], STARTED + seconds).replace("kernel:", "runsvc.sh[7]:")
    report = report_of_text(logs.journal(lines, STARTED) + shutdown)
    assert ("runner-oom-policy" in ids(report)) == is_found


@pytest.mark.parametrize(("listener_ends", "signalled_at", "is_found"), [(False, 32, True), (False, 33, False), (True, None, True)])  # fmt: skip
def test_a_runner_that_systemd_stopped_in_a_recording(listener_ends, signalled_at, is_found):
    story, inside = Story(), {"cgroup": f"/system.slice/{UNIT}"}
    listener, job = (5, "Runner.Listener", 90 * MIB, inside), {**inside, "in_job": True}
    story.add(JobStart(0, ["make"], 9))
    for _ in range(3):
        story.poll([listener, (9, "make", MIB, job), (10, "ld", 7 * GIB, job)], cache=0)
    story.add(KernelLine(2.5, logs.killed(10, "ld", 7000)))
    for _ in range(33):
        story.poll([listener] * (not listener_ends) + [(9, "make", MIB, job)], oom_kill=1)
    story.add(*([JobSignal(signalled_at, 2)] if signalled_at else []), JobEnd(35, 2))
    assert ("runner-oom-policy" in ids(story.report())) == is_found


def test_a_poll_that_stalled_across_a_kill_does_not_blame_a_survivor():
    """It has the host's counters from before the kill, and the processes from after it."""
    story, survivor = Story(), (9, "agent", 200 * MIB)
    story.poll([survivor, (10, "hog", 6 * GIB)], cache=0)
    story.poll([survivor, (10, "hog", 7 * GIB)], cache=0)
    story.poll([survivor], anon=7600 * MIB, cache=0, after=4)
    story.poll([survivor], oom_kill=1, after=40)
    assert story.report().kills[0].holder.name == "hog"


@pytest.mark.parametrize(("mib", "is_lost"), [(1700, False), (2100, True)])
def test_how_much_a_poll_has_to_lose_to_count_as_straddling_a_kill(mib, is_lost):
    story, survivor = Story(), (9, "agent", (7600 - mib) * MIB)
    story.poll([survivor, (10, "hog", mib * MIB)], cache=0)
    story.poll([survivor], anon=7600 * MIB, cache=0, after=4)
    assert last_poll.before_free(Measures(api.load(story.bundle())), 1, None) == 1 - is_lost


@pytest.mark.parametrize(
    ("left", "expected"),
    [
        ("1.9 GiB", ("host", "measured")),
        ("2.1 GiB", ("host", "likely")),
        ("3.9 GiB", ("host", "likely")),
        ("4.1 GiB", ("nothing", "likely")),
    ],
)
def test_a_stop_blames_the_host_only_as_far_as_it_was_short(left, expected):
    line = SHORT.replace("memory is running out", "--stop-below is ending the job")
    assert verdict(line.replace("300 MiB", left))[:2] == expected


@pytest.mark.parametrize(("seconds", "is_stopping"), [(29, True), (31, False)])
def test_a_job_that_goes_on_for_long_after_a_signal_is_not_stopping(seconds, is_stopping):
    story = Story().add(JobStart(0, ["make"], 9), JobSignal(0, 2))
    for _ in range(2):
        story.poll([(9, "make", MIB, {"in_job": True})], after=seconds if story.t >= 0 else 1)
    assert ("job-still-running" in ids(story.report())) == is_stopping


@pytest.mark.parametrize(
    ("left", "earlier", "ran_out"),
    [
        ("0.7 GiB of 8.0 GiB left", [], "host"),
        ("0.9 GiB of 8.0 GiB left", [], "nothing"),
        ("0.9 GiB of 8.0 GiB left", [SHORT], "host"),
        ("0.9 GiB of 8.0 GiB left, stalled 30% of the time", [], "host"),
        ("40 GiB of 504 GiB left", [], "nothing"),
    ],
)
def test_a_time_out_on_a_host_that_is_only_well_filled(left, earlier, ran_out):
    assert verdict(*earlier, ROOMY_STOP.replace("6.0 GiB of 8.0 GiB left", left))[0] == ran_out


def test_two_jobs_in_one_log_are_judged_apart():
    other = SHORT.replace("40 s", "20 s").replace('14 x "cc1plus"', '"node"')
    passed = "hostforensics: the job succeeded all the same after 30 s: the host has 7.0 GiB of 8.0 GiB left."
    assert verdict(kill(), other, passed) == ("host", "likely", "cc1plus")
    assert verdict(other.replace("20 s", "90 s"), kill().partition(". Largest")[0])[2] is None


@pytest.mark.parametrize(("mib", "is_named"), [(1900, False), (4500, True)])
def test_a_stop_names_no_holder_that_had_little_of_the_memory(mib, is_named):
    story = Story().add(JobStart(0, ["make"], 7))
    story.poll([(7, "make", mib * MIB, {"in_job": True})], anon=7600 * MIB, cache=0)
    story.add(JobStopped(0, 800 * MIB, Headroom(400 * MIB, 8 * GIB)), JobEnd(0.1, 143))
    assert ("make likely held" in story.report().headline) == is_named
