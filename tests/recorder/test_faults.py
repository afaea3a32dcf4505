"""Whatever befalls the recording, the job's status stands and the recording can be had."""

import re
import time
from pathlib import Path

import pytest

from tests.support.hosts import Tree
from tests.support.run import ids, missing, report_of, shell

# The options of each mode, and what ends it once the job has ended.
MODES = {
    "command": ("-o ci/run.zip -- sh $TOP/job.sh", ""),
    "tests": ("-o ci/run.zip --tests -- sh $TOP/job.sh", ""),
    "read output": ("-o ci/run.zip --read-output -- sh $TOP/job.sh", ""),
    "guarded": ("-o ci/run.zip --warn --stop-below 5% -- sh $TOP/job.sh", ""),
    "command that outlasts": ("-o ci/run.zip --count 2 -- sh $TOP/job.sh", ""),
    "running process": ("-o ci/run.zip --root / --pid $$", "kill $recorder"),
    "alone": ("-o ci/run.zip --duration 1h", "kill $recorder"),
    "detached": ("-o ci/run.zip --detach", "$HF finish ci/run.zip"),
    "flight": ("-o ci --keep 10m", "$HF finish ci -o $TOP/work/ci/run.zip"),
    "first process": ("-o ci/run.zip --termination-log ci/message -- sh $TOP/job.sh", ""),
    "standard output": (
        "-o - --duration 1h > $TOP/piped",
        "kill $recorder; wait; mkdir -p ci; cp $TOP/piped ci/run.zip",
    ),
}
PREFIXES = {"first process": "unshare -pf --mount-proc", "standard output": "TMPDIR=$PWD/ci"}
RECORDER = "$(pgrep -ox hostforensics)"
# What the job does, and where our standard output and error go.
FAULTS = {
    "files removed": ("find ci -type f -delete", ""),
    "folder removed": ("rm -r ci", ""),
    "folder renamed": ("mv ci moved", ""),
    "current folder removed": ("cd; rm -r $TOP/work/ci; rmdir $TOP/work", ""),
    "disk full": ("cat /dev/zero > ci/filler 2>&-", ""),
    "output closed": ("", ">&- 2>&-"),
    "output unread": ("", "2> >(true)"),
    "output full": ("", "> /dev/full"),
    "recorder stopped": (f"kill -STOP {RECORDER}; sleep 0.5; kill -CONT {RECORDER}", ""),
    "recorder killed": (f"sleep 0.5; kill -9 {RECORDER}", ""),
    "folder removed, then recorder killed": (f"rm -r ci; sleep 2; kill -9 {RECORDER}", ""),
}
QUICK = {("command", "folder removed", "midway")}
# `--read-output` is a part of `--tests`, so only what befalls the output is tried again.
CASES = [
    (mode, fault, "midway")
    for mode in MODES
    for fault in FAULTS
    if mode != "read output" or "output" in fault
]
CASES += [(mode, "folder removed", "last") for mode in MODES]
# A job cannot signal its pid 1, and a pipe's faults end otherwise. Those modes have their own tests.
CASES = [each for each in CASES if not (each[0] in PREFIXES and "recorder" in each[1])]
CASES = [each for each in CASES if not (each[0] == "standard output" and "output" in each[1])]
# A bundle that was sealed early and then removed is put back when the job ends, by the recorder.
CASES.remove(("command that outlasts", "folder removed, then recorder killed", "midway"))


def markers(mode, fault, stage):
    """CI tries each fault around a command, and the folder's removal in the modes that go on."""
    is_in_ci = mode == "command" or (fault == "folder removed" and "outlasts" not in mode)
    is_in_ci |= (mode, fault) == ("tests", "output full")
    is_in_ci &= (mode, stage) != ("guarded", "last")
    is_in_ci &= mode not in PREFIXES or stage == "midway"
    slow = [pytest.mark.slow] * ((mode, fault, stage) not in QUICK)
    return slow + [pytest.mark.long] * (not is_in_ci)


TABLE = [pytest.param(*each, marks=markers(*each)) for each in CASES]


def run(script):
    """The refuge is a file system of the test's own, whose content is copied out at the end."""
    Tree()
    Path("refuge").mkdir()
    done = shell(
        "export TOP=$PWD; mount --bind refuge /var/tmp; mkdir -p work/ci; cd work\n"
        # The process that makes the reports is the one that offers itself to the OOM killer.
        "find_renderer() { renderer=$(grep -slx 1000 /proc/[0-9]*/oom_score_adj | cut -d/ -f3 | grep .); }\n"
        'COLLECT="$HF collect --root $TOP/root --no-gpu --interval 100ms"\n' + script
    )
    assert "Traceback" not in done.stderr
    return done


@pytest.mark.parametrize(("mode", "fault", "stage"), TABLE)
def test_a_fault(mode, fault, stage):
    (options, end), (action, redirection) = MODES[mode], FAULTS[fault]
    is_wrapped, is_killed = "job.sh" in options, "killed" in fault
    # `mkdir` fails if we have put the folder back under the job.
    remake = "mkdir ci || exit 1" if fault == "folder removed" and mode != "flight" else ""
    Path("job.sh").write_text(f"""
        echo A 2>&-; sleep {3 if "outlasts" in mode else 0.4}; {action or ":"}
        {f"sleep 1; echo B 2>&-; sleep 0.2; echo C 2>&-; {remake}" if stage == "midway" else ""}
        date +%s.%N > $TOP/ended; exit 7""")
    small = "mount -t tmpfs -o size=300k none ci" if fault == "disk full" else ""
    started = time.time()
    done = run(f"""
        {small}
        {PREFIXES.get(mode, "")} $COLLECT {options} {redirection} & recorder=$!
        if {str(is_wrapped).lower()}; then wait $recorder; echo $? > $TOP/status; else
            await 'find ci -type f -size +0 | grep -q .'; {"wait $recorder" * ("detach" in options)}
            sh $TOP/job.sh; mkdir -p $TOP/work; cd $TOP/work
            {"rm ci/filler" * bool(small)}
            {end if end and not is_killed else ":"}; wait
        fi
        await 'test -s $TOP/ended'; cd $TOP/work; rm -f ci/filler
        [ -e ci/run.zip ] || [ -e moved/run.zip ] || {{
            echo > $TOP/needed-finish; {end if "finish" in end else "$HF finish ci/run.zip"}; }}
        cp */run.zip $TOP/run.zip; find . /var/tmp -name '*.partial' > $TOP/left""")
    if is_wrapped and not is_killed:
        assert Path("status").read_text() == "7\n", done.stderr
    assert Path("run.zip").exists(), done.stderr
    report = report_of("run.zip")
    assert Path("needed-finish").exists() <= (is_killed or (is_wrapped and bool(small)))
    if "outlasts" in mode:
        assert report.poll_count == 2
    elif is_killed:
        assert "abrupt-end" in ids(report)
        assert report.source.duration_seconds > (1.5 if "then" in fault else 0.4)
    else:
        assert not {"abrupt-end", "damaged-spool"} & set(ids(report))
        assert (report.command and report.command.exit_status) == (7 if is_wrapped else None)
        # It runs from the first poll to the job's end, with no poll left out between.
        assert report.timeline.seconds[0] < 0.5
        assert report.source.duration_seconds > (1.5 if stage == "midway" else 0.3)
        assert report.source.duration_seconds < time.time() - started
    assert Path("left").read_text() == ""
    if (mode, fault) == ("tests", "output full"):
        assert "it went to a device" in missing(report)


def test_a_message_that_says_where_the_recording_is_tells_the_truth():
    done = run("$COLLECT -o ci/run.zip -- sh -c 'rm -r ci; touch ci; exit 7'")
    (path,) = re.findall(r"is kept in /var/tmp/(\S+),", done.stderr)
    assert (done.returncode, report_of(f"refuge/{path}").command.exit_status) == (7, 7)


@pytest.mark.slow
def test_it_says_so_when_there_is_nowhere_to_keep_it():
    done = run("""
        mount -t tmpfs none ci; cd ci; mkdir inner; mount --bind /tmp /tmp
        for each in /tmp /var/tmp; do mount -o remount,bind,ro $each; done
        $COLLECT -o inner/run.zip -- sh -c 'rm -r inner; touch inner; exit 7'""")
    assert (done.returncode, "is lost" in done.stderr, "kept" in done.stderr) == (7, True, False)


@pytest.mark.slow
def test_a_spool_that_the_job_empties_goes_on_and_says_so():
    run("$COLLECT -o ci/run.zip -- sh -c 'sleep 0.5; : > ci/run.zip.partial; sleep 1.5'")
    assert "damaged" in missing(report_of("work/ci/run.zip"))


@pytest.mark.slow
def test_finish_follows_a_folder_that_was_renamed():
    done = run("$COLLECT --detach -o ci/run.zip; mv ci moved; sleep 1; $HF finish moved/run.zip")
    assert (done.returncode, list(Path("refuge").iterdir())) == (0, [])
    assert "abrupt-end" not in ids(report_of("work/moved/run.zip"))


@pytest.mark.slow
def test_a_folder_that_goes_while_the_reports_are_made():
    done = run("""
        $COLLECT -o ci/run.zip -- true &
        await '[ -e ci/run.zip ] && find_renderer'; kill -STOP $renderer; rm -r ci
        kill -CONT $renderer; wait $!""")
    assert (done.returncode, report_of("work/ci/run.zip").command.exit_status) == (0, 0)


@pytest.mark.slow
def test_each_of_two_forced_runs_prints_its_own_verdict():
    run("""
        $COLLECT --force -o run.zip -- sh -c 'exit 11' 2> first &
        await '[ -e run.zip ] && find_renderer'; kill -STOP $renderer
        $COLLECT --force -o run.zip -- sh -c 'exit 22' 2> second; kill -CONT $renderer; wait""")
    first, second = (
        " ".join(Path("work", name).read_text().split()) for name in ("first", "second")
    )
    assert ("status 11" in first, "status 22" in first, "replaced" in first) == (True, False, True)
    assert ("status 22" in second, report_of("work/run.zip").command.exit_status) == (True, 22)


@pytest.mark.slow
@pytest.mark.parametrize("options", ["", "--tests"])
def test_a_job_whose_reader_has_gone_dies_as_it_would_without_us(options):
    done = run(f"""
        sh -c 'sleep 0.5; echo A' | true; echo ${{PIPESTATUS[0]}}
        $COLLECT {options} -o run.zip -- sh -c 'sleep 0.5; echo A' | true; echo ${{PIPESTATUS[0]}}""")
    assert done.stdout.split() == ["141", "141"]


@pytest.mark.slow
def test_a_late_gpu_helper_is_no_fault_on_a_host_without_a_gpu():
    # The library's loading never ends, as on a machine that is far too slow.
    Path("slow").mkdir()
    Path("slow/pynvml.py").write_text("import time; time.sleep(60)")
    run("""PYTHONPATH=$TOP/slow $HF collect --root $TOP/root --duration 6s -o run.zip \\
        --textfile a.prom""")
    assert "no answer within" in missing(report_of("work/run.zip"))
    assert "hostforensics_gpu_faults_total 0" in Path("work/a.prom").read_text()


@pytest.mark.slow
def test_the_jobs_output_and_status_outlast_the_follower():
    job = "echo A; sleep 0.3; pkill -9 -x hf-tests; sleep 0.3; echo B; echo C >&2; exit 7"
    done = run(f"$COLLECT --tests -o run.zip -- sh -c '{job}'; echo $?; ! pgrep -x 'cat|sh'")
    assert (done.returncode, done.stdout, "C\n" in done.stderr) == (0, "A\nB\n7\n", True)
