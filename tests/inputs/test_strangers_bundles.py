"""A bundle opens however it was packed again, and one that asks too much is refused."""

import gzip
import hashlib
import io
import json
import os
import tarfile
import zipfile
from pathlib import Path

import pytest

from hostforensics import api
from tests.support.run import MIB, SAMPLES, ids, report_of

BUNDLE = SAMPLES / "neighbour.zip"
with zipfile.ZipFile(BUNDLE) as _archive:
    MEMBERS = {name: _archive.read(name) for name in _archive.namelist()}


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def tarred(members):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, content in members.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def signed(**changes):
    """Return a bundle whose checksums are right for what it holds."""
    members = MEMBERS | {name.replace("_", "."): content for name, content in changes.items()}
    manifest = json.loads(members.pop("manifest.json"))
    manifest["members"] = {
        name: {"bytes": len(raw), "sha256": hashlib.sha256(raw).hexdigest()}
        for name, raw in members.items()
    }
    return zipped({**members, "manifest.json": json.dumps(manifest)})


def nested(depth):
    return zipped({"inner.zip": nested(depth - 1)}) if depth else BUNDLE.read_bytes()


PACKINGS = {
    "a CI artifact": lambda: nested(1),
    "an artifact of the unpacked files": lambda: zipped(
        {f"out/{name}": raw for name, raw in MEMBERS.items()}
    ),
    "a Mac": lambda: zipped(
        {
            f"{top}run/{lead}{name}": raw if not top else b"\0\5\x16\7"
            for name, raw in MEMBERS.items()
            for top, lead in (("", ""), ("__MACOSX/", "._"))
        }
    ),
    "a Mac, twice": lambda: zipped(
        {"a.zip": nested(0), "__MACOSX/._a.zip": b"\0\5\x16\7", ".DS_Store": b"\0"}
    ),
    "bzip2 inside the zip": lambda: zipped(MEMBERS, zipfile.ZIP_BZIP2),
    "a tar": lambda: tarred({"out/notes.txt": b"x", "out/run.zip": nested(0)}),
    "a tar of the unpacked files": lambda: tarred({f"out/{n}": raw for n, raw in MEMBERS.items()}),
    "gzip": lambda: gzip.compress(nested(0)),
    "names that climb": lambda: zipped({**MEMBERS, "../escaped": b"x", "/tmp/escaped": b"x"}),
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_packed_again(packing):
    Path("input").write_bytes(PACKINGS[packing]())
    assert api.report("input") == report_of(BUNDLE)
    assert os.listdir() == ["input"] and not Path("../escaped").exists()


def test_unpacked():
    zipfile.ZipFile(BUNDLE).extractall("top/inner")
    assert api.report("top/inner") == api.report("top") == report_of(BUNDLE)


def test_a_ready_made_report_is_never_used():
    Path("forged").write_bytes(
        signed(report_json=b'{"headline": "All is well."}', report_html=b"<script>")
    )
    assert api.report("forged") == report_of(BUNDLE)
    Path("altered").write_bytes(zipped({**MEMBERS, "report.html": b"<script>"}))
    assert "altered-report" in ids(api.report("altered"))


def claims(size):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("polls.jsonl", b"x")
        archive.filelist[0].file_size = size
    return packed.getvalue()


LIMITS = {
    "unpacked size": lambda: claims(17 << 30),
    "compression ratio": lambda: claims(300 * MIB),
    "members": lambda: zipped(dict.fromkeys(map(str, range(10_001)), b"")),
    "line length": lambda: signed(scans_jsonl=b" " * (65 * MIB)),
    "nesting": lambda: nested(4),
    "distinct keys": lambda: signed(
        polls_jsonl=json.dumps(
            {"type": "poll", "t": 0, "n": 0, "meminfo": dict.fromkeys(map(str, range(2000)), 1)}
        ).encode()
    ),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_limits(limit):
    Path("input").write_bytes(LIMITS[limit]())
    with pytest.raises(api.HostforensicsError, match=f"{limit} limit"):
        api.report("input")


@pytest.mark.slow
def test_a_tar_of_too_many_members():
    Path("input").write_bytes(gzip.compress(tarfile.TarInfo("a").tobuf() * 150_001, 1))
    with pytest.raises(api.HostforensicsError, match="members limit"):
        api.report("input")


def test_deep_json():
    Path("input").write_bytes(signed(scans_jsonl=b'{"type": "tmpfs", "x": ' + b"[" * 200_000))
    with pytest.raises(api.HostforensicsError, match="nesting limit"):
        api.report("input")
