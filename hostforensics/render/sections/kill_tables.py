"""The tables of kills and of other failures."""

from hostforensics.analysis.wording import holders, kill_sentences
from hostforensics.analysis.wording.terms import CAUSES, RAN_OUT
from hostforensics.records.report import Report
from hostforensics.records.report.kills import Kill
from hostforensics.render.table import Cell, Table, counted, date_and_time, place, sized, table
from hostforensics.util.units import elapsed, plural


def when(kill: Kill) -> str:
    """Return the best short form of a kill's time."""
    if kill.seconds is not None and not kill.earlier and kill.time:
        return f"{kill.time[11:19]}, {elapsed(kill.seconds)} in"
    return date_and_time(kill.time) if kill.time else kill.logged_time or ""


def trigger_place(kill: Kill) -> str:
    """Return where the trigger ran. The kernel gives only the last part of that cgroup's path."""
    cpuset = (kill.trigger and kill.trigger.cpuset) or "/"
    for each in (kill.victim, kill.holder):
        if each and (each.cgroup or "").endswith(f"/{cpuset}"):
            return place(each.cgroup, each.workload).text
    return place("/" + cpuset.lstrip("/")).text


def kills(report: Report) -> Table:
    """Return a row for each incident, with the figures of its first kill."""
    incidents: dict[tuple[int, bool | None], list[Kill]] = {}
    for each in report.kills:
        incidents.setdefault((each.incident, each.earlier), []).append(each)
    has_hosts = len({each.host for each in report.kills}) > 1 or bool(report.hosts)
    return table(
        "kills",
        "Kills",
        "The kills of one shortage share a row. The victim died, the trigger made the allocation"
        " that failed, and the holder had the most memory.",
        "When|Host|Victim|RSS|Trigger|Holder|Cause",
        [
            [
                when(each),
                each.host if has_hosts else None,
                kill_sentences.victims([each, *others]),
                sized(each.victim.rss_bytes),
                each.trigger.name if each.trigger else None,
                _holder(each),
                CAUSES[each.cause],
            ]
            for each, *others in incidents.values()
        ],
    )


def _holder(kill: Kill) -> str:
    """Its container is named only where that is not the victim's."""
    holder = kill.holder
    return holders.describe(holder, kill.victim.cgroup).rstrip(",") if holder else "unknown"


def failures(report: Report) -> Table:
    """Return a row for each thing that a program said when it ran out."""
    return table(
        "failures",
        "Failures",
        "What programs said when they ran out, with the figures that they gave.",
        "Reporter|Of|Ran out|Requested|In use|Limit",
        [
            [
                each.reporter,
                each.name,
                RAN_OUT[each.ran_out],
                *map(sized, (each.requested_bytes, each.used_bytes, each.limit_bytes)),
            ]
            for each in report.failures
        ],
    )


def tallies(kill: Kill) -> list[Table]:
    """Return a kill's task table, tallied in each way that tells something."""
    tasks = kill.tasks
    if tasks is None:
        return []
    cut = "" if tasks.complete else " in what is left of its table"
    note = (
        f"The kernel listed {plural(tasks.count, 'task')}{cut}. Summed RSS counts shared pages"
        " again; Held counts them once."
    )
    found = [
        table(
            "by-name",
            "Tasks at the kill, by name",
            note,
            "Name|Tasks|Held|Summed RSS",
            [
                [each.name, counted(each.count), sized(each.held_bytes), sized(each.rss_bytes)]
                for each in tasks.by_name
            ],
        )
    ]
    if tasks.by_cgroup:
        rows: list[list[Cell | str | None]] = [
            [
                place(each.cgroup, each.workload).text or each.cgroup or "not seen by a poll",
                counted(each.count),
                sized(each.rss_bytes),
            ]
            for each in tasks.by_cgroup
        ]
        found.append(
            table(
                "by-cgroup",
                "By container or unit",
                "From the recording: the kernel's table has no such column.",
                "Owner|Tasks|Summed RSS",
                rows,
            )
        )
    if len(tasks.by_user) > 1:
        found.append(
            table(
                "by-user",
                "By user",
                "",
                "Uid|Tasks|Summed RSS",
                [
                    [str(each.uid), counted(each.count), sized(each.rss_bytes)]
                    for each in tasks.by_user
                ],
            )
        )
    return found
