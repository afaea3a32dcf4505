"""What the charts are given to draw."""

import pytest

from hostforensics.records.session import JobEnd, JobStart, KernelLine
from hostforensics.records.watched_job import JobPeak, JobSample, Running
from hostforensics.render import charts
from tests.support import logs
from tests.support.hosts import Story, cgroup, docker
from tests.support.jobs import IN_JOB
from tests.support.pages import LOTTERY, example
from tests.support.run import MIB, REPOSITORY, SAMPLES, report_of


def mibs(report, tone):
    """Return a line of the first chart, up to the moment that it opens at and just after."""
    drawn = charts.of(report)
    (line,) = (each for each in drawn.first.lines if each.tone == tone)
    return [each and round(each / MIB) for each in line.values[: drawn.axis.opens_at + 2]]


def killed(story, tasks, at, **options):
    return story.add(*(KernelLine(at, line) for line in logs.report(tasks, **options)))


@pytest.mark.parametrize(
    ("kind", "title", "limit"),
    [
        ("host-kill", "The host's RAM", ("RAM", 950)),
        ("cgroup-kill", "The memory of container cccccccccccc", ("limit", 150)),
        ("counted-kill", "The memory of container aaaaaaaaaaaa", ("limit", 200)),
        ("throttled", "The memory of unit indexer.service", ("memory.high", 300)),
        ("sized-job", "The job's memory", ("advised limit", 290)),
        ("heap", "The heap of java (pid 40)", ("limit", 256)),
        ("gpu", "The memory of GPU 1", ("capacity", 16384)),
        ("tasks-limit", "Tasks (pids.max): container aaaaaaaaaaaa", ("limit", 64 / MIB)),
    ],
)
def test_the_first_chart_has_the_limit_that_the_verdict_is_about(kind, title, limit):
    first = charts.of(example(kind)).first
    (line,) = (each for each in first.lines if each.shape == "limit")
    assert (first.title, line.name) == (title, limit[0])
    assert max(filter(None, line.values)) / MIB == pytest.approx(limit[1], rel=0.001)


@pytest.mark.parametrize("path", LOTTERY, ids=lambda path: path.stem)
def test_a_real_kill_is_drawn_with_the_verdict_s_figures_and_within_its_limit(path):
    report = report_of(path)
    drawn = charts.of(report)
    assert drawn.first or drawn.bars
    if report.focus and report.focus.kill is not None and drawn.first:
        kill = report.kills[report.focus.kill]
        then = {each.tone: each.values[drawn.axis.opens_at] for each in drawn.first.lines if not each.seconds}  # fmt: skip
        assert then.pop("victim", None) == kill.victim.rss_bytes
        culprit, holder = report.verdict.culprit, kill.holder
        if culprit and not (holder and (holder.name or holder.kind) == culprit.name):
            holder = culprit
        assert then.get("holder") == (holder and holder.bytes)
        if kill.tasks:
            then.pop("limit", None)
            assert 0.8 < sum(filter(None, then.values())) / kill.total_bytes < 1.03


def test_a_job_that_was_stopped_does_not_fall_before_that():
    drawn = charts.of(example("stopped"))
    moments = list(zip(drawn.axis.seconds, drawn.axis.kinds, strict=True))
    assert moments[-4:] == [(11, "poll"), (11.1, "end"), (11.3, "end"), (11.4, "poll")]


def test_pages_that_forked_workers_share_count_once():
    story = Story()
    for count in (1, 2, 4):
        workers = [(50 + n, "worker", 300 * MIB, {"cgroup": "/ci.slice"}) for n in range(count)]
        story.poll([*workers, (40, "other", 100 * MIB)], anon=(390 + 10 * count) * MIB)
    story.poll([(40, "other", 100 * MIB)], oom_kill=1)
    tasks = [*((50 + n, "worker", 300) for n in range(4)), (40, "other", 100), *logs.DAEMONS]
    report = killed(story, tasks, 2.5, anon=460).report()
    assert mibs(report, "holder") == [300, 310, 330, 350, 0]


def test_a_starved_poll_that_ended_after_the_kill_is_left_out():
    story = Story()
    for mib in (300, 600):
        story.poll([(40, "hog", mib * MIB)], total=1000 * MIB, cache=0)
    story.poll([], anon=MIB, total=1000 * MIB, cache=0, after=3)
    story.poll([], anon=MIB, total=1000 * MIB, cache=0, after=4, oom_kill=1)
    report = killed(story, [(40, "hog", 800), *logs.DAEMONS], 7.5).report()
    assert mibs(report, "victim") == [300, 600, 800, 0]


def test_a_container_s_root_is_the_cgroup_that_the_log_names():
    story = Story(view="container")
    for tasks in ([(7, "hog", 100 * MIB)], [(7, "hog", 180 * MIB)], []):
        used = sum(each[2] for each in tasks)
        count = {"oom_kill": int(not tasks)}
        story.poll(tasks, [cgroup("/", used, 200 * MIB, cache=5 * MIB, **count)], **count)
    state = logs.cgroup_block(docker("a"), 200, anon=198, file=2, shmem=0)
    report = killed(story, [(7, "hog", 198)], 1.5, state=state, limited=docker("a")).report()
    assert (mibs(report, "holder"), mibs(report, "cache")) == ([100, 180, 198, 0], [5, 5, 2, 5])


def test_a_limit_above_the_container_leads_with_the_kernel_s_figures():
    story = Story(view="container")
    for tasks in ([(7, "hog", 100 * MIB)], [(7, "hog", 180 * MIB)], []):
        count = {"oom_kill": int(not tasks)}
        story.poll(tasks, [cgroup("/", sum(each[2] for each in tasks), **count)], **count)
    state = logs.cgroup_block("/ci.slice", 300, anon=298, file=2, shmem=0)
    tasks = [(7, "hog", 198), (8, "neighbour", 100)]
    drawn = charts.of(killed(story, tasks, 1.5, state=state, limited="/ci.slice").report())
    bar = drawn.bars.bars[0]
    assert (drawn.first, drawn.others[0].id, bar.limit_bytes) == (None, "focus", 300 * MIB)
    assert [each.bytes // MIB for each in bar.parts] == [198, 100]


def test_a_job_s_mapped_files_count_once():
    story = Story().add(JobStart(0, ["make"], 40))
    for _ in range(2):
        poll = story.poll([(40, "make", 10 * MIB, IN_JOB), (41, "ld", 100 * MIB, IN_JOB)])
        poll.usage = [each._replace(file_bytes=40 * MIB) for each in poll.usage]
    report = story.add(JobPeak(1, 160 * MIB, 160 * MIB, 1, is_final=True), JobEnd(1, 0)).report()
    drawn = {each.name: each.values[0] // MIB for each in charts.of(report).first.lines}
    assert drawn.items() >= {"ld": 136, "make": 13}.items()


def stack_of_job(report):
    """Return the top of the job's stack in MiB by its time, and the time that the page opens at."""
    drawn = charts.of(report)
    areas = [each for each in drawn.first.lines if each.shape == "area"]
    tops = (round(sum(each) / MIB) for each in zip(*(e.values for e in areas), strict=True))
    return dict(zip(areas[0].seconds, tops, strict=True)), drawn.axis.seconds[drawn.axis.opens_at]


@pytest.mark.parametrize(
    "path", [SAMPLES / "build.zip", REPOSITORY / "tests/compatibility/v1/sized-job.zip"]
)
def test_a_build_s_stack_reaches_its_peak_and_opens_there(path):
    report = report_of(path)
    tops, opens_at = stack_of_job(report)
    assert tops[opens_at] == max(tops.values()) == round(report.sizing.peak_bytes / MIB)
    at_polls = map(sum, zip(*(each.bytes for each in report.timeline.job), strict=True))
    assert max(at_polls) == pytest.approx(report.sizing.peak_bytes, rel=0.001)


def test_an_older_bundle_s_polls_are_not_drawn_where_forks_may_share_pages():
    """A data loader's workers take another name, and their RSS stays flat while they copy."""
    story, parent = Story().add(JobStart(0, ["python"], 40)), (40, "python", 300 * MIB, IN_JOB)
    workers = [(41 + n, "worker", 300 * MIB, {**IN_JOB, "ppid": 40}) for n in range(3)]
    for tasks in ([parent], *[[parent, *workers]] * 4):
        story.poll(tasks)
    for t, mib in ((1.5, 400), (3.5, 700)):
        running = [Running("worker", 3, (mib - 100) * MIB), Running("python", 1, 100 * MIB)]
        story.add(JobPeak(t, mib * MIB, mib * MIB, t, running, is_final=t > 3))
    assert stack_of_job(story.add(JobEnd(4, 0)).report()) == ({0: 300, 1.5: 400, 3.5: 700}, 3.5)


def test_a_long_job_s_series_is_thinned_and_keeps_a_burst():
    story = Story(interval=1000).add(JobStart(0, ["make"], 40))
    for _ in range(6):
        story.poll([(40, "make", MIB, IN_JOB)])
    sizes = {t: 300 if t == 1234 else 100 + t % 7 for t in range(1, 5000)}
    story.add(*(JobSample(t, n * MIB, [Running("ld", 1, n * MIB)]) for t, n in sizes.items()))
    peak = JobPeak(
        5000,
        400 * MIB,
        400 * MIB,
        77.5,
        [Running("ld", 1, 400 * MIB)],
        kernel_bytes=0,
        is_final=True,
    )
    tops, opens_at = stack_of_job(story.add(peak, JobEnd(5000, 0)).report())
    assert (len(tops) < 450, tops[1234], tops[opens_at], opens_at) == (True, 300, 400, 77.5)


def test_a_holder_out_of_view_is_not_drawn_as_zero():
    story = Story(view="container")
    for n in range(3):
        story.poll([(7, "job", 10 * MIB)], anon=800 * MIB, oom_kill=int(n == 2))
    report = killed(story, [(900, "hog", 850), (7, "job", 10), *logs.DAEMONS], 1.5).report()
    assert mibs(report, "holder") == [None, None, 850, None]


def test_the_kills_of_a_group_share_the_first_one_s_report():
    timeline = example("pods").timeline
    assert [each.reported for each in timeline.kills] == [True, *[False] * 13]
    assert charts.of(example("pods")).axis.gaps == timeline.gaps
