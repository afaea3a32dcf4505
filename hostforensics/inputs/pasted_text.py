"""A text: a log, copies of /proc/meminfo, sysstat's samples, or several of those."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hostforensics.inputs import (
    byte_streams,
    dataframes,
    log_windows,
    mail,
    sar_samples,
    wrong_files,
)
from hostforensics.inputs.recording import Recording
from hostforensics.parsers import meminfo_paste, registry, sysstat
from hostforensics.parsers.log import read as log_reader
from hostforensics.parsers.log import unwrap
from hostforensics.parsers.meminfo_paste import Snapshot
from hostforensics.records.base import Missing
from hostforensics.records.history import SarSample
from hostforensics.records.oom import Log
from hostforensics.records.poll import Poll
from hostforensics.records.session import Host
from hostforensics.records.stream import Observation

# Our own reports, and the files that are given by mistake, are no longer than this.
_SHORT_BYTES = 256 << 10


class Text(NamedTuple):
    """All that one text shows."""

    log: Log
    meminfos: list[Snapshot]
    samples: list[SarSample]

    def in_file(self, name: str) -> "Text":
        """Return it, with the name of its file among several."""
        for statement in self.log.statements:
            statement.file = name
        return self


def read(stream: byte_streams.Stream) -> Text:
    """Return all that a text shows. Raises WrongFile for a file that is known to be no log."""
    wrong_files.check_is_no_other_format(stream)
    chunks = (mail if mail.is_mail(stream.head) else byte_streams).utf8_chunks(stream)
    first = next(chunks, b"")
    wrong_files.check_is_no_report(first[:_SHORT_BYTES])
    meminfos: list[Snapshot] = []
    sar = sysstat.SarReader()

    def watching(blocks: Iterable[bytes]) -> Iterator[bytes]:
        for block in blocks:
            if any(key in block for key in (b"MemTotal", b"MemFree", b"AnonPages", b"Slab:")):
                meminfos.extend(meminfo_paste.snapshots(log_reader.plain_lines(block)))
            if sysstat.JSON_ANCHOR in block:
                sar.add_json(unwrap.to_text(block))
            if sysstat.TABLE_ANCHOR in block or sar.is_in_table:
                sar.add_lines(log_reader.plain_lines(block))
            yield block

    windows = log_windows.Windows(itertools.chain([first], chunks))
    log = log_reader.parse_blocks(watching(windows), windows.line_number)
    declared = filter(None, (registry.printout(each.kind) for each in log.statements))
    samples = sar.samples()
    is_shown = log.kills or log.snapshots or meminfos or samples
    if not (is_shown or any(each.is_known for each in declared)):
        wrong_files.check_is_no_verdict(first[:_SHORT_BYTES])
        if not (log.unfinished or log.events):
            wrong_files.check_is_no_mistake(first[:_SHORT_BYTES])
    return Text(log, meminfos, samples)


def recording(log: Log, snapshots: list[Snapshot], samples: list[SarSample]) -> Recording:
    """Return a log, with the copies of /proc/meminfo and the samples beside it, as a Recording."""
    if samples and not snapshots:
        found = sar_samples.recording(samples)
        found.log = log
        return found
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
    records += samples
    dated = timed and bool(stamps) and all(stamp.has_year for stamp in stamps)
    if dated:
        records.append(Host(0, walls[0], 0, 4096))
    if snapshots and not whole:
        why = "the pasted /proc/meminfo is incomplete: it has no MemTotal line"
        records.append(Missing(0, "the memory ledger", why, "Paste all of: cat /proc/meminfo"))
    found = dataframes.build("meminfo" if snapshots else "log", records)
    found.log, found.timed, found.dated = log, timed, dated
    return found
