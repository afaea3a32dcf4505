"""The metrics of pods and containers, under the labels that Kubernetes' own metrics have."""

import heapq
from collections.abc import Iterator, Mapping

import msgspec

from hostforensics.domain.workload_directory import Directory
from hostforensics.parsers import cgroup_path, cgroup_stat
from hostforensics.recorder.metrics.exposition import metric
from hostforensics.recorder.shortage.present_state import PresentState
from hostforensics.records.poll import Poll
from hostforensics.records.stream import Observation
from hostforensics.records.workload import Workload, WorkloadNames

_MOST_CONTAINERS = 100


class Containers:
    """Follows the named containers of a host."""

    def __init__(self) -> None:
        self.names, self._state = Directory(), PresentState()

    def see(self, record: Observation) -> None:
        """Take each record as it is written."""
        if isinstance(record, Poll):
            self._state.update(record)
        elif isinstance(record, WorkloadNames) and record.is_gone:
            self.names.by_id.pop(record.id, None)
        elif isinstance(record, WorkloadNames):
            self.names.add(record)

    def metrics(self, kills: Mapping[Workload, int]) -> Iterator[str]:
        """Yield the memory of the largest containers, and the kills in each."""
        paths: dict[str | None, str] = {}
        for path in sorted(self._state.cgroups) if self.names.by_id else ():
            paths.setdefault(cgroup_path.ids(path).container, path)
        named = (
            (workload, self._state.cgroups[path], self._state.stats[path])
            for path in paths.values()
            if (workload := self.names.of(path)) and workload.container
        )
        # While a container restarts it has two cgroups, and the larger one comes last and counts.
        top = heapq.nlargest(_MOST_CONTAINERS, named, key=lambda each: each[1].usage_bytes)[::-1]
        yield metric(
            "container_working_set_bytes",
            "Use less inactive cache, as `kubectl top` shows it.",
            (
                (_labels(key), cgroup_stat.working_set(each.usage_bytes, stat))
                for key, each, stat in top
            ),
        )
        yield metric(
            "container_unreclaimable_bytes",
            "Use less all cache, which is what the kernel kills for.",
            (
                (_labels(key), cgroup_stat.unreclaimable(each.usage_bytes, stat))
                for key, each, stat in top
            ),
        )
        yield metric(
            "container_limit_bytes",
            "Its own memory limit.",
            ((_labels(key), each.limit_bytes) for key, each, _ in top),
        )
        # Each starts at zero, so that its first kill shows as an increase.
        counts = {key: 0 for key, _, _ in top} | dict(kills)
        yield metric(
            "container_oom_kills_total",
            "Kills since the recorder started.",
            ((_labels(key), count) for key, count in counts.items()),
        )


def _labels(workload: Workload) -> dict[str, str]:
    return {key: value for key, value in msgspec.structs.asdict(workload).items() if value}
