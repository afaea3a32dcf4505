"""Opening a run: a JSON report, or whatever a report can be made from."""

import contextlib

import msgspec

from hostforensics.errors import HostforensicsError
from hostforensics.inputs import byte_streams
from hostforensics.records.comparison import Run
from hostforensics.records.report import SCHEMA_VERSION
from hostforensics.util.input_limits import REPORT_BYTES


class _Version(msgspec.Struct):
    schema_version: int


def load(name: str) -> Run:
    """Return the run in a file."""
    if (raw := _json(name)) is None:
        from hostforensics.analysis.stages import analyse
        from hostforensics.inputs.detect import open_input
        from hostforensics.inputs.scrubbing import Scrubber

        recording = Scrubber().scrub(open_input(name))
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


def _json(name: str) -> bytes | None:
    """Return a file's content if it is JSON. Any failure is left for the other readers to name."""
    with (
        contextlib.suppress(OSError, HostforensicsError),
        open(name, "rb") as file,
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
