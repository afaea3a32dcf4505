"""The records that stay true until they are replaced, and that a later stretch needs again."""

from collections.abc import Hashable

from hostforensics.records.base import Missing
from hostforensics.records.gate import HostState
from hostforensics.records.gpu import VgpuPoll
from hostforensics.records.refusals import LimitUse
from hostforensics.records.session import ClockStep
from hostforensics.records.stream import Observation, ScanRecord
from hostforensics.records.workload import WorkloadNames


def key(record: Observation) -> Hashable:
    """Return what a lasting record is about, and None for any other record."""
    if isinstance(record, Missing):
        return record.what
    if isinstance(record, WorkloadNames):
        return WorkloadNames, record.id, record.is_gone
    if isinstance(record, LimitUse):
        return LimitUse, record.key
    is_lasting = isinstance(record, ScanRecord | VgpuPoll | ClockStep | HostState)
    return type(record) if is_lasting else None


class Standing:
    """The lasting records that are true now: the latest one about each thing."""

    def __init__(self) -> None:
        self._latest: dict[Hashable, Observation] = {}

    def see(self, record: Observation) -> None:
        """Keep a record, if it is a lasting one."""
        if isinstance(record, WorkloadNames) and record.is_gone:
            self._latest.pop((WorkloadNames, record.id, False), None)
        elif (about := key(record)) is not None:
            self._latest[about] = record

    def records(self) -> list[Observation]:
        """Return the records that nothing has replaced yet."""
        return list(self._latest.values())
