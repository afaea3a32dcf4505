"""A kill in one sentence: who died, where memory ran out, and who held it."""

import collections

from hostforensics.analysis.facts import JudgedKill
from hostforensics.analysis.wording import holders, kill_evidence, pod_sentences
from hostforensics.analysis.wording.terms import at_most, capitalised, cgroup_name, listing, where
from hostforensics.parsers.cgroup_path import owner
from hostforensics.records.report.kills import Holder, Kill
from hostforensics.util.units import size

_MOST_LISTED = 3


def with_sentences(judged: JudgedKill) -> Kill:
    """Return a kill as the report shows it."""
    kill = judged.kill
    kill.summary = sentence(judged, judged.is_small_victim)
    kill.why_request_failed = kill_evidence.request(judged.case)
    kill.why_this_victim = choice(judged)
    kill.evidence = kill.evidence or kill_evidence.counted(judged.case)
    return kill


def choice(judged: JudgedKill) -> str | None:
    """Return why the killer chose this process, and this pod."""
    reasons = kill_evidence.choice(judged.case), pod_sentences.choice(judged)
    return " ".join(filter(None, reasons)) or None


def victim_name(kill: Kill) -> str:
    """Return the best name that the input has for who died."""
    victim = kill.victim
    if kill.killer == "systemd-oomd" and victim.cgroup:
        return f"Everything in {owner(victim.cgroup, victim.workload)}"
    return victim.name or (
        f"Process {victim.pid}"
        if victim.pid
        else f"A process{where(victim.cgroup, victim.workload)}"
    )


def victims(kills: list[Kill]) -> str:
    """Return the names that died most often, with their counts."""
    names = collections.Counter(map(victim_name, kills))
    items = [
        name if count == 1 else f"{name} ({count:,} times)" for name, count in names.most_common()
    ]
    return listing(at_most(items, 5))


def shortage(kill: Kill) -> str:
    """Return where memory ran out, to follow `was killed`."""
    if kill.killer == "systemd-oomd":
        return "by systemd-oomd under memory pressure"
    if kill.killer == "earlyoom":
        return "by earlyoom when the host ran low on RAM"
    if kill.scope == "cgroup":
        limit = f"{size(kill.total_bytes)} " if kill.total_bytes else "memory "
        if kill.level == "kubepods":
            return f"when all pods together reached the node's allocatable {limit}limit (kubepods)"
        return f"when {_limited(kill)} reached its {limit}limit"
    if kill.scope in ("cpuset", "mempolicy"):
        return "when the allowed NUMA nodes ran out" + (
            " though the host had room" if kill.cause == "node-limit" else ""
        )
    if kill.scope == "global":
        return f"when the {'node' if kill.level else 'host'} ran out of RAM"
    return "for lack of memory, on the host or at a cgroup's limit"


def _limited(kill: Kill) -> str:
    return cgroup_name(kill.limited_cgroup, kill.limited_workload)


def _home(kill: Kill) -> str:
    """Return the victim's container, if it has a name and the sentence gives it nowhere else."""
    victim, workload = kill.victim, kill.victim.workload
    if not (workload and (workload.pod or workload.container)) or not (victim.name or victim.pid):
        return ""
    if kill.killer == "systemd-oomd" or workload == kill.limited_workload:
        return ""
    if kill.level == "pod":
        return f" in container {workload.container}" if workload.container else ""
    return where(victim.cgroup, workload)


def _whole(kill: Kill) -> tuple[int | None, str]:
    is_limit = kill.scope == "cgroup"
    return (
        kill.total_bytes if kill.killer != "systemd-oomd" else None,
        "the limit" if is_limit else "RAM",
    )


def held(kill: Kill, holder: Holder) -> str:
    """Return `12 cc1 processes held 600 MiB (64% of RAM)`."""
    return holders.held(holder, kill.limited_cgroup, *_whole(kill))


def _where(judged: JudgedKill) -> str:
    kill, dump = judged.kill, judged.case.logged.dump
    if judged.was_lowered:
        before = f" from {size(judged.earlier_limit_bytes)}" if judged.earlier_limit_bytes else ""
        return (
            f"when the limit of {_limited(kill)} was lowered{before} to"
            f" {size(kill.total_bytes)}, below what it used"
        )
    if kill.scope == "cgroup" and kill.limited_cgroup is None and judged.case.counted_between:
        return "at the limit of a cgroup that is out of view, while the host had room"
    if dump and dump.manual:
        asked = "earlyoom's request" if dump.asked_by else "somebody's request, through SysRq,"
        return f"at {asked} {shortage(kill)}"
    return shortage(kill)


def sentence(judged: JudgedKill, holder_first: bool) -> str:
    """Return the verdict on one kill."""
    kill, holder = judged.kill, judged.kill.holder
    weight = f" ({size(kill.victim.rss_bytes)})" if kill.victim.rss_bytes else ""
    likely = "likely " if kill.certainty == "likely" else ""
    killed = f"{victim_name(kill)}{weight}{_home(kill)} was {likely}killed"
    if kill.cause == "manual":
        if judged.claim.ran_out == "unknown":
            return f"{killed} on request, through SysRq. Whether memory was short is not shown."
        return f"{killed} on request, through SysRq, and not because memory ran out."
    if kill.cause == "fragmentation":
        return f"{killed} because memory was fragmented, not because it was short."
    holder = holder or (judged.blame and judged.blame.share.holder)
    if holder is None:
        if kill.cause in ("process", "many-processes") and kill.buckets:
            rest = (
                f"Processes held {size(kill.buckets.get('anon'))}, but the input does not show"
                " which"
            )
        elif judged.doubt == "idle" and judged.case.moment.is_of_cgroup and kill.buckets:
            rest = (
                "Cache that could not be freed, as happens with dirty pages, took"
                f" {size(kill.buckets.get('page_cache'))}"
            )
        else:
            rest = "The input does not show who held the memory"
        return f"{killed} {_where(judged)}. {rest}."
    blame, where = judged.blame, _where(judged)
    if judged.largest and not blame:
        return f"{killed} {where}. {_nobody(judged)}"
    killed += " as a bystander" if judged.role == "bystander" else ""
    amount = holders.amount(holder, *_whole(kill))
    if blame and blame.share.holder is not kill.holder and blame.reason == "grew":
        told = holders.grew(blame.share, kill.limited_cgroup, *_whole(kill))
    elif blame and blame.share.holder is not holder and holder.kind != "cgroup":
        told = held(kill, blame.share.holder)
    elif judged.role == "holder":
        told = (
            f"it was {'likely ' * (holder.certainty == 'likely')}the largest process, with {amount}"
        )
    elif judged.role == "among-holders" and holder.kind == "processes":
        family = holders.describe(holder, kill.limited_cgroup)
        told = f"it was one of {family} that {holders.verb(holder)} {amount}"
    elif holder_first and kill.victim.name:
        told = held(kill, holder)
        told = told if holder.count else capitalised(told)
        return f"{told} {where}, and {killed}.{_aside(judged)}"
    else:
        told = held(kill, holder)
    return f"{killed} {where}: {told}.{_aside(judged)}"


def _nobody(judged: JudgedKill) -> str:
    few = [
        f"{holders.describe(each.holder, each.holder.cgroup)}"
        f" ({size(each.bytes)}{' with its swap' * bool(each.holder.swap_bytes)})"
        for each in judged.largest[:_MOST_LISTED]
    ]
    return f"No one holder stands out: the largest were {listing(few)}."


def _aside(judged: JudgedKill) -> str:
    text, blame, holder = "", judged.blame, judged.kill.holder
    if blame and blame.share.leak:
        text = " That is likely a leak."
    elif blame and holder and blame.reason == "grew" and blame.share.holder.name != holder.name:
        text = f" The largest was {holders.describe(holder, holder.cgroup)}, which had not grown."
    other = judged.ram_holder
    if other and not (blame and blame.share.holder.kind == other.kind):
        text += f" The largest use of RAM was {holders.describe(other)}: {size(other.bytes)}."
    return text
