"""Reports as JSON, and the schema of that."""

import re

import msgspec

from hostforensics.records.report import Report

# JSON allows these raw, but a terminal may act on them, and a CI runner on `##[error]`.
_UNSAFE = re.compile("(?<=#)#|[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def render(report: msgspec.Struct) -> str:
    """Return indented JSON. The timeline's long rows of numbers stay on one line."""
    members = []
    for key, value in msgspec.structs.asdict(report).items():
        raw = msgspec.json.format(msgspec.json.encode(value), indent=0 if key == "timeline" else 2)
        members.append(f'  "{key}": ' + raw.decode().replace("\n", "\n  "))
    text = "{\n" + ",\n".join(members) + "\n}\n"
    return (
        text
        if text.isascii() and "\x7f" not in text and "##" not in text
        else _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    )


def schema(kind: type[msgspec.Struct]) -> str:
    """Return the JSON Schema of a kind of report."""
    found = {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(kind)}
    return msgspec.json.format(msgspec.json.encode(found), indent=1).decode() + "\n"


if __name__ == "__main__":
    print(schema(Report), end="")
