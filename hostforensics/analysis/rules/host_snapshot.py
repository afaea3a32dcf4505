"""`free`, `top` or `smem` shows the host short of memory, or with room although little is free."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import HOST, Claim, Diagnosis, Rank, Words
from hostforensics.analysis.measures import program_statements
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.rules.shared import failures
from hostforensics.analysis.wording import remedies
from hostforensics.records.statements import (
    HostMemory,
)
from hostforensics.util.units import percent, size

# The kernel's own needs are a few per cent of RAM. Beyond this share, a driver holds memory.
_MUCH_KERNEL_SHARE = 0.2
# Below this share of RAM, tmpfs and shared memory do not explain a shortage.
_MUCH_SHARED_SHARE = 0.2


class HostSnapshot(Diagnosis):
    """It covers one moment, and nothing of any container's own limit."""

    ids = ("snapshot-short", "snapshot-roomy", "snapshot-unclear")
    rank = Rank.HOST
    gives_way = True

    host: HostMemory
    has_much_kernel: bool
    has_much_shared: bool
    is_swap_full: bool

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        host = program_statements.tightest_host(measures)
        if host is None or host.tool == "meminfo":
            return
        found = cls(
            host,
            (host.kernel_bytes or 0) > _MUCH_KERNEL_SHARE * host.total_bytes,
            (host.shared_bytes or 0) > _MUCH_SHARED_SHARE * host.total_bytes,
            failures.is_swap_full(host),
            scope=HOST,
        )
        if failures.is_short(host):
            found.claim = Claim("host", "likely")
        elif host.available_bytes is None:
            found.name, found.severity, found.is_news = "snapshot-unclear", "info", True
        else:
            found.name, found.severity = "snapshot-roomy", "info"
            found.claim = Claim("nothing", "likely" if host.is_available_estimated else "measured")
        yield found

    def parts(self) -> list[tuple[float, float]]:
        return [(self.host.available_bytes or 0, self.host.total_bytes)]

    def words(self) -> Words:
        host = self.host
        if self.id == "snapshot-unclear":
            title = f"This output of {host.tool} does not show how much memory was available."
            return Words(title, ["Free memory alone says little."], "Run: cat /proc/meminfo")
        about = "about " if host.is_available_estimated else ""
        available = f"{about}{self._of_ram(host.available_bytes)} was available"
        if self.id == "snapshot-short":
            title = f"The host was short of memory: only {available}."
            advice = "See the largest processes with `ps -eo rss,pid,comm --sort=-rss | head`."
        else:
            title = f"The host had memory to spare at that moment: {available}."
            advice = (
                "Nothing needs freeing. A container's own limit does not show here; if something"
                f" died, record it: `{remedies.RECORD_JOB}`."
            )
        if self.has_much_kernel:
            held = self._of_ram(host.kernel_bytes)
            title += f" The kernel itself held {held} that is no cache and no process's."
            advice = "Run `sudo hostforensics collect`, which names what holds that memory."
        elif self.has_much_shared:
            shared = self._of_ram(host.shared_bytes)
            title += f" {shared} was tmpfs or shared memory, which counts as cache but stays."
            advice += " `df -h -t tmpfs` and `ipcs -m` show what is in shared memory."
        return Words(title, self._evidence(), advice)

    def _evidence(self) -> Iterator[str]:
        host = self.host
        if host.cache_bytes is not None:
            free, cache = self._of_ram(host.free_bytes), self._of_ram(host.cache_bytes)
            yield f"{free} was free, and {cache} was cache."
        yield (
            "The kernel gives cache back when programs need the memory, so what counts is what is"
            " available, and not what is free."
        )
        if self.is_swap_full:
            yield "Swap was full. What went there stays after a shortage has passed."

    def _of_ram(self, count: int | None) -> str:
        share_of_ram = f"{percent(count or 0, self.host.total_bytes)} of RAM"
        return f"{size(count)} ({share_of_ram})" if self.host.is_unit_known else share_of_ram
