"""The Python API. docs/python-api.md describes it.

recording = load("bundle.zip")
report = analyse(recording)
ledger(recording).plot.area()
"""

import os

import pandas as pd

from hostforensics.analysis import ledger as _ledger
from hostforensics.analysis.report import analyse
from hostforensics.errors import HostforensicsError
from hostforensics.inputs.combine import combine
from hostforensics.inputs.detect import open_input
from hostforensics.inputs.progress import Tracker
from hostforensics.inputs.recording import Recording
from hostforensics.records.report import Report
from hostforensics.render.output import render

__all__ = ["HostforensicsError", "Recording", "Report", "analyse", "ledger", "load", "render"]


def load(
    first: str | os.PathLike[str], *others: str | os.PathLike[str], tracker: Tracker | None = None
) -> Recording:
    """Open what `hostforensics report` would. Raises HostforensicsError if that cannot be done."""
    return combine([open_input(os.fspath(each), tracker) for each in (first, *others)])


def ledger(recording: Recording) -> pd.DataFrame:
    """Return the bytes in each bucket, with a row for each poll. A row sums to MemTotal."""
    return _ledger.of(recording).buckets
