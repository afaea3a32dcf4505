"""A container's working set, or the node's, is largely cache.

`kubectl top` then shows far more than the kernel would kill for, and the kubelet evicts by it.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures import pod_usage
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.pod_usage import Use
from hostforensics.analysis.wording import pod_sentences
from hostforensics.analysis.wording.terms import cgroup_name
from hostforensics.util.units import size

# The usual alerts on a container fire from this share of its limit.
_ALARMING_SHARE = 0.8
# Managed clusters set thresholds of up to several times the default.
_NEAR_THRESHOLD_BYTES = 3 * pod_usage.DEFAULT_THRESHOLD_BYTES


class WorkingSet(Diagnosis):
    """The difference matters near the container's limit, and above a request that the rest fits."""

    ids = ("working-set-is-cache",)
    rank = Rank.CGROUP
    needs = ("recording",)
    most = 2

    use: Use

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        uses = filter(pod_usage.is_much_cache, pod_usage.containers_at_peak(measures))
        for use in sorted(uses, key=lambda each: -each.working_set_bytes):
            asked = use.request.least_bytes if use.request else 0
            is_near = use.limit_bytes and use.working_set_bytes >= _ALARMING_SHARE * use.limit_bytes
            if is_near or (use.excess_bytes and (use.held_bytes or 0) <= asked):
                yield cls(use, severity="info", is_news=True)

    def words(self) -> Words:
        use = self.use
        limit = f", and a limit of {size(use.limit_bytes)}" if use.limit_bytes else ""
        return Words(
            f"`kubectl top` shows {size(use.working_set_bytes)} for"
            f" {cgroup_name(use.path, use.workload)}, but only {size(use.held_bytes)} of that"
            " cannot be reclaimed.",
            [pod_sentences.WORKING_SET, f"It has {pod_sentences.request(use.request)}{limit}."],
            "This figure alone foretells no OOM kill, so it is no reason to raise the limit. A"
            " request that covers it keeps the pod from being evicted first.",
        )


class NodeWorkingSet(Diagnosis):
    """The kubelet's memory.available is near its threshold, while the kernel has room."""

    ids = ("node-working-set-is-cache",)
    rank = Rank.HOST
    needs = ("recording", "meminfo")

    kubelets_bytes: int
    kernels_bytes: int

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        available = pod_usage.node_available(measures)
        if len(available) and any(each.pod for each in measures.workloads.paths.values()):
            poll = int(available.index[int(available.argmin())])
            room = measures.ledger.available[measures.ledger.near(poll)]
            if available[poll] < _NEAR_THRESHOLD_BYTES < room - available[poll]:
                yield cls(int(available[poll]), int(room))

    def words(self) -> Words:
        return Words(
            f"By the kubelet's measure the node had only about {size(self.kubelets_bytes)}"
            f" available, so it may evict pods, although the kernel had"
            f" {size(self.kernels_bytes)}.",
            [pod_sentences.WORKING_SET],
            "Give the pods that read the most files a memory limit, which makes the kernel reclaim"
            " their cache, and a request to match.",
        )
