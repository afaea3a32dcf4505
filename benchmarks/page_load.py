"""How soon the page of ten hours can be read, in Chromium."""

import shutil
import statistics
import subprocess
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks import reports
from benchmarks.cached import installed
from benchmarks.measure import QUIET, Row, at_most

# Gives the seconds from the start of navigation until the headline is painted, and until the first
# chart is in the page.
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
    path = Path("page.html").absolute()
    subprocess.run([*installed(), "report", reports.recording(10), "-o", path], check=True, **QUIET)
    path.write_bytes(path.read_bytes().replace(b"<h1>", b'<h1 elementtiming="headline">', 1))
    times = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(7):
            with browser.new_page() as tab:
                tab.add_init_script(_WATCH)
                tab.goto(path.as_uri())
                times.append(tab.evaluate("times"))
    verdict, chart = map(statistics.median, zip(*times, strict=True))
    yield at_most("The page of ten hours", path.stat().st_size / 1e6, 1, "MB")
    yield at_most("Its verdict is painted after", verdict, 0.3, "s")
    yield Row("Its first chart is drawn after", f"{chart:.3g} s")
