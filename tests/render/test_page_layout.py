"""The page's layout in real browsers: all of it can be read on a phone, a desktop and paper."""

import re
import subprocess

import pytest

from hostforensics.records import measured_tests
from hostforensics.render import charts
from tests.support.pages import KINDS, LOTTERY, example, long_recording, sized_job
from tests.support.run import MIB, need, report_of

pytestmark = pytest.mark.slow

# Returns the text that is off the screen, too small to read, or on top of other text of its chart.
UNREADABLE = """async () => {
  // The charts are drawn again in the frame after a change of width.
  await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
  const hasText = (each) => [...each.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
  const texts = (root) => [...root.querySelectorAll("*")]
    .filter((each) => hasText(each) || each.matches(".symbol, .dot"))
    .map((each) => [each, each.getBoundingClientRect()]).filter(([, box]) => box.width);
  const name = (each) => each.textContent || each.parentNode.title;
  const found = texts(document.querySelector("main"))
    .filter(([each, { left, right }]) => left < 0 || right > innerWidth || parseFloat(getComputedStyle(each).fontSize) < 12)
    .map(([each]) => name(each));
  const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
  for (const labels of [...document.querySelectorAll("figure.over-time")].map(texts)) {
    labels.forEach(([one, a], place) => labels.slice(0, place).forEach(([other, b]) => {
      // Two equal figures are at one point.
      if (overlap(a, b) && !(one.matches(".dot") && other.matches(".dot"))) found.push(`${name(one)} covers ${name(other)}`);
    }));
  }
  return document.documentElement.scrollWidth > innerWidth ? [...found, "the page scrolls sideways"] : found;
}"""

firefox_is_long = pytest.mark.parametrize(
    "browser", ["chromium", pytest.param("firefox-esr", marks=pytest.mark.long)], indirect=True
)


def assert_readable(page):
    """Look at a page on a phone and on a desktop. Its dots keep their labels on both."""
    labels = []
    for width in (390, 1100):
        page.set_viewport_size({"width": width, "height": 800})
        assert (width, page.evaluate(UNREADABLE)) == (width, [])
        labels.append(page.locator("#proof .dot span").all_inner_texts())
    assert labels[0] == labels[1]
    return labels[0]


def figures(report):
    first = charts.of(report).first
    return [dot.label for dot in first.dots] if first else []


@pytest.mark.parametrize("kind", KINDS)
@firefox_is_long
def test_each_kind_of_report(show, kind):
    page, headline = show(kind, width=390), example(kind).headline
    page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    assert page.locator("h1").text_content() == headline
    assert headline[:40] in page.title()
    assert page.locator("figure").first.is_visible()
    assert assert_readable(page) == ([] if kind == "comparison" else figures(example(kind)))


@pytest.mark.parametrize("path", LOTTERY, ids=lambda path: path.stem)
@firefox_is_long
def test_each_real_recording_keeps_the_verdict_s_figures_labelled(show, path):
    report = report_of(path)
    assert assert_readable(show(report, width=390)) == figures(report)


def test_a_long_label_in_the_middle_of_a_zoomed_chart(show):
    report = long_recording("MemoryHogWorker", seconds=20)
    page = show(report, width=390)
    for _ in range(3):
        page.locator("#proof").get_by_role("button", name="Zoom in").press("Enter")
    assert assert_readable(page) == figures(report)
    assert "MemoryHogWorker had 900 MiB of RSS" in figures(report)


def test_of_tests_that_ran_together_one_is_named(show):
    beside = measured_tests.TestRun(
        4.5, 9, "test_beside", "pytest", "passed", 1, None, 41, MIB, 20 * MIB, MIB
    )
    page = show(sized_job().add(beside).report())
    assert_readable(page)
    names = page.locator("#proof .test").all_inner_texts()
    assert sorted(names) == ["", *(f"test_case_{n}" for n in range(6))]


def test_the_sign_of_a_stop_is_not_lost_to_the_exit_that_follows(show):
    marks = show("stopped", width=390).locator("#proof .mark:has(.symbol)")
    assert marks.last.get_attribute("title") == "stopped by --stop-below"


def printed(page, *options, **paper):
    """Return the text of each sheet."""
    need("pdftotext")
    command = ["pdftotext", *options, "-", "-"]
    done = subprocess.run(command, input=page.pdf(**paper), capture_output=True, check=True)
    return done.stdout.decode().split("\f")


@firefox_is_long
def test_a_table_has_its_headings_on_every_sheet(show):
    page = show("long-recording")
    page.evaluate("document.body.replaceChildren(document.querySelector('#processes table'))")
    sheets = [each for each in printed(page, "-layout", width="20cm", height="7cm") if each.strip()]
    assert len(sheets) > 1
    assert [each for each in sheets if not re.match(r"\s*Name +Pid +Peak RSS", each)] == []


# Firefox prints a copy of the page, in which no script runs.
@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_a_chart_s_labels_are_placed_again_for_narrow_paper(show):
    page = show("stopped")
    page.evaluate(
        "document.body.replaceChildren(document.querySelector('#proof .plot').parentNode)"
    )
    (sheet,) = printed(page, "-bbox", width="8cm", height="30cm")
    times = re.findall(r'xMin="(\S+)".* xMax="(\S+)".*>14:13:\d\d<', sheet)
    edges = [float(x) for each in times for x in each]
    assert len(times) > 1
    assert edges == sorted(edges)
