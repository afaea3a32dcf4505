"""Decoding a poll without making a Python object of each figure in its `usage`.

Those figures are most of a long recording. Only the plain form that a recorder writes takes this
shortcut. Any other line goes to the usual decoder, which reads it or says what is wrong with it.
"""

import functools
from typing import NamedTuple

import msgspec
import numpy as np
import numpy.typing as npt

from hostforensics.records.base import LARGEST_COUNT
from hostforensics.records.poll import Poll, Process, Usage

# What is left of a row of whole numbers without its digits.
_ROW_SHAPE = b"[" + b"," * (len(Usage._fields) - 1) + b"]"


class QuickPoll(NamedTuple):
    """`figures` stands in for the poll's `usage`, and holds its rows one after another."""

    poll: Poll
    figures: npt.NDArray[np.int64]


class _RawPoll(Poll, tag="poll"):
    processes: msgspec.Raw = msgspec.Raw(b"[]")  # type: ignore[assignment]
    usage: msgspec.Raw = msgspec.Raw()  # type: ignore[assignment]


_DECODER = msgspec.json.Decoder(_RawPoll)
_processes = msgspec.json.Decoder(list[Process]).decode
# A full poll lists every process again. On a steady host, that is the very list of the last one.
_all_processes = functools.lru_cache(maxsize=1)(_processes)


def decode(line: bytes) -> QuickPoll | None:
    """Return the poll on a line, or None if the line needs the usual decoder."""
    if not line.startswith(b'{"type":"poll"'):
        return None
    try:
        raw = _DECODER.decode(line)
        poll: Poll = raw
        poll.processes = (_all_processes if raw.full else _processes)(bytes(raw.processes))
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return None
    text = bytes(raw.usage)
    shape = text.translate(None, b"0123456789")
    row_count = len(shape) // (len(_ROW_SHAPE) + 1)
    if not row_count or shape != b"[%s%s]" % ((_ROW_SHAPE + b",") * (row_count - 1), _ROW_SHAPE):
        return None
    # A number that is too long for int64 is read as the largest one.
    figures = np.fromstring(text.translate(None, b"[]"), "int64", sep=",")
    return QuickPoll(poll, figures) if figures.max() <= LARGEST_COUNT else None
