"""The page, in Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from hostforensics import api
from hostforensics.records.session import KernelLine
from tests.support import logs
from tests.support.hosts import Story, cgroup
from tests.support.run import GIB, MIB, SAMPLES, need, report_of

pytestmark = pytest.mark.slow

NASTY = "<img src=x onerror=alert(1)></script><b>&amp;%{y}"


@pytest.fixture(scope="module")
def browser():
    need("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. Any error, dialog or request fails the test."""
    problems, pages = [], []

    def open_page(report, **options):
        path = tmp_path / "report.html"
        path.write_text(
            report if isinstance(report, str) else api.render(report, "html"), encoding="utf-8"
        )
        pages.append(page := browser.new_page(**options))
        page.on(
            "console", lambda message: message.type == "error" and problems.append(message.text)
        )
        page.on(
            "request", lambda request: request.url != path.as_uri() and problems.append(request.url)
        )
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: problems.append(dialog.message))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []


def story(name="server"):
    made = Story(label=name).add(
        *(KernelLine(20.5, line) for line in logs.report([(40, name[:15], 900), *logs.DAEMONS]))
    )
    for n in range(30):
        others = [(100 + each, f"idle-{each}", (each + 1) * MIB) for each in range(11)]
        made.poll(
            [(40, name, (n + 1) * 100 * MIB), *others],
            [cgroup(f"/{name}", GIB)],
            after=5 if n == 9 else 1,
        )
    return made.report()


def ranges(page):
    return page.evaluate(
        "[...document.querySelectorAll('.plot')].map((plot) => plot.layout.xaxis.range)"
    )


def test_panels_zoom_together_and_a_moment_can_be_chosen(show):
    page = show(story())
    whole = ranges(page)
    assert len(whole) == 3
    assert (
        page.evaluate(
            "document.querySelector('.plot').data.find((trace) => trace.meta === 'kill').x[0]"
        )
        == 20.5
    )
    plot = page.locator(".plot").nth(1)
    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()
    page.mouse.move(box["x"] + 300, box["y"] + 60)
    page.mouse.down()
    page.mouse.move(box["x"] + 600, box["y"] + 60, steps=3)
    page.mouse.up()
    page.wait_for_function("() => document.querySelector('.plot').layout.xaxis.range[0] > 0")
    zoomed = ranges(page)
    assert zoomed == [zoomed[0]] * 3
    assert zoomed[0][1] - zoomed[0][0] < 15
    page.get_by_text("Show all").press("Enter")
    assert ranges(page) == whole
    page.locator("#moment").press("Home")
    page.locator("#moment").press("ArrowRight")
    assert "server\t200 MiB" in page.locator("#at-moment").inner_text()


def test_tables_sort_and_filter(show):
    section = show(story()).locator("#processes")
    first = section.locator("tbody tr:visible td").first
    for expected in ("server", "idle-0"):
        section.get_by_role("button", name="Peak RSS").press("Enter")
        assert first.inner_text() == expected
    section.get_by_role("searchbox").fill("idle-7")
    assert (first.inner_text(), section.locator("tbody tr:visible").count()) == ("idle-7", 1)


def test_names_stay_text(show):
    page = show(story(NASTY))
    page.locator(".plot").nth(1).hover()
    page.wait_for_selector(".hoverlayer .legendtext")
    assert page.locator("main img, main b, main a").count() == 0
    for place in ("#processes", "#panels .legend >> nth=1", "#treemap", "#at-moment"):
        assert NASTY in page.locator(place).first.text_content()
    assert NASTY[:25] in page.locator(".plot").nth(1).locator(".hoverlayer").text_content()


def test_the_policy_stops_a_script_that_got_in(browser, tmp_path):
    text = api.render(story(), "html").replace(
        "<main>", "<main><script>document.title = 'ran'</script>"
    )
    (tmp_path / "page.html").write_text(text, encoding="utf-8")
    page = browser.new_page()
    page.goto((tmp_path / "page.html").as_uri())
    assert (page.title(), page.get_attribute("body", "data-drawn")) == (
        "server · hostforensics",
        "yes",
    )


def test_without_scripts_on_a_dark_phone(show):
    report = story()
    page = show(report, java_script_enabled=False)
    assert page.locator("h1").inner_text() == report.headline
    assert page.locator("#ledger tbody tr").first.is_visible()
    phone = show(report, color_scheme="dark", viewport={"width": 360, "height": 700})
    assert phone.evaluate("document.documentElement.scrollWidth") <= 360
    assert phone.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 28)"


@pytest.mark.parametrize("name", ["neighbour.zip", "neighbour.log", "hidden.zip"])
def test_samples(show, name):
    report = report_of(SAMPLES / name)
    page = show(report)
    assert page.locator("h1").inner_text() == report.headline
    assert page.locator("#kills").count() == bool(report.kills)
