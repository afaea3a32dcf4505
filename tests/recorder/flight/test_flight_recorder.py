"""`collect --keep` and `finish DIR`, as processes."""

from pathlib import Path

import pytest

from tests.support.hosts import Tree
from tests.support.run import assert_refused, cli, ids, report_of, shell


def bundles(reason):
    return sorted(Path("flight").glob(f"hostforensics-*Z-{reason}.zip"))


@pytest.mark.slow
def test_a_fault_a_cut_a_second_recorder_and_the_end():
    Tree()
    done = shell("""
        KEEP="$HF collect --root root --no-gpu --interval 100ms --keep 20s -o flight"
        $KEEP --detach
        $KEEP 2> second; echo $? >> second
        echo '3,1,1000,-;NVRM: Xid (PCI:0000:01:00): 79, pid=1, GPU has fallen off the bus.' >> root/dev/kmsg
        await 'compgen -G "flight/*-gpu-fault.zip"'
        $HF finish flight --last 2s -o last.zip
        pgrep -x hostforensics > still-running
        $HF finish flight
        ls flight/.segments > left
    """)
    assert done.returncode == 0, done.stderr
    assert "another recorder is using flight" in Path("second").read_text() and Path(
        "second"
    ).read_text().endswith("2\n")
    (fault,), (whole,) = bundles("gpu-fault"), bundles("stopped")
    assert (
        [each.xid for each in report_of(fault).gpu_events]
        == [each.xid for each in report_of(whole).gpu_events]
        == [79]
    )
    last = report_of("last.zip")
    assert (1 < last.source.duration_seconds <= 2, last.gpu_events, "abrupt-end" in ids(last)) == (
        True,
        [],
        False,
    )
    assert Path("still-running").read_text()
    assert Path("left").read_text() == "lock\n"


@pytest.mark.slow
def test_the_next_start_seals_a_run_that_was_killed():
    Tree().write("proc/sys/kernel/random/boot_id", "1" * 32)
    done = shell("""
        KEEP="$HF collect --root root --no-gpu --interval 100ms --keep 1h -o flight"
        $KEEP & await 'compgen -G "flight/.segments/*.spool"'; sleep 2; kill -9 $!; wait
        echo 22222222222222222222222222222222 > root/proc/sys/kernel/random/boot_id
        $KEEP --count 3
    """)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("recording into flight") == 2
    (bundle,) = bundles("abrupt-end")
    report = report_of(bundle)
    assert (report.source.boot_id, "abrupt-end" in ids(report), report.poll_count > 3) == (
        "1" * 32,
        True,
        True,
    )
    assert [each.name[:6] for each in Path("flight/.segments").glob("*.spool")] == ["000002"]


@pytest.mark.slow
def test_wrong_usage():
    Path("file").touch()
    assert_refused(cli("collect", "--keep", "1h"), "needs a folder")
    assert_refused(
        cli("collect", "--keep", "1h", "--root", Tree().root, "-o", "file"), "cannot write file"
    )
    assert_refused(cli("finish", ".", "--last", "1m"), "not the folder of `collect --keep`")
    assert_refused(cli("finish", "a.zip", "--last", "1m"), "no folder")


@pytest.mark.slow
def test_the_ring_is_bounded_by_size():
    done = shell("""
        $HF collect --no-gpu --interval 1ms --keep 1h --keep-size 1M -o flight &
        await 'du -bs flight >> sizes 2> /dev/null; ls flight/.segments >> seen; [ $(sort -u seen | wc -l) -gt 22 ]' 2> /dev/null
        kill $!; wait $!
    """)
    assert done.returncode == 0, done.stderr
    assert (
        300_000
        < max(int(line.split()[0]) for line in Path("sizes").read_text().splitlines())
        <= 512 << 10
    )
