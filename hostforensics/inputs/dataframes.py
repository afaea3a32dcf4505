"""From a stream of records to a Recording. Changes stay changes: no table of polls by processes."""

import array
import collections
import itertools
import math
import operator
import sys
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from hostforensics.errors import HostforensicsError
from hostforensics.inputs.process_usage import LARGEST_BYTES, Figures, UsageGatherer, flattened
from hostforensics.inputs.quick_polls import QuickPoll
from hostforensics.inputs.recording import Kind, Recording
from hostforensics.parsers import cgroup_stat
from hostforensics.parsers.log import read
from hostforensics.records.base import Record
from hostforensics.records.oom import Line, Stamp
from hostforensics.records.poll import Compressed, Poll, Process, SwapDevice, Usage
from hostforensics.records.session import Host, KernelLine
from hostforensics.records.stream import Observation
from hostforensics.util import input_limits

_SCALARS = ("t", "n", "skipped", "per_cpu_free_bytes", "runnable")
_CGROUP_FIELDS = (
    "usage_bytes", "peak_bytes", "limit_bytes", "high_bytes", "swap_bytes", "swap_limit_bytes",
)  # fmt: skip
_EVENTS = ("max", "high", "oom", "oom_kill", "oom_group_kill", "failcnt", "memsw_failcnt")
# Pages that were reclaimed and needed again. Before Linux 5.9 one key counts those of files.
_REFAULTS = ("workingset_refault_anon", "workingset_refault_file", "workingset_refault")
# On cgroup v1, these count the whole subtree and take their place.
_TOTAL_REFAULTS = tuple(f"total_{key}" for key in _REFAULTS)
_CGROUP_COLUMNS = (
    "poll", "alive", *_CGROUP_FIELDS, *(f"events_{key}" for key in _EVENTS), *cgroup_stat.KEYS,
    "stalled_microseconds", *_REFAULTS,
)  # fmt: skip
# A figure that can be missing is a float, and a text is an object.
_PROCESS_TYPES: dict[str, type] = dict.fromkeys(Process.__struct_fields__, object) | {
    "id": int, "pid": int, "ppid": float, "uid": float, "start_ticks": float,
    "oom_score_adj": float, "in_job": bool, "in_job_cgroup": bool,
}  # fmt: skip
_scalars, _cgroup_fields = operator.attrgetter(*_SCALARS), operator.attrgetter(*_CGROUP_FIELDS)
_UNKNOWN = itertools.repeat(math.nan)


def build(kind: Kind, observations: Iterable[Observation | QuickPoll]) -> Recording:
    """Return the Recording of these records."""
    polls = _Polls()
    records: dict[type, list[Record]] = collections.defaultdict(list)
    for record in observations:
        if isinstance(record, QuickPoll):
            polls.add(*record)
        elif isinstance(record, Poll):
            polls.add(record, flattened(record.usage))
        else:
            records[type(record)].append(record)
    host = next((each for each in records[Host] if isinstance(each, Host)), None)
    if host is None and kind in ("bundle", "spool"):
        raise HostforensicsError("it is truncated or damaged: no whole host record is left")
    lines = [each for each in records.pop(KernelLine, []) if isinstance(each, KernelLine)]
    processes = polls.process_frame()
    return Recording(
        kind,
        host,
        polls.scalars.frame(*_SCALARS),
        polls.meminfo.frame("MemTotal", is_of_sizes=True),
        polls.vmstat.frame(),
        processes,
        polls.usage.changes(processes.index),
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


def _figures(values: Iterable[float | None]) -> list[float]:
    return [math.nan if value is None else value for value in values]


class _Counters:
    """Gathers a row of named figures for each poll. Nearly every row has the same names."""

    def __init__(self) -> None:
        self._count = 0
        # For each list of names: the polls that have it, and their figures one after another.
        self._rows: dict[tuple[str, ...], tuple[list[int], array.array[float]]] = (
            collections.defaultdict(lambda: ([], array.array("d")))
        )

    def add(self, row: Mapping[str, float]) -> None:
        polls, figures = self._rows[tuple(row)]
        polls.append(self._count)
        figures.fromlist(list(row.values()))
        self._count += 1

    def frame(self, *always: str, is_of_sizes: bool = False) -> pd.DataFrame:
        """The columns are those that are always there, and then the others as they were seen."""
        seen = dict.fromkeys(name for names in self._rows for name in names)
        input_limits.KEYS.check(len(seen))
        places = {name: place for place, name in enumerate(dict.fromkeys([*always, *seen]))}
        table = np.full((len(places), self._count), np.nan)
        for names, (polls, figures) in self._rows.items():
            cells = np.ix_([places[name] for name in names], polls)
            table[cells] = np.frombuffer(figures).reshape(len(polls), len(names)).T
        if is_of_sizes:
            table.clip(0, LARGEST_BYTES, out=table)
        return pd.DataFrame(table.T, columns=pd.Index(list(places)), copy=False)


class _Polls:
    """Gathers polls into columns."""

    def __init__(self) -> None:
        self.scalars, self.meminfo, self.vmstat = _Counters(), _Counters(), _Counters()
        self.usage = UsageGatherer()
        self._count, self._last_t = 0, -math.inf
        self.swap: list[list[SwapDevice]] = []
        self.compressed: list[list[Compressed]] = []
        self._processes: dict[int, Process] = {}
        # The list of the last full poll, for as long as no process has changed since.
        self._last_listed: list[Process] | None = None
        self._first: dict[int, int] = {}
        self._first_parent: dict[int, int | None] = {}
        self._end: dict[int, int] = {}
        self._alive: set[int] = set()
        self._stats: dict[str, dict[str, int]] = {}
        self._cgroup_figures = array.array("d")
        self._cgroup_paths: list[str] = []

    def add(self, poll: Poll, usage: Figures) -> None:
        if poll.t < self._last_t:
            raise HostforensicsError("it is damaged: its polls are not in time order")
        index, self._count, self._last_t = self._count, self._count + 1, poll.t
        scalars = dict(zip(_SCALARS, _figures(_scalars(poll)), strict=True))
        self.scalars.add({**poll.pressure, **scalars})
        self.meminfo.add(poll.meminfo)
        self.vmstat.add(poll.vmstat)
        self.swap.append(poll.swap)
        self.compressed.append(poll.compressed)
        self.usage.add(index, usage)
        self._add_processes(poll, index)
        self._add_cgroups(poll, index)

    def _add_processes(self, poll: Poll, index: int) -> None:
        if poll.full and poll.processes is self._last_listed:
            return
        if poll.full or poll.processes or poll.exited:
            self._last_listed = poll.processes if poll.full else None
        # After a loss, a full poll is the only sign of who exited meanwhile.
        gone = self._alive.intersection(poll.exited)
        if poll.full:
            gone = self._alive - {process.id for process in poll.processes}
        for process in poll.processes:
            if process.id not in self._processes:
                self._first[process.id], self._first_parent[process.id] = index, process.ppid
                self._alive.add(process.id)
            self._processes[process.id] = process
        if gone:
            self._alive -= gone
            self._end.update(dict.fromkeys(gone, index))
            self.usage.add(index, flattened(Usage(each, 0, 0, 0, 0, None) for each in gone))

    def _add_cgroups(self, poll: Poll, index: int) -> None:
        gone = self._stats.keys() & set(poll.removed_cgroups)
        if poll.full:
            gone = self._stats.keys() - {cgroup.path for cgroup in poll.cgroups}
        for path in gone:
            del self._stats[path]
            self._add_cgroup_row(path, [index, 0, 0] + [math.nan] * (len(_CGROUP_COLUMNS) - 3))
        for cgroup in poll.cgroups:
            stat = self._stats.setdefault(cgroup.path, {})
            stat.update(cgroup.stat)
            row = [
                index,
                1,
                *_figures(_cgroup_fields(cgroup)),
                *map(cgroup.events.get, _EVENTS, _UNKNOWN),
                *map(cgroup_stat.normalise(stat).get, cgroup_stat.KEYS, _UNKNOWN),
                cgroup.pressure.get("some", math.nan),
                *map(stat.get, _TOTAL_REFAULTS, map(stat.get, _REFAULTS, _UNKNOWN)),
            ]
            self._add_cgroup_row(cgroup.path, row)

    def _add_cgroup_row(self, path: str, row: list[float]) -> None:
        # Every row of a cgroup then points at one copy of its path.
        self._cgroup_paths.append(sys.intern(path))
        self._cgroup_figures.fromlist(row)

    def process_frame(self) -> pd.DataFrame:
        """Each process as last seen. It was alive from `first_poll` until before `end_poll`."""
        processes, keys = self._processes.values(), self._processes.keys()
        cells = {name: [getattr(each, name) for each in processes] for name in _PROCESS_TYPES}
        cells["first_ppid"] = [self._first_parent[key] for key in keys]
        cells["first_poll"] = [self._first[key] for key in keys]
        cells["end_poll"] = [self._end.get(key, self._count) for key in keys]
        types = _PROCESS_TYPES | {"first_ppid": float, "first_poll": int, "end_poll": int}
        index = pd.Index(cells.pop("id"), dtype=int, name="id")
        return pd.DataFrame(
            {name: pd.Series(column, index, types[name]) for name, column in cells.items()}
        )

    def cgroup_frame(self) -> pd.DataFrame:
        """A row for each change, and one that is not `alive` for each removal."""
        table = np.frombuffer(self._cgroup_figures).reshape(-1, len(_CGROUP_COLUMNS))
        table.clip(0, LARGEST_BYTES, out=table)
        frame = pd.DataFrame(table[:, 2:], columns=list(_CGROUP_COLUMNS[2:]), copy=False)
        frame.insert(0, "poll", table[:, 0].astype("int64"))
        frame.insert(1, "alive", table[:, 1].astype(bool))
        frame["path"] = pd.Series(self._cgroup_paths, dtype=object)
        return frame
