"""The series that charts draw. A long recording is thinned, keeping its peaks, kills and gaps."""

from typing import Any, NamedTuple

import numpy as np

from hostforensics.analysis.measures import coverage
from hostforensics.analysis.measures.changes import Array
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.gpu import devices
from hostforensics.analysis.measures.gpu.devices import History
from hostforensics.records.report import Mark, Series, Timeline

_MOST_SERIES = 8
_MOST_MARKS = 2000
_UNTHINNED_POLLS, _BINS = 1500, 500
_PEAKS_PER_SERIES = 50


class _Line(NamedTuple):
    name: str
    values: Array
    pid: int | None = None
    device: str | None = None


def of(measures: Measures, marks: list[Mark]) -> Timeline:
    """Return the timeline of a recording, with marks at the moments that matter."""
    recording = measures.recording
    if recording.polls.empty:
        return Timeline(timed=recording.timed)
    every = range(len(recording.polls))
    buckets = {
        str(name): column.astype(float).reindex(every).to_numpy()
        for name, column in measures.ledger.buckets.items()
    }
    available = measures.ledger.available.reindex(every).to_numpy()
    info = recording.meminfo.reindex(columns=["SwapTotal", "SwapFree"])
    swap = (info["SwapTotal"] - info["SwapFree"]).to_numpy()
    waited = recording.polls.reindex(columns=["memory_some"])["memory_some"].diff() / 1e4
    stall = (waited / recording.polls["t"].diff()).clip(0, 100).to_numpy()
    lines = {**_process_lines(measures), **_gpu_lines(measures, devices.histories(measures))}
    marks, gaps = _thinned_marks(measures, marks), coverage.gaps(recording)
    moments = [mark.seconds for mark in marks] + [gap.start_seconds for gap in gaps]
    series = [
        -available,
        swap,
        stall,
        *buckets.values(),
        *(line.values for each in lines.values() for line in each),
    ]
    kept = thin(series, recording.polls_at(moments))

    def shown(name: str) -> list[Series]:
        return [
            Series(line.name, _integers(line.values[kept]), line.pid, line.device)
            for line in lines[name]
        ]

    seconds = recording.t[kept].tolist()
    return Timeline(
        list(map(recording.time, seconds)),
        seconds,
        recording.timed,
        len(kept) < len(every) or bool(recording.polls["skipped"].any()),
        {
            name: _integers(values[kept])
            for name, values in buckets.items()
            if np.nan_to_num(values).any()
        },
        _integers(available[kept]),
        _integers(swap[kept]),
        [None if value != value else round(value, 1) for value in stall[kept].tolist()],
        _integers(recording.polls["runnable"].to_numpy()[kept]),
        shown("processes"),
        shown("process_names"),
        shown("cgroups"),
        shown("gpus"),
        shown("gpu_processes"),
        marks,
        gaps,
    )


def thin(series: list[Array], moments: list[int]) -> "np.ndarray[Any, np.dtype[np.intp]]":
    """Return the polls to keep: an even spread, the polls around each moment, and every peak.

    The first series leads: its highest poll of each stretch is part of the spread.
    """
    count = len(series[0])
    if count <= _UNTHINNED_POLLS:
        return np.arange(count)
    width = -(-count // _BINS)
    starts = np.arange(0, count, width)

    def highest(values: Array) -> Any:
        padded = np.pad(values, (0, len(starts) * width - count), constant_values=-np.inf)
        return starts + padded.reshape(-1, width).argmax(axis=1)

    series = [
        np.nan_to_num(values, nan=float(np.nanmin(values)))
        for values in series
        if not np.isnan(values).all()
    ]
    leading = highest(series[0]) if series else starts
    kept = [
        starts,
        leading,
        np.array([count - 1]),
        *(np.array(moments, dtype=int) + step for step in (-1, 0, 1)),
    ]
    for values in series:
        tops = highest(values)
        lost = values[tops] - np.maximum(values[starts], values[leading])
        worst = np.argsort(-lost)[:_PEAKS_PER_SERIES]
        kept += [tops[worst[lost[worst] > 0.05 * np.ptp(values)]], np.array([values.argmax()])]
    return np.unique(np.concatenate(kept).clip(0, count - 1))


def _integers(values: Array) -> list[int | None]:
    return [None if value != value else int(value) for value in values.tolist()]


def _process_lines(measures: Measures) -> dict[str, list[_Line]]:
    processes, table = measures.processes, measures.processes.table
    largest = [processes.by_id[key] for key in processes.largest.index[:_MOST_SERIES]]
    names = [group.name or "" for group in processes.groups("name")[:_MOST_SERIES]]
    return {
        "processes": [_Line(each.name, processes.summed([each.id]), each.pid) for each in largest],
        "process_names": [
            _Line(name, processes.summed(table.index[table["name"] == name])) for name in names
        ],
        "cgroups": [
            _Line(path, measures.cgroups.series(path, "usage_bytes"))
            for path in measures.cgroups.owners(_MOST_SERIES)
        ],
    }


def _gpu_lines(measures: Measures, histories: list[History]) -> dict[str, list[_Line]]:
    count = len(measures.recording.polls)
    totals, users = [], list[_Line]()
    for history in histories:
        last = history.samples[-1][1]
        used, nobody = np.full(count, np.nan), np.full(count, np.nan)
        peaks: dict[int, tuple[int, int]] = {}
        for poll, device in history.samples:
            used[poll] = np.nan if (value := device.bytes_in_use) is None else value
            nobody[poll] = np.nan if device.processes is None else 0
            for user in device.processes or []:
                peaks[user.pid] = max(peaks.get(user.pid, (0, 0)), (user.bytes or 0, poll))
        totals.append(_Line(f"GPU {last.index}", used, device=last.uuid))
        largest = sorted((pid for pid in peaks if peaks[pid][0]), key=lambda pid: -peaks[pid][0])[
            :_MOST_SERIES
        ]
        lines = {pid: _Line(f"pid {pid}", nobody.copy(), pid, last.uuid) for pid in largest}
        for poll, device in history.samples:
            for user in device.processes or []:
                if user.pid in lines:
                    lines[user.pid].values[poll] = np.nan if user.bytes is None else user.bytes
                    if poll == peaks[user.pid][1] and (
                        process := devices.process_of(measures, user, poll)
                    ):
                        lines[user.pid] = lines[user.pid]._replace(name=process.name)
        users += lines.values()
    return {"gpus": totals, "gpu_processes": users}


def _thinned_marks(measures: Measures, marks: list[Mark]) -> list[Mark]:
    marks = sorted((mark for mark in marks if mark.seconds >= 0), key=lambda mark: mark.seconds)
    if len(marks) > _MOST_MARKS:
        # A storm needs one mark a poll.
        polls = measures.recording.polls_at([mark.seconds for mark in marks])
        marks = list(
            {(poll, mark.kind): mark for poll, mark in zip(polls, marks, strict=True)}.values()
        )
    return marks
