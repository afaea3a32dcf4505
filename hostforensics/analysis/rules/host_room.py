"""The host had little memory available, by a poll or by `free`, `top` or `smem`; or it had room."""

from collections.abc import Iterable, Iterator

from hostforensics.analysis import culprit as culprits
from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import seen_pools
from hostforensics.analysis.measures import ledger_at_poll
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.focus_series import Subject
from hostforensics.analysis.pools import Pool
from hostforensics.analysis.signs import Claim, Event, Sign
from hostforensics.analysis.wording import holders, remedies
from hostforensics.analysis.wording.terms import largest_uses
from hostforensics.records.report.kills import Holder
from hostforensics.records.report.memory import Buckets
from hostforensics.records.statements import HostMemory
from hostforensics.util.units import percent, size

# The kernel's own needs are a few per cent of RAM, and less shared memory explains no shortage.
_MUCH_SHARE = 0.2


class HostRoom(Diagnosis):
    """A tool shows one moment, and nothing of any container's own limit. A poll has `buckets`."""

    ids = ("low-memory", "snapshot-short", "snapshot-roomy", "snapshot-unclear")
    rank = Rank.HOST

    host: HostMemory
    buckets: Buckets | None = None
    holder: Holder | None = None
    poll: int | None = None

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        if (host := seen_pools.host(measures)) is None:
            return
        found = cls(host)
        memory = ledger_at_poll.tightest(measures) if host.tool == "meminfo" else None
        if seen_pools.is_short(host):
            found.name = None if memory else "snapshot-short"
            pool = seen_pools.host_pool(measures, host)
            if blame := culprits.of(pool):
                found.holder = blame.share.holder
            if memory:
                found.buckets, found.poll = memory.buckets, measures.ledger.tightest
                found.ram_bytes = memory.buckets["anon"] or 0
            found.sign = Sign(Event.CAME_NEAR, Claim("host", "likely"), pool)
        elif memory:
            return
        elif host.available_bytes is None:
            found.name, found.severity, found.is_news = "snapshot-unclear", "info", True
        else:
            claim = Claim("nothing", "likely" if host.is_available_estimated else "measured")
            found.name, found.severity = "snapshot-roomy", "info"
            found.sign = Sign(Event.HAD_ROOM, claim, Pool("host"))
        yield found

    def subject(self) -> Subject:
        return Subject(None, self.holder, poll=self.poll)

    def parts(self) -> Iterable[tuple[float, float]]:
        counts = self.host.available_bytes or 0, self.holder.bytes if self.holder else 0
        return [(max(counts), self.host.total_bytes)]

    def words(self) -> Words:
        host = self.host
        if self.id == "snapshot-unclear":
            title = f"This output of {host.tool} does not show how much memory was available."
            return Words(title, ["Free memory alone says little."], "Run: cat /proc/meminfo")
        about = "about " if host.is_available_estimated else ""
        available = f"{about}{self._of_ram(host.available_bytes)} was available"
        title, advice = self._short(available)
        if self.id == "snapshot-roomy":
            title = f"The host had memory to spare at that moment: {available}."
            advice = (
                "Nothing needs freeing. A container's own limit does not show here; if something"
                f" died, record it: `{remedies.RECORD_JOB}`."
            )
        if (host.kernel_bytes or 0) > _MUCH_SHARE * host.total_bytes:
            held = self._of_ram(host.kernel_bytes)
            title += f" The kernel itself held {held} that is no cache and no process's."
            advice = f"Run `{remedies.RECORD}`, which names what holds that memory."
        elif (host.shared_bytes or 0) > _MUCH_SHARE * host.total_bytes:
            shared = self._of_ram(host.shared_bytes)
            title += f" {shared} was tmpfs or shared memory, which counts as cache but stays."
            advice += " `df -h -t tmpfs` and `ipcs -m` show what is in shared memory."
        return Words(title, self._evidence(), advice)

    def _short(self, available: str) -> tuple[str, str]:
        host, title = self.host, f"The host was short of memory: only {available}"
        if seen_pools.is_swap_full(host) and host.is_unit_known:
            title += f", and all {size(host.swap_total_bytes)} of swap was in use"
        if self.holder:
            return f"{title}, and {holders.held(self.holder, None, host.total_bytes, 'RAM')}.", ""
        title += f". {largest_uses(self.buckets)}" if self.buckets else "."
        pool = self.sign.pool if self.sign else None
        if pool and any(each.holder.count for each in pool.shares):
            return title, ""
        return title, (
            "See the largest processes with `ps -eo rss,pid,comm --sort=-rss | head`, or run"
            f" `{remedies.RECORD}`."
        )

    def _evidence(self) -> Iterator[str]:
        host = self.host
        if host.cache_bytes is not None:
            free, cache = self._of_ram(host.free_bytes), self._of_ram(host.cache_bytes)
            yield f"{free} was free, and {cache} was cache."
        yield "Available memory is what is free, plus the cache that the kernel can give back."
        if self.holder and self.buckets:
            yield largest_uses(self.buckets)
        if seen_pools.is_swap_full(host):
            yield "Swap was full. What went there stays after a shortage has passed."

    def _of_ram(self, count: int | None) -> str:
        share_of_ram = f"{percent(count or 0, self.host.total_bytes)} of RAM"
        return f"{size(count)} ({share_of_ram})" if self.host.is_unit_known else share_of_ram
