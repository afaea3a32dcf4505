"""Tidy tables for a whole fleet, as CSV or Parquet. docs/fleet.md lists their columns."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import pandas as pd

from hostforensics.analysis import export_tables
from hostforensics.errors import HostforensicsError, reason
from hostforensics.util.atomic_files import atomic_write


def write(batches: Iterable[dict[str, pd.DataFrame]], format: str, folder: str) -> None:
    """Append each batch to its table's file. The files appear only when all is written."""
    _check_format(format)
    kind = _Parquet if format == "parquet" else _Csv
    with contextlib.ExitStack() as stack:
        writers: dict[str, _Csv | _Parquet] = {}
        for batch in batches:
            for name, frame in batch.items():
                if name not in writers:
                    writers[name] = stack.enter_context(
                        _opened(kind, os.path.join(folder, f"{name}.{format}"))
                    )
                writers[name].add(frame)


def _check_format(format: str) -> None:
    if format not in ("csv", "parquet"):
        raise HostforensicsError(f"{format!r} is not one of the formats csv, parquet")
    if format == "parquet":
        try:
            import pyarrow  # noqa: F401
        except ImportError as error:
            raise HostforensicsError(
                "Parquet needs pyarrow: install hostforensics[parquet]"
            ) from error


@contextlib.contextmanager
def _opened(kind: "type[_Csv | _Parquet]", path: str) -> "Iterator[_Csv | _Parquet]":
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
    except OSError as error:
        raise HostforensicsError(
            f"cannot write {os.path.dirname(path)}: {reason(error)}"
        ) from error
    with atomic_write(path) as file, contextlib.closing(kind(file)) as writer:
        yield writer


class _Csv:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._has_header = file, False

    def add(self, frame: pd.DataFrame) -> None:
        # A spreadsheet would run a name that starts like a formula.
        texts = {
            name: frame[name].str.replace(r"^(\s*[=+@-]|[\t\r])", r"'\1", regex=True)
            for name in frame
            if frame[name].dtype == export_tables.TEXT
        }
        text = frame.assign(**{str(name): each for name, each in texts.items()}).to_csv(
            index=False,
            header=not self._has_header,
            lineterminator="\r\n",
            date_format="%Y-%m-%dT%H:%M:%S.%fZ",
        )
        self._file.write(text.encode())
        self._has_header = True

    def close(self) -> None:
        self._file.flush()


class _Parquet:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._writer: Any = None

    def add(self, frame: pd.DataFrame) -> None:
        import pyarrow
        import pyarrow.parquet

        batch = pyarrow.Table.from_pandas(frame, preserve_index=False)
        self._writer = self._writer or pyarrow.parquet.ParquetWriter(self._file, batch.schema)
        self._writer.write_table(batch)

    def close(self) -> None:
        if self._writer:
            self._writer.close()
