"""Pods in words: their requests, why the kernel chose one, and the lines to paste."""

import re
from collections.abc import Iterator

from hostforensics.analysis.facts import JudgedKill
from hostforensics.analysis.measures.pod_usage import Request, Use
from hostforensics.analysis.wording import settings
from hostforensics.analysis.wording.terms import cgroup_name, listing, workload_name
from hostforensics.records.workload import Workload
from hostforensics.util.units import size

WORKING_SET = (
    "The working set, which `kubectl top` shows and the kubelet evicts by, counts cache that was"
    " used lately. The kernel frees that before it kills."
)
_BY_CLASS = {
    "BestEffort": "A BestEffort pod gets the highest oom_score_adj, 1000, so it goes first.",
    "Guaranteed": (
        "A Guaranteed pod gets an oom_score_adj of -997, so it dies only when nothing else in the"
        " shortage scores higher."
    ),
    "Burstable": (
        "A Burstable container gets an oom_score_adj of 1000 less its request in thousandths of"
        " the node, so the smaller its request, the sooner it goes."
    ),
}
# Any other name did not come from Kubernetes, and has no place in a manifest.
_PLAIN_NAME = re.compile(r"[a-z0-9][a-z0-9-]*")


def request(asked: Request | None) -> str:
    """Return `a request of about 20 MiB`, or the like."""
    if asked is None:
        return "a request that is not known"
    if asked.is_exact:
        return f"a request of {size(asked.bytes)}" if asked.bytes else "no request"
    if asked.least_bytes == 0:
        return f"a request of at most {size(asked.most_bytes)}"
    return f"a request of about {size(asked.bytes)}"


def over_request(uses: list[Use]) -> str | None:
    """Return the rest of a sentence on those who were over their request."""
    items = [
        f"{cgroup_name(each.path, each.workload)}, with {size(each.working_set_bytes)} against"
        f" {request(each.request)}"
        for each in uses
    ]
    return f"that were over their request: {'; '.join(items)}." if items else None


def choice(judged: JudgedKill) -> str | None:
    """Return why this pod lost, where all pods competed."""
    kill, facts = judged.kill, judged.pod
    qos = kill.victim.workload.qos if kill.victim.workload else None
    if not (facts and qos and kill.level in ("node", "kubepods") and kill.killer == "kernel"):
        return None
    has_request = qos == "Burstable" and facts.request
    return _BY_CLASS[qos] + (f" This one had {request(facts.request)}." if has_request else "")


def evidence(judged: JudgedKill) -> Iterator[str | None]:
    """Yield what the kill's place among a node's limits shows."""
    kill, facts = judged.kill, judged.pod
    if facts is None:
        return
    if kill.level == "container":
        asked = f" It had {request(facts.request)}." if facts.request else ""
        yield f"This was the container's own limit, and not its pod's or the node's.{asked}"
    elif kill.level == "pod":
        yield (
            "This was the pod's limit, which is the sum of its containers' unless the pod sets one."
            " It also counts the pod's memory-backed volumes, and what earlier runs left in them."
        )
    elif kill.level == "kubepods":
        yield "No pod reached a limit of its own: this one is shared by all pods on the node."
    if over := over_request(facts.over):
        yield f"Containers {over}"
    if facts.described and facts.described.memory_volumes and kill.cause == "shmem":
        yield f"The pod's emptyDir volumes in memory: {listing(facts.described.memory_volumes)}."


def setting(workload: Workload | None, request_bytes: int, limit_bytes: int) -> str:
    """Return the two settings, and the container that they are for."""
    limit, asked = settings.written(limit_bytes), settings.written(request_bytes)
    both = f"`resources.limits.memory: {limit}i` and `resources.requests.memory: {asked}i`"
    return both + whose(workload)


def whose(workload: Workload | None) -> str:
    """Return ` for container app of pod shop/web`, if the container has a name."""
    return f" for {workload_name(workload)}" if workload and workload.container else ""


def resources(request_bytes: int, limit_bytes: int) -> str:
    """Return the line for the manifest of a container whose name is not known."""
    limit, asked = settings.written(limit_bytes), settings.written(request_bytes)
    return f"resources: {{requests: {{memory: {asked}i}}, limits: {{memory: {limit}i}}}}"


def snippet(workload: Workload | None, request_bytes: int, limit_bytes: int) -> str | None:
    """Return the lines for the manifest of a container that has a name."""
    if not (workload and workload.pod and _PLAIN_NAME.fullmatch(workload.container or "")):
        return None
    return (
        f"- name: {workload.container}\n  resources:\n"
        f"    requests:\n      memory: {settings.written(request_bytes)}i\n"
        f"    limits:\n      memory: {settings.written(limit_bytes)}i"
    )
