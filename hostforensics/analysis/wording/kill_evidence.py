"""Why the request failed, why the killer chose this victim, and the doubts about a verdict."""

from collections.abc import Iterator

from hostforensics.analysis.facts import JudgedKill
from hostforensics.analysis.measures.kills import memory_at_kill, victim_choice
from hostforensics.analysis.measures.kills.case import KillCase
from hostforensics.analysis.wording import holders
from hostforensics.analysis.wording.terms import at_most, listing
from hostforensics.records.oom import Dump
from hostforensics.util.units import percent, plural, size

_PICKED = {
    "group-member": "It died with the rest of its cgroup, because memory.oom.group is set.",
    "same-memory": "It shared its memory with the task that was chosen.",
    "allocating-task": (
        "vm.oom_kill_allocating_task is set, so the task that asked for memory died, whatever its"
        " size."
    ),
    "systemd-oomd": (
        "systemd-oomd kills the whole cgroup that reclaims the most, or that has the most swap."
    ),
    "earlyoom": (
        "earlyoom kills the process with the highest oom_score, unless its options prefer another."
    ),
}
_COUNTERS = {"memory": "memory", "memory+swap": "memory and swap together", "kmem": "kernel memory"}


def request(case: KillCase) -> str | None:
    """Return why the memory could not be had."""
    kill, dump = case.logged, case.dump
    if kill.killer == "systemd-oomd":
        return f"No request failed: systemd-oomd acted on {kill.reason or 'its own thresholds'}."
    if kill.killer == "earlyoom" or (dump and dump.asked_by):
        left = kill.sizes.get("host-available")
        return (
            "No request failed: earlyoom acted first, when available memory fell to its"
            f" threshold{'' if left is None else f' ({size(left)})'}."
        )
    if dump is None:
        return None
    if dump.manual:
        return "No request failed: somebody started the OOM killer with SysRq-f."
    if full := memory_at_kill.full_counter(dump):
        name, counter = full
        return (
            f"The cgroup used {size(counter.usage_bytes)} of {_COUNTERS[name]}, against a limit of"
            f" {size(counter.limit_bytes)}, and reclaim freed nothing."
        )
    zones = victim_choice.zones(case)
    return zones and _against_zones(dump, zones)


def _against_zones(dump: Dump, zones: victim_choice.Zones) -> str:
    wanted = f"{size(zones.wanted_bytes)} (order {dump.order})" if zones.wanted_bytes else "memory"
    is_tied = dump.scope != "global" and dump.allowed_nodes
    nodes = f" on the allowed nodes ({dump.allowed_nodes})" if is_tied else ""
    text = (
        f"An allocation of {wanted} failed: {size(zones.free_bytes)} was free{nodes}, of which the"
        f" kernel reserves {size(zones.reserved_bytes)} (zone watermarks)."
    )
    if zones.blocks is not None:
        text += f" The free lists had {plural(zones.blocks, 'block')} that large"
        text += ", which reserves can hold back." if zones.blocks else "."
    elif zones.low:
        names = at_most((f"{zone.name} on node {zone.node}" for zone in zones.low), 4)
        text += f" The request may have been tied to {listing(names)}."
    elif zones.low is not None:
        text += " Memory may have been freed while the report was printed."
    total, free = dump.swap_bytes.get("total"), dump.swap_bytes.get("free")
    if total == 0:
        return f"{text} There was no swap."
    return (
        f"{text} Swap had {size(free)} free of {size(total)}."
        if total and free is not None
        else text
    )


def choice(case: KillCase) -> str | None:
    """Return why this process died rather than another."""
    kill = case.logged
    if kill.picked_as == "child":
        return f"The kernel chose {kill.chosen_name}, and sacrificed this child in its place."
    if fixed := _PICKED.get(kill.picked_as or kill.killer):
        return fixed
    if (found := victim_choice.of(case)) is None:
        if not kill.oom_score_adj:
            return None
        return (
            f"Its oom_score_adj was {kill.oom_score_adj}. Without the task table, it is not known"
            " whether that decided it."
        )
    own, larger = found.victim_bytes, found.larger
    if larger is None:
        part = f", even if it holds only {percent(own, case.moment.total_bytes or 0)}"
        return (
            "The kernel kills the largest single process, counting swap and page tables"
            f"{part if found.is_under_half else ''}."
        )
    rival = f"{larger.name} (pid {larger.pid}) was larger"
    if found.is_by_adjustment:
        return (
            f"oom_score_adj decided it: {rival}, but had {larger.oom_score_adj} against the"
            f" victim's {found.victim_adj}."
        )
    return f"The table does not explain the choice: {rival}. It may have been exiting already."


def counted(case: KillCase) -> list[str]:
    """Return what shows a kill that is in no log."""
    if not case.counted_between:
        return []
    kill, (start, end) = case.logged, case.counted_between
    found = [f"The kernel's count of OOM kills rose between {start:.1f} s and {end:.1f} s."]
    if kill.name:
        found.append(
            f"{kill.name} (pid {kill.pid}) ended then."
            if kill.pid
            else f"Several {kill.name} processes ended then."
        )
    if case.by_timing and case.in_job:
        found.append("No cgroup's count was read for it, so only the time ties it to the job.")
    return found


def leak(judged: JudgedKill) -> str | None:
    """Return what shows that the culprit leaks."""
    share = judged.blame.share if judged.blame else None
    return holders.leak(share) if share and share.leak else None


def unusable_swap(judged: JudgedKill) -> Iterator[str]:
    """Yield why free swap did not prevent the kill."""
    if count := judged.unusable_swap_bytes:
        why = "vm.swappiness is 0, or the pages were locked"
        if judged.kill.scope == "cgroup":
            why = "this cgroup may use no more (memory.swap.max, or memory.memsw on cgroup v1)"
        yield f"The host had {size(count)} of swap free, which did not help: {why}."


def doubts(judged: JudgedKill) -> Iterator[str]:
    """Yield the corrections and the gaps that a reader should know of."""
    case, kill = judged.case, judged.kill
    if judged.follows_report:
        yield "Its cause is that of the report just before it."
    if judged.unmapped_bytes:
        yield f"{size(judged.unmapped_bytes)} of anonymous pages belong to no task in the table."
    for family in judged.sharers:
        yield (
            f"The {len(family.rows)} {family.name} processes share pages, so their RSS adds up to"
            f" too much. They likely held about {size(family.ram.best)}."
        )
    if judged.our_bytes:
        yield f"hostforensics itself held {size(judged.our_bytes)} of it."
    if kill.tasks and not kill.tasks.complete:
        rows = plural(kill.tasks.count, "row")
        yield f"The task table is cut: its {rows} show {size(kill.tasks.rss_bytes)} of RSS."
    if judged.doubt == "idle":
        yield "In the report, more was free or cache than anything held."
    elif (
        not (kill.holder or judged.blame)
        and case.tally
        and kill.cause not in ("manual", "fragmentation")
    ):
        top = max(case.tally.families, key=lambda each: each.ram.best)
        yield (
            f"The largest that was seen is {top.name}, with {size(top.ram.best)}, but what was not"
            " seen may have been larger."
        )
