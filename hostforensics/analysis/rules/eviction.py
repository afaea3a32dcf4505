"""The kubelet evicted a pod, by its own log or by kubectl's output.

An eviction leaves no line in the kernel's log. Without either of those, a pod that ended while the
node was under the kubelet's default threshold is only a possible eviction.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import failures
from hostforensics.analysis.evidence.judgement import ClassifiedFailure
from hostforensics.analysis.measures import job_ending, look_back, pod_endings, pod_usage
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.kills import gather
from hostforensics.analysis.measures.pod_endings import Eviction
from hostforensics.analysis.measures.pod_usage import Use
from hostforensics.analysis.pools import Pool
from hostforensics.analysis.signs import Claim, Event, Sign
from hostforensics.analysis.wording import failure_sentences, pod_sentences
from hostforensics.analysis.wording.terms import workload_name
from hostforensics.parsers import cgroup_path
from hostforensics.records.workload import Workload
from hostforensics.util.units import size

_MOST_NAMED = 3
_RANKING = (
    "The kubelet evicts pods that are over their request first, the lower priority first among"
    " those, and then the one that is furthest over."
)
_TITLES = {
    "eviction": "The kubelet evicted {pod} because its node was low on memory",
    "earlier-eviction": "Outside the recording, the kubelet evicted {pod} for memory",
    "possible-eviction": "The kubelet may have evicted {pod}: it ended while the node had less"
    " memory available than the kubelet's default threshold",
}


class PodEviction(Diagnosis):
    """`failure` is kubectl's message, with its figures. The rest is from the polls before."""

    ids = ("eviction", "earlier-eviction", "possible-eviction")
    rank = Rank.REFUSAL
    most = 5

    eviction: Eviction | None
    failure: ClassifiedFailure | None = None
    count: int = 1
    use: Use | None = None
    others: list[Use] | None = None
    available_bytes: int | None = None

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        said = [each for each in failures.judged(measures) if each.printout.kind == "eviction"]
        evictions = [each for each in pod_endings.evictions(measures) if each.resource == "memory"]
        for eviction in evictions:
            found = cls(eviction, _message(eviction, said, len(evictions)))
            claim = Claim("host", "measured")
            if not pod_endings.bears_on_input(measures, eviction):
                found.name, found.severity, found.is_past = "earlier-eviction", "info", True
            is_recent = found.is_past and look_back.is_recent(measures, eviction.t)
            found.severity = "warning" if is_recent else found.severity
            found._add_figures(measures, claim if is_recent or not found.is_past else None)
            yield found
        if evictions:
            return
        for failure, count in failures.by_kind(measures, "host"):
            if failure.printout.kind == "eviction":
                severity, sign = failures.sign(measures, failure)
                yield cls(None, failure, count, severity=severity, sign=sign)
        for eviction in () if said else _possible(measures):
            found = cls(eviction, name="possible-eviction")
            found._add_figures(measures, Claim("host", "likely"))
            # The kubelet would have taken a pod that was over its request.
            if found.use and (found.use.excess_bytes or not found.others):
                yield found

    def _add_figures(self, measures: Measures, claim: Claim | None) -> None:
        if self.eviction is None:
            return
        paths, t = pod_endings.paths_of(measures, self.eviction.workload), self.eviction.t
        self.is_next_door = bool(job_ending.command(measures)) and not any(
            job_ending.includes(measures, each) for each in paths
        )
        uids = {cgroup_path.ids(each).pod for each in paths}
        ends = [poll for uid, poll in pod_endings.last_polls(measures).items() if uid in uids]
        t = measures.recording.t[max(ends)] if t is None and ends else t
        poll = pod_endings.tightest_before(measures, t) if t is not None and t >= 0 else None
        pool = Pool("host", is_fixed=True)
        self.sign = Sign(Event.KILLED, claim, pool, t)
        if poll is not None:
            self.available_bytes = int(pod_usage.node_available(measures)[poll])
            pods = pod_usage.pods_at(measures, poll)
            self.use = next((each for each in pods if each.path in paths), None)
            self.others = [e for e in pod_usage.over_request(pods) if e is not self.use]
            own = [e for e in pod_usage.containers_at(measures, poll) if e.path in paths]
            pool.over_request = pod_usage.over_request(own)[:1]
        if self.failure and not pool.over_request:
            pool.over_request = _use_by_message(self.eviction, self.failure)

    def words(self) -> Words:
        said = None
        if self.failure:
            said = failure_sentences.of(self.failure.statement, self.failure.printout, self.count)
        if self.eviction is None:
            assert said
            return said
        use = self.use
        title = _TITLES[self.id].format(pod=workload_name(self.eviction.workload))
        if use:
            title += (
                f". Its working set was {size(use.working_set_bytes)}, against"
                f" {pod_sentences.request(use.request)}"
            )
        advice = (
            "A higher limit alone does not help. `kubectl describe node` shows what the other pods"
            " ask for."
        )
        if not (self.sign and self.sign.pool and self.sign.pool.over_request):
            advice = f"Set the pod's memory request to what it uses. {advice}"
        if self.id == "possible-eviction":
            advice += " `kubectl describe pod` says whether it was evicted."
        else:
            title += ". That gives status 137 without any OOM kill"
        return Words(
            f"{title}.",
            [*(said.evidence if said else ()), *self._evidence(self.eviction)],
            advice,
        )

    def _evidence(self, eviction: Eviction) -> Iterator[str | None]:
        use = self.use
        if self.id == "possible-eviction":
            yield (
                "The kernel killed nothing in it, and the recording has no line of the kubelet's"
                " about it. The node's files do not say whether it was evicted, deleted or done."
            )
        elif eviction.when:
            yield f"The kubelet logged it at {eviction.when}."
        if self.available_bytes is not None:
            yield (
                f"The node's memory.available fell to about {size(self.available_bytes)}. That is"
                " its RAM less its working set, and not MemAvailable."
            )
        if use and use.held_bytes is not None and pod_usage.is_much_cache(use):
            yield (
                f"Only {size(use.held_bytes)} of the pod's memory could not be reclaimed."
                f" {pod_sentences.WORKING_SET}"
            )
        yield _RANKING
        if others := pod_sentences.over_request((self.others or [])[:_MOST_NAMED]):
            yield f"Other pods {others}"


def _message(
    eviction: Eviction, said: list[ClassifiedFailure], evictions: int
) -> ClassifiedFailure | None:
    """Return the message about a pod. It names a container, so it may fit several pods."""
    names = [each.name for each in eviction.described.containers] if eviction.described else []
    fitting = [each for each in said if each.statement.workload in names]
    if evictions == 1 and not fitting:
        fitting = [each for each in said if not (names and each.statement.workload)]
    return fitting[0] if len(fitting) == 1 else None


def _use_by_message(eviction: Eviction, failure: ClassifiedFailure) -> list[Use]:
    name, used = failure.statement.workload, failure.statement.figures.get("used_bytes")
    if not (name and used):
        return []
    pod, containers = eviction.workload, eviction.described.containers if eviction.described else []
    limit = next((each.limit_bytes for each in containers if each.name == name), None)
    workload = Workload(pod.namespace, pod.pod, name, pod.qos)
    return [Use("", workload, used, None, None, limit)]


def _possible(measures: Measures) -> Iterator[Eviction]:
    """Yield the pods that ended with no kill, just after the node was under the threshold."""
    recording, available = measures.recording, pod_usage.node_available(measures)
    if not (available < pod_usage.DEFAULT_THRESHOLD_BYTES).any():
        return
    killed = {cgroup_path.ids(case.cgroup or "").pod for case in gather.cases(measures)}
    paths = {ids.pod: path for path, ids in measures.workloads.paths.items() if not ids.container}
    for uid, last in pod_endings.last_polls(measures).items():
        workload, t = measures.workloads.of(paths.get(uid)), float(recording.t[last])
        if uid in killed or not (workload and workload.pod) or t == recording.t[-1]:
            continue
        poll = pod_endings.tightest_before(measures, t)
        if poll is not None and available[poll] < pod_usage.DEFAULT_THRESHOLD_BYTES:
            yield Eviction(workload, "memory", t=t)
