"""Every name that a release had is still there. Never edit the lists in v1: add another."""

from pathlib import Path

import pytest

from hostforensics import api
from hostforensics.analysis.rules import all_rules
from hostforensics.cli.app import app
from tests.compatibility import interface
from tests.compatibility.interface import V1
from tests.support import everything
from tests.support.run import REPOSITORY, ids

TODAY = {
    ("option",): lambda: interface.options(app),
    ("action",): lambda: interface.action(REPOSITORY / "action.yml"),
    ("json",): interface.json_keys,
    ("metric",): interface.metrics,
    ("api", "export"): interface.python_api,
    ("finding",): lambda: (f"finding {name}" for rule in all_rules() for name in rule.ids),
}


@pytest.mark.parametrize("kinds", TODAY, ids=" and ".join)
def test_no_name_is_gone_or_changed(kinds):
    listed = (line for path in V1.glob("*names.txt") for line in path.read_text().splitlines())
    released = {each for each in listed if each.startswith(kinds)}
    assert released
    assert sorted(released - set(TODAY[kinds]())) == []


def test_the_findings_of_an_overview():
    Path("empty.zip").touch()
    story = everything.story()
    story.host.label, story.host.boot_id = "another", "another boot"
    overview = api.report(V1 / "bundle.zip", story.bundle(), "empty.zip")
    assert {"recurring-holder", "recurring-victim", "unreadable-input"} <= set(ids(overview))
