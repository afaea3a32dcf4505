"""The loop of `hf-watch`. Each sample of the job serves both its size and its refusing limits."""

import contextlib
import functools
import math
import time
from collections.abc import Callable, Iterable

import msgspec

from hostforensics.collectors.job.sampler import JobSampler
from hostforensics.collectors.refusing_limits.limit_watch import LimitWatch
from hostforensics.recorder import protect
from hostforensics.recorder.channel import Channel
from hostforensics.recorder.watch.size_watch import SizeRecord, SizeWatch
from hostforensics.records.base import Missing
from hostforensics.records.refusals import LimitUse
from hostforensics.util.token_bucket import TokenBucket

# The samples of a job of very many processes are spread out, to take at most this share of a CPU.
_CPU_SHARE, _CPU_AT_ONCE_SECONDS = 0.1, 0.02


class Finish(msgspec.Struct):
    """The last order. `Peak.final` says what the figures are."""

    mark: int = 0
    bound: int = 0


# A list names processes of the job.
Order = list[int] | Finish
Answer = SizeRecord | LimitUse | Missing


class Loop:
    """Make it before the job starts. Times are seconds since the recording began."""

    def __init__(
        self,
        clock: Callable[[], float],
        sampler: JobSampler,
        size: SizeWatch | None,
        limits: LimitWatch | None,
    ) -> None:
        self._clock, self._sampler, self._size, self._limits = clock, sampler, size, limits
        self._cpu, self._size_due = TokenBucket(_CPU_SHARE, _CPU_AT_ONCE_SECONDS), math.inf
        self._uses: list[LimitUse] = []

    def serve(self, channel: Channel[Order]) -> None:
        """Sample from the first order until the last."""
        with contextlib.suppress(OSError):
            protect.set_oom_score_adj(-1000)
        self._sampler.source.take_missing()  # The recorder writes those from before the fork.
        orders = channel.receive(None)
        while channel.fd >= 0:
            pids = [pid for each in orders if isinstance(each, list) for pid in each]
            if isinstance(finish := orders and orders[-1], Finish):
                if self._size:
                    last = self._size.last(
                        functools.partial(self._sample, pids), finish.mark, finish.bound
                    )
                    channel.send(list(last), wait=True)
                channel.send(self._uses, wait=True)
                return
            now = self._sample(pids)
            if self._uses:
                channel.send([*self._uses, *self._sampler.source.take_missing()], wait=True)
                self._uses = []
            channel.send(self._size.news(now) if self._size else (), wait=True)
            due = self._size_due
            if self._limits and not (self._size and self._limits.is_short_of_cpu()):
                due = min(due, self._limits.due)
            orders = channel.receive(max(due, self._cpu.ready_at) - self._clock())

    def _sample(self, pids: Iterable[int]) -> float:
        began, now = time.thread_time(), self._clock()
        is_for_size = now >= self._size_due - 0.001
        self._sampler.sample(now, pids)
        cost = time.thread_time() - began
        if self._size:
            self._size_due = self._size.follow(now, began)
        if self._limits:
            self._uses += self._limits.follow(now, 0 if is_for_size else cost)
        self._cpu.spend(now, cost)
        return now
