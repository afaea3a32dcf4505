"""What did each pod use against its request, and how did the kubelet see the node?"""

import collections
from typing import NamedTuple

import pandas as pd

from hostforensics.analysis.measures.changes import integer
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.parsers import cgroup_path
from hostforensics.records.report.memory import Cgroup
from hostforensics.records.workload import DescribedPod, Workload
from hostforensics.util.units import MIB

# The kubelet gives a Burstable container 1000 less its request in thousandths of the node, kept
# within these bounds. Lower scores are those of critical pods and of pause containers.
_LOWEST_SCORE, _HIGHEST_SCORE = 3, 999
_PAUSE_SCORE = -998
# The kubelet evicts when memory.available is below this, unless it is configured otherwise.
DEFAULT_THRESHOLD_BYTES = 100 * MIB
# A smaller part of a working set changes no conclusion that is drawn from it.
_CACHE_SHARE, _CACHE_BYTES = 0.3, 16 * MIB


class Request(NamedTuple):
    """A memory request lies within these bounds."""

    least_bytes: int
    most_bytes: int

    @property
    def bytes(self) -> int:
        """The best single figure."""
        return (self.least_bytes + self.most_bytes) // 2

    @property
    def is_exact(self) -> bool:
        """Whether it was read, and not worked out from an oom_score_adj."""
        return self.least_bytes == self.most_bytes


class Use(NamedTuple):
    """A pod or a container at one moment. The working set is what `kubectl top` shows."""

    path: str
    workload: Workload | None
    working_set_bytes: int
    # What the kernel could not have reclaimed.
    held_bytes: int | None
    request: Request | None
    limit_bytes: int | None = None

    @property
    def excess_bytes(self) -> int:
        """By how much it was surely over its request."""
        return max(self.working_set_bytes - self.request.most_bytes, 0) if self.request else 0


def _request_of_score(score: int | None, node_bytes: int | None) -> Request | None:
    """Return the request for which the kubelet gives a container this oom_score_adj."""
    if score == 1000:
        return Request(0, 0)
    if score is None or not node_bytes or not _LOWEST_SCORE < score <= _HIGHEST_SCORE:
        return None
    least = 0 if score == _HIGHEST_SCORE else 1000 - score
    return Request(least * node_bytes // 1000, (1001 - score) * node_bytes // 1000)


def _described_request(pod: DescribedPod) -> Request:
    """Return a pod's request: its containers' sum, or that of an init container if it is more."""
    inits = [each.request_bytes or 0 for each in pod.containers if each.is_init]
    count = max([sum(each.request_bytes or 0 for each in pod.containers) - sum(inits), *inits])
    return Request(count, count)


@cached
def _scores(measures: Measures) -> dict[str | None, int | None]:
    """A process may change its own score, so each container's is that of its first process.

    runc passes through the cgroup before that one, with a score as low as a pause container's.
    """
    processes = sorted(
        measures.processes.by_id.values(),
        key=lambda each: ((each.oom_score_adj or 0) > _PAUSE_SCORE, -(each.start_ticks or 0)),
    )
    return {cgroup_path.ids(each.cgroup or "").container: each.oom_score_adj for each in processes}


def request(
    measures: Measures, path: str, score: int | None = None, node_bytes: int | None = None
) -> Request | None:
    """Return a container's request. A log's score and size of the node stand in for the polls'."""
    ids = cgroup_path.ids(path)
    described = measures.workloads.described_container(path)
    if described and described.request_bytes is not None:
        return Request(described.request_bytes, described.request_bytes)
    if ids.qos == "BestEffort":
        return Request(0, 0)
    if ids.qos == "Guaranteed":
        limit = measures.cgroups.limit_at(path, None)
        return Request(limit, limit) if limit else None
    if ids.qos is None:
        return None
    score, total = _scores(measures).get(ids.container, score), measures.ledger.total
    return _request_of_score(score, int(total.max()) if len(total) else node_bytes)


@cached
def _members(measures: Measures) -> dict[str, list[str]]:
    """Return the cgroups of each pod's containers by its UID, less any cgroups below those."""
    found: dict[str, dict[str, str]] = collections.defaultdict(dict)
    for path, ids in measures.workloads.paths.items():
        if ids.pod and ids.container:
            found[ids.pod].setdefault(ids.container, path)
    return {uid: list(paths.values()) for uid, paths in found.items()}


def _pod_request(measures: Measures, path: str) -> Request | None:
    """Return the request of the pod that a cgroup lies in."""
    ids = cgroup_path.ids(path)
    described = measures.workloads.described_pod(path)
    if described and all(each.request_bytes is not None for each in described.containers):
        return _described_request(described)
    # A container that was restarted has had several cgroups, and asks for its memory once.
    requests = {
        (workload and workload.container) or each: request(measures, each)
        for each in _members(measures).get(ids.pod or "", [])
        for workload in [measures.workloads.of(each)]
        if not _is_pause(measures, each)
    }
    known = [each for each in requests.values() if each]
    if ids.qos == "BestEffort" or (known and len(known) == len(requests)):
        return Request(sum(e.least_bytes for e in known), sum(e.most_bytes for e in known))
    return None


def _is_pause(measures: Measures, path: str) -> bool:
    """It has no name, and either a score below that of any container or no process at all."""
    workload = measures.workloads.of(path)
    score = _scores(measures).get(cgroup_path.ids(path).container, _PAUSE_SCORE)
    return not (workload and workload.container) and (score or 0) <= _PAUSE_SCORE


def request_of(measures: Measures, path: str) -> Request | None:
    """Return the request of a container's cgroup or of a pod's, and None for any other."""
    ids = cgroup_path.ids(path)
    if not ids.pod:
        return None
    return request(measures, path) if ids.container else _pod_request(measures, path)


def _containers(measures: Measures) -> list[str]:
    paths = (path for paths in _members(measures).values() for path in paths)
    return [each for each in paths if not _is_pause(measures, each)]


def containers_at(measures: Measures, poll: int) -> list[Use]:
    """Return the containers of pods at a poll."""
    return _uses(measures, measures.cgroups.at(poll), _containers(measures))


def containers_at_peak(measures: Measures) -> list[Use]:
    """Return the containers of pods, each at the poll where its working set was largest."""
    if not (paths := _containers(measures)):
        return []
    rows = measures.cgroups.rows.dropna(subset="working_set_bytes")
    largest = rows.loc[rows.groupby("path")["working_set_bytes"].idxmax()]
    return _uses(measures, largest.set_index("path"), paths)


def pods_at(measures: Measures, poll: int) -> list[Use]:
    """Return the pods at a poll."""
    tops: dict[str, str] = {}
    for path, ids in measures.workloads.paths.items():
        if ids.pod and not ids.container:
            tops.setdefault(ids.pod, path)
    return _uses(measures, measures.cgroups.at(poll), list(tops.values()))


def _uses(measures: Measures, state: pd.DataFrame, paths: list[str]) -> list[Use]:
    rows = state.loc[state.index.isin(paths), ["working_set_bytes", "held_bytes", "limit_bytes"]]
    return [
        Use(
            path, measures.workloads.of(path), working, integer(held),
            request_of(measures, path), integer(limit),
        )
        for path, measured, held, limit in rows.itertuples()
        if (working := integer(measured) or integer(held)) is not None
    ]  # fmt: skip


def is_much_cache(use: Use) -> bool:
    """Say whether a working set is well above what cannot be reclaimed."""
    cache = 0 if use.held_bytes is None else use.working_set_bytes - use.held_bytes
    return cache >= max(_CACHE_SHARE * use.working_set_bytes, _CACHE_BYTES)


def over_request(uses: list[Use]) -> list[Use]:
    """Return those that were over their request, the furthest first."""
    return sorted((each for each in uses if each.excess_bytes), key=lambda e: -e.excess_bytes)


@cached
def node_available(measures: Measures) -> "pd.Series[float]":
    """Return the kubelet's memory.available at each poll: the RAM less the node's working set.

    That is the processes' memory and all cache, less the cache on the inactive list.
    """
    keys = ["MemTotal", "AnonPages", "Cached", "Buffers", "Inactive(file)"]
    info = measures.recording.meminfo.reindex(columns=keys)
    total, anon, cached_bytes, buffers, inactive = (info[key] for key in keys)
    return (total - (anon + cached_bytes + buffers - inactive)).clip(lower=0).dropna()


def cgroup_table(measures: Measures) -> list[Cgroup]:
    """Return a report's `cgroups`, with the requests of pods and of their containers."""
    for each in measures.cgroups.table:
        if asked := request_of(measures, each.path):
            each.request_bytes, each.request_is_exact = asked.bytes, asked.is_exact
    return measures.cgroups.table
