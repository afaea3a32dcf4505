"""Verdicts on made-up runs."""

import json
from pathlib import Path

import pytest

from hostforensics import api
from hostforensics.compare import runs
from hostforensics.compare.tolerance import Tolerance
from hostforensics.compare.verdicts import compare
from hostforensics.records import measured_tests
from hostforensics.records.comparison import Peak, Run
from hostforensics.records.report import job
from hostforensics.records.session import JobEnd, JobStart
from tests.support.hosts import Story
from tests.support.run import MIB, assert_refused, cli


def run(command="make", **figures):
    """Each figure is growth, or (start, growth), in MiB."""
    found = []
    for name, figure in figures.items():
        start, growth = figure if isinstance(figure, tuple) else (50, figure)
        found.append(
            job.Test(
                name, *((None, None) if growth is None else ((start + growth) * MIB, growth * MIB))
            )
        )
    return Run(1, command=job.Command(0, None, "none", arguments=command.split()), tests=found)


def verdicts(baselines, new, *tolerance):
    return {
        each.name: each.verdict for each in compare(baselines, new, Tolerance(*tolerance)).tests
    }


def test_each_verdict():
    old = run(
        up=100,
        down=100,
        small=2,
        slight=1000,
        after_leak=100,
        reused_heap=(200, 0),
        gone=9,
        brief=9,
    )
    new = run(
        up=150,
        down=50,
        small=10,
        slight=1100,
        after_leak=(900, 100),
        reused_heap=(50, 150),
        added=9,
        brief=None,
    )
    assert verdicts([old], new) == {
        "up": "regressed", "down": "improved", "small": "same", "slight": "same", "after_leak": "same",
        "reused_heap": "same", "gone": "missing", "added": "new", "brief": "unmeasured",
    }  # fmt: skip
    assert [verdicts([old], new, *each)["slight"] for each in ((0.05, MIB), (0.05, 200 * MIB))] == [
        "regressed",
        "same",
    ]


def test_the_spread_of_several_baselines():
    baselines = [run(noisy=mib, steady=100) for mib in (60, 100, 160)]
    assert verdicts(baselines, run(noisy=190, steady=190)) == {
        "noisy": "same",
        "steady": "regressed",
    }


def test_another_thread_count_is_a_warning():
    (warning,) = compare(
        [run("cargo test -- --test-threads 1", a=9)],
        run("cargo test -- --test-threads=8", a=9),
        Tolerance(),
    ).warnings
    assert "thread count was 1 in a baseline, and is 8 now" in warning


def bundle(name, peak, test=None):
    story = Story().add(JobStart(0, ["make"], 40), JobEnd(1, 0))
    story.add(
        *(
            [
                measured_tests.TestRun(
                    0, 0, test, "pytest", "passed", 1, start_bytes=0, peak_bytes=peak
                )
            ]
            if test
            else []
        )
    )
    story.poll([(40, "make", peak, {"in_job": True})])
    return story.bundle(name)


def test_bundles_without_tests():
    done = cli("compare", bundle("a.zip", 100 * MIB), bundle("b.zip", 300 * MIB))
    assert (done.returncode, done.stdout.splitlines()[0]) == (
        1,
        "Memory regressed: the job's peak went from 100 MiB to 300 MiB.",
    )
    assert cli("compare", "b.zip", "a.zip").returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("form", "shown"),
    [("text", "<b>@x"), ("md", "`<b>@x`"), ("html", "&lt;b&gt;@x"), ("json", '"<b>@x"')],
)
def test_formats(form, shown):
    for name, peak in (("a", 100), ("b", 300)):
        Path(name).write_text(
            api.render(api.analyse(api.load(bundle("x.zip", peak * MIB, "<b>@x"))), "json")
        )
    done = cli("compare", "a", "b", "--format", form)
    assert (done.returncode, shown in done.stdout) == (1, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_however_it_was_saved(encoding):
    text = api.render(api.analyse(api.load(bundle("a.zip", 100 * MIB, "é"))), "json")
    Path("saved").write_text(
        json.dumps(json.loads(text), sort_keys=True, indent=4, ensure_ascii=False),
        encoding=encoding,
        newline="\r\n",
    )
    assert runs.load("saved") == runs.load("a.zip")


def test_bad_baselines():
    Path("cut").write_text('{"schema_version": 1, "tests": [')
    Path("newer").write_text('{"schema_version": 2}')
    assert_refused(cli("compare", "cut", "cut"), "cut, or is no JSON report")
    assert_refused(cli("compare", "newer", "cut"), "upgrade")
    assert_refused(cli("compare", "cut"), "baseline")


@pytest.mark.parametrize(("file", "name"), [("base.json", "-"), ("story.zip", "/dev/stdin")])
def test_a_baseline_from_a_pipe(file, name):
    story = Story()
    story.poll([(40, "server", 100 * MIB)])
    Path("base.json").write_text(api.render(api.report(story.bundle()), "json"))
    story.poll([(40, "server", 500 * MIB)])
    piped = Path(file).read_bytes().decode(errors="surrogateescape")
    done = cli("compare", name, story.bundle("new.zip"), input=piped)
    assert done.returncode == 1
    assert "400 MiB more in server" in " ".join(done.stdout.split())


@pytest.mark.parametrize(("mib", "verdict"), [(110, "same"), (160, "regressed")])
def test_a_baseline_whose_peak_has_mapped_files_is_compared_like_with_like(mib, verdict):
    def peaked(count, **sizing):
        return Run(1, command=job.Command(0, count * MIB, "none"), sizing=Peak(**sizing))

    new = peaked(mib, kernel_bytes=10 * MIB, mapped_bytes=100 * MIB)
    found = compare([peaked(200)], new, Tolerance())
    assert (found.job.verdict, found.job.peak_bytes) == (verdict, (mib + 90) * MIB)
    assert "Record the baseline again" in " ".join(found.warnings)
    assert compare([new], new, Tolerance()).job.peak_bytes == mib * MIB
