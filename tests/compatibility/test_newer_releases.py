"""What a later release may add is skipped, the rest is reported, and the report says so."""

import hashlib
import json
import struct
import zipfile
import zlib
from pathlib import Path

import msgspec
import pytest

from hostforensics import api
from hostforensics.bundle import archive, spool_format, state_file
from hostforensics.bundle.segments import Folder
from hostforensics.recorder.flight import cutting
from tests.support import everything
from tests.support.hosts import Story
from tests.support.run import MIB, ids, missing

V1 = Path(__file__).parent / "v1"


def frame(kind, number, record, stream=None):
    """Written from docs/bundle.md."""
    stream = stream or zlib.compressobj(wbits=-15)
    payload = (stream.compress(json.dumps(record).encode()) + stream.flush(zlib.Z_SYNC_FLUSH))[:-4]
    body = struct.pack("<BBII", 1, kind, number, len(payload)) + payload
    return b"\x89HFs" + struct.pack("<I", zlib.crc32(body)) + body


def newer_spool(story, path):
    found, polls = [frame(9, 0, {"type": "steps", "t": 0})], zlib.compressobj(wbits=-15)
    for record in story.records:
        kind, value = spool_format.kind_of(record), json.loads(msgspec.json.encode(record))
        if value["type"] == "poll":
            for each in value.get("processes", []):
                each["heap"] = {"bytes": 1}
            value["usage"] = [[*row, 7] for row in value.get("usage", [])]
        if value["type"] == "descriptor_scan":
            value["objects"].append(value["objects"][0] | {"kind": "ring"})
        if value["type"] == "host":
            value["emulation"] = "future"
        found.append(frame(kind, value.get("n", 0), value, polls if "n" in value else None))
    found += [
        frame(spool_format.Kind.SCAN, 0, {"type": "heap_scan", "t": 1, "heaps": [1]}),
        frame(spool_format.Kind.EVENT, 0, {"type": "end", "t": story.t, "reason": "stop-below"}),
    ]
    Path(path).write_bytes(b"".join(found))
    return path


def sealed(spool):
    with open(spool, "rb") as file:
        archive.seal(file, "sealed.zip")
    return "sealed.zip"


@pytest.mark.parametrize("route", ["spool", "bundle", "segment"])
def test_new_records_fields_columns_and_values(route):
    Path("flight/.segments").mkdir(parents=True)
    path = newer_spool(everything.story(), "flight/.segments/000001-000000000000.spool")
    if route != "spool":
        path = sealed(path) if route == "bundle" else cutting.seal_run(Folder("flight"), 1, ".")
    report, today = api.report(path), api.report(everything.story().bundle())
    assert (report.headline, report.kills, report.memory, ids(report)) == (
        *(today.headline, today.kills, today.memory, ids(today)),
    )
    for word in ("steps", "heap_scan", "field heap", "usage", "ring", "future", "stop-below"):
        assert word in missing(report)
    assert "newer" not in missing(today)


def test_the_note_survives_thinning():
    story = Story(max_bundle_bytes=32 << 10)
    for n in range(1500):
        story.poll([(40, "server", (n * 7919 % 1009 + 1) * MIB)])
    report = api.report(sealed(newer_spool(story, "spool")))
    assert (report.poll_count < 1500, "heap_scan" in missing(report)) == (True, True)


def rewritten(change):
    with zipfile.ZipFile(V1 / "bundle.zip") as old:
        members = {name: old.read(name) for name in old.namelist()}
    manifest = json.loads(members.pop("manifest.json"))
    change(members, manifest)
    manifest["members"] = {
        name: {"bytes": len(raw), "sha256": hashlib.sha256(raw).hexdigest(), "more": 1}
        for name, raw in members.items()
    }
    with zipfile.ZipFile("new.zip", "w") as new:
        for name, raw in (members | {"manifest.json": json.dumps(manifest)}).items():
            new.writestr(name, raw)
    return "new.zip"


def test_a_new_member():
    report = api.report(rewritten(lambda members, _: members.update({"steps.jsonl": b"{}\n"})))
    assert (len(report.kills), "steps.jsonl" in missing(report)) == (1, True)


def test_a_change_of_meaning_and_a_broken_record_are_still_refused():
    with pytest.raises(api.HostforensicsError, match="upgrade hostforensics"):
        api.report(rewritten(lambda _, manifest: manifest.update(format_version=2)))
    broken = {"scans.jsonl": b'{"type": "tmpfs", "t": "soon", "mounts": [], "new": 1}\n'}
    with pytest.raises(api.HostforensicsError, match="cannot be read"):
        api.report(rewritten(lambda members, _: members.update(broken)))


def test_a_newer_state_file():
    value = json.loads((V1 / "state.json").read_text())
    value["precheck"]["start"]["new"] = value["new"] = 1
    Path("state.json").write_text(json.dumps(value))
    assert state_file.read("state.json") == state_file.read(str(V1 / "state.json"))
