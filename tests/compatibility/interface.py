"""The names that other people's programs use, one a line, as v1/names.txt has the release's."""

import inspect
import re
from pathlib import Path

import msgspec
import typer
import yaml

from hostforensics import api
from hostforensics.bundle import reading
from hostforensics.recorder.children import Children
from hostforensics.recorder.metrics.textfile import Textfile
from hostforensics.records.comparison import Comparison
from hostforensics.records.gate import State

V1 = Path(__file__).parent / "v1"
DOCUMENTS = {"report": api.Report, "comparison": Comparison, "state": State}


def options(app):
    for name, command in typer.main.get_command(app).commands.items():
        for option in command.params:
            arity = "flag" if getattr(option, "is_flag", False) else "value"
            for word in option.opts:
                if word.startswith("-"):
                    yield f"option {name} {word} {arity}{' repeated' * option.multiple}"
                    choices = getattr(option.type, "choices", ())
                    yield from (f"option {name} {word} = {each}" for each in choices)


def action(path):
    declared = yaml.safe_load(path.read_text())
    for name, each in declared["inputs"].items():
        yield f"action input {name} {each.get('default', '')}".strip()
    yield from (f"action output {name}" for name in declared["outputs"])


def json_keys():
    """A key's line has all its types, so that one which may now be null counts as changed."""
    for name, document in DOCUMENTS.items():
        schema = msgspec.json.schema(document)
        yield from _keys(f"json {name} ", schema, schema["$defs"], ())


def _keys(path, node, definitions, parents):
    types = set()
    for each in node.get("anyOf", [node]):
        if (reference := each.get("$ref")) in parents:
            continue  # It is a tree, whose keys are listed already.
        each = definitions[reference.rpartition("/")[2]] if reference else each
        types.add(each.get("type", "string"))
        yield from (f"{path} = {value}" for value in each.get("enum", ()))
        inner = {f".{key}": value for key, value in each.get("properties", {}).items()}
        inner |= {"[]": each.get("items"), ".*": each.get("additionalProperties")}
        for step, value in inner.items():
            if isinstance(value, dict):
                above = (*parents, reference) if reference else parents
                yield from _keys(path + step, value, definitions, above)
    yield f"{path} {'|'.join(sorted(types))}".strip()


def metrics():
    textfile = Textfile("metrics.prom", Children(), int, list)
    with open(V1 / "spool.partial", "rb") as spool:
        for record in sorted(reading.read_spool(spool), key=lambda each: each.t):
            textfile.see(record)
    textfile.close()
    for name, labels in re.findall(r"^(\w+)(\S*) ", Path("metrics.prom").read_text(), re.M):
        yield f"metric {name}"
        yield from (f"metric {name} {label}" for label in re.findall(r'(\w+)="', labels))


def python_api():
    for name in api.__all__:
        yield f"api {name}"
        if inspect.isfunction(function := getattr(api, name)):
            for place, each in enumerate(inspect.signature(function).parameters.values()):
                is_named = each.kind is each.KEYWORD_ONLY
                default = "" if each.default is each.empty else f"={each.default!r}"
                yield f"api {name} {'keyword' if is_named else place} {each.name}{default}"
    recording = api.load(V1 / "bundle.zip")
    yield from (f"api Recording.{name}" for name in dir(recording) if not name.startswith("_"))
    for name in ("polls", "processes", "usage", "cgroups"):
        yield from (f"api Recording.{name} {column}" for column in getattr(recording, name))
    yield from (f"api ledger {column}" for column in api.ledger(recording))
    for name, table in api.tables(recording).items():
        for place, (column, kind) in enumerate(table.dtypes.items()):
            yield f"export {name} {place} {column} {kind.kind}"
