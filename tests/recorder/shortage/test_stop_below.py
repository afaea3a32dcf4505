"""--stop-below on real processes. The shortage is that of a made-up host; the guest has real ones."""

from pathlib import Path

import pytest

from tests.support.hosts import Tree
from tests.support.run import GIB, MIB, assert_refused, cli, ids, report_of, shell

COLLECT = "$HF collect --root root --no-gpu -o run.zip"
RUN_SHORT = "mv full/proc/meminfo root/proc; mv full/proc/500 root/proc"


def hosts(**swap):
    Tree(**swap)
    Tree("full", anon=7800 * MIB, cache=0, **swap).process(500, "hog", 7 * GIB)


def test_it_ends_the_whole_job_and_nothing_else():
    hosts()
    Path("job.sh").write_text(f"""
        setsid sleep 601 &
        (setsid sh -c 'trap "" TERM; touch deaf; while :; do sleep 602 & sleep 0.05; done' &)
        trap 'echo cleaned up; exit 0' TERM
        until [ -e deaf ]; do sleep 0.05; done
        {RUN_SHORT}; wait""")
    done = shell(f"""
        sleep 701 &
        {COLLECT} --no-warn --stop-below 10% -- sh job.sh
        echo $?; ps -o state=,args= -C sleep,sh""")
    assert done.stdout.splitlines() == ["cleaned up", "1", "S sleep 701"]
    report = report_of("run.zip")
    assert (report.command.killed_by, report.verdict.ran_out) == ("stop-below", "host")
    assert (
        "hostforensics stopped" in report.headline and "hog likely held 7.0 GiB" in report.headline
    )
    assert not {"job-killed", "job-failed", "low-memory"} & set(ids(report))
    assert (report.sizing.limit_bytes, "succeeded" in report.headline) == (None, False)
    assert "--stop-below is ending the job" in done.stderr and '"hog" 7.0 GiB' in done.stderr


@pytest.mark.slow
def test_it_spares_what_the_shell_that_became_the_recorder_had_started():
    """One is its child, one a grandchild that it adopts, and one a daemon that is born later."""
    hosts()
    Path("job.sh").write_text(f"""
        setsid sh -c 'trap "" TERM; while :; do sleep 602 & sleep 0.05; done' &
        touch began; until [ -e daemon ] && ! kill $(cat elder) 2>&-; do sleep 0.05; done
        {RUN_SHORT}; wait""")
    done = shell(f"""
        (sleep 701 & sh -c 'sleep 702 & echo $$ > elder; wait' &
         (await '[ -e began ]'; (setsid sleep 703 &); touch daemon) &
         await '[ -s elder ]'; exec {COLLECT} --no-warn --stop-below 10% -- sh job.sh)
        echo $?; ps -o state=,args= -C sleep,sh | sort""")
    assert done.stdout.splitlines() == ["143", *(f"S sleep 70{n}" for n in (1, 2, 3))]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("allowed", "used", "killed_by"),
    [("max", 0, "none"), (3 * GIB, 0, "none"), (0, 0, "stop-below"), (3 * GIB, 3 * GIB, "stop-below")],
)  # fmt: skip
def test_free_swap_keeps_the_job_going_if_its_cgroups_may_use_it(allowed, used, killed_by):
    hosts(SwapTotal=8 * GIB, SwapFree=4 * GIB)
    tree = Tree(SwapTotal=8 * GIB, SwapFree=4 * GIB).write("proc/self/cgroup", "0::/ci/job\n")
    for name, value in {"current": MIB, "swap.max": allowed, "swap.current": used}.items():
        tree.write(f"sys/fs/cgroup/ci/memory.{name}", value)
    shell(f"{COLLECT} --stop-below 1G -- sh -c '{RUN_SHORT}; sleep 2'")
    assert report_of("run.zip").command.killed_by == killed_by


@pytest.mark.slow
def test_a_threshold_above_a_host_with_room_blames_no_shortage():
    Tree()
    done = shell(f"{COLLECT} --stop-below 100% -- sleep 100")
    report = report_of("run.zip")
    assert (done.returncode, report.command.killed_by) == (143, "stop-below")
    assert report.verdict.ran_out == "nothing" and "lower --stop-below" in report.findings[0].advice


@pytest.mark.slow
def test_it_goes_on_watching_after_the_recording_has_ended():
    hosts()
    job = f"until [ -e run.zip ]; do sleep 0.1; done; {RUN_SHORT}; sleep 100"
    done = shell(f"{COLLECT} --count 1 --stop-below 1G -- sh -c '{job}'")
    assert (done.returncode, "--stop-below ended the command" in done.stderr) == (143, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("1G", "needs a command"), ("1G --detach", "needs a command"), ("lots true", "not a size"),
        ("0% true", "above zero"), ("101% true", "more than all"),
    ],
)  # fmt: skip
def test_where_it_makes_no_sense(arguments, cause):
    Tree()
    assert_refused(cli("collect", "--root", "root", "--stop-below", *arguments.split()), cause)


@pytest.mark.slow
def test_it_and_the_warnings_work_while_every_helper_is_stuck():
    hosts()
    job = f"(setsid sleep 601 &); pkill -STOP '^hf-'; {RUN_SHORT}; sleep 602"
    done = shell(f"""
        {COLLECT} --warn --stop-below 10% -- sh -c "{job}"
        echo $?; pgrep -l 'sleep|^hf-'
    """)
    assert done.stdout.splitlines() == ["143"] and '"hog" 7.0 GiB' in done.stderr
    assert report_of("run.zip").command.killed_by == "stop-below"
