"""How soon the page of ten hours can be read, in Chromium."""

import shutil
import statistics
import subprocess
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks import reports, versions
from benchmarks.measure import QUIET, Row, at_most

# Gives the seconds from the start of navigation until the headline is painted, and until the first
# chart is in the page. The release drew its charts with plotly.
_WATCH = """
window.times = Promise.all([
  new Promise((done) => new PerformanceObserver((list) => {
    const headline = list.getEntries().find((each) => each.identifier === "headline");
    if (headline) done(headline.renderTime);
  }).observe({ type: "element" })),
  new Promise((done) => new MutationObserver(() => {
    if (document.querySelector(".plot path")) done(performance.now());
  }).observe(document, { childList: true, subtree: true })),
]).then((times) => times.map((each) => each / 1000));
"""


def page():
    pages = {"now": versions.today(), "then": versions.release()}
    for name, command in pages.items():
        path = Path(f"{name}.html")
        subprocess.run([*command, "report", reports.recording(10), "-o", path], check=True, **QUIET)
        path.write_bytes(path.read_bytes().replace(b"<h1>", b'<h1 elementtiming="headline">', 1))
    times = {name: [] for name in pages}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name in [*pages] * 7:
            with browser.new_page() as tab:
                tab.add_init_script(_WATCH)
                tab.goto(Path(f"{name}.html").absolute().as_uri())
                times[name].append(tab.evaluate("times"))
    (verdict, chart), (old_verdict, old_chart) = (
        map(statistics.median, zip(*times[name], strict=True)) for name in pages
    )
    now, then = (Path(f"{name}.html").stat().st_size / 1e6 for name in pages)
    release = f"{versions.FIRST_RELEASE}:"
    yield at_most("The page of ten hours", now, 1, "MB", f"{release} {then:.3g} MB")
    yield at_most(
        "Its verdict is painted after", verdict, 0.3, "s", f"{release} {old_verdict:.3g} s"
    )
    yield Row("Its first chart is drawn after", f"{chart:.3g} s ({release} {old_chart:.3g} s)")
