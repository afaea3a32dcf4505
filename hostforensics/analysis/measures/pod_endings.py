"""How did pods and containers end, other than by an OOM kill?"""

from collections.abc import Iterator
from typing import NamedTuple

from hostforensics.analysis.measures import pod_usage
from hostforensics.analysis.measures.changes import integer
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.inputs.recording import logged_time, time_of
from hostforensics.parsers import cgroup_path
from hostforensics.records.oom import LogEvent
from hostforensics.records.workload import DescribedPod, Workload, WorkloadNames

# The kubelet names the pod once it has died, which a soft threshold's grace period can delay.
_EVICTING_SECONDS = 300
# The kubelet checks every 10 s, by figures that can be as old again.
_DECIDING_SECONDS = 30


class Eviction(NamedTuple):
    """`resource` is what the node was low on. `t` is its place in the recording, if it has one."""

    workload: Workload
    resource: str
    when: str | None = None
    t: float | None = None
    described: DescribedPod | None = None


def logged(measures: Measures, *kinds: str) -> list[LogEvent]:
    """Return the kubelet's lines of some kinds, in the recording and in a log beside it."""
    events = (each for log in measures.logs for each in log.events)
    return [each for each in events if each.kind in kinds and each.stamp.source != "job"]


def when(event: LogEvent) -> str | None:
    """Return the best form of a line's time."""
    return time_of(event.stamp) or logged_time(event.stamp)


def paths_of(measures: Measures, named: Workload) -> list[str]:
    """Return the cgroups of a pod, its own first, or of one of its containers."""
    return [
        path
        for path in measures.workloads.paths
        if (each := measures.workloads.of(path))
        and (each.namespace, each.pod) == (named.namespace, named.pod)
        and named.container in (None, each.container)
    ]


def is_current(measures: Measures, named: Workload, t: float | None) -> bool:
    """Say whether a line is no mere history. One beside a recording needs its pod to be in that."""
    if t is not None:
        return t >= 0
    return not measures.recording.is_recorded or bool(paths_of(measures, named))


def bears_on_input(measures: Measures, eviction: Eviction) -> bool:
    """Say whether an eviction can be the verdict. A described one can, if it was on this node."""
    is_listed = _is_listed(measures, eviction.workload.namespace, eviction.workload.pod)
    is_asked_about = eviction.described and (eviction.t is not None or is_listed)
    return bool(is_asked_about) or is_current(measures, eviction.workload, eviction.t)


def is_of_another_node(measures: Measures, pod: DescribedPod) -> bool:
    """Say whether a recording of a whole host shows nothing of a pod that kubectl describes."""
    workloads = measures.workloads
    if not (measures.recording.is_recorded and measures.sees_host):
        return False
    has_cgroup = any(workloads.described_pod(path) is pod for path in workloads.paths)
    return not (has_cgroup or _is_listed(measures, pod.namespace, pod.name))


def _is_listed(measures: Measures, namespace: str | None, pod: str | None) -> bool:
    """Say whether the node's files name a pod. They still do for a while after it has ended."""
    names = measures.recording.all(WorkloadNames)
    return bool(pod) and any((each.namespace, each.pod) == (namespace, pod) for each in names)


def workload_of(measures: Measures, event: LogEvent) -> Workload:
    """Return the pod or the container that a line names, with its QoS class if that is known."""
    field = event.fields.get
    named = Workload(field("namespace"), field("pod"), field("container"))
    qos = next((cgroup_path.ids(path).qos for path in paths_of(measures, named)), None)
    return Workload(named.namespace, named.pod, named.container, qos)


@cached
def evictions(measures: Measures) -> list[Eviction]:
    """Return each pod once that the kubelet's log or kubectl's output shows to be evicted."""
    found: dict[tuple[str | None, str | None], Eviction] = {}
    for each in _logged_evictions(measures):
        key = each.workload.namespace, each.workload.pod
        # The recording's own line has the better time, and a later eviction matters more.
        if each.t is not None or key not in found or found[key].t is None:
            found[key] = each
    for pod in measures.workloads.described:
        if pod.was_evicted_for_memory:
            workload = Workload(pod.namespace, pod.name, None, pod.qos)
            known = found.get((pod.namespace, pod.name), Eviction(workload, "memory"))
            found[pod.namespace, pod.name] = known._replace(workload=workload, described=pod)
    return list(found.values())


def _logged_evictions(measures: Measures) -> Iterator[Eviction]:
    begun: dict[str | None, LogEvent] = {}
    for event in logged(measures, "eviction-begins", "evicted"):
        if event.kind == "eviction-begins":
            begun[event.stamp.host] = event
            continue
        # A pod that outgrows its own disk space is evicted with no line before it.
        start = begun.pop(event.stamp.host, None)
        if start and (event.stamp.seconds_after(start.stamp) or 0) <= _EVICTING_SECONDS:
            workload = workload_of(measures, event)
            yield Eviction(workload, start.fields["resource"], when(start), start.stamp.t)


@cached
def last_polls(measures: Measures) -> dict[str, int]:
    """Return the last poll with a process of each pod, by its UID."""
    found: dict[str, int] = {}
    for path, end in measures.processes.table.groupby("cgroup")["end_poll"].max().items():
        if uid := cgroup_path.ids(str(path)).pod:
            found[uid] = max(found.get(uid, 0), int(end) - 1)
    return found


def tightest_before(measures: Measures, t: float) -> int | None:
    """Return the poll with the least memory.available, of those that the kubelet may have seen."""
    available, recording = pod_usage.node_available(measures), measures.recording
    stretch = available.loc[recording.poll_at(t - _DECIDING_SECONDS) : recording.poll_at(t)]
    # Of equals, the latest.
    return integer(stretch[::-1].idxmin()) if len(stretch) else None
