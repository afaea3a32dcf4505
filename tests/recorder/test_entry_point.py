"""`collect -- COMMAND` as pid 1, with a /dev of the test's own."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from tests.support.hosts import Tree
from tests.support.run import SAMPLES, ids, report_of, shell

# `$first` is the recorder as this shell numbers it.
PREPARE = """
    mkdir -p dev volume; touch dev/null dev/termination-log
    mount --bind /dev/null dev/null; mount --rbind dev /dev
    start() {
        unshare -pf --mount-proc $HF collect --root root --no-gpu --interval 100ms "$@" &
        outer=$!; await 'first=$(pgrep -P $outer)'
    }
"""


def run(script):
    Tree()
    done = shell(PREPARE + script)
    assert "Traceback" not in done.stderr
    return done, Path("dev/termination-log").read_text()


def test_it_reaps_orphans_passes_on_a_stop_and_leaves_its_verdict():
    Path("job.sh").write_text("""
        trap 'echo its own words > /dev/termination-log; exit 7' TERM
        orphan=$(sleep 0.1 > /dev/null & echo $!)
        while [ -e /proc/$orphan ]; do sleep 0.05; done
        touch ready; while :; do sleep 0.05; done""")
    done, message = run("""
        start -o volume/app.zip -- sh job.sh; await '[ -e ready ]'; kill $first; wait $outer""")
    own, ours = message.splitlines()
    assert (done.returncode, own) == (7, "its own words")
    assert report_of("volume/app.zip").headline in ours


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGWINCH, signal.SIGRTMIN + 3])
def test_an_images_own_stop_signal_reaches_the_job(number):
    job = f"trap 'exit 5' {number:d}; touch ready; while :; do sleep 0.05; done"
    done, _ = run(f"""
        start -o volume -- bash -c "{job}"; await '[ -e ready ]'
        kill -{number:d} $first; wait $outer""")
    assert done.returncode == 5


@pytest.mark.slow
def test_a_stop_that_comes_while_it_loads_is_not_lost():
    done, _ = run("""
        start -o volume -- sleep 100
        until grep -qa recorder.main /proc/$first/cmdline; do :; done; kill $first; wait $outer""")
    assert done.returncode == 128 + signal.SIGTERM


@pytest.mark.slow
@pytest.mark.parametrize("output", ["volume", "volume/app.zip"])
def test_the_next_run_seals_what_a_killed_one_left(output):
    done, message = run(f"""
        start -o {output} -- sh -c 'sleep 0.5; touch ready; sleep 100'; await '[ -e ready ]'
        kill -9 $first; wait $outer; ls volume/*.partial > left
        start -o {output} -- sh -c 'echo the application starts >&2'; wait $outer""")
    earlier, _, later = " ".join(done.stderr.split()).partition("the application starts")
    assert ("ends abruptly" in earlier, "command succeeded" in later) == (True, True)
    assert "abrupt-end" in ids(report_of(Path("left").read_text().strip().removesuffix(".partial")))
    assert [each.suffix for each in Path("volume").iterdir()] == [".zip", ".zip"]
    assert "command succeeded" in message


@pytest.mark.slow
def test_another_replicas_recording_is_left_alone():
    run("""
        start -o volume -- sh -c 'touch ready; sleep 100'; await '[ -e ready ]'
        start -o volume -- true; wait $outer; ls volume/*.partial > left""")
    assert len(Path("left").read_text().split()) == 1


@pytest.mark.slow
def test_any_other_process_leaves_the_containers_message_alone():
    done, message = run("$HF collect --root root --no-gpu -o volume -- true")
    assert (done.returncode, message) == (0, "")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("output", "name"),
    [("volume", "hostforensics-20200101-0000{:02}Z.zip"), ("volume/app.zip", "app-{}.zip")],
)
def test_a_crash_loop_keeps_its_newest_ten_bundles_and_all_other_files(output, name):
    run(f"for n in 1 2; do start -o {output} -- false; wait $outer; done")
    first, second = sorted(Path("volume").iterdir(), key=os.path.getmtime)
    second.rename("rotated.zip")
    if output == "volume":
        first.rename("volume/renamed.zip")
    # With a rotated one's name: another command's bundle, and a file that is none.
    shutil.copy(SAMPLES / "build.zip", f"volume/{name.format(40)}")
    Path("volume", name.format(41)).write_text("not a bundle")
    others = set(Path("volume").iterdir())
    earlier = [Path("volume", name.format(number)) for number in range(2, 15)]
    earlier[0] = earlier[0].with_suffix(".zip.partial")  # A spool that cannot be sealed.
    for path in earlier:
        shutil.copy("rotated.zip", path)
    for age, path in enumerate([*others, *earlier]):
        os.utime(path, (age, age))
    done, _ = run(f"start -o {output} -- false; wait $outer")
    (new,) = set(Path("volume").iterdir()) - {*earlier[-9:], *others}
    assert len(os.listdir("volume")) == 10 + len(others) == 13
    assert (done.returncode, report_of(new).command.exit_status) == (1, 1)
