"""Opening an input by its content, never by its name."""

import contextlib
import os
import re
import shutil
import stat
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from typing import BinaryIO

from hostforensics.bundle import archive, locks, spool
from hostforensics.bundle import frames as spool_frames
from hostforensics.errors import HostforensicsError, reason
from hostforensics.inputs import frames, sos, streams, text, windows
from hostforensics.inputs.progress import Tracker
from hostforensics.inputs.recording import Recording
from hostforensics.parsers import vgpu
from hostforensics.records.gpu import VgpuPoll

_KNOWN = "a bundle, a spool, a log, a meminfo paste, an sos report or a vGPU region"
_CONTROL_BYTES = bytes(set(range(32)) - set(b"\0\a\b\t\n\v\f\r\x1b\x1e"))
_OUR_REPORT = re.compile(
    rb'\s*\{\s*"schema_version"|<!doctype html>.{0,400}content="hostforensics', re.DOTALL
)


def open_input(name: str, tracker: Tracker | None = None) -> Recording:
    """Return the Recording in a file or a folder, or on standard input if the name is `-`."""
    try:
        if name == "-":
            if sys.stdin is None:
                raise HostforensicsError("it is closed")
            return _open_file(sys.stdin.buffer, name, tracker)
        if os.path.isdir(name):
            return _open_folder(name)
        if not os.path.lexists(name) and os.path.exists(name + spool.SUFFIX):
            raise HostforensicsError(f"it is not sealed yet: report on {name}{spool.SUFFIX}")
        with open(name, "rb") as file:
            return _open_file(file, name, tracker)
    except (*streams.UNPACKING_ERRORS, tarfile.TarError) as error:
        cause = f"the compressed file or archive is truncated or damaged ({error})"
    except (HostforensicsError, OSError) as error:
        cause = reason(error)
    raise HostforensicsError(f"cannot read {'standard input' if name == '-' else name}: {cause}")


def _open_folder(folder: str) -> Recording:
    # Unpacking often leaves the content one folder down.
    inner = [each.path for each in os.scandir(folder) if each.is_dir(follow_symlinks=False)]
    if reports := [each for each in (folder, *inner) if sos.is_report(each)]:
        return sos.open_folder(reports[0])
    raise HostforensicsError("it is a folder, and holds no sos report")


def _open_file(file: BinaryIO, name: str, tracker: Tracker | None) -> Recording:
    found = os.fstat(file.fileno())
    size = found.st_size if stat.S_ISREG(found.st_mode) else None
    raw = streams.Stream(file, tracker(name, size) if tracker else None)
    stream = streams.unpacked(raw)
    head, in_place = stream.head, file if stream is raw and size else None
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        with _seekable(stream, in_place) as seekable:
            return frames.build("bundle", archive.read_bundle(seekable))
    if head[257:262] == b"ustar":
        return sos.open_archive(stream)
    if head.startswith(spool_frames.MAGIC) or spool_frames.has_frame(head):
        is_live = bool(in_place and locks.is_owned(file.fileno()))
        with _seekable(stream, in_place) as seekable:
            recording = frames.build("spool", archive.read_spool(seekable))
        recording.is_live = is_live
        return recording
    is_binary = _is_binary(head)
    sized_like_region = (
        stream.is_all_head and vgpu.has_region_size(len(head)) and b"\0" * 999 in head
    )
    if head.startswith(vgpu.MAGIC) or sized_like_region:
        return _open_region(stream)
    if not head.strip(b" \t\r\n\xef\xbb\xbf\xff\xfe") and stream.is_all_head:
        raise HostforensicsError("it is empty")
    if is_binary:
        raise HostforensicsError(f"it is binary data, and not {_KNOWN}")
    if _OUR_REPORT.match(head):
        raise HostforensicsError(f"it is a finished report; give {_KNOWN}")
    return text.open_text(stream)


@contextlib.contextmanager
def _seekable(stream: streams.Stream, in_place: BinaryIO | None) -> Iterator[BinaryIO]:
    if in_place:
        yield in_place
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        yield copy


def _is_binary(head: bytes) -> bool:
    """Runs of NULs, as a crash leaves them, and a few stray bytes do not make a log binary."""
    if head.startswith((b"\x7fELF", b"%PDF-", b"\x89PNG", b"LPKSHHRH", b"SQLite format")):
        return True
    if streams.wide_encoding(head) or windows.has_anchor(head):
        return False
    sample = head.replace(b"\0", b"")[:65536]
    controls = len(sample) - len(sample.translate(None, _CONTROL_BYTES))
    return not sample or controls > 0.04 * len(sample)


def _open_region(stream: streams.Stream) -> Recording:
    content = stream.head
    try:
        taken = vgpu.snapshot(
            len(content), lambda length, offset: content[offset : offset + length]
        )
    except vgpu.RegionError as error:
        raise HostforensicsError(f"as a HAMi vGPU region: {error}") from error
    region = vgpu.region(taken)
    region.error = vgpu.TORN if vgpu.is_mid_update(taken) else None
    return frames.build("vgpu", [VgpuPoll(0, [region])])
