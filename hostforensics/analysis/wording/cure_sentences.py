"""A plan in words, and as a report gives it."""

from hostforensics.analysis.cure import Plan
from hostforensics.analysis.wording import holders, pod_sentences, remedies, settings
from hostforensics.analysis.wording.terms import capitalised, cgroup_name, pace
from hostforensics.domain.process_kinds import NODE_NAMES
from hostforensics.parsers.cgroup_path import platform
from hostforensics.records.report.verdict import Cure
from hostforensics.util.units import duration, size

_MOST_TOLD = 2
_NOT_RAM = "More RAM does not move this limit."
# What to do at each limit that refuses. The braces take the setting.
_RAISE = {
    "heap": "Try {}.",
    "address-space": (
        "Lift that limit: {}. It counts what is only reserved too, so cap a job with a cgroup"
        " instead. More RAM or a larger heap will not help."
    ),
    "data": (
        "Lift that limit: {}. It counts pages that were never touched too, so cap a job with a"
        " cgroup instead."
    ),
    "commit": "Raise the limit ({}), add swap, or set vm.overcommit_memory=0.",
    "shm": "Make it larger ({}), or keep less in it.",
    "user-tasks": (
        "Start fewer threads and processes, or raise the limit: {}. It counts all that the user"
        f" runs. {_NOT_RAM}"
    ),
    "tasks": f"Start fewer threads and processes, or raise it ({{}}). {_NOT_RAM}",
    "mappings": (
        "Raise it on the host with {}. If the count only ever grows, mappings or threads leak: see"
        f" /proc/PID/maps. {_NOT_RAM}"
    ),
}
_HEAP_FLAGS = {"java": "-Xmx", **dict.fromkeys(NODE_NAMES, "--max-old-space-size")}
_RUNTIMES = {"jvm": "the JVM", "node": "Node"}


def shown(plan: Plan, finding: str | None, otherwise: str) -> Cure:
    """Return a plan as a report's cure. One with no words of its own has its finding's advice."""
    pool, line = plan.pool, setting(plan)
    return Cure(
        plan.action,
        None if pool.kind == "unknown" else pool.ran_out,
        plan.target,
        None if pool.is_counted else plan.size,
        plan.workers,
        line and line.replace("`", ""),
        sentence(plan) or otherwise or fallback(plan),
        finding,
        plan.basis == "guess",
        None if plan.lasts_seconds is None else int(plan.lasts_seconds),
        plan.heap[1] if plan.heap else None,
        snippet(plan),
    )


def advice(plans: list[Plan], own: str) -> str:
    """Return a finding's advice: its best cures. Its own words stand for one that has none."""
    parts: list[str] = []
    for plan in [*plans[:_MOST_TOLD], *(each for each in plans[_MOST_TOLD:] if each.request)]:
        if not (text := sentence(plan)) and own:
            parts, own = [*parts, own], ""
            continue
        text = text or ("" if parts else fallback(plan))
        is_instead = plan.action in ("raise", "fewer-workers", "free") and plan.pool.kind != "heap"
        if parts and text and is_instead and plan.lasts_seconds is None:
            text = f"Or {text[0].lower()}{text[1:]}"
        parts += [text] * bool(text)
    return " ".join(filter(None, [*parts, own]))


def setting(plan: Plan) -> str | None:
    """Return the line to paste, in the words of the pool's platform."""
    pool, holder = plan.pool, plan.share.holder if plan.share else None
    if plan.action == "free":
        if holder and holder.kind == "protected-cache":
            return settings.on("min", platform(holder.cgroup))
        return settings.on("mount", None, plan.size) if plan.size else None
    count = plan.own_size
    if count is None or pool.kind == "host" or (plan.action, pool.kind) == ("cap", "heap"):
        return None
    line = settings.on(pool.kind, pool.platform, count, pool.name)
    if plan.request or (pool.kind == "cgroup" and pool.platform == "kubernetes"):
        line = pod_sentences.setting(pool.workload, plan.request or count, count)
    if plan.heap:
        return f"`{settings.on('heap', plan.heap[0], plan.heap[1])}` and {line}"
    return line


def snippet(plan: Plan) -> str | None:
    """Return the lines for a pod's manifest."""
    count = plan.own_size
    if count is None or not (plan.size and plan.pool.ran_out == "cgroup") or plan.action == "free":
        return None
    return pod_sentences.snippet(plan.pool.workload, plan.request or count, count)


def sentence(plan: Plan) -> str:
    """Return what a plan's figure or its culprit adds. It is empty if the plan has neither."""
    pool, share, line = plan.pool, plan.share, setting(plan)
    if plan.action == "fix-leak" and share and share.leak:
        rate, name = share.leak.bytes_per_second, holders.named(share.holder)
        text = f"Fix the leak in {name}" + (f", which grows by {pace(rate)}" if rate else "")
        return f"{text}. More memory only puts the failure off."
    if plan.action == "fewer-workers":
        return _fewer(plan)
    if plan.action == "free" and plan.basis == "copies":
        each = share.workers.needs[0] if share and share.workers else None
        where = "its limit" if pool.name else "the host's RAM"
        return (
            remedies.COPYING
            + f" Up to {plan.workers} workers of {size(each)} each fit in {where}."
            * bool(plan.workers)
        )
    if plan.action == "free":
        return remedies.for_share(share, pool, line) if share else ""
    if plan.action == "cap" and pool.kind == "heap":
        return f"Lower `-Xmx` or `--max-old-space-size` to {size(plan.size)} in all."
    if plan.action == "cap":
        is_cgroup = (pool.name or "").startswith("/")
        whom = cgroup_name(pool.name, pool.workload) if is_cgroup else pool.name
        move = " If it needs more, request that, and the scheduler will find it another node."
        return f"To protect the rest, cap {whom} ({line}).{move * (pool.platform == 'kubernetes')}"
    if plan.request:
        return f"Set {line}, so that the node keeps room for it, and it is not the first to go."
    if plan.action == "set-limit":
        return _for_job(plan, line)
    if plan.action == "raise" and plan.size is None and plan.basis == "guess":
        return "As a guess, double the limit that is out of view, such as a pod's."
    if plan.action != "raise" or plan.size is None:
        return ""
    if pool.kind == "heap" and plan.exceeds_outer:
        return f"Only then raise the heap, to {line}: by itself, that ends in an OOM kill."
    return _RAISE[pool.kind].format(line) if pool.kind in _RAISE else _more_ram(plan, line)


def fallback(plan: Plan) -> str:
    """Return the words for a plan that has no figure, where its finding has none either."""
    if plan.action == "inspect":
        return f"To see the limit and who fills it, record the host: `{remedies.RECORD}`."
    if plan.pool.kind == "host":
        return "Run less at once, or add RAM."
    return "Raise that limit, or run less under it." if plan.action == "raise" else ""


def _for_job(plan: Plan, line: str | None) -> str:
    if not plan.heap:
        return f"Set {line}."
    return (
        f"Set both {line}. Left to itself, {_RUNTIMES[plan.heap[0]]} would take too small a share"
        " of that limit for its heap."
    )


def _fewer(plan: Plan) -> str:
    assert plan.share and plan.share.workers and plan.workers
    workers = plan.share.workers
    threads = " thread" + "s" * (plan.workers > 1) if workers.are_threads else ""
    each = f"each takes up to about {size(workers.needs[0])}"
    if plan.basis == "guess":
        each = f"a guess: each had {size(workers.needs[0])}, and may have been growing"
    return f"Run at most {plan.workers} {workers.name}{threads} at once ({each})."


def _more_ram(plan: Plan, line: str | None) -> str:
    pool, share = plan.pool, plan.share
    do = f"raise the limit ({line})" if line else f"use a host with {size(plan.size)} of RAM"
    if plan.lasts_seconds is not None:
        return f"If you {do} meanwhile, that lasts only about {duration(plan.lasts_seconds)} more."
    if plan.basis == "earlier" or (pool.is_lowered and plan.basis == "guess"):
        return f"Find what lowered the limit, and keep it above what is in use ({line})."
    text = capitalised(do)
    if plan.basis == "guess":
        room = "with no limit" if line else "there"
        text += f". That is a guess: one run {room} under `{remedies.RECORD_JOB}` measures the need"
    elif plan.basis == "peers" and share and share.workers:
        workers = share.workers
        whom = workers.name + " threads" * workers.are_threads
        text += f", for {workers.workers} {whom} of up to {size(workers.needs[0])} each"
    elif plan.basis == "asked" and share and share.unmet:
        text += f": {share.holder.name} had asked for {size(share.unmet.bytes)} more"
    elif plan.basis == "copies" and share and share.unmet:
        text += (
            f": while its fork lives, {share.holder.name} copies each page that it writes, and"
            f" {size(share.unmet.bytes)} was still shared"
        )
    if plan.exceeds_outer and pool.outer:
        where = cgroup_name(pool.outer.name, pool.outer.workload) if pool.outer.name else "the host"
        text += f". {capitalised(where)} needs more too: it had {size(pool.outer.room)} to spare"
    return f"{text}.{_about_program(plan)}"


def _about_program(plan: Plan) -> str:
    name = (plan.basis != "held" and plan.share and plan.share.holder.name) or ""
    if name.startswith("qemu"):
        return (
            " qemu holds the guest's RAM, so this is likely no leak: it needs the guest's size plus"
            " an overhead for itself and its helpers."
        )
    if flag := _HEAP_FLAGS.get(name):
        return (
            f" A larger heap ({flag}) will not help: its cap was not what ran out, and has to stay"
            " well under the memory that there is."
        )
    return ""
