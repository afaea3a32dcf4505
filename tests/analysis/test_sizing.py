"""Sizing, heaps and comparisons, from made-up recordings."""

import msgspec
import pytest

from hostforensics import api
from hostforensics.analysis.cures import needed_limit
from hostforensics.analysis.measures.job_steps import Parallel
from hostforensics.collectors import platform
from hostforensics.collectors.source import Source
from hostforensics.compare.tolerance import Tolerance
from hostforensics.compare.verdicts import compare
from hostforensics.records import measured_tests
from hostforensics.records.comparison import Run
from hostforensics.records.composition import Heap, Inside, InsideScan
from hostforensics.records.session import JobEnd, JobStart, KernelLine
from hostforensics.records.watched_job import JobPeak, JobStep, Running
from hostforensics.render import comparison_tables, digest
from tests.support import logs
from tests.support.hosts import Story, Tree, cgroup
from tests.support.jobs import HOME, IN_JOB, grown, job, step
from tests.support.run import MIB, finding, ids


@pytest.mark.parametrize(("most", "at_least"), [(440, False), (450, True), (None, True)])
def test_at_least(most, at_least):
    report = job(400, most).report()
    assert (report.sizing.at_least, "peak of at least" in report.headline) == (at_least, at_least)


@pytest.mark.parametrize(
    ("home", "words"),
    [(HOME, "docker run --memory=450m"), ("/system.slice/a.service", "MemoryMax=450M")],
)
def test_the_limit_in_the_platforms_words(home, words):
    sizing = job(400, home=home).report().sizing
    assert (sizing.limit_bytes, words in sizing.advice) == (450 * MIB, True)


@pytest.mark.parametrize(
    ("files", "variables", "home", "words"),
    [
        ([".dockerenv"], [], "/", "docker run"),
        ([".dockerenv"], ["KUBERNETES_SERVICE_HOST"], "/", "resources.limits.memory: 450Mi"),
        ([], ["SLURM_JOB_ID"], "/", "sbatch --mem=450M"),
        (["run/.containerenv"], [], "/system.slice/a.service", "MemoryMax"),
        ([], [], "/", "its container or cgroup"),
    ],
)
def test_the_platform_from_inside_a_container(files, variables, home, words):
    tree, story = Tree(), job(400, home=home)
    for name in files:
        tree.write(name, "")
    story.host.platform = platform.find(Source(tree.root), variables)
    assert words in story.report().sizing.setting


def test_no_sizing_without_a_job():
    story = Story()
    story.poll()
    assert story.report().sizing is None


def test_workers_go_by_the_largest_steps_and_not_by_those_of_the_peak():
    story = job(210, running=[Running("cc1", 2, 200 * MIB, 2, 200 * MIB)])
    story.add(*(step(n, "cc1", mib, start=n) for n, mib in enumerate((100, 180, 100, 150, 2))))
    sizing = story.report().sizing
    rows = {each.count: each for each in sizing.workers}
    assert (rows[1].peak_bytes // MIB, rows[4].peak_bytes // MIB) == (190, 540)
    assert rows[1].limit_bytes < rows[2].limit_bytes == sizing.limit_bytes < rows[4].limit_bytes


@pytest.mark.parametrize(("asked", "rows"), [(4, {1: 110, 2: 210}), (None, {})])
def test_threads_are_workers_if_they_were_asked_for(asked, rows):
    story = job(410, running=[Running("xz", 1, 410 * MIB, 1, 400 * MIB)])
    workers = story.add(step(0, "xz", 400, threads=4, threads_asked=asked)).report().sizing.workers
    assert {each.count: each.peak_bytes // MIB for each in workers[:2]} == rows


@pytest.mark.parametrize("is_watched", [True, False])
def test_after_a_kill_workers_count_at_their_peak(is_watched):
    story = Story().add(JobStart(0, ["xargs"], 40))
    for n, (count, mib) in enumerate([(6, 20), (6, 49), (3, 90)]):
        alive = [(50 + i, "xz", mib * MIB, IN_JOB) for i in range(count)]
        story.poll(alive, [cgroup(HOME, count * mib * MIB, 300 * MIB)], oom_kill=int(n == 2))
    rows = [(55 - i, "xz", 50) for i in range(6)]
    lines = logs.report(rows, state=logs.cgroup_block(HOME, 300, anon=300), limited=HOME)
    story.add(*(KernelLine(1.2, line, uptime_seconds=1001.2) for line in lines), JobEnd(2, 123))
    if is_watched:
        story.add(
            JobPeak(
                2, 300 * MIB, None, 1.2, [Running("xz", 6, 300 * MIB, 6, 300 * MIB)], is_final=True
            )
        )
        story.add(
            *(
                step(i, "xz", *((90, 0, 2) if i < 3 else (50, 0, 1.2)), has_ended=True)
                for i in range(6)
            )
        )
    report = story.report()
    assert "xz processes at once (each takes up to about 90 MiB)" in report.findings[0].advice
    assert any(f"at most {count} xz" in report.findings[0].advice for count in (2, 3))
    assert (report.sizing.at_least, report.sizing.limit_bytes) == (True, 600 * MIB)


@pytest.mark.parametrize("percent", [25, None])
def test_a_jvm_that_sizes_its_own_heap_is_given_a_heap_with_its_limit(percent):
    heap = Heap("jvm", 2000 * MIB, percent, 300 * MIB, 200 * MIB, collections=3)
    sizing = job(400).add(InsideScan(1, [Inside(40, 350 * MIB, heap=heap)])).report().sizing
    assert (sizing.limit_bytes, sizing.heap_bytes) == (450 * MIB, percent and 330 * MIB)
    assert ("(`-Xmx330m` and `docker run" in sizing.advice) == bool(percent)


@pytest.mark.parametrize(
    ("each_mib", "together", "is_found"),
    [(257, True, True), (256, True, False), (400, False, False)],
)
def test_heap_limits_against_their_container(each_mib, together, is_found):
    story = Story()
    for pids in ([7, 8], [7, 8]) if together else ([7], [8]):
        story.poll(
            [(pid, "java", 50 * MIB, {"cgroup": HOME}) for pid in pids],
            [cgroup(HOME, 100 * MIB, 512 * MIB)],
        )
        heap = Heap("jvm", each_mib * MIB, used_bytes=MIB)
        story.add(InsideScan(story.t, [Inside(pid, 50 * MIB, heap=heap) for pid in pids]))
    assert ("heap-limits-exceed-container" in ids(story.report())) == is_found


@pytest.mark.parametrize(("mib", "part"), [(15, None), (16, "arenas")])
def test_growth_worth_naming(mib, part):
    report = grown(*(Inside(40, arena_bytes=(40 + n * mib // 2) * MIB, arenas=9) for n in range(3)))
    assert (report.inside[0].grew, "grew-inside" in ids(report)) == (part, bool(part))
    assert "MALLOC_ARENA_MAX" in report.inside[0].advice


@pytest.mark.parametrize("collects", [True, False])
def test_garbage_is_not_growth(collects):
    def reading(n):
        heap = Heap("jvm", retained_bytes=MIB, collections=n * collects)
        return Inside(40, heap_bytes=n * 100 * MIB, other_bytes=n * 30 * MIB, heap=heap)

    assert "direct buffers" in finding(grown(*map(reading, (1, 2, 3))), "grew-inside").title


@pytest.mark.parametrize(("threads", "part"), [(100, "stacks"), (40, "arenas")])
def test_many_new_threads_explain_the_arenas_that_came_with_them(threads, part):
    last = Inside(40, arena_bytes=60 * MIB, stack_bytes=4 * MIB, threads=threads)
    assert grown(Inside(40, arena_bytes=40 * MIB), last).inside[0].grew == part


def run(story, *cases):
    """Each case is a name and its growth in MiB, which is None if it was too quick to measure."""
    for number, (name, mib) in enumerate(cases):
        test = measured_tests.TestRun(
            0, number, name, "pytest", "passed", 0.001, unmeasured="too-short"
        )
        if mib is not None:
            test.start_bytes, test.peak_bytes, test.unmeasured = 0, mib * MIB, None
        story.add(test)
    return msgspec.convert(story.report(), Run, from_attributes=True)


@pytest.mark.parametrize(
    ("baselines", "new", "verdict"),
    [
        ([(100, 0)], (300, 0), "regressed"),
        ([(100, 0)], (300, None), "regressed"),
        ([(100, None)], (300, 0), "unmeasured"),
        ([(100, 290)], (300, 0), "unmeasured"),
        ([(100, 150)], (300, 0), "regressed"),
        ([(100, None), (100, 0)], (300, 0), "regressed"),
        ([(300, 0)], (100, 0), "improved"),
        ([(300, 0)], (100, None), "unmeasured"),
    ],
)
def test_the_jobs_peak_decides_even_if_no_test_regressed(baselines, new, verdict):
    old = [run(job(*each), ("a", 5)) for each in baselines]
    found = compare(old, run(job(*new), ("a", 5)), Tolerance())
    assert (found.job.verdict, found.regressed) == (verdict, verdict == "regressed")
    assert found.headline.startswith("Memory regressed") == found.regressed


def test_a_burst_that_only_the_kernels_mark_showed_is_no_baseline():
    old = Story().add(JobStart(0, ["make"], 40), JobEnd(1, 0, None, 65 * MIB))
    old.poll([(40, "make", 9 * MIB, IN_JOB)])
    found = compare([run(old)], run(job(250)), Tolerance())
    assert (found.regressed, "from at least 65 MiB" in found.headline) == (False, True)


@pytest.mark.parametrize(("mib", "verdict"), [(300, "regressed"), (45, "unmeasured")])
def test_a_test_that_was_too_quick_to_measure(mib, verdict):
    found = compare([run(job(900), ("a", None))], run(job(900), ("a", mib)), Tolerance())
    assert (found.tests[0].verdict, found.regressed) == (verdict, verdict == "regressed")


@pytest.mark.parametrize("form", ["text", "md"])
def test_a_healthy_run_and_a_clean_comparison_fit_a_screen(form):
    story = job(210, running=[Running("cc1", 2, 200 * MIB, 2, 200 * MIB)])
    story.add(*(step(n, "cc1", 100 - n, subject=f"file{n}.c") for n in range(30)))
    short, full = (api.render(story.report(), form, full=each) for each in (False, True))
    assert short.count("\n") <= 40 and "Workers against memory" in full
    assert all(each in short for each in ("make", "--memory=", "file0.c", "--full"))
    same = run(story, ("measured", 5), *((f"quick{n}", None) for n in range(50)))
    found = compare([same], same, Tolerance())
    short, full = (
        digest.render(comparison_tables.digest(found, each), form) for each in (False, True)
    )
    assert short.count("\n") <= 24 and "quick" not in short and "quick49" in full


@pytest.mark.parametrize(
    "name", ["tests/" + "deep/" * 25 + "t.py::test_a", "adds one to " * 5 + "it"]
)
def test_test_names_are_never_broken(name):
    story = job(100)
    found = compare([run(job(100), (name, 5))], run(story, (name, 90)), Tolerance())
    assert digest.render(comparison_tables.digest(found, False), "text").count(name) == 2
    assert name in api.render(story.report(), full=False)


def test_a_bundle_that_claims_countless_workers_takes_no_longer():
    parallel = Parallel("cc1", 2**60, False, [300 * MIB, 100 * MIB], 0, None)
    # Three take 500 MiB and need a limit of 560; four need 670.
    assert needed_limit.workers_under(parallel, 600 * MIB, parallel.workers - 1) == 3


def test_a_peak_between_two_polls_is_the_same_in_every_table():
    story = Story().add(JobStart(0, ["pytest"], 500), JobStep(0, 0, 500, "pytest", 230 * MIB, 1))
    story.add(JobPeak(1, 230 * MIB, is_final=True), JobEnd(1, 0))
    story.poll([(500, "pytest", 30 * MIB, IN_JOB)])
    report = story.report()
    tables = report.processes, report.processes_by_name, report.processes_by_cgroup
    assert [each[0].peak_rss_bytes for each in tables] == [230 * MIB] * 3
    assert report.sizing.steps[0].peak_bytes == 230 * MIB


@pytest.mark.parametrize(
    ("mib", "home", "limit", "says_so"),
    [(300, HOME, 2000, True), (340, HOME, 2000, False), (8, "/other", 2000, False), (8, HOME, 0, False)],
)  # fmt: skip
def test_a_recorder_under_the_jobs_limit_is_named_with_its_size(mib, home, limit, says_so):
    story = job(mib, polls=0)
    tasks = [(40, "make", MIB, IN_JOB), (39, "hostforensics", 18 * MIB, {"cgroup": home})]
    story.poll(tasks, [cgroup(HOME, 19 * MIB, limit * MIB or None)])
    assert ("under the same limit, and took 18 MiB" in story.report().sizing.advice) == says_so


def test_the_recorders_forks_are_not_summed_where_the_host_is_out_of_view():
    names = "hostforensics", "hf-scan", "hf-log", "hf-watch", "hf-limits"
    story = Story(view="container")
    story.poll([(pid, name, 18 * MIB) for pid, name in enumerate(names, 1)], anon=500 * MIB)
    assert [each.bytes for each in story.report().memory.anon_by_name] == [36 * MIB]


@pytest.mark.parametrize("is_the_job", [True, False])
def test_with_a_job_the_verdict_is_about_the_job_and_not_a_neighbour_s_leak(is_the_job):
    story = Story(interval=40).add(JobStart(0, [], 40, is_attached=True))
    for n in range(12):
        leaker = (41, "node", (100 + 20 * n) * MIB, {"in_job": is_the_job, "cgroup": "/b.slice"})
        story.poll([(40, "gunicorn", 80 * MIB, {"in_job": True, "cgroup": "/a.slice"}), leaker])
    report = story.report()
    assert "node (pid 41) grew steadily" in finding(report, "likely-leak").title
    assert (report.verdict.finding == "likely-leak") == is_the_job
    assert report.headline.startswith("node" if is_the_job else "The job")
