"""The Python API. docs/python-api.md describes it."""

import itertools
import os
from collections.abc import Iterator

import pandas as pd

from hostforensics.analysis import export_tables, fleet
from hostforensics.analysis.cures.needed_limit import SMALLEST_BYTES
from hostforensics.analysis.measures import ledger as _ledger
from hostforensics.analysis.stages import analyse, with_log_joined
from hostforensics.errors import HostforensicsError
from hostforensics.inputs import asked_times, find_bundles, stretch
from hostforensics.inputs.combine import combine, has_polls
from hostforensics.inputs.detect import Found
from hostforensics.inputs.input_list import Inputs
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
        [each.recording() for each in Inputs((first, *others), Scrubber(private, host_names))]
    )


def report(
    first: _Path,
    *others: _Path,
    private: bool = False,
    host_names: bool = False,
    tracker: Tracker | None = None,
    workers: int = 1,
    at: str | None = None,
    start: str | None = None,
    end: str | None = None,
    fit_bytes: int | None = None,
) -> Report:
    """Return what `hostforensics report` shows: one report, or the overview of many recordings.

    With several `workers`, this process forks so many to share the bundles of an overview. The
    last four are `--at`, `--from`, `--to` and `--fit`.
    """
    is_cut = (at, start, end) != (None, None, None)
    if is_cut and fit_bytes is not None:
        raise HostforensicsError("--fit needs the whole recording, and no --at, --from or --to")
    if fit_bytes is not None and fit_bytes < SMALLEST_BYTES:
        raise HostforensicsError("--fit takes a size of 6M or more, with its unit, such as 2G")
    inputs, held = Inputs((first, *others), Scrubber(private, host_names), tracker), list[Found]()
    for found in inputs:
        held.append(found)
        if sum(map(_is_a_recording, held)) > 1:
            break
    else:
        recording = combine([each.recording() for each in held])
        if is_cut:
            asked = asked_times.stretch(recording, at, start, end)
            recording = stretch.cut(with_log_joined(recording), asked)
        return analyse(recording, fit_bytes=fit_bytes)
    if is_cut or fit_bytes is not None:
        raise HostforensicsError("--at, --from, --to and --fit take one recording at a time")
    del found  # Each recording is let go as soon as it is summed up.
    summaries = itertools.chain(
        (_summary(held.pop(0)) for _ in range(len(held))), inputs.rest_as(_summary, workers)
    )
    overview, errors, count = fleet.Fleet(), [], 0
    for name, content in summaries:
        if isinstance(content, HostforensicsError):
            errors.append(str(content))
            overview.add_unreadable(
                without_path(errors[-1], name, f"unreadable input {len(errors)}")
                if private
                else errors[-1]
            )
        else:
            count += 1
            overview.add(f"input {count}" if private else name, content)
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
        for name, content in Inputs((first, *others), Scrubber(private, host_names), tracker):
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


def _summary(found: Found) -> tuple[str, Report | HostforensicsError]:
    name, content = found
    return name, analyse(content, brief=True) if isinstance(content, Recording) else content


def _is_a_recording(found: Found) -> bool:
    if isinstance(found.content, Recording):
        return has_polls(found.content) and found.content.kind not in ("meminfo", "sar")
    return found.name.lower().endswith(find_bundles.BUNDLE_ENDINGS)
