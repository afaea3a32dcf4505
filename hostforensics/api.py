"""The Python API. docs/python-api.md describes it."""

import itertools
import os
from collections.abc import Iterable, Iterator

import pandas as pd

from hostforensics.analysis import export_tables, fleet
from hostforensics.analysis.measures import ledger as _ledger
from hostforensics.analysis.stages import analyse
from hostforensics.errors import HostforensicsError
from hostforensics.inputs import detect, find_bundles
from hostforensics.inputs.combine import combine, has_polls
from hostforensics.inputs.detect import Found
from hostforensics.inputs.progress import Tracker
from hostforensics.inputs.recording import Recording
from hostforensics.inputs.scrubbing import Scrubber, without_path
from hostforensics.records.report import Report
from hostforensics.render import export_files
from hostforensics.render.formats import render

__all__ = [
    "HostforensicsError",
    "Recording",
    "Report",
    "analyse",
    "export",
    "ledger",
    "load",
    "render",
    "report",
    "tables",
]

_Path = str | os.PathLike[str]


def load(
    first: _Path, *others: _Path, private: bool = False, host_names: bool = False
) -> Recording:
    """Open one recording, with any logs beside it. Raises HostforensicsError for a bad input."""
    return combine(
        [each.recording() for each in _find((first, *others), Scrubber(private, host_names))]
    )


def report(
    first: _Path,
    *others: _Path,
    private: bool = False,
    host_names: bool = False,
    tracker: Tracker | None = None,
) -> Report:
    """Return what `hostforensics report` shows: one report, or the overview of many recordings."""
    inputs, held = _find((first, *others), Scrubber(private, host_names), tracker), list[Found]()
    for found in inputs:
        held.append(found)
        if sum(map(_is_a_recording, held)) > 1:
            break
    else:
        return analyse(combine([each.recording() for each in held]))
    overview, errors, count = fleet.Fleet(), [], 0
    for name, content in itertools.chain((held.pop(0) for _ in range(len(held))), inputs):
        if isinstance(content, HostforensicsError):
            errors.append(str(content))
            overview.add_unreadable(
                without_path(errors[-1], name, f"unreadable input {len(errors)}")
                if private
                else errors[-1]
            )
        else:
            count += 1
            overview.add(f"input {count}" if private else name, analyse(content, brief=True))
    if not count:
        raise HostforensicsError("; ".join(errors[:3]))
    return overview.report()


def ledger(recording: Recording) -> pd.DataFrame:
    """Return the bytes in each bucket, with a row for each poll. A row sums to MemTotal."""
    return _ledger.of(recording).buckets


def tables(recording: Recording, name: str = "") -> dict[str, pd.DataFrame]:
    """Return the tables that `export` writes, with `name` in their `recording` column."""
    return _tables(recording, name, fleet.Seen())


def export(
    first: _Path,
    *others: _Path,
    folder: _Path,
    format: str = "csv",
    private: bool = False,
    host_names: bool = False,
    tracker: Tracker | None = None,
) -> list[HostforensicsError]:
    """Write the tables of all inputs to a folder, and return the errors of those left out."""
    errors, seen = list[HostforensicsError](), fleet.Seen()

    def batches() -> Iterator[dict[str, pd.DataFrame]]:
        count = 0
        for name, content in _find((first, *others), Scrubber(private, host_names), tracker):
            if isinstance(content, HostforensicsError):
                errors.append(content)
            else:
                count += 1
                yield _tables(content, f"input {count}" if private else name, seen)
        if not count:
            raise errors[0]

    export_files.write(batches(), format, os.fspath(folder))
    return errors


def _tables(recording: Recording, name: str, seen: fleet.Seen) -> dict[str, pd.DataFrame]:
    found = analyse(recording, brief=True)
    host = fleet.host_name(found.source, name)
    return export_tables.tables(recording, seen.new_kills(host, found), found.tests, host, name)


def _find(
    inputs: Iterable[_Path], scrubber: Scrubber, tracker: Tracker | None = None
) -> Iterator[Found]:
    """Yield each recording in the inputs, or the error in its place."""
    names = [
        path
        for each in (os.fspath(each) for each in inputs)
        for path in (os.path.isdir(each) and list(find_bundles.paths_in(each))) or [each]
    ]
    advance = tracker("recordings", len(names)) if tracker and len(names) > 2 else None
    for name in names:
        yield from map(scrubber, detect.find(name, None if advance else tracker))
        if advance:
            advance(1)


def _is_a_recording(found: Found) -> bool:
    if isinstance(found.content, Recording):
        return has_polls(found.content) and found.content.kind != "meminfo"
    return found.name.lower().endswith(find_bundles.BUNDLE_ENDINGS)
