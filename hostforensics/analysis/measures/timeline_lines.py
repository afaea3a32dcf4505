"""The lines of the timeline, before thinning: processes, cgroups and GPUs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hostforensics.analysis.measures.changes import Array
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.gpu import devices
from hostforensics.analysis.measures.kills import kernel_figures
from hostforensics.analysis.measures.kills.case import KillCase
from hostforensics.parsers.cgroup_path import is_within

_MOST_LINES = 8


class Line(NamedTuple):
    """A value for each poll, and one for each of the kills that the timeline has figures for."""

    name: str
    values: Array
    at_kills: Sequence[int | None] = ()
    pid: int | None = None
    device: str | None = None
    limit_bytes: int | None = None


def processes(measures: Measures, kills: list[KillCase]) -> list[Line]:
    """Return the RSS of the largest processes."""
    known = measures.processes
    return [
        Line(
            each.name,
            known.summed([each.id]),
            [case.victim_bytes if case.process is each else None for case in kills],
            each.pid,
        )
        for each in map(known.by_id.__getitem__, known.largest.index[:_MOST_LINES])
    ]


def process_names(measures: Measures, kills: list[KillCase]) -> list[Line]:
    """Return the summed RSS of the largest names."""
    known, table = measures.processes, measures.processes.table
    return [
        Line(
            name,
            known.summed(table.index[table["name"] == name]),
            [kernel_figures.summed_rss(measures, case, name) for case in kills],
        )
        for name in (group.name or "" for group in known.groups("name")[:_MOST_LINES])
    ]


def cgroups(measures: Measures, kills: list[KillCase]) -> list[Line]:
    """Return the use of the largest containers and units, cache included."""
    return [
        Line(
            path,
            measures.cgroups.series(path, "usage_bytes"),
            [
                case.moment.used_bytes if case.logged.limited_cgroup == path else None
                for case in kills
            ],
            limit_bytes=measures.cgroups.limit_at(path, None),
        )
        for path in measures.cgroups.owners(_MOST_LINES)
    ]


def held(measures: Measures, ids: list[int], cgroup: str | None) -> Array:
    """Estimate the anonymous memory of some processes in a cgroup, or with None on the host.

    A page that forked processes share counts once.
    """
    known, table = measures.processes, measures.processes.table
    summed = known.summed(ids, "anon_bytes")
    if len(ids) < 2:
        return summed
    with_namesakes = table.index[table["name"].duplicated(keep=False)].intersection(ids)
    repeated = known.summed(with_namesakes, "anon_bytes") * _repeated_share(measures, cgroup)
    return np.asarray(summed - repeated)


@cached
def _repeated_share(measures: Measures, cgroup: str | None) -> Array:
    """What all processes add up to beyond the ledger is put down to those that share a name."""
    known, table = measures.processes, measures.processes.table
    if cgroup is None:
        ledger = measures.ledger.series.get("anon", np.nan)
    else:
        ledger = measures.cgroups.series(cgroup, "anon")
        homes = [path for path in table["cgroup"].dropna().unique() if is_within(path, cgroup)]
        table = table[table["cgroup"].isin(homes)]
    has_namesake = table["name"].duplicated(keep=False)
    alone, together = (
        known.summed(table.index[each], "anon_bytes") for each in (~has_namesake, has_namesake)
    )
    share = (alone + together - ledger) / np.maximum(together, 1)
    return np.asarray(np.nan_to_num(share).clip(0, 1))


def gpus(measures: Measures) -> tuple[list[Line], list[Line]]:
    """Return the memory in use on each GPU, and that of its largest processes."""
    count = len(measures.recording.polls)
    totals, users = [], list[Line]()
    for history in devices.histories(measures):
        last = history.samples[-1][1]
        used, nobody = np.full(count, np.nan), np.full(count, np.nan)
        peaks: dict[int, tuple[int, int]] = {}
        for poll, device in history.samples:
            used[poll] = np.nan if (value := device.bytes_in_use) is None else value
            nobody[poll] = np.nan if device.processes is None else 0
            for user in device.processes or []:
                peaks[user.pid] = max(peaks.get(user.pid, (0, 0)), (user.bytes or 0, poll))
        totals.append(
            Line(f"GPU {last.index}", used, device=last.uuid, limit_bytes=last.total_bytes)
        )
        largest = sorted((pid for pid in peaks if peaks[pid][0]), key=lambda pid: -peaks[pid][0])
        lines = {
            pid: Line(f"pid {pid}", nobody.copy(), pid=pid, device=last.uuid)
            for pid in largest[:_MOST_LINES]
        }
        for poll, device in history.samples:
            for user in device.processes or []:
                if user.pid in lines:
                    lines[user.pid].values[poll] = np.nan if user.bytes is None else user.bytes
                    if poll == peaks[user.pid][1] and (
                        process := devices.process_of(measures, user, poll)
                    ):
                        lines[user.pid] = lines[user.pid]._replace(name=process.name)
        users += lines.values()
    return totals, users
