"""The manual's links, options and outputs are those of today's product."""

import re
import shlex
import shutil

import pytest
import typer

from hostforensics.cli.app import app
from tests.manual.pages import PAGES, fenced, prose
from tests.support.run import SAMPLES, cli

COMMANDS = typer.main.get_command(app).commands
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@each_page
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def options(command):
    found = (name for each in command.params for name in (*each.opts, *each.secondary_opts))
    return {name for name in found if name.startswith("-")}


@each_page
def test_a_command_has_the_options_that_it_is_shown_with(page):
    pattern = rf"(?:hostforensics|`) ?({'|'.join(COMMANDS)}) ([^`|#\n]*)"
    for name, rest in re.findall(pattern, page.read_text().replace("\\\n", " ")):
        shown = re.findall(r"(?<!\S)--?[a-z][a-z-]*", f" {rest} ".partition(" -- ")[0])
        assert set(shown) - {"--help"} <= options(COMMANDS[name]), rest


def test_every_option_is_in_the_manual():
    manual = "\n".join(page.read_text() for page in PAGES)
    named = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", manual))
    unnamed = [
        f"{name} {each.opts[0]}"
        for name, command in COMMANDS.items()
        for each in command.params
        if each.opts[0].startswith("-") and not named & set(each.opts)
    ]
    assert unnamed == []


SESSIONS = [block for page in PAGES for block in fenced(page, "console")]


@pytest.mark.parametrize("session", SESSIONS, ids=lambda session: session.split("\n")[0])
def test_an_output_is_the_start_of_what_its_command_prints(session):
    shutil.copytree(SAMPLES, "samples")
    command, _, shown = session.partition("\n")
    printed = cli(*shlex.split(command)[2:]).stdout
    assert shown and printed.startswith(shown), printed


def test_the_python_example(capsys):
    shutil.copytree(SAMPLES, "samples")
    (example,) = (block for page in PAGES for block in fenced(page, "python") if "api." in block)
    exec(example, {})
    assert "unit-tests cc1plus many-processes" in capsys.readouterr().out


def test_the_help_says_in_a_whole_sentence_what_each_command_does():
    listed = " ".join(re.sub(r"[╭╰].*|│", "", help_of()).split())
    assert re.search("".join(rf"{name} [A-Z][^.]*\w\. " for name in COMMANDS), listed)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_shows_every_option_whole_and_examples_that_parse(name):
    shown = help_of(name)
    assert options(COMMANDS[name]) <= set(shown.split())
    examples = re.findall(rf"^ hostforensics {name}\b(.*)", shown, re.MULTILINE)
    assert examples
    for each in examples:
        COMMANDS[name].make_context(name, shlex.split(each))


def help_of(*command):
    return re.sub(r"\x1b\[[\d;]*m", "", cli(*command, "--help", env={"COLUMNS": "80"}).stdout)
