"""A plan in words, and as a report gives it."""

import re
from collections.abc import Callable

from hostforensics.analysis.cure import Plan
from hostforensics.analysis.wording import holders, pod_sentences, remedies, settings
from hostforensics.analysis.wording.terms import capitalised, cgroup_name, pace
from hostforensics.domain.process_kinds import NODE_NAMES
from hostforensics.parsers.cgroup_path import platform
from hostforensics.records.report.verdict import Cure, FixStep
from hostforensics.util.units import duration, plural, size

_MOST_TOLD = 2
# Workers are alike if the smallest has this share of the largest.
_ALIKE = 0.8
_NOT_RAM = "More RAM does not move this limit."
_CODE = re.compile("`([^`]+)`")
# What to do at each limit that refuses. `amount` is the new figure, and `line` its setting.
_RAISE = {
    "heap": "Raise the cap to {amount}.",
    "address-space": (
        "Lift that limit: {line}. It counts what is only reserved too, so cap a job with a cgroup"
        " instead. More RAM or a larger heap will not help."
    ),
    "data": (
        "Lift that limit: {line}. It counts pages that were never touched too, so cap a job with a"
        " cgroup instead."
    ),
    "commit": "Raise the limit to {amount}, add swap, or set vm.overcommit_memory=0.",
    "shm": "Enlarge it to {amount}, or keep less in it.",
    "user-tasks": (
        "Start fewer threads and processes, or raise the limit to {amount}. It counts all that the"
        f" user runs. {_NOT_RAM}"
    ),
    "tasks": f"Start fewer threads and processes, or raise it to {{amount}}. {_NOT_RAM}",
    "mappings": (
        "Raise it on the host to {amount}. If the count only ever grows, mappings or threads leak:"
        f" see /proc/PID/maps. {_NOT_RAM}"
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
    """Return a finding's advice, with each setting inside its sentence."""
    return " ".join(text for text, _ in _told(plans, own, sentence))


def steps(plans: list[Plan], own: str) -> list[FixStep]:
    """Return the same advice, with each setting apart from its sentence."""
    told = _told(plans, own, lambda plan: sentence(plan, is_inline=False))
    return [FixStep(text, paste(plan) if plan else None) for text, plan in told]


def _told(
    plans: list[Plan], own: str, words: Callable[[Plan], str]
) -> list[tuple[str, Plan | None]]:
    """Return the sentences of the best cures. A finding's own stand for a cure that has none."""
    parts: list[tuple[str, Plan | None]] = []
    for plan in [*plans[:_MOST_TOLD], *(each for each in plans[_MOST_TOLD:] if each.request)]:
        if not (text := words(plan)) and own:
            parts, own = [*parts, (own, None)], ""
            continue
        text = text or ("" if parts else fallback(plan))
        is_instead = plan.action in ("raise", "fewer-workers", "free") and plan.pool.kind != "heap"
        if parts and text and is_instead and plan.lasts_seconds is None:
            text = f"Or {text[0].lower()}{text[1:]}"
        parts += [(text, plan)] * bool(text)
    return [*parts, (own, None)] if own else parts


def setting(plan: Plan) -> str | None:
    """Return the line to paste, in the words of the pool's platform."""
    holder = plan.share.holder if plan.share else None
    if plan.action == "free":
        if holder and holder.kind == "protected-cache":
            return settings.on("min", platform(holder.cgroup))
        return settings.on("mount", None, plan.size) if plan.size else None
    line = _limit_line(plan)
    return f"{_heap_line(*plan.heap)} and {line}" if plan.heap else line


def _is_of_pod(plan: Plan) -> bool:
    return bool(plan.request) or (plan.pool.kind, plan.pool.platform) == ("cgroup", "kubernetes")


def _limit_line(plan: Plan) -> str | None:
    pool, count = plan.pool, plan.own_size
    if count is None or pool.kind == "host" or plan.action == "free":
        return None
    if (plan.action, pool.kind) == ("cap", "heap"):
        return None
    if _is_of_pod(plan):
        return pod_sentences.setting(pool.workload, plan.request or count, count)
    return settings.on(pool.kind, pool.platform, count, pool.name)


def _heap_line(runtime: str, count: int) -> str:
    return settings.on("heap", runtime, count)


def snippet(plan: Plan) -> str | None:
    """Return the lines for a pod's manifest."""
    count = plan.own_size
    if count is None or not (plan.size and plan.pool.ran_out == "cgroup") or plan.action == "free":
        return None
    return pod_sentences.snippet(plan.pool.workload, plan.request or count, count)


def paste(plan: Plan) -> str | None:
    """Return only the part of the setting that is to be pasted, if it has one."""
    line, count = _CODE.search(_limit_line(plan) or ""), plan.own_size
    if count is None or line is None:
        return None
    found = line[1]
    if _is_of_pod(plan):
        found = snippet(plan) or pod_sentences.resources(plan.request or count, count)
    return f"{_heap_line(*plan.heap)}\n{found}".replace("`", "") if plan.heap else found


def _amount(plan: Plan, is_inline: bool) -> str:
    """Return `300 MiB (MemoryMax=300M)`, or only what the line to paste does not say."""
    line, pool = _limit_line(plan) or "", plan.pool
    if not _CODE.match(line):
        return line or size(plan.size)
    figure = f"{plan.size:,}" if pool.is_counted else size(plan.own_size)
    if is_inline:
        return f"{figure} ({setting(plan)})"
    if _is_of_pod(plan):
        return figure + pod_sentences.whose(pool.workload)
    return f"{figure} ({line})" if _CODE.sub("", line) else figure


def sentence(plan: Plan, is_inline: bool = True) -> str:
    """Return what a plan's figure or its culprit adds. It is empty if the plan has neither."""
    pool, share, line = plan.pool, plan.share, setting(plan)
    amount = _amount(plan, is_inline)
    if plan.action == "fix-leak" and share and share.leak:
        rate, name = share.leak.bytes_per_second, holders.named(share.holder)
        text = f"Fix the leak in {name}" + (f", which grows by {pace(rate)}" if rate else "")
        return f"{text}. More memory only delays the failure."
    if plan.action == "fewer-workers":
        return _fewer(plan, amount)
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
        move *= pool.platform == "kubernetes"
        amount = amount.removesuffix(pod_sentences.whose(pool.workload))
        return f"To protect the rest, cap {whom} at {amount}.{move}"
    if plan.request:
        if pool.name and not pod_sentences.whose(pool.workload):
            amount += f" for {cgroup_name(pool.name, pool.workload)}"
        return (
            f"Set a request of {size(plan.request)} and a limit of {amount}, so that the node keeps"
            " room for it, and does not evict or kill it first."
        )
    if plan.action == "set-limit":
        return _for_job(plan, amount)
    if plan.action == "raise" and plan.size is None and plan.basis == "guess":
        return "As a guess, double the limit that is out of view, such as a pod's."
    if plan.action != "raise" or plan.size is None:
        return ""
    if pool.kind == "heap" and plan.exceeds_outer:
        return f"Only then raise the heap, to {amount}: by itself, that ends in an OOM kill."
    if pool.kind in _RAISE:
        return _RAISE[pool.kind].format(amount=amount, line=line)
    return _more_ram(plan, amount)


def fallback(plan: Plan) -> str:
    """Return the words for a plan that has no figure, where its finding has none either."""
    if plan.action == "inspect":
        return f"To see the limit and who fills it, record the host: `{remedies.RECORD}`."
    if plan.pool.kind == "host":
        return "Run less at once, or add RAM."
    return "Raise that limit, or run less under it." if plan.action == "raise" else ""


def _for_job(plan: Plan, amount: str) -> str:
    if not plan.heap:
        return f"Set a memory limit of {amount}."
    runtime, heap_bytes = plan.heap
    return (
        f"Set both a heap of {size(heap_bytes)} and a memory limit of {amount}. By default,"
        f" {_RUNTIMES[runtime]} would take too small a share of that limit for its heap."
    )


def _fewer(plan: Plan, amount: str) -> str:
    assert plan.share and plan.share.workers and plan.workers
    workers = plan.share.workers
    count = plural(plan.workers, f"{workers.name} {'thread' if workers.are_threads else 'process'}")
    is_alike = min(workers.needs[: plan.workers]) > _ALIKE * workers.needs[0]
    each = "each takes up to" if is_alike else "the largest takes"
    each += f" about {size(workers.needs[0])}"
    if plan.basis == "guess":
        each = f"a guess: each had {size(workers.needs[0])}, and may have been growing"
    under = f"in {amount} of RAM" if plan.pool.kind == "host" else f"under a limit of {amount}"
    return f"Run at most {count} at once ({each}){f', {under}' * bool(plan.size)}."


def _more_ram(plan: Plan, amount: str) -> str:
    pool, share, is_host = plan.pool, plan.share, plan.pool.kind == "host"
    do = f"use a host with {amount} of RAM" if is_host else f"raise the limit to {amount}"
    if plan.lasts_seconds is not None:
        lasts = duration(round(plan.lasts_seconds))
        return f"Meanwhile you can {do}, but the leak fills that in about {lasts} more."
    if plan.basis == "earlier" or (pool.is_lowered and plan.basis == "guess"):
        return f"Find what lowered the limit, and keep it above what is in use: {amount}."
    text = capitalised(do)
    if plan.basis == "guess":
        room = "there" if is_host else "with no limit"
        text += f". That is a guess. To measure the need, run it {room}: `{remedies.RECORD_JOB}`"
    elif plan.basis == "peers" and share and share.workers:
        workers = share.workers
        whom = f"{workers.name} {'threads' if workers.are_threads else 'processes'}"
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
