"""What a kill calls for beside its cures: the causes that more memory does not mend."""

from hostforensics.analysis.facts import JudgedKill
from hostforensics.analysis.wording import pod_sentences, remedies
from hostforensics.analysis.wording.terms import cgroup_name
from hostforensics.util.units import percent

_FIXED = {
    "manual": (
        "Find who pressed SysRq-f or wrote f to /proc/sysrq-trigger. The sysctl kernel.sysrq can"
        " forbid the key."
    ),
    "fragmentation": (
        "More RAM will not help. Upgrade the kernel, since 4.6 to 4.8 killed too soon here; or"
        " raise vm.min_free_kbytes, and compact with `echo 1 > /proc/sys/vm/compact_memory`."
    ),
    "node-limit": (
        "Allow more NUMA nodes (cpuset.mems, or `numactl --preferred` in place of `--membind`), or"
        " spread the load over them."
    ),
}
_WITHOUT_HOLDER = {
    "systemd-oomd": (
        "The pressure comes from the host's RAM or from a limit on the watched cgroup: `oomctl`"
        " shows its thresholds and use. ManagedOOMPreference=omit spares a unit. To see who held"
        f" the memory, record it: `{remedies.RECORD_JOB}`."
    ),
    "earlyoom": (
        "earlyoom logs no task table. To see who held the memory, record it:"
        f" `{remedies.RECORD_JOB}`. Its -m and --avoid options set when it acts, and on whom."
    ),
    "kernel": (
        "Get the kernel's whole report, from its `invoked oom-killer` line on:"
        f" {remedies.WHOLE_REPORT}."
    ),
}


def of(judged: JudgedKill) -> str:
    """Return the advice that has no figure."""
    kill, pod = judged.kill, judged.pod
    if kill.cause in _FIXED:
        return _FIXED[kill.cause]
    if pod and pod.holder and pod.is_holder_within_request:
        return (
            f"Leave {cgroup_name(pod.holder.path, pod.holder.workload)} as it is: it stayed within"
            f" {pod_sentences.request(pod.holder.request)}. Others took more than was set aside for"
            " them, so raise their requests, and kubeReserved or systemReserved for what runs"
            " outside pods."
        )
    if judged.platform == "kubelet":
        return (
            "The kubelet sets this limit to the node's allocatable memory: lower kubeReserved or"
            " systemReserved, or give the pods limits that fit the node."
        )
    if kill.scope == "cgroup" and kill.killer == "kernel":
        if kill.limited_cgroup or not judged.case.counted_between:
            return ""
        return f"To see which limit that is, get the host's kernel log: {remedies.WHOLE_REPORT}."
    if not (kill.holder or judged.blame):
        return _WITHOUT_HOLDER[kill.killer]
    is_other = judged.blame and judged.blame.share.holder.name != kill.victim.name
    if judged.role == "bystander" and judged.is_minor_victim and is_other:
        used, whole = kill.victim.rss_bytes, kill.total_bytes
        part = f": it used {percent(used, whole)} of RAM" if used and whole else ""
        return f"{kill.victim.name} was not the cause{part}."
    return ""
