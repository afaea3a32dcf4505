"""What every format opens with: the limit, its picture, the culprit, the proof and the fix."""

import html
import re
import zipfile
from pathlib import Path

import pytest
import yaml
from rich.cells import cell_len

from hostforensics import api
from hostforensics.recorder.why import gaps
from hostforensics.records.base import Missing
from hostforensics.records.session import JobEnd, JobStart, KernelLine
from hostforensics.render import sections
from hostforensics.render.charts import bars
from tests.support import incidents, logs
from tests.support.hosts import Story
from tests.support.jobs import IN_JOB, job
from tests.support.pages import KINDS, LOTTERY, example
from tests.support.printouts import EXAMPLES
from tests.support.run import GIB, MIB, SAMPLES, cli, report_of, report_of_text

TORCH = (
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 6.00 GiB (GPU 0; 16.00 GiB total"
    " capacity; 4.00 GiB already allocated; 3.00 GiB free; 12.00 GiB reserved in total by PyTorch)"
)
VLLM = (
    "ValueError: Free memory on device (10.0/16.0 GiB) on startup is less than desired GPU memory"
    " utilization (0.9, 14.4 GiB)."
)


def short(report, form="text"):
    return api.render(report, form, full=False)


def words(text):
    return " ".join(re.sub(r"[`\\]", "", text).split())


def assert_whole_answer_in_40_lines(report):
    lines = short(report).splitlines()
    assert len(lines) <= 40 and max(map(cell_len, lines)) <= 80
    page = html.unescape(re.sub(r"<[^>]+>", "", short(report, "html").partition("<h1>")[2]))
    for text in map(words, (short(report), short(report, "md").removeprefix("**"), page)):
        assert text.startswith(words(report.headline))
        for step in report.fix:
            assert words(step.text) in text and words(step.paste or "") in text
        opening = text.partition("What programs said")[0]
        assert ("Ran out" in opening) == (report.verdict.ran_out not in ("nothing", "unknown"))
        assert "Culprit" in text or not report.verdict.culprit


@pytest.mark.parametrize("kind", [each for each in KINDS if each != "comparison"])
def test_each_kind_of_report_is_short_and_has_its_answer(kind):
    assert_whole_answer_in_40_lines(example(kind))


@pytest.mark.parametrize("path", LOTTERY, ids=lambda path: path.stem)
def test_a_real_incident_is_short_and_has_its_answer(path):
    assert_whole_answer_in_40_lines(report_of(path))


@pytest.mark.slow
def test_each_program_s_message_is_short_and_has_its_answer():
    for _, text, _ in EXAMPLES:
        assert_whole_answer_in_40_lines(report_of_text(text))


def test_the_rows_of_a_kill():
    state = logs.cgroup_block(incidents.OURS, 200, anon=200)
    report = incidents.logged([(7, "ld", 150), (8, "sh", 50)], limited=incidents.OURS, state=state)
    rows = short(report).partition("\n\n")[2].splitlines()
    assert rows[:6] == [
        "Ran out  The memory limit of container aaaaaaaaaaaa, 200 MiB (measured)",
        f"         {'#' * 45}{'=' * 15}|",
        "         # 150 MiB  ld",
        "         =  50 MiB  sh",
        "         | 200 MiB  limit",
        "Culprit  ld (pid 7) in container aaaaaaaaaaaa: the largest holder (measured)",
    ]
    assert "docker run --memory=400m" in map(str.strip, rows)
    assert short(report).count("--memory=") == 1


def test_a_pod_s_line_to_paste_is_yaml():
    path = f"/kubepods/burstable/pod11111111-2222-4333-8444-555555555555/{'c' * 64}"
    state = logs.cgroup_block(path, 200, anon=198)
    step = incidents.logged([(7, "app", 198)], limited=path, state=state).fix[0]
    sizes = {"memory": "400Mi"}
    assert yaml.safe_load(step.paste) == {"resources": {"requests": sizes, "limits": sizes}}


@pytest.mark.parametrize(
    ("text", "gibs"), [(TORCH, [4, 8, 1, 6]), (VLLM, [6, 14.4])], ids=["fragmented", "taken"]
)
def test_the_picture_of_a_gpu_shows_why_the_request_did_not_fit(text, gibs):
    report = report_of_text(text)
    (bar,) = bars.leading(report).bars
    assert [each.bytes / GIB for each in bar.parts] == pytest.approx(gibs)
    assert (bar.limit_bytes, "#|#" in short(report)) == (16 * GIB, True)


def test_a_request_that_would_seem_to_fit_gets_no_picture():
    assert bars.leading(report_of_text(TORCH.replace("6.00 GiB (", "1.00 GiB ("))) is None


def test_a_count_is_not_drawn_as_bytes():
    assert "| 64  limit" in short(example("tasks-limit"))


def test_a_job_s_report_opens_with_the_job():
    assert job(100).report().headline.startswith("The command succeeded and peaked at 100 MiB.")
    story = Story().add(JobStart(0, ["make"], 40), JobEnd(1, 0))
    story.poll([(40, "make", 9 * MIB, IN_JOB)], hidden=4 * GIB)
    assert story.report().headline.startswith("The command succeeded")
    assert "unaccounted" in story.report().headline


def test_a_fix_for_a_kill_next_door_is_not_taken_for_the_job_s():
    state = logs.cgroup_block("/other", 200, anon=198)
    lines = logs.report([(7, "ld", 198)], state=state, limited="/other")
    report = job(100).add(*(KernelLine(0.5, line) for line in lines)).report()
    own, other = (each.text for each in report.fix[:2])
    assert own.startswith("Set a memory limit") and other.startswith("Outside the job: Raise")
    assert bars.leading(report).title == "The job at its peak"


@pytest.mark.parametrize("form", ["text", "md"])
def test_a_plain_recording_names_the_holders_that_top_does_not(form):
    report = report_of(SAMPLES / "hidden.zip")
    text = words(short(report, form))
    assert all(each in text for each in ("zram", "pipe buffers of relay", "TCP and UDP buffers"))
    (table,) = (each for each in sections.beside_answer(report) if each.id == "holders")
    held = report.memory.total_bytes - sum(
        report.memory.buckets[name] for name in ("free", "page_cache", "slab_reclaimable")
    )
    assert sum(row[2].value for row in table.rows) == pytest.approx(held, rel=0.02)


def test_the_kills_of_one_incident_share_a_row():
    report = report_of(SAMPLES / "node.zip")
    assert (len(report.kills) > 1, len(sections.kills(report).rows)) == (True, 1)


def test_a_host_that_ran_out_is_worse_than_a_group_kill_in_a_container():
    report = api.report(SAMPLES / "node.zip", SAMPLES / "neighbour.zip")
    assert [(e.incident_count, e.host_incident_count) for e in report.hosts] == [(1, 1), (1, 0)]
    assert report.hosts[0].kill_count < report.hosts[1].kill_count
    assert bars.leading(report).bars[0].label.endswith("1 kill (out of RAM), of unit-tests")


def test_the_markdown_of_countless_findings_keeps_its_answer():
    story = Story(interval=100)
    for n in range(60):
        story.poll([(9, "init", MIB)], oom_kill=n + 1)
        story.add(KernelLine(100 * n, logs.killed(40 + n, f"job{n}", 9)))
    report = story.report()
    report.findings[1].evidence = ["long " * 20_000]
    text = api.render(report, "md")
    assert len(text) < 65_536 and words(report.fix[0].text) in words(text)


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.zip")), ids=lambda path: path.stem)
def test_each_sample_has_its_page(path):
    assert b'<dl class="answer">' in zipfile.ZipFile(path).read("report.html")


@pytest.mark.parametrize("prefix", ["", "2026-01-31T14:03:20.1234567Z "])
@pytest.mark.parametrize("options", [[], ["--full"], ["--format", "md"]])
def test_our_own_fix_in_a_log_is_no_limit_that_was_in_force(options, prefix):
    ours = cli("report", SAMPLES / "neighbour.zip", *options).stdout
    assert "--memory=" in ours
    log = ours + "Error: Process completed with exit code 137.\n"
    Path("log").write_text("".join(prefix + each for each in log.splitlines(keepends=True)))
    assert "memory limit of" not in api.report("log").headline
    Path("log").write_text(ours + "$ docker run --memory=64m app\nKilled\nexit code 137\n")
    assert "limit of 64 MiB" in api.report("log").headline


def test_the_short_report_says_why_no_code_is_named():
    story = Story().add(Missing(0, *gaps.node_without_preload(is_attached=False)))
    story.poll()
    assert "add to NODE_OPTIONS" in " ".join(cli("report", story.bundle()).stdout.split())
