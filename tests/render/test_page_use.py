"""Using the page in real browsers: on a phone, on paper, by keyboard and without scripts."""

import re
import subprocess
import unicodedata
from pathlib import Path

import pytest

from hostforensics import api
from tests.support.pages import example, long_recording, page_of
from tests.support.run import need

pytestmark = pytest.mark.slow

NASTY = "<img src=x onerror=alert(1)></script></textarea><b>&amp;"
# Firefox cannot be made to swipe or to run no scripts.
only_chromium = pytest.mark.parametrize("browser", ["chromium"], indirect=True)


def visible_names(section):
    return section.locator("tbody tr:visible td:first-child").all_text_contents()


@only_chromium
def test_a_swipe_over_a_chart_scrolls(show):
    page = show("host-kill", width=390, has_touch=True, is_mobile=True)
    before, session = page.inner_text("#proof figure"), page.context.new_cdp_session(page)
    y = page.locator("#proof .plot").bounding_box()["y"] + 100
    for step, kind in enumerate(["touchStart", *["touchMove"] * 5, "touchEnd"]):
        points = [{"x": 200 + 4 * step, "y": y - 40 * step}] * (kind != "touchEnd")
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    page.wait_for_function("() => scrollY > 100")
    assert page.inner_text("#proof figure") == before


@pytest.mark.parametrize("kind", ["host-kill", "hidden-memory"])
def test_nothing_is_lost_on_paper(show, kind):
    need("pdftotext")
    page, report = show(kind), example(kind)
    page.locator("#processes").get_by_role("searchbox").fill("no such row")
    page.pdf(path="page.pdf")
    subprocess.run(["pdftotext", "-raw", "page.pdf"], check=True)
    # Ligatures come back as one character.
    printed = re.sub(r"\s", "", unicodedata.normalize("NFKC", Path("page.txt").read_text("utf-8")))
    texts = [report.headline, *(line for kill in report.kills for line in kill.evidence)]
    texts += [text for each in report.findings for text in each.evidence]
    texts += [each.advice for each in (*report.cures, *report.findings[1:])]
    texts += [text for each in report.fix for text in (each.text, each.paste or "")]
    texts += [f"{each.name} {each.pid}" for each in report.processes]
    texts += [each.path for each in report.cgroups]
    assert [each for each in texts if re.sub(r"[\s`]", "", each) not in printed] == []


def test_the_verdict_is_copied_as_markdown(show):
    page, expected = show("host-kill"), api.render(example("host-kill"), "md", full=False)
    button = page.get_by_role("button", name="Copy as Markdown")
    button.click()
    page.get_by_text("Copied.").wait_for()
    page.evaluate("document.body.prepend(document.createElement('textarea'))")
    page.locator("textarea").first.press("Control+v")
    assert page.locator("textarea").first.input_value() == expected
    # Over plain HTTP there is no clipboard.
    page.evaluate("Object.defineProperty(navigator, 'clipboard', {value: undefined})")
    button.click()
    selected = (
        "({value, selectionStart, selectionEnd}) => value.slice(selectionStart, selectionEnd)"
    )
    assert page.locator("#markdown:visible").evaluate(selected) == expected


def test_the_lines_for_a_manifest_keep_their_shape(show):
    snippet = example("pods").findings[0].snippet
    assert "\n  resources:\n" in snippet
    assert show("pods").locator("header pre").text_content().strip() == snippet


def test_a_table_sorts_and_unfolds(show):
    section = show("long-recording").locator("#processes")
    assert len(visible_names(section)) == 10
    assert section.get_by_role("status").text_content() == "And 5 more."
    for expected in ("server", "idle-0"):
        section.get_by_role("button", name="Peak RSS").press("Enter")
        assert visible_names(section)[0] == expected
    section.get_by_role("button", name="Show them").press("Enter")
    assert visible_names(section) == [*(f"idle-{n}" for n in range(14)), "server"]


def test_the_filter_takes_words_in_any_order_and_only_what_shows(show):
    section = show("host-kill").locator("#processes")
    rows, search = len(example("host-kill").processes), section.get_by_role("searchbox")
    search.fill(" container  UNIT-tests")
    assert visible_names(section) == ["unit-tests"]
    assert section.get_by_role("status").text_content() == f"1 of {rows} rows matches."
    # Only the tooltips have the cgroups' paths.
    search.fill("system.slice")
    assert visible_names(section) == []
    assert section.get_by_role("status").text_content() == "No row has “system.slice”."


def test_the_overview_names_the_worst_host_and_says_what_to_do(show):
    page, worst = show("overview"), example("host-kill")
    rows = page.locator("#hosts tbody tr")
    files = [Path(each).name for each in rows.locator("[data-label*=recording]").all_inner_texts()]
    assert files == ["neighbour.zip", "limit.zip", "hidden.zip"]
    assert f"The worst is {visible_names(page.locator('#hosts'))[0]}," in page.inner_text("h1")
    assert worst.fix[0].text in page.inner_text("header .advice")


@pytest.mark.parametrize("kind", ["meminfo", "kernel-log", "paste"])
def test_a_paste_s_page_has_no_polls_peaks_or_ids(show, kind):
    page = show(kind)
    page.evaluate("document.querySelector('#not-measured')?.remove()")
    assert re.findall(r"(?i)\bpoll|\bpeak|many-processes|cuda-oom", page.inner_text("main")) == []


def test_names_stay_text(show):
    page = show(long_recording(NASTY, seconds=20))
    assert page.locator("main :is(img, a), main b:not(.legend b)").count() == 0
    for place in (".about", "[data-chart=cgroups]", "#cgroups"):
        assert NASTY in page.locator(place).text_content()
    for place in ("h1", "#proof .legend", "#proof .dot >> nth=1", "#proof .moment", "#processes"):
        assert NASTY[:15] in page.locator(place).text_content()
    assert page.title().startswith(NASTY[:30])


def test_the_policy_stops_a_script_that_got_in(show):
    text = page_of(example("heap")).replace("<main>", "<main><script>document.title='ran'</script>")
    assert show(text, may_complain=True).title().startswith("The JVM's heap was full")


@only_chromium
def test_without_scripts_the_text_is_whole_and_a_bar_stands_for_the_first_chart(show):
    page, report = show("host-kill", java_script_enabled=False), example("host-kill")
    assert page.locator("h1").inner_text() == report.headline
    assert len(visible_names(page.locator("#processes"))) == len(report.processes)
    assert page.locator("figure:visible figcaption").inner_text() == "The host's RAM"
    assert page.locator("button:visible").count() == 0
