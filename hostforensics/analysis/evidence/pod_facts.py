"""What a kill means on Kubernetes: whose limit it was, and who was over a request."""

from hostforensics.analysis.facts import JudgedKill, PodFacts
from hostforensics.analysis.measures import pod_usage
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.pod_usage import Use
from hostforensics.parsers import cgroup_path
from hostforensics.records.report.kills import Kill, Level

_MOST_NAMED = 3


def level(measures: Measures, kill: Kill) -> Level | None:
    """Return which of a node's limits was reached, or None if this is not Kubernetes."""
    if kill.scope == "global":
        paths = [kill.victim.cgroup or "", *(measures.cgroups.paths if kill.seconds else ())]
        return "node" if any("kubepods" in each for each in paths) else None
    if kill.scope != "cgroup" or kill.killer != "kernel":
        return None
    ids = cgroup_path.ids(kill.limited_cgroup or "")
    if ids.pod:
        return "container" if ids.container else "pod"
    return "kubepods" if cgroup_path.platform(kill.limited_cgroup) == "kubelet" else None


def of(measures: Measures, judged: JudgedKill) -> PodFacts | None:
    """Return the facts for a kill that has a level."""
    kill, path = judged.kill, judged.kill.victim.cgroup
    if kill.level is None:
        return None
    node_bytes = kill.total_bytes if kill.level == "node" else None
    facts = PodFacts(described=measures.workloads.described_pod(path))
    if path:
        facts.request = pod_usage.request(measures, path, kill.victim.oom_score_adj, node_bytes)
    if kill.level in ("container", "pod"):
        return facts
    uses = _uses(measures, judged, facts)
    facts.over = pod_usage.over_request(list(uses.values()))[:_MOST_NAMED]
    victim = uses.get(_container(path))
    facts.holder = uses.get(_container(kill.holder.cgroup)) if kill.holder else None
    if (holder := facts.holder) and holder.request:
        facts.is_holder_within_request = holder.working_set_bytes <= holder.request.least_bytes
    is_over = (
        facts.holder and kill.holder and kill.holder.count and not facts.is_holder_within_request
    )
    facts.at_fault = [facts.holder] if facts.holder and is_over else []
    facts.at_fault += (
        [victim] if victim and victim.excess_bytes and victim is not facts.holder else []
    )
    return facts


def _container(path: str | None) -> str | None:
    """A container's processes may be in a cgroup below its own, as under CRI-O."""
    return cgroup_path.ids(path or "").container


def _uses(measures: Measures, judged: JudgedKill, facts: PodFacts) -> dict[str | None, Use]:
    """Return the containers at the poll before, with the growth that the kill itself shows."""
    kill, case = judged.kill, judged.case
    polled = [] if case.poll is None else pod_usage.containers_at(measures, case.poll)
    uses = {_container(each.path): each for each in polled}
    seen = [(kill.victim.cgroup, kill.victim.anon_rss_bytes)]
    seen += [(kill.holder.cgroup, kill.holder.bytes)] if kill.holder and kill.holder.count else []
    for path, count in seen:
        ids = cgroup_path.ids(path or "")
        if path and count and ids.pod and ids.container:
            is_victim = path == kill.victim.cgroup
            request = facts.request if is_victim else pod_usage.request(measures, path)
            use = uses.get(ids.container) or Use(path, measures.workloads.of(path), 0, 0, request)
            more = max(count - (use.held_bytes or 0), 0)
            uses[ids.container] = use._replace(
                working_set_bytes=max(use.working_set_bytes, count),
                held_bytes=(use.held_bytes or 0) + more,
            )
    return uses
