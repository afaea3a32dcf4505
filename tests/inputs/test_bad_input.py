"""Exit status 2, a message that names the cause, and nothing half-written."""

import base64
import gzip
import io
import json
import os
import tarfile
import zipfile
from pathlib import Path

import pytest

from hostforensics import api
from tests.support import logs
from tests.support.hosts import Story
from tests.support.run import SAMPLES, assert_refused, cli, report_of_text


def bundle():
    story = Story()
    story.poll()
    return Path(story.bundle()).read_bytes()


def changed(name, change):
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(bundle())) as old, zipfile.ZipFile(packed, "w") as new:
        for member in old.namelist():
            if (
                content := change(old.read(member)) if member == name else old.read(member)
            ) is not None:
                new.writestr(member, content)
    return packed.getvalue()


def tar():
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("notes.txt"))
    return packed.getvalue()


INPUTS = {
    "empty": lambda: b"",
    "binary data": lambda: Path("/bin/sh").read_bytes(),
    "truncated": lambda: bundle()[:300],
    "truncated or damaged": lambda: gzip.compress(os.urandom(9999))[:500],
    "not a hostforensics bundle": lambda: changed("manifest.json", lambda _: None),
    "newer": lambda: changed(
        "manifest.json", lambda raw: json.dumps({**json.loads(raw), "format_version": 99})
    ),
    "checksum": lambda: changed("polls.jsonl", lambda raw: raw.replace(b"8", b"9")),
    "polls.jsonl is missing": lambda: changed("polls.jsonl", lambda _: None),
    "no sos report": tar,
    "finished report": lambda: api.render(Story().report(), "json").encode(),
    "finished report of": lambda: api.render(api.report(SAMPLES / "neighbour.log"), "md").encode(),
    "finished report of ours": lambda: api.render(
        api.report(SAMPLES / "limit.zip"), "text"
    ).encode(),
    "give its input": lambda: api.render(report_of_text(logs.killed(7, "a", 9)), "text").encode(),
    "sudo dmesg": lambda: b"$ dmesg\ndmesg: read kernel buffer failed: Operation not permitted\n",
    "login page": lambda: b"<!DOCTYPE html>\n<html><title>Sign in</title></html>",
    "base64 -d": lambda: base64.encodebytes(logs.dmesg(logs.report()).encode()),
    "sadf -j": lambda: b"\x96\xd5\x75\x21\x0c\x06\x01" + bytes(range(32)) * 99,
    "journalctl --file": lambda: b"LPKSHHRH" + bytes(range(32)) * 99 + b"MESSAGE=Killed process",
}


@pytest.mark.parametrize("cause", INPUTS)
def test_unreadable_content(cause):
    Path("input").write_bytes(INPUTS[cause]())
    with pytest.raises(api.HostforensicsError, match=f"cannot read input: .*{cause}"):
        api.load("input")


@pytest.mark.slow
def test_through_the_command_line():
    Path("log").write_text(logs.dmesg(logs.report()))
    Path("kept.html").write_text("mine")
    assert_refused(cli("report", "absent", "-o", "kept.html"), "absent", "No such file")
    assert_refused(cli("report", "log", "-o", "no/such.html"), "cannot write no/such.html")
    assert_refused(cli("report", "log", "-o", "log"), "also an input")
    assert_refused(cli("finish", "absent.zip"), "absent.zip")
    assert (sorted(os.listdir()), Path("kept.html").read_text()) == (["kept.html", "log"], "mine")


def test_standard_input_and_the_format_by_ending():
    assert (
        cli("report", "-", "-o", "out.json", input=bundle(), encoding=None, errors=None).returncode
        == 0
    )
    assert json.loads(Path("out.json").read_text())["poll_count"] == 1
    quiet = cli("report", "-", input="nothing happened\n")
    assert quiet.returncode == 0 and quiet.stdout.startswith("This text shows no memory failure")
