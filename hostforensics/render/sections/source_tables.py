"""What a report was made from: one recording, or a fleet."""

from hostforensics.records.report import Report
from hostforensics.render.table import Cell, Table, counted, date_and_time, sized, table
from hostforensics.util.units import duration, plural, size


def is_recorded(report: Report) -> bool:
    """Say whether `collect` made it. Any other input has snapshots, and no polls or peaks."""
    return report.source.kind in ("bundle", "spool")


def about(report: Report) -> str:
    """Return one line on what the report was made from."""
    source = report.source
    if report.hosts:
        return f"An overview of {plural(len(report.hosts), 'host')}."
    kinds = {
        "meminfo": "a pasted /proc/meminfo",
        "sar": "sysstat's samples",
        "sos": "an sos report",
        "vgpu": "a HAMi vGPU region",
        "log": "a log or a paste",
    }
    count = plural(report.poll_count, "poll" if is_recorded(report) else "snapshot")
    parts = [
        f"From {kinds.get(source.kind, f'a {source.kind}')}"
        + (f" of {source.label}" if source.label else ""),
        source.started
        and date_and_time(source.started) + " UTC" * (not report.samples or report.samples.is_utc),
        report.poll_count > 1
        and source.duration_seconds
        and f"{count} in {duration(source.duration_seconds)}",
        source.kernel and f"Linux {source.kernel}",
        source.cpus and plural(source.cpus, "CPU"),
        report.memory and f"{size(report.memory.total_bytes)} of RAM",
    ]
    return ", ".join(str(part) for part in parts if part) + "."


def fleet(report: Report) -> list[Table]:
    """Return the tables of an overview."""
    hosts = table(
        "hosts",
        "Hosts",
        "The worst first: by the times that the whole host ran out, then by all incidents, by"
        " findings and by the share of RAM left. A host is a `--label`, or else a boot.",
        "Host|Kills|RAM|Least available|Worst recording|Its verdict",
        [
            [
                each.label,
                counted(each.kill_count),
                sized(each.total_bytes),
                sized(each.least_available_bytes),
                each.worst_recording,
                Cell(each.headline, is_sentence=True),
            ]
            for each in report.hosts
        ],
    )
    recurring = table(
        "recurring",
        "What recurs",
        "A victim counts for each kill, and a holder for each incident.",
        "Name|Role|Times|Hosts|First|Last",
        [
            [
                each.name,
                each.role,
                counted(each.count),
                counted(len(each.hosts)),
                _minute(each.first),
                _minute(each.last),
            ]
            for each in report.recurring
        ],
    )
    return [each for each in (hosts, recurring) if each.rows]


def _minute(time: str | None) -> str | None:
    return time and date_and_time(time)[:16]
