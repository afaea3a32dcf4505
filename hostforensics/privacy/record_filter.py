"""The filter that every record passes on its way from a collector to the disk and the metrics."""

import math
from collections.abc import Callable

from msgspec.structs import replace

from hostforensics.parsers import registry
from hostforensics.parsers.log.dump import Place, ReportLine
from hostforensics.privacy import policy
from hostforensics.privacy.identities import Identities
from hostforensics.privacy.walker import Walker, drop, keep
from hostforensics.records.oom import Line, Stamp
from hostforensics.records.session import Host, KernelLine
from hostforensics.records.stream import Observation
from hostforensics.records.text_kinds import TextKind

# A report may stop before its task table. Even a serial console prints the next line by then.
_REPORT_SECONDS = 10


class Privacy:
    """Decides for one recording, so that a name is replaced in the same way throughout."""

    def __init__(
        self, identities: Identities, job_pids: Callable[[], set[int]], private: bool = False
    ) -> None:
        tables = [policy.default(identities, drop, job_pids)]
        if private:
            # A pseudonym of the whole name is the same in every run, as a masked name's is not.
            tables = [tables[0] | {TextKind.TEST: keep}, policy.private()]
        self._walker = Walker(policy.combined(*tables))
        self._private, self._report_open_at = private, -math.inf

    def filter(self, record: Observation) -> Observation | None:
        """Return a record as it may be stored, or None. The record itself is left as it is."""
        if isinstance(record, KernelLine) and not self._is_wanted(record):
            return None
        if isinstance(record, Host) and self._private:
            record = replace(record, is_private=True)
        return self._walker(record)

    def _is_wanted(self, line: KernelLine) -> bool:
        """Say whether a line has a known shape, and comes from the program that prints that."""
        fact = registry.recognise(Line(line.text, Stamp(source=line.source)))
        if fact is None:
            return False
        message = fact.message
        if isinstance(message, ReportLine):
            # A shape as plain as "word 123" fits many a driver's line outside an OOM report.
            if message.is_plain:
                return abs(line.t - self._report_open_at) <= _REPORT_SECONDS
            is_open = message.place < Place.HEAD
            self._report_open_at = line.t if is_open else -math.inf
        return message.source == line.source or line.source == "job" or fact.kind == "hole"
