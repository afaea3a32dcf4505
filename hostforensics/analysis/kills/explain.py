"""Why did the request fail, and why did the killer choose this victim?"""

from hostforensics.analysis.kills import moment
from hostforensics.analysis.kills.case import Case
from hostforensics.analysis.words import listing
from hostforensics.records.oom import Dump, TaskRow, Zone
from hostforensics.units import percent, plural, size

_PICKED = {
    "group-member": "It died with the rest of its cgroup, because memory.oom.group is set.",
    "same-memory": "It shared its memory with the task that was chosen.",
    "allocating-task": (
        "vm.oom_kill_allocating_task is set, so the task that asked for memory died, whatever its"
        " size."
    ),
}
_COUNTERS = {"memory": "memory", "memory+swap": "memory and swap together", "kmem": "kernel memory"}


def request(case: Case) -> str | None:
    """Return why the memory could not be had."""
    kill, dump = case.logged, case.dump
    if kill.killer == "systemd-oomd":
        return f"No request failed: systemd-oomd acted on {kill.reason}."
    if kill.killer == "earlyoom":
        left = (
            f" ({size(kill.sizes['host-available'])} of {size(kill.sizes['host-total'])})"
            if "host-total" in kill.sizes
            else ""
        )
        return (
            "No request failed: earlyoom acted first, when available memory fell to its"
            f" threshold{left}."
        )
    if dump is None:
        return None
    if dump.manual:
        return "No request failed: somebody started the OOM killer with SysRq-f."
    if full := moment.full_counter(dump):
        name, counter = full
        return (
            f"The cgroup's use of {_COUNTERS[name]} was {size(counter.usage_bytes)}, its limit was"
            f" {size(counter.limit_bytes)}, and reclaim freed nothing."
        )
    zones = [zone for zone in dump.zones if "free" in zone.bytes and "min" in zone.bytes]
    return _against_zones(dump, zones, case.page_size or moment.USUAL_PAGE_SIZE) if zones else None


def _against_zones(dump: Dump, zones: list[Zone], page: int) -> str:
    order = max(dump.order or 0, 0)
    free = sum(zone.bytes["free"] for zone in zones)
    kept = sum(
        min(
            zone.bytes["free"],
            zone.bytes["min"]
            + max(zone.reserve_pages, default=0) * page
            + zone.bytes.get("free_cma", 0),
        )
        for zone in zones
    )
    wanted = "memory" if dump.order is None else f"{size(page << order)} (order {order})"
    nodes = (
        f" on the allowed nodes ({dump.allowed_nodes})"
        if dump.scope != "global" and dump.allowed_nodes
        else ""
    )
    text = (
        f"A request for {wanted} failed. Of the {size(free)} that was free{nodes}, {size(kept)} lay"
        " below the zones' watermarks and reserves."
    )
    listed = [
        zone for zone in zones if zone.free_blocks and (zone.name != "DMA" or len(zones) == 1)
    ]
    if order and listed:
        blocks = sum(sum(zone.free_blocks[order:]) for zone in listed)
        text += f" The free lists had {plural(blocks, 'block')} that large" + (
            ", which reserves can hold back." if blocks else "."
        )
    elif free > 2 * kept and free - kept > 64 << 20:
        low = [
            f"{zone.name} on node {zone.node}"
            for zone in zones
            if zone.name != "DMA" and zone.bytes["free"] < 1.5 * zone.bytes["min"]
        ]
        text += (
            f" The request may have been tied to {listing(low[:4])}."
            if low
            else " Memory may have been freed while the report was printed."
        )
    if dump.swap_bytes.get("total") == 0:
        text += " There was no swap."
    elif {"total", "free"} <= dump.swap_bytes.keys():
        text += (
            f" Swap had {size(dump.swap_bytes['free'])} free of {size(dump.swap_bytes['total'])}."
        )
    return text


def choice(case: Case) -> str | None:
    """Return why this process died rather than another."""
    kill, dump = case.logged, case.dump
    if kill.picked_as == "child":
        return f"The kernel chose {kill.chosen_name}, and sacrificed this child in its place."
    if kill.picked_as:
        return _PICKED[kill.picked_as]
    if kill.killer == "systemd-oomd":
        return (
            "systemd-oomd kills the whole cgroup that reclaims the most, or that has the most swap."
        )
    if kill.killer == "earlyoom":
        return (
            "earlyoom kills the process with the highest oom_score, unless its options prefer"
            " another."
        )
    rows, page = dump.rows if dump else [], case.page_size or moment.USUAL_PAGE_SIZE
    victim = next((row for row in rows if kill.pid in (row.pid, row.tgid)), None)
    if victim is None:
        if not kill.oom_score_adj:
            return None
        return (
            f"Its oom_score_adj was {kill.oom_score_adj}. Without the task table, it is not known"
            " whether that decided it."
        )

    def points(row: TaskRow) -> int:
        tables = row.page_table_bytes or (row.page_table_pages or 0) * page
        return (row.rss_pages + (row.swap_pages or 0)) * page + tables

    largest, own = max(rows, key=points), points(victim)
    adjustment = victim.oom_score_adj if kill.oom_score_adj is None else kill.oom_score_adj
    rival = (
        f"{largest.name} (pid {largest.pid}) was larger, at {size(points(largest))} against"
        f" {size(own)}"
    )
    # Counters move while the table is printed, so a near tie is a tie.
    if points(largest) <= 1.02 * own:
        total = case.moment.total_bytes
        part = (
            f", though that was only {percent(own, total)} of the total"
            if total and own < total / 2
            else ""
        )
        return (
            "The kernel kills the largest single process, counting swap and page tables, and this"
            f" one had {size(own)}{part}."
        )
    if (
        adjustment is not None
        and largest.oom_score_adj is not None
        and adjustment > largest.oom_score_adj
    ):
        return (
            f"oom_score_adj decided it: {rival}, but had {largest.oom_score_adj} against the"
            f" victim's {adjustment}."
        )
    return f"The table does not explain the choice: {rival}. It may have been exiting already."
