"""Debian's Chromium and Firefox. The tests of a file share one of each."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.pages import example, page_of
from tests.support.run import need

_OFFLINE = {"network.dns.disabled": True, "network.captive-portal-service.enabled": False}


@pytest.fixture(scope="module", params=["chromium", "firefox-esr"])
def browser(request):
    need(request.param)
    path = shutil.which(request.param)
    with sync_playwright() as playwright:
        if request.param == "chromium":
            yield playwright.chromium.launch(executable_path=path)
        else:
            options = {"channel": "moz-firefox", "firefox_user_prefs": _OFFLINE}
            yield playwright.firefox.launch(executable_path=path, **options)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a kind of report, a report or a page's text. Any error, dialog or request fails the test."""
    problems, pages = [], []

    def open_page(report, width=1100, may_complain=False, **options):
        if isinstance(report, str) and "<" not in report:
            report = example(report)
        path = tmp_path / f"{len(pages)}.html"
        path.write_text(report if isinstance(report, str) else page_of(report), encoding="utf-8")
        viewport = {"width": width, "height": 800}
        pages.append(page := browser.new_page(viewport=viewport, **options))
        found = [] if may_complain else problems
        page.on("console", lambda message: message.type == "error" and found.append(message.text))
        page.on("pageerror", lambda error: found.append(error))
        page.on(
            "request",
            lambda sent: sent.url.startswith(("file:", "data:")) or problems.append(sent.url),
        )
        page.on("dialog", lambda dialog: problems.append(dialog.message))
        page.goto(path.as_uri())
        if options.get("java_script_enabled", True) and page.locator("#chart-data").count():
            page.wait_for_selector("body[data-drawn]")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []
