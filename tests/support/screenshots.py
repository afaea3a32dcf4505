"""The program behind scripts/screenshots."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support.pages import KINDS, example, page_of

DESKTOP, PHONE = {"width": 1100, "height": 900}, {"width": 390, "height": 844}


def opened(browser, html, viewport):
    page = browser.new_page(viewport=viewport)
    page.set_content(html)
    if page.locator("#chart-data").count():
        page.wait_for_selector("body[data-drawn]")
    return page


def main(folder=None, *kinds):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        if folder is None:
            page = opened(browser, page_of(example("host-kill")), DESKTOP)
            box = page.locator("#proof").bounding_box()
            clip = {"x": 0, "y": 0, "width": DESKTOP["width"], "height": box["y"] + box["height"]}
            page.screenshot(path="docs/report.png", full_page=True, clip=clip)
            return
        Path(folder).mkdir(parents=True, exist_ok=True)
        for kind in kinds or KINDS:
            Path(folder, f"{kind}.html").write_text(
                html := page_of(example(kind)), encoding="utf-8"
            )
            for name, viewport in (("phone", PHONE), ("desktop", DESKTOP)):
                with opened(browser, html, viewport) as page:
                    page.screenshot(path=Path(folder, f"{kind}-{name}.png"), full_page=True)
                    if viewport is DESKTOP:
                        margin = dict.fromkeys(("top", "right", "bottom", "left"), "12mm")
                        page.pdf(path=Path(folder, f"{kind}.pdf"), format="A4", margin=margin)


if __name__ == "__main__":
    main(*sys.argv[1:])
