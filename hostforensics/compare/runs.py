"""Opening a run: a JSON report, or whatever a report can be made from."""

import contextlib
import io
from pathlib import Path

import msgspec

from hostforensics.errors import HostforensicsError, reason
from hostforensics.inputs import byte_streams
from hostforensics.records.comparison import Run
from hostforensics.records.report import SCHEMA_VERSION
from hostforensics.util.input_limits import INNER_BYTES, REPORT_BYTES


class _Version(msgspec.Struct):
    schema_version: int


def load(name: str) -> Run:
    """Return the run in a file, or on standard input if the name is `-`."""
    piped = _read_pipe(name)
    name = "standard input" if name == "-" else name
    if (raw := _json(name, piped)) is None:
        from hostforensics.analysis.stages import analyse
        from hostforensics.inputs.detect import open_content, open_input
        from hostforensics.inputs.scrubbing import Scrubber

        opened = open_input(name) if piped is None else open_content(name, piped)
        recording = Scrubber().scrub(opened)
        if recording.polls.empty:
            raise HostforensicsError(
                f"cannot compare {name}: it is neither a recording nor a JSON report"
            )
        return msgspec.convert(analyse(recording), Run, from_attributes=True)
    try:
        REPORT_BYTES.check(len(raw))
        if (version := msgspec.json.decode(raw, type=_Version).schema_version) > SCHEMA_VERSION:
            raise HostforensicsError(
                f"its schema version {version} is newer than this release reads: upgrade"
                " hostforensics"
            )
        return msgspec.json.decode(raw, type=Run)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise HostforensicsError(
            f"cannot read {name}: it is cut, or is no JSON report of ours ({error})"
        ) from error
    except HostforensicsError as error:
        raise HostforensicsError(f"cannot read {name}: {error}") from error


def _read_pipe(name: str) -> bytes | None:
    """Return all that a pipe holds, since it cannot be read twice, or None for any other input."""
    try:
        if name != "-" and not Path(name).is_fifo():
            return None
        with open(0 if name == "-" else name, "rb", closefd=name != "-") as file:
            content = file.read(INNER_BYTES.most + 1)
        INNER_BYTES.check(len(content))
    except (OSError, HostforensicsError) as error:
        raise HostforensicsError(f"cannot read {name}: {reason(error)}") from error
    return content


def _json(name: str, piped: bytes | None) -> bytes | None:
    """Return a file's content if it is JSON. Any failure is left for the other readers to name."""
    with (
        contextlib.suppress(OSError, HostforensicsError),
        open(name, "rb") if piped is None else io.BytesIO(piped) as file,
    ):
        content = bytearray()
        for chunk in byte_streams.utf8_chunks(byte_streams.unpacked(byte_streams.Stream(file))):
            content += chunk if content else chunk.removeprefix(b"\xef\xbb\xbf").lstrip()
            if not content.startswith(b"{"):
                return None
            if len(content) > REPORT_BYTES.most:
                break
        return bytes(content) or None
    return None
