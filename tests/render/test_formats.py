"""Text, Markdown and JSON."""

import json
import os
import pty
import subprocess

import jsonschema
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len

from hostforensics import api
from hostforensics.analysis.measures import timeline
from hostforensics.records.report import Report
from hostforensics.records.session import JobEnd, JobStart, KernelLine
from hostforensics.render import json as as_json
from hostforensics.render import markdown
from tests.support import logs
from tests.support.hosts import Story, cgroup
from tests.support.run import GIB, HOSTFORENSICS, MIB, REPOSITORY, SAMPLES, report_of

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    "@octocat",
    "#12",
    "|",
    "`",
    "\\",
    "*",
    "_",
    "[a](b)",
    "<b>",
    "http://a.example",
    "www.a.example",
    " ",
    "a",
    "&amp;",
    "~~",
    "$x$",
    "![",
    "1.",
]


def named(name, count=1):
    story = Story(label=name).add(JobStart(0, [name], 40), JobEnd(1, 1))
    story.add(*(KernelLine(0.5 + 40 * n, logs.killed(40 + n, name, 9)) for n in range(count)))
    for _ in range(2):
        story.poll(
            [(40 + n, f"{name}{n or ''}", 9 * MIB) for n in range(count)],
            [cgroup(f"/{name}{n}", GIB, GIB) for n in range(count)],
        )
    return story.report()


@given(
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=5)
    .map("".join)
    .filter(lambda name: name == name.strip())
)
def test_names_stay_text_in_markdown(name):
    tokens = PARSER.parse(
        f"| a | b |\n| -- | -- |\n| {markdown.cell(name)} | end |\n\n- {markdown.escaped(name)}"
    )
    _, _, in_table, last, in_list = (token.children for token in tokens if token.type == "inline")
    assert last[0].content == "end"
    for children in (in_table, in_list):
        assert {each.type for each in children} <= {"text", "code_inline"}
        assert "".join(each.content for each in children) == name
        assert not any(
            sign in each.content
            for each in children
            if each.type == "text"
            for sign in ("@", "#1", "://", "www.")
        )


def test_the_comment_has_its_parts_and_fits():
    text = api.render(report_of(SAMPLES / "neighbour.zip"), "md")
    assert text.startswith("**unit-tests")
    assert all(
        part in text for part in ("| Victim |", "# 6", "<details><summary>Largest processes")
    )
    huge = api.render(named("*" * 3000, count=60), "md")
    assert 100 < len(huge) <= 65_536
    assert "@octocat" not in api.render(named("@octocat"), "md").replace("`@octocat", "").replace(
        "`/@octocat", ""
    )


@pytest.mark.parametrize(
    "name",
    [
        "\x1b]0;title\x07\x1b[2J\x9b",
        "[bold red]x[/] :smile:",
        "漢字" * 60,
        "a\n::error::b",
        "\u202eabc",
    ],
)
def test_the_terminal_gets_80_harmless_columns(name):
    report = named(name)
    lines = api.render(report).split("\n")
    assert all(
        line.isprintable() and cell_len(line) <= 80 and not line.lstrip().startswith("::")
        for line in lines
    )
    assert not name.startswith("[") or name in " ".join(lines)
    assert json.loads(api.render(report, "json"))["source"]["label"] == name


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_only_on_a_terminal_that_wants_it(no_color, coloured):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "NO_COLOR": no_color, "TERM": "xterm"}
    with subprocess.Popen(
        [*HOSTFORENSICS, "report", SAMPLES / "neighbour.log"], stdout=theirs, env=environment
    ):
        assert os.read(ours, 99).startswith(b"\x1b[") == coloured


def test_the_published_schema_is_current_and_the_samples_follow_it():
    published = (REPOSITORY / "docs/report.schema.json").read_text()
    assert json.loads(published) == json.loads(as_json.schema(Report)), (
        "python -m hostforensics.render.json prints it"
    )
    for name in ("neighbour.zip", "neighbour.log", "hidden.zip"):
        jsonschema.validate(
            json.loads(api.render(report_of(SAMPLES / name), "json")), json.loads(published)
        )


@given(
    st.lists(st.integers(0, 35_999), min_size=1, max_size=20, unique=True), st.integers(0, 35_999)
)
def test_thinning_keeps_peaks_and_kills(spikes, kill):
    noise = np.random.default_rng(1).random(36_000)
    spiky = noise.copy()
    spiky[spikes] += 100
    kept = timeline.thin([noise, spiky], [kill])
    assert len(kept) < 1500
    assert kill in kept
    assert all(spiky[kept[abs(kept - spike) < 72]].max() > 100 for spike in spikes)


def test_a_narrow_table_breaks_between_words():
    kills = api.render(report_of(SAMPLES / "neighbour.log")).partition("\nKills\n")[2]
    assert {"unit-tests", "cc1plus", "processes"} <= set(kills.split())


def test_no_pss_is_shown_from_before_an_exec():
    shown = [each for each in report_of(SAMPLES / "limit.zip").processes if each.pss_bytes]
    assert shown
    assert all(each.pss_bytes <= 1.05 * each.peak_rss_bytes for each in shown)


def test_a_cut_list_says_how_many_more_there_are():
    report = report_of(SAMPLES / "hidden.zip")
    (shared,) = (each for each in report.findings if each.id == "shmem")
    assert len(report.memory.shmem_holders) == 5
    assert shared.evidence[4:] == ["And 1 more."]


def test_a_kill_s_card_names_the_pod_of_its_victim_trigger_and_holder():
    page = api.render(report_of(SAMPLES / "node.zip"), "html")
    first_card = page.partition('<div class="roles">')[2].partition('<div class="tallies">')[0]
    assert first_card.count("<p>container app of pod shop/") == 3
