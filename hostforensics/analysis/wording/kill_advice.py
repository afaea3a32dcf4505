"""What to do about a kill: the setting, with a figure."""

from hostforensics.analysis.facts import JudgedKill, Resources
from hostforensics.analysis.wording import pod_sentences, remedies, settings
from hostforensics.analysis.wording.terms import HOLDERS, cgroup_name, sentence
from hostforensics.parsers.cgroup_path import owner, platform
from hostforensics.records.report.kills import Holder
from hostforensics.util.units import parse_size, size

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
    "page-tables": remedies.PAGE_TABLES,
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
_HEAP_FLAGS = {"java": "-Xmx", "node": "--max-old-space-size"}
_VIRTUAL_MACHINE = (
    " qemu holds the guest's RAM, so this is likely no leak: the limit has to be the guest's size"
    " plus an overhead for qemu and its helpers."
)


def of(judged: JudgedKill) -> str:
    """Return the advice that fits a kill's cause."""
    flag = _HEAP_FLAGS.get(judged.kill.victim.name or "")
    if flag and judged.role == "holder":
        return (
            f"{_for_cause(judged)} A larger heap ({flag}) will not help: its cap was not what ran"
            " out, and has to stay well under the memory that there is."
        )
    return _for_cause(judged)


def snippet(judged: JudgedKill) -> str | None:
    """Return the lines to paste, where the advice is about a container's resources."""
    if not judged.pod or judged.kill.cause in _FIXED:
        return None
    return pod_sentences.snippet(_cap_of_pod(judged), judged.pod.resources)


def _cap_of_pod(judged: JudgedKill) -> Resources | None:
    """Return what to give the container that held the most, where all pods competed."""
    holder, cap = judged.kill.holder, judged.cap_bytes
    if not (judged.pod and judged.pod.holder and holder and holder.count and cap):
        return None
    if judged.pod.is_holder_within_request:
        return None
    rounded = parse_size(settings.written(cap))
    return Resources(holder.workload, rounded, rounded)


def _for_pods(judged: JudgedKill) -> str | None:
    """Return the advice for a shortage of a node in which a container is known to be at fault."""
    cap, victim = _cap_of_pod(judged), judged.pod and judged.pod.resources
    within = judged.pod.holder if judged.pod and judged.pod.is_holder_within_request else None
    if judged.kill.level not in ("node", "kubepods") or not (cap or victim or within):
        return None
    parts = []
    if within:
        parts.append(
            f"Leave {cgroup_name(within.path, within.workload)} as it is: it stayed within"
            f" {pod_sentences.request(within.request)}. Others took more than was set aside for"
            " them, so raise their requests, and kubeReserved or systemReserved for what runs"
            " outside pods."
        )
    elif cap:
        parts.append(
            f"Set {pod_sentences.setting(cap)}, which is what this node has room for. If it needs"
            " more, give it that as its request, and the scheduler will find it another node."
        )
    else:
        parts.append(_for_memory(judged))
    if victim:
        parts.append(f"Set {pod_sentences.setting(victim)}, so that it is not the first to go.")
    if cap and judged.kill.level == "kubepods":
        parts.append(sentence(f"or {_raise_limit(judged)}"))
    return " ".join(parts)


def _for_cause(judged: JudgedKill) -> str:
    is_special = judged.was_lowered or judged.kill.cause in _FIXED
    return (None if is_special else _for_pods(judged)) or _for_memory(judged)


def _for_memory(judged: JudgedKill) -> str:
    kill, holder = judged.kill, judged.kill.holder
    if judged.was_lowered:
        return (
            "Find what lowered the limit, and keep it above what is in use"
            f" ({_higher_limit(judged)})."
        )
    if kill.cause in _FIXED:
        return _FIXED[kill.cause]
    if kill.cause == "hugetlb":
        return remedies.for_huge_pages(judged.huge_pages)
    if holder and holder.count is None:
        text = _for_kind(judged, holder)
        return f"{text} Or {_raise_limit(judged)}." if kill.scope == "cgroup" else text
    if grower := judged.grower:
        return (
            f"Look at {grower.name} first: find why it grew. If it needs that much,"
            f" {_raise_limit(judged) if kill.scope == 'cgroup' else 'add RAM, or move it'}."
        )
    if holder and holder.swap_bytes and holder.swap_bytes > holder.bytes:
        return (
            f"{holder.name} filled the swap with pages that it does not use, as a leak does. Find"
            " why it grows; more RAM or swap would only put the kill off."
        )
    if kill.cause == "cgroup-limit":
        if kill.limited_cgroup is None and judged.case.counted_between:
            return (
                "Raise the limit above this container, such as its pod's. To see which, get the"
                f" host's kernel log: {remedies.WHOLE_REPORT}."
            )
        fit = _workers(judged)
        is_guest = holder and (holder.name or "").startswith("qemu")
        return sentence(_raise_limit(judged) + (f", or {fit}" if fit else "")) + (
            _VIRTUAL_MACHINE if is_guest else " What it needs may be more: the kill cut it short."
        )
    if holder and judged.cap_bytes:
        return _for_processes(judged, holder, judged.cap_bytes)
    return _WITHOUT_HOLDER[kill.killer]


def _for_kind(judged: JudgedKill, holder: Holder) -> str:
    if holder.kind == "shmem":
        if judged.shmem is None and judged.kill.level in ("container", "pod"):
            return remedies.POD_SHMEM
        return remedies.for_shmem(judged.shmem, judged.cap_bytes or holder.bytes)
    if holder.name in HOLDERS:
        return remedies.for_hidden(holder.name)
    if holder.kind == "slab" and judged.kill.scope == "cgroup":
        return (
            "Kernel memory counts against the limit: look for full pipes and sockets, or for very"
            " many open or cached files."
        )
    if holder.kind != "unaccounted":
        return remedies.PAGE_TABLES if holder.kind == "page-tables" else remedies.SLAB
    swapped = judged.case.moment.swapped_bytes
    zram = f"{size(swapped)} was swapped: if that is zram, it may be the holder (`zramctl`). "
    return remedies.UNEXPLAINED if judged.memory else (zram if swapped else "") + remedies.UNSEEN


def _higher_limit(judged: JudgedKill) -> str:
    resources = judged.pod.resources if judged.pod else None
    if judged.kill.level in ("container", "pod") and resources and resources.workload:
        return pod_sentences.setting(resources)
    return settings.on("cgroup", judged.platform, judged.higher_limit_bytes or 0)


def _raise_limit(judged: JudgedKill) -> str:
    if not judged.higher_limit_bytes:
        return "raise that cgroup's memory limit"
    if judged.platform == "kubelet":
        return f"make room on the node ({_higher_limit(judged)})"
    return f"raise the limit by half ({_higher_limit(judged)})"


def _workers(judged: JudgedKill) -> str | None:
    workers = judged.workers
    if not (workers and judged.workers_that_fit):
        return None
    threads = " thread" + "s" * (judged.workers_that_fit > 1) if workers.are_threads else ""
    each = f"takes up to about {size(workers.bytes)}"
    if workers.is_size_so_far:
        each = f"took about {size(workers.bytes)}, and may have needed more"
    return (
        f"run at most {judged.workers_that_fit} {workers.name}{threads} at once, not {workers.ran}"
        f" (each {each})"
    )


def _for_processes(judged: JudgedKill, holder: Holder, cap_bytes: int) -> str:
    victim, fit = judged.kill.victim, _workers(judged)
    is_victim = judged.role in ("holder", "among-holders")
    cgroup = holder.cgroup or (victim.cgroup if is_victim else None)
    if cgroup and cgroup != "/":
        name = owner(cgroup, holder.workload if holder.cgroup else victim.workload)
        cap = f"cap {name} ({settings.of('cgroup', cgroup, cap_bytes, False)})"
    else:
        # The victim's cgroup is the only sign of what manages this host.
        tool = "systemd-run" if platform(victim.cgroup) == "systemd" else None
        tool = judged.platform if is_victim and victim.cgroup == "/" else tool
        cap = f"cap {holder.name} ({settings.on('cgroup', tool, cap_bytes, False)})"
    if judged.role == "holder":
        return (
            f"{holder.name} needs more than this host has for it: make it use less, or add RAM. To"
            f" protect the rest meanwhile, {cap}."
        )
    text = sentence(f"{fit}, and {cap}" if fit else cap)
    if judged.role == "bystander" and judged.is_minor_victim:
        text += f" Making {victim.name} smaller will do little."
    return text
