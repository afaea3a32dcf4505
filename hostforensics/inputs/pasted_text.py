"""A text: a log, one or more copies of /proc/meminfo, or both."""

import itertools
from collections.abc import Iterable, Iterator

from hostforensics.inputs import dataframes, log_windows, wrong_files
from hostforensics.inputs.recording import Recording
from hostforensics.parsers import meminfo_paste
from hostforensics.parsers.log import read
from hostforensics.parsers.meminfo_paste import Snapshot
from hostforensics.records.base import Missing
from hostforensics.records.oom import Log
from hostforensics.records.poll import Poll
from hostforensics.records.session import Host
from hostforensics.records.stream import Observation

# Our own reports, and the files that are given by mistake, are no longer than this.
_SHORT_BYTES = 256 << 10


def of_chunks(chunks: Iterator[bytes]) -> Recording:
    """Return all that a text in UTF-8 shows."""
    first = next(chunks, b"")
    wrong_files.check_is_no_report(first[:_SHORT_BYTES])
    snapshots: list[Snapshot] = []

    def watching(blocks: Iterable[bytes]) -> Iterator[bytes]:
        for block in blocks:
            if any(key in block for key in (b"MemTotal", b"MemFree", b"AnonPages", b"Slab:")):
                snapshots.extend(meminfo_paste.snapshots(read.plain_lines(block)))
            yield block

    log = read.parse_blocks(watching(log_windows.blocks(itertools.chain([first], chunks))))
    if not (log.kills or log.statements or log.snapshots or snapshots):
        wrong_files.check_is_no_verdict(first[:_SHORT_BYTES])
        if log == Log():
            wrong_files.check_is_no_mistake(first[:_SHORT_BYTES])
    recording = _from_snapshots(snapshots)
    recording.log = log
    return recording


def _from_snapshots(snapshots: list[Snapshot]) -> Recording:
    whole = [each for each in snapshots if each.values.get("MemTotal")]
    # A line or two picked out with grep, beside full copies, is no point of a timeline.
    most = max((len(each.values) for each in whole), default=0)
    whole = [each for each in whole if len(each.values) * 2 > most]
    stamps = [each.stamp for each in whole if each.stamp]
    walls = [stamp.wall or 0 for stamp in stamps]
    timed = len(stamps) == len(whole) and all(a < b for a, b in itertools.pairwise(walls))
    records: list[Observation] = [
        Poll(walls[n] - walls[0] if timed else n, n, meminfo=each.values)
        for n, each in enumerate(whole)
    ]
    dated = timed and bool(stamps) and all(stamp.has_year for stamp in stamps)
    if dated:
        records.append(Host(0, walls[0], 0, 4096))
    if snapshots and not whole:
        why = "the pasted /proc/meminfo is incomplete: it has no MemTotal line"
        records.append(Missing(0, "the memory ledger", why, "Paste all of: cat /proc/meminfo"))
    recording = dataframes.build("meminfo" if snapshots else "log", records)
    recording.timed, recording.dated = timed, dated
    return recording
