"""The table of a Kubernetes node's containers."""

from hostforensics.parsers.cgroup_path import pod_name
from hostforensics.records.report import Report
from hostforensics.records.report.memory import Cgroup
from hostforensics.render.table import Cell, Table, sized, table
from hostforensics.util.units import size


def pods(report: Report) -> Table:
    """Return a row for each container of a pod that has a name."""
    named = [(e, e.workload) for e in report.cgroups if e.workload and e.workload.pod]
    return table(
        "pods",
        "Pods",
        "The working set is what `kubectl top` shows and the kubelet evicts by. Held leaves out all"
        " cache, and is what the kernel kills for. A request with ~ is worked out from the"
        " container's oom_score_adj.",
        "Pod|Container|QoS|Working set|Held|Request|Limit",
        [
            [
                Cell(pod_name(workload) or "", detail=each.path),
                workload.container,
                workload.qos,
                sized(each.working_set_bytes),
                sized(each.unreclaimable_bytes),
                _request(each),
                sized(each.own_limit_bytes),
            ]
            for each, workload in named
            if workload.container
        ],
    )


def _request(cgroup: Cgroup) -> Cell:
    if not cgroup.request_bytes or cgroup.request_is_exact:
        return sized(cgroup.request_bytes or None)
    return Cell(f"~{size(cgroup.request_bytes)}", cgroup.request_bytes)
