"""From a stream of records to a Recording. Changes stay changes: no table of polls by processes."""

import collections
import itertools
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from hostforensics.errors import HostforensicsError
from hostforensics.inputs.recording import Kind, Recording
from hostforensics.parsers import cgroup_stat
from hostforensics.parsers.log import read
from hostforensics.records.base import Record
from hostforensics.records.oom import Line, Stamp
from hostforensics.records.poll import Cgroup, Compressed, Poll, Process, SwapDevice, Usage
from hostforensics.records.session import Host, KernelLine
from hostforensics.records.stream import Observation
from hostforensics.util import input_limits

_CGROUP_FIELDS = (
    "usage_bytes", "peak_bytes", "limit_bytes", "high_bytes", "swap_bytes", "swap_limit_bytes",
)  # fmt: skip
_EVENTS = ("max", "high", "oom", "oom_kill", "oom_group_kill", "failcnt", "memsw_failcnt")
# Pages that were reclaimed and needed again. Before Linux 5.9 one key counts those of files.
_REFAULTS = ("workingset_refault_anon", "workingset_refault_file", "workingset_refault")
_CGROUP_COLUMNS = (
    "poll", "alive", *_CGROUP_FIELDS, *(f"events_{key}" for key in _EVENTS), *cgroup_stat.KEYS,
    "stalled_microseconds", *_REFAULTS,
)  # fmt: skip
# 32 PiB. Larger figures are not memory, and their sums would overflow.
_LARGEST = float(2**55)


def build(kind: Kind, observations: Iterable[Observation]) -> Recording:
    """Return the Recording of these records."""
    polls = _Polls()
    records: dict[type, list[Record]] = collections.defaultdict(list)
    for record in observations:
        if isinstance(record, Poll):
            polls.add(record)
        else:
            records[type(record)].append(record)
    host = next((each for each in records[Host] if isinstance(each, Host)), None)
    if host is None and kind in ("bundle", "spool"):
        raise HostforensicsError("it is truncated or damaged: no whole host record is left")
    lines = [each for each in records.pop(KernelLine, []) if isinstance(each, KernelLine)]
    return Recording(
        kind,
        host,
        _frame(polls.scalars, ["t", "n", "skipped", "per_cpu_free_bytes", "runnable"]),
        _frame(polls.meminfo, ["MemTotal"]).clip(0, _LARGEST),
        _frame(polls.vmstat, []),
        polls.process_frame(),
        polls.usage_frame(),
        polls.cgroup_frame(),
        polls.swap,
        polls.compressed,
        dict(records),
        read.parse_lines(_line(each, host) for each in lines),
    )


def _line(line: KernelLine, host: Host | None) -> Line:
    stamp = Stamp(
        host=host.label if host else None, source=line.source, uptime=line.uptime_seconds, t=line.t
    )
    if host and not line.undated:
        stamp.wall, stamp.has_year, stamp.has_zone = host.started_unix_seconds + line.t, True, True
    return Line(line.text, stamp)


def _frame(rows: list[dict[str, Any]], always: list[str]) -> pd.DataFrame:
    input_limits.KEYS.check(len(set().union(*rows)))
    frame = pd.DataFrame(rows, index=range(len(rows)), dtype=float)
    return frame.reindex(columns=list(dict.fromkeys([*always, *frame.columns])))


class _Polls:
    """Gathers polls into columns."""

    def __init__(self) -> None:
        self.scalars: list[dict[str, Any]] = []
        self.meminfo: list[dict[str, Any]] = []
        self.vmstat: list[dict[str, Any]] = []
        self.swap: list[list[SwapDevice]] = []
        self.compressed: list[list[Compressed]] = []
        self._processes: dict[int, Process] = {}
        self._first: dict[int, int] = {}
        self._first_parent: dict[int, int | None] = {}
        self._end: dict[int, int] = {}
        self._alive: set[int] = set()
        self._usage: list[Any] = []
        self._usage_counts: list[int] = []
        self._stats: dict[str, dict[str, int]] = {}
        self._cgroup_rows: list[Any] = []
        self._cgroup_paths: list[str] = []

    def add(self, poll: Poll) -> None:
        index = len(self.scalars)
        if index and poll.t < self.scalars[-1]["t"]:
            raise HostforensicsError("it is damaged: its polls are not in time order")
        self.scalars.append(
            {
                **poll.pressure,
                "t": poll.t,
                "n": poll.n,
                "skipped": poll.skipped,
                "per_cpu_free_bytes": poll.per_cpu_free_bytes,
                "runnable": poll.runnable,
            }
        )
        self.meminfo.append(poll.meminfo)
        self.vmstat.append(poll.vmstat)
        self.swap.append(poll.swap)
        self.compressed.append(poll.compressed)
        self._add_processes(poll, index)
        self._add_cgroups(poll, index)

    def _add_processes(self, poll: Poll, index: int) -> None:
        # After a loss, a full poll is the only sign of who exited meanwhile.
        gone = self._alive.intersection(poll.exited)
        if poll.full:
            gone = self._alive - {process.id for process in poll.processes}
        for process in poll.processes:
            if process.id not in self._processes:
                self._first[process.id], self._first_parent[process.id] = index, process.ppid
                self._alive.add(process.id)
            self._processes[process.id] = process
        self._alive -= gone
        self._end.update(dict.fromkeys(gone, index))
        rows = poll.usage + [Usage(each, 0, 0, 0, 0, None) for each in gone]
        self._usage_counts.append(len(rows))
        if rows:
            # numpy takes a flat list three times as fast as a list of named tuples.
            flat = np.array(list(itertools.chain.from_iterable(rows)), dtype=float)
            self._usage.append(flat.reshape(len(rows), -1))

    def _add_cgroups(self, poll: Poll, index: int) -> None:
        gone = self._stats.keys() & set(poll.removed_cgroups)
        if poll.full:
            gone = self._stats.keys() - {cgroup.path for cgroup in poll.cgroups}
        rows = [[index, 0, 0] + [None] * (len(_CGROUP_COLUMNS) - 3) for _ in gone]
        for path in gone:
            del self._stats[path]
        rows += [self._cgroup_row(cgroup, index) for cgroup in poll.cgroups]
        self._cgroup_paths += [*gone, *(cgroup.path for cgroup in poll.cgroups)]
        if rows:
            self._cgroup_rows.append(np.array(rows, dtype=float))

    def _cgroup_row(self, cgroup: Cgroup, index: int) -> list[int | None]:
        stat = self._stats.setdefault(cgroup.path, {})
        stat.update(cgroup.stat)
        return [
            index,
            1,
            *(getattr(cgroup, field) for field in _CGROUP_FIELDS),
            *map(cgroup.events.get, _EVENTS),
            *map(cgroup_stat.normalise(stat).get, cgroup_stat.KEYS),
            cgroup.pressure.get("some"),
            *(stat.get(f"total_{key}", stat.get(key)) for key in _REFAULTS),
        ]

    def process_frame(self) -> pd.DataFrame:
        """Each process as last seen. It was alive from `first_poll` until before `end_poll`."""
        rows = [
            (
                *msgspec.structs.astuple(process),
                self._first_parent[key],
                self._first[key],
                self._end.get(key, len(self.scalars)),
            )
            for key, process in self._processes.items()
        ]
        columns = [*Process.__struct_fields__, "first_ppid", "first_poll", "end_poll"]
        frame = pd.DataFrame(rows, columns=columns, dtype=object)
        numbers = dict.fromkeys(
            ("ppid", "uid", "start_ticks", "oom_score_adj", "first_ppid"), float
        )
        whole = dict.fromkeys(("id", "pid", "first_poll", "end_poll"), "int64")
        return frame.astype({**numbers, **whole, "in_job": bool, "in_job_cgroup": bool}).set_index(
            "id"
        )

    def usage_frame(self) -> pd.DataFrame:
        """A row for each change, and a row of zeros for each exit."""
        table = _stack(self._usage, len(Usage._fields))
        frame = pd.DataFrame(table, columns=list(Usage._fields), copy=False)
        frame["id"] = frame["id"].astype("int64")
        frame["poll"] = np.repeat(np.arange(len(self._usage_counts)), self._usage_counts)
        frame["rss_bytes"] = (
            frame["anon_bytes"] + frame["file_bytes"] + frame["shmem_bytes"].fillna(0)
        )
        known = frame["id"].isin(self._processes.keys())
        return frame if known.all() else frame[known].reset_index(drop=True)

    def cgroup_frame(self) -> pd.DataFrame:
        """A row for each change, and one that is not `alive` for each removal."""
        table = _stack(self._cgroup_rows, len(_CGROUP_COLUMNS))
        frame = pd.DataFrame(table, columns=list(_CGROUP_COLUMNS), copy=False)
        frame["path"] = pd.Series(self._cgroup_paths, dtype=object)
        return frame.astype({"poll": "int64", "alive": bool})


def _stack(parts: list[Any], width: int) -> Any:
    table = np.concatenate(parts) if parts else np.empty((0, width))
    parts.clear()
    return np.clip(table, 0, _LARGEST, out=table)
