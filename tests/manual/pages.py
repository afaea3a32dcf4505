"""The manual's pages, and the commands in them."""

import re

from tests.support.run import REPOSITORY

PAGES = [
    REPOSITORY / "README.md",
    REPOSITORY / "CHANGELOG.md",
    REPOSITORY / "CONTRIBUTING.md",
    *sorted((REPOSITORY / "docs").glob("*.md")),
]
_FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def fenced(page, language):
    return [body for name, body in _FENCED.findall(page.read_text()) if name == language]


def prose(page):
    """Return a page without its fenced blocks."""
    return _FENCED.sub("", page.read_text())


def commands(page):
    """Return the lines that a reader would type: those of indented blocks, and of "What to run"."""
    text = prose(page).replace("\\\n", " ")
    found = re.findall(r"^    (\S.*)", text, re.MULTILINE)
    table = text.partition("## What to run")[2].partition("\n## ")[0]
    found += [each.replace("\\|", "|") for each in re.findall(r"`([^`]+)`", table)]
    return [each for each in found if re.search(r"(?<![\w/])hostforensics [a-z]+\b", each)]
