"""Which records tell of an OOM kill, an eviction or a GPU fault, as they are written."""

from typing import Literal

from hostforensics.parsers import registry
from hostforensics.records.gpu import GpuFault
from hostforensics.records.oom import Line, Stamp
from hostforensics.records.poll import Poll
from hostforensics.records.session import KernelLine
from hostforensics.records.stream import Observation

Kind = Literal["oom-kill", "gpu-fault", "eviction"]


def victim_pid(line: KernelLine) -> int | None:
    """Return the pid that a line on a kill gives."""
    fact = registry.recognise(Line(line.text, Stamp(source=line.source)))
    return int(pid) if fact and (pid := fact.fields.get("pid")) else None


class Trouble:
    """One kill may show twice: in the log, and in the kernel's count."""

    def __init__(self) -> None:
        self._kills: int | None = None

    def of(self, record: Observation) -> Kind | None:
        """Return what a record tells of, if anything."""
        if isinstance(record, Poll):
            before, self._kills = self._kills, record.vmstat.get("oom_kill", self._kills)
            return "oom-kill" if before not in (None, self._kills) else None
        if isinstance(record, KernelLine) and record.t >= 0:
            fact = registry.recognise(Line(record.text, Stamp(source=record.source)))
            # Xid 45 is the clean-up after any killed CUDA program.
            is_routine = fact and fact.kind == "xid" and fact.fields["number"] == "45"
            return fact.message.trouble if fact and not is_routine else None
        return "gpu-fault" if isinstance(record, GpuFault) else None
