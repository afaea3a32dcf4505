"""Reflection puts a marker in every text field of every record. Where does each one end up?"""

import dataclasses
import importlib
import pkgutil
import re
import types
import typing
import zipfile
from pathlib import Path

import msgspec
import pytest

from hostforensics import api, records
from hostforensics.bundle import reading
from hostforensics.inputs.scrubbing import Scrubber
from hostforensics.privacy import policy
from hostforensics.privacy.identities import Identities
from hostforensics.privacy.record_filter import Privacy
from hostforensics.privacy.walker import Walker, declarations, drop, keep
from hostforensics.recorder.children import Children
from hostforensics.recorder.metrics.textfile import Textfile
from hostforensics.records.base import Item, Record
from hostforensics.records.oom import Log
from hostforensics.records.session import KernelLine
from hostforensics.records.stream import Observation
from hostforensics.records.text_kinds import ProcessName, TextKind
from hostforensics.render import github
from tests.support import everything
from tests.support.run import REPOSITORY

K = TextKind
# What the documentation promises, written down apart from the policy's own tables.
KEPT_WHEN_PRIVATE = {K.WORD, K.SENTENCE, K.LABEL}
KEPT_BY_DEFAULT = KEPT_WHEN_PRIVATE | {
    K.PROCESS, K.CGROUP, K.CGROUP_GLOB, K.WORKLOAD, K.MOUNT, K.TEST, K.SUITE,
    K.SUBJECT, K.NAMESPACE, K.POD, K.INPUT_FILE, K.CODE,
}  # fmt: skip
IN_PATH = "/home/zqLOGINzq/zqHOSTzq/198.51.100.7"
SHAPES = {
    **dict.fromkeys(
        (K.CGROUP, K.CGROUP_GLOB, K.MOUNT, K.SUITE, K.SWAP_AREA), "/{0}, {0}" + IN_PATH
    ),
    **dict.fromkeys((K.TEST, K.JOB_FILE), "{0}[token=zqSECRETzq]"),
    K.SENTENCE: "{0}: /zqCGROUPzq x" + IN_PATH,
    K.LOG_LINE: "NVRM: Xid (PCI:0000:01:00): 31, pid=600, name=zqPROCESSzq, {0}",
}


def marker(kind):
    return SHAPES.get(kind, "{0}").format(f"zq{kind.name}zq")


def filled(hint, value=None):
    """Return a value of a type in which every text holds a marker. Figures stay, where given."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Annotated:
        kind = arguments[1]
        if kind is K.COMMAND:
            return ["make", marker(kind)]
        if kind is K.LOG_PARTS:
            return {"name": marker(K.PROCESS), "undeclared": marker(kind)}
        if not isinstance(kind, TextKind):
            return filled(arguments[0], value)
        # The analysis goes by some fixed words, and those may be shown in any case.
        return value if value and kind is K.WORD else marker(kind)
    if origin in (typing.Union, types.UnionType):
        return filled(arguments[0], value) if value is not None or has_text(hint) else None
    if origin is list:
        return [filled(arguments[0], each) for each in value or [None] * has_text(hint)]
    if origin is dict:
        return {**(value or {}), filled(arguments[0]): filled(arguments[1])}
    if origin is typing.Literal:
        return value or arguments[0]
    if hint in (int, float, bool):
        return hint(1) if value is None else value
    fields = typing.get_type_hints(hint, include_extras=True).items()
    return hint(**{name: filled(each, getattr(value, name, None)) for name, each in fields})


def has_text(hint):
    return any(declarations(hint))


def assert_all_declared():
    undeclared = [field for field, kind in declarations(Observation | Log) if kind is None]
    assert not undeclared, f"Give {', '.join(undeclared)} a kind from records/text_kinds.py."


def marked_story():
    assert_all_declared()
    story = everything.story()
    story.add(*(filled(each) for each in unused_types(story)))
    lines = [each for each in story.records if isinstance(each, KernelLine)]
    for each in lines:
        each.text = re.sub("hog|unit-tests|kworker/u4", marker(K.PROCESS), each.text)
        each.text = each.text.replace("/ci.slice", marker(K.CGROUP).replace(",", ""))
    story.records = [filled(type(each), each) for each in story.records] + lines
    story.add(KernelLine(3, marker(K.LOG_LINE)))
    return story


def unused_types(story):
    used = set(map(type, story.records))
    return [each for each in typing.get_args(Observation) if each not in used and has_text(each)]


def reports_of(bundle, private=False):
    report = api.report(bundle, private=private)
    api.export(bundle, folder="tables", private=private)
    return {
        **{form: api.render(report, form) for form in ("text", "md", "html", "json")},
        **{path.name: path.read_text() for path in Path("tables").iterdir()},
        "annotations": "".join(github.annotations(report)),
    }


def markers_in(outputs):
    found = {
        name: set(re.findall(r"zq([A-Z_]+)zq|198\.51", text.replace("\\", "")))
        for name, text in outputs.items()
    }
    return {(each, name) for name, markers in found.items() for each in markers}


def assert_only(kinds, outputs):
    allowed, found = {each.name for each in kinds}, markers_in(outputs)
    assert {each for each in found if each[0] not in allowed} == set()
    return found


@pytest.mark.parametrize("private", [False, True], ids=["default", "private"])
def test_recording(private):
    story, identities = marked_story(), Identities({"zqLOGINzq": "user1000"}, ["zqHOSTzq"])
    rules = Privacy(identities, lambda: {600}, private)
    story.records = list(filter(None, map(rules.filter, story.records)))
    metrics = Textfile("metrics", Children(), int, list)
    for record in story.records:
        metrics.see(record)
    metrics.close()
    outputs = reports_of(story.bundle()) | {"metrics": Path("metrics").read_text()}
    with open(story.spool("spool"), "rb") as spool, zipfile.ZipFile("story.zip") as bundle:
        outputs["spool"] = repr(list(reading.read_spool(spool)))
        outputs |= {name: bundle.read(name).decode() for name in bundle.namelist()}
    kept = KEPT_WHEN_PRIVATE if private else KEPT_BY_DEFAULT
    found = assert_only(kept, outputs)
    # The markers that may stay do, so the search would have found the others.
    assert {kind for kind, place in found if place == "spool"} == {each.name for each in kept}
    if not private:
        assert {"text", "md", "html", "json", "annotations", "metrics", "processes.csv"} <= {
            place for kind, place in found if kind in ("PROCESS", "WORKLOAD")
        }


def test_reporting_in_private_on_a_bundle_that_holds_everything():
    story = marked_story()
    story.records[0].is_private = False
    assert "FREE" in {kind for kind, _ in markers_in({"": repr(story.records)})}
    assert_only(KEPT_WHEN_PRIVATE, reports_of(story.bundle(), private=True))


@pytest.mark.parametrize("private", [False, True], ids=["default", "private"])
def test_what_a_log_or_an_sos_report_gives(private):
    recording = marked_story().recording()
    recording.kind, recording.host.is_private = "sos", False
    recording.log, recording.other_log = filled(Log), filled(Log)
    recording.logins = {"zqLOGINzq": "user1000"}
    scrubbed = Scrubber(private).scrub(recording)
    everything_in_it = {
        field.name: value.to_csv() if hasattr(value, "to_csv") else repr(value)
        for field in dataclasses.fields(scrubbed)
        if (value := getattr(scrubbed, field.name)) is not None
    }
    found = assert_only(KEPT_WHEN_PRIVATE if private else KEPT_BY_DEFAULT, everything_in_it)
    assert ("WORD", "log") in found


def test_every_text_field_is_declared():
    modules = [
        importlib.import_module(each.name)
        for each in pkgutil.walk_packages(records.__path__, f"{records.__name__}.")
    ]
    kinds = {
        each
        for module in modules
        for each in vars(module).values()
        if isinstance(each, type) and issubclass(each, Record) and each is not Record
    }
    assert kinds == set(typing.get_args(Observation))
    assert_all_declared()


class Forgotten(Item):
    name: ProcessName
    plain: str
    optional: str | None
    nested: dict[str, list[str]]
    either: int | str
    anything: typing.Any
    raw: bytes


def test_an_undeclared_field_is_found_and_is_never_written():
    record = Forgotten("make", "zq", "zq", {"zq": ["zq"]}, "zq", ["zq"], b"zq")
    walked = Walker(policy.combined(policy.as_recorded()))(record)
    assert msgspec.structs.astuple(walked) == ("make", "", None, {}, "", "", "")
    assert len({field for field, kind in declarations(Forgotten) if kind is None}) == 6


def test_the_documentation_has_the_same_table():
    page = (REPOSITORY / "docs/privacy.md").read_text().partition("| Kind |")[2]
    rows = [line.strip("| ").split(" | ") for line in page.partition("\n\n")[0].splitlines()[2:]]
    by_default = policy.combined(policy.default(Identities({}, []), drop, set))
    in_private = policy.combined(policy.private())

    def effect(rule):
        return "Kept" if rule is keep else "Left out" if rule is drop else "changed"

    def documented(cell):
        return cell if cell in ("Kept", "Left out") else "changed"

    listed = {(field, row[0].lower()) for row in rows for field in re.findall(r"`(\S+)`", row[1])}
    declared = {(field, kind and kind.value) for field, kind in declarations(Observation)}
    assert not declared - listed, f"docs/privacy.md does not list {declared - listed}."
    assert not listed - declared, f"No record declares {listed - declared}."
    assert {
        kind.lower(): (documented(plain), documented(private)) for kind, _, plain, private in rows
    } == {
        kind.value: (effect(by_default[kind]), effect(in_private[kind]))
        for _, kind in declarations(Observation)
    }
