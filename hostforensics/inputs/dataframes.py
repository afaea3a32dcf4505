"""From a stream of records to a Recording. Changes stay changes: no table of polls by processes."""

import collections
import math
import operator
import struct
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from hostforensics.errors import HostforensicsError
from hostforensics.inputs.cgroup_changes import CgroupGatherer
from hostforensics.inputs.process_usage import LARGEST_BYTES, Figures, UsageGatherer, flattened
from hostforensics.inputs.quick_polls import QuickPoll
from hostforensics.inputs.recording import Kind, Recording
from hostforensics.parsers.log import read
from hostforensics.records.base import Record
from hostforensics.records.oom import Line, Stamp
from hostforensics.records.poll import Compressed, Poll, Process, SwapDevice, Usage
from hostforensics.records.session import Host, KernelLine
from hostforensics.records.stream import Observation
from hostforensics.util import input_limits

_SCALARS = ("t", "n", "skipped", "per_cpu_free_bytes", "runnable")
# A figure that can be missing is a float, and a text is an object.
_PROCESS_TYPES: dict[str, type] = dict.fromkeys(Process.__struct_fields__, object) | {
    "id": int, "pid": int, "ppid": float, "uid": float, "start_ticks": float,
    "oom_score_adj": float, "in_job": bool, "in_job_cgroup": bool,
}  # fmt: skip
_scalars = operator.attrgetter(*_SCALARS)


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
        polls.poll_frame(),
        polls.meminfo.frame("MemTotal", is_of_sizes=True),
        polls.vmstat.frame(),
        processes,
        polls.usage.changes(processes.index),
        polls.cgroups.frame(),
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


class _Counters:
    """Gathers a row of named figures for each poll. Nearly every row has the same names."""

    def __init__(self) -> None:
        self._count = 0
        # For each list of names: the polls that have it, and their figures one after another.
        self._rows: dict[tuple[str, ...], tuple[list[int], bytearray]] = collections.defaultdict(
            lambda: ([], bytearray())
        )

    def add(self, row: Mapping[str, float]) -> None:
        polls, figures = self._rows[tuple(row)]
        polls.append(self._count)
        figures += struct.pack(f"{len(row)}d", *row.values())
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
        self.pressure, self.meminfo, self.vmstat = _Counters(), _Counters(), _Counters()
        self.usage, self.cgroups = UsageGatherer(), CgroupGatherer()
        self._scalars: list[float | None] = []
        self._count, self._last_t = 0, -math.inf
        self.swap: list[list[SwapDevice]] = []
        self.compressed: list[list[Compressed]] = []
        self._processes: dict[int, Process] = {}
        # The list of the last full poll, for as long as no process has changed since.
        self._last_listed: list[Process] | None = None
        self._first: dict[int, int] = {}
        self._first_parent: dict[int, int | None] = {}
        self._end: dict[int, int] = {}
        # The poll that first saw a process in the root cgroup, and the cgroup that it had left.
        self._left: dict[int, tuple[int, str | None]] = {}
        self._alive: set[int] = set()

    def add(self, poll: Poll, usage: Figures) -> None:
        if poll.t < self._last_t:
            raise HostforensicsError("it is damaged: its polls are not in time order")
        index, self._count, self._last_t = self._count, self._count + 1, poll.t
        self._scalars += _scalars(poll)
        self.pressure.add(poll.pressure)
        self.meminfo.add(poll.meminfo)
        self.vmstat.add(poll.vmstat)
        self.swap.append(poll.swap)
        self.compressed.append(poll.compressed)
        self.usage.add(index, usage)
        self._add_processes(poll, index)
        self.cgroups.add(poll, index)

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
            elif process.cgroup == "/" != (earlier := self._processes[process.id].cgroup):
                self._left[process.id] = index, earlier
            self._processes[process.id] = process
        if gone:
            self._alive -= gone
            self._end.update(dict.fromkeys(gone, index))
            self.usage.add(index, flattened(Usage(each, 0, 0, 0, 0, None) for each in gone))

    def poll_frame(self) -> pd.DataFrame:
        """A row for each poll, with its own figures and then its pressure."""
        frame = self.pressure.frame(*_SCALARS)
        frame.iloc[:, : len(_SCALARS)] = np.array(self._scalars, float).reshape(-1, len(_SCALARS))
        return frame

    def process_frame(self) -> pd.DataFrame:
        """Each process as last seen. It was alive from `first_poll` until before `end_poll`."""
        processes, keys = self._processes.values(), self._processes.keys()
        cells = {name: [getattr(each, name) for each in processes] for name in _PROCESS_TYPES}
        cells["cgroup"] = list(map(self._cgroup, processes))
        cells["first_ppid"] = [self._first_parent[key] for key in keys]
        cells["first_poll"] = [self._first[key] for key in keys]
        cells["end_poll"] = [self._end.get(key, self._count) for key in keys]
        types = _PROCESS_TYPES | {"first_ppid": float, "first_poll": int, "end_poll": int}
        index = pd.Index(cells.pop("id"), dtype=int, name="id")
        return pd.DataFrame(
            {name: pd.Series(column, index, types[name]) for name, column in cells.items()}
        )

    def _cgroup(self, process: Process) -> str | None:
        """cgroup v1 shows an exiting process in the root cgroup, wherever it had run."""
        poll, earlier = self._left.get(process.id, (0, None))
        is_exiting = process.state == "Z" or self._end.get(process.id) == poll + 1
        return earlier if earlier and is_exiting and process.cgroup == "/" else process.cgroup
