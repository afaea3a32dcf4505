"""A task waited many seconds for the host's reclaim. Nobody has to die of it."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.pools import Pool
from hostforensics.analysis.signs import Claim, Event, Sign
from hostforensics.analysis.wording import remedies
from hostforensics.util.units import duration, plural


class AllocationStall(Diagnosis):
    """The task that waited longest, of `count` stalls."""

    ids = ("allocation-stall",)
    rank = Rank.STRAIN

    task: str | None
    seconds: float
    count: int

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        waits = [
            (
                int(each.fields.get("seconds", 0)) + int(each.fields.get("milliseconds", 0)) / 1000,
                each.fields.get("name"),
            )
            for each in measures.logged("allocation-stall")
        ]
        if waits:
            seconds, task = max(waits, key=lambda each: each[0])
            yield cls(
                task,
                seconds,
                len(waits),
                sign=Sign(Event.STALLED, Claim("host", "likely"), Pool("host")),
            )

    def words(self) -> Words:
        return Words(
            f"{self.task or 'A task'} waited {duration(self.seconds)} for the kernel to find it"
            " memory.",
            [
                f"The log has {plural(self.count, 'such stall')}. Reclaim was slow, and a stall is"
                " no OOM kill."
            ],
            f"The host is short of memory, or its swap or disks are slow. `{remedies.RECORD}` names"
            " who holds it.",
        )
