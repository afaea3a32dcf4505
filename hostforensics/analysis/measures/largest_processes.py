"""Which processes were largest? RSS ranks them, but is never a share of RAM."""

import collections
import functools
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hostforensics.analysis.measures import changes
from hostforensics.analysis.measures.changes import integer, text
from hostforensics.analysis.measures.workloads import Workloads
from hostforensics.domain import process_kinds
from hostforensics.inputs.process_usage import SIZES, Places, blocks
from hostforensics.inputs.recording import Recording
from hostforensics.parsers.cgroup_path import is_within
from hostforensics.records.report.processes import Process, ProcessGroup
from hostforensics.records.scan import ProcessScan
from hostforensics.records.session import JobStart
from hostforensics.records.workload import Workload

_MOST_PROCESSES, _MOST_GROUPS = 200, 25
# The kernel's figures for one process come from counters that lag by about this share. Within it,
# a victim keeps the one figure that the log gives it.
MARK_SLACK = 1.02
_SIZE_COLUMNS = pd.Index(SIZES)
_HELPERS = process_kinds.OURS - {process_kinds.RECORDER}


class Known(NamedTuple):
    """A recorded process. It was alive from `first_poll` until before `end_poll`."""

    id: int
    pid: int
    name: str
    cgroup: str | None
    in_job: bool
    ppid: int | None
    first_ppid: int | None
    uid: int | None
    oom_score_adj: int | None
    start_ticks: int | None
    first_poll: int
    end_poll: int
    workload: Workload | None


class Processes:
    """Questions about a recording's processes."""

    def __init__(self, recording: Recording, workloads: Workloads) -> None:
        self._recording, self._workloads = recording, workloads
        self._usage, self.table = recording.usage_changes, recording.processes
        self._polls = len(recording.polls)
        self._groups: dict[str, list[ProcessGroup]] = {}

    @functools.cached_property
    def by_id(self) -> dict[int, Known]:
        """Every process."""
        table, ids = self.table, self.table.index.tolist()
        cgroups = list(map(text, table["cgroup"].tolist()))
        workloads = {path: self._workloads.of(path) for path in set(cgroups)}
        rows = zip(
            ids, table["pid"].tolist(), table["name"].tolist(), cgroups, table["in_job"].tolist(),
            *(changes.integers(table[name].to_numpy()) for name in Known._fields[5:-1]),
            map(workloads.get, cgroups), strict=True,
        )  # fmt: skip
        return dict(zip(ids, map(Known._make, rows), strict=True))

    @functools.cached_property
    def _by_pid(self) -> dict[int, list[Known]]:
        found = collections.defaultdict(list)
        for process in self.by_id.values():
            found[process.pid].append(process)
        return dict(found)

    def find(self, pid: int | None, poll: int, slack: int = 1) -> Known | None:
        """Return the process that had a pid at a poll, or within `slack` polls of it."""
        best = None
        for process in self._by_pid.get(pid or 0, ()):
            distance = max(process.first_poll - poll, poll - process.end_poll + 1, 0)
            if distance <= slack:
                best, slack = process, distance - 1
        return best

    def alive_at(self, poll: int) -> list[Known]:
        """Return the processes of a poll."""
        return [each for each in self.by_id.values() if each.first_poll <= poll < each.end_poll]

    def ended(self, first_poll: int, last_poll: int) -> list[Known]:
        """Return the processes that one of these polls was the first to miss."""
        ends = self.table["end_poll"].between(first_poll, min(last_poll, self._polls - 1))
        return [self.by_id[key] for key in self.table.index[ends]]

    @functools.cached_property
    def of_job(self) -> list[Known]:
        """The job's processes, oldest first."""
        return [each for each in self.by_id.values() if each.in_job]

    @functools.cached_property
    def job_cgroups(self) -> set[str]:
        """The cgroups that `--job-cgroup` named, and that had a process."""
        return set(self.table["cgroup"][self.table["in_job_cgroup"]].dropna())

    @functools.cached_property
    def recorder_cgroups(self) -> set[str | None]:
        """The cgroup in which the recorder started, and that of any other in view."""
        return {each.cgroup for each in self.alive_at(0) if each.name == process_kinds.RECORDER}

    def is_ours(self, process: Known) -> bool:
        """Say whether a process is a recorder or its helper, such as the `cat` of a relay."""
        parent = self.find(process.first_ppid, process.first_poll)
        is_helper = parent and parent.name == process_kinds.RECORDER and not process.in_job
        return bool(is_helper) or process.name in process_kinds.OURS

    def has_only_the_job(self, cgroup: str, poll: int) -> bool:
        """Say whether nothing but the job and our own processes ran in a cgroup at a poll."""
        inside = (each for each in self.alive_at(poll) if is_within(each.cgroup or "", cgroup))
        return all(each.in_job or self.is_ours(each) for each in inside)

    @functools.cached_property
    def job_root(self) -> Known | None:
        """The wrapped command's own process, if a poll saw it."""
        start = self._recording.last(JobStart)
        return next((each for each in self.of_job if start and each.pid == start.pid), None)

    @functools.cached_property
    def _history(self) -> changes.History:
        return changes.History(self._usage.processes, len(self.table), self._usage.polls)

    def usage_at(self, poll: int) -> pd.DataFrame:
        """Return the memory of each living process at a poll, by id."""
        rows = self._history.rows_at(poll)
        rss, swapped = (self._usage.sizes(name, rows) for name in ("rss_bytes", "swap_bytes"))
        rows = rows[(rss > 0) | (swapped > 0)]
        sizes = np.column_stack([self._usage.sizes(name, rows) for name in SIZES])
        return pd.DataFrame(sizes, self._usage.ids(rows), _SIZE_COLUMNS, copy=False)

    def first(self, column: str) -> "pd.Series[float]":
        """Return the first value of a column that is known for each process, by id."""
        found = np.full(len(self.table), np.nan)
        for rows in blocks(len(self._usage.polls)):
            places, values = self._usage.processes[rows], self._usage.sizes(column, rows)
            is_new = np.isnan(found[places]) & ~np.isnan(values)
            places, firsts = np.unique(places[is_new], return_index=True)
            found[places] = values[is_new][firsts]
        return pd.Series(found, self.table.index)

    @functools.cached_property
    def peaks(self) -> pd.DataFrame:
        """Each process's peaks, largest first."""
        usage, names = self._usage, ("rss_bytes", "anon_bytes", "swap_bytes", "hwm_bytes")
        highest = {name: np.full(len(self.table), np.nan) for name in names}
        for rows in blocks(len(usage.polls)):
            for name, values in highest.items():
                np.fmax.at(values, usage.processes[rows], usage.sizes(name, rows))
        peaks = pd.DataFrame(highest, self.table.index).dropna(how="all").sort_index()
        # The kernel's mark catches what falls between polls, but may be from before the recording.
        is_ours = (peaks["hwm_bytes"] > self.first("hwm_bytes").reindex(peaks.index)) | (
            self.table["first_poll"].reindex(peaks.index) > 0
        )
        peaks["peak_bytes"] = np.fmax(peaks["rss_bytes"], peaks["hwm_bytes"].where(is_ours))
        return peaks.sort_values("peak_bytes", ascending=False, kind="stable")

    @functools.cached_property
    def largest(self) -> pd.DataFrame:
        """The peaks without our helpers, whose RSS is mostly the recorder's own pages again."""
        return self.peaks[~self.table["name"].reindex(self.peaks.index).isin(_HELPERS)]

    @functools.cached_property
    def _places(self) -> dict[int, int]:
        return {key: place for place, key in enumerate(self.table.index.tolist())}

    def summed(self, ids: Any, column: str = "rss_bytes") -> changes.Array:
        """Return the sum of a column over some processes, at each poll."""
        places = [self._places[key] for key in set(ids) if key in self._places]
        return self._summed(np.array(places, dtype=int), column)

    def _summed(self, places: Places, column: str) -> changes.Array:
        total = np.zeros(self._polls)
        for rows, firsts in self._history.batches(places):
            values = np.fmax(self._usage.sizes(column, rows), 0)
            steps = values.copy()
            steps[1:] -= values[:-1]
            steps[firsts] = values[firsts]
            total += np.bincount(self._usage.polls[rows], steps, self._polls)
        return total.cumsum()

    def singles(self, between_polls: dict[int, int]) -> list[Process]:
        """Return the largest processes, and the largest of the job.

        `between_polls` has the peaks that the watcher or the kernel's log gives, by id.
        """
        peaks = self.largest.copy()
        given = peaks.index.map(between_polls).astype(float)
        peaks["peak_bytes"] = peaks["peak_bytes"].mask(
            peaks["peak_bytes"] < MARK_SLACK * given, given
        )
        peaks = peaks.sort_values("peak_bytes", ascending=False, kind="stable")
        in_job = self.table["in_job"].reindex(peaks.index).to_numpy(dtype=bool)
        shown = (np.arange(len(peaks)) < _MOST_PROCESSES) | (
            in_job & (in_job.cumsum() <= _MOST_PROCESSES)
        )
        pss = self._largest_pss(peaks["peak_bytes"].to_dict())
        rows: Any = peaks[shown].itertuples()
        return [
            Process(
                process.pid, process.name, process.cgroup, int(row.peak_bytes), process.in_job,
                process.ppid, process.uid, process.oom_score_adj,
                None if pd.isna(row.hwm_bytes) else integer(row.anon_bytes),
                integer(row.swap_bytes), pss.get(process.id), workload=process.workload,
            )
            for row in rows
            for process in [self.by_id[row.Index]]
        ]  # fmt: skip

    def _largest_pss(self, peaks: dict[Any, float]) -> dict[int, int]:
        found: dict[int, int] = {}
        for scan in self._recording.all(ProcessScan):
            poll = self._recording.poll_at(scan.t)
            for detail in scan.processes:
                process = self.find(detail.pid, poll)
                # Beside a peak, the PSS of a smaller moment would look like sharing. A larger
                # moment is from before an exec.
                if (
                    process
                    and detail.pss_bytes is not None
                    and 0.95 <= detail.rss_bytes / (peaks.get(process.id) or 1) <= 1.05
                ):
                    found[process.id] = max(detail.pss_bytes, found.get(process.id, 0))
        return found

    def groups(self, column: str) -> list[ProcessGroup]:
        """Return the largest groups by `name` or by `cgroup`, each at its own peak."""
        if column not in self._groups:
            self._groups[column] = self._largest_groups(column)
        return self._groups[column]

    def _largest_groups(self, column: str) -> list[ProcessGroup]:
        codes, labels = pd.factorize(self.table[column], use_na_sentinel=False)
        is_counted = self.table.index.isin(self.largest.index)
        own_peaks = self.largest["rss_bytes"].reindex(self.table.index, fill_value=0)
        bounds = np.bincount(codes, own_peaks.to_numpy())
        first, end = self.table["first_poll"].to_numpy(), self.table["end_poll"].to_numpy()
        found: list[tuple[float, int, int]] = []
        for code in np.argsort(-bounds, kind="stable"):
            # No group is larger than the sum of its members' peaks, so most need not be added up.
            if len(found) == _MOST_GROUPS and bounds[code] < -found[-1][0]:
                break
            members = np.flatnonzero((codes == code) & is_counted)
            if len(members):
                sums, start = self._summed(members, "rss_bytes"), first[members].min()
                poll = start + sums[start:].argmax()
                count = int(((first[members] <= poll) & (poll < end[members])).sum())
                found = sorted([*found, (-sums[poll], code, count)])[:_MOST_GROUPS]
        return [
            ProcessGroup(
                name, count, int(-peak), self._workloads.of(name) if column == "cgroup" else None
            )
            for peak, code, count in found
            if count
            for name in [text(labels[code])]
        ]

    def pss_share(self, poll: int) -> dict[int, float]:
        """Return PSS over RSS by id, from the nearest scan, for those whose size was alike then."""
        scan = changes.nearest(self._recording, self._recording.all(ProcessScan), poll)
        rss = self.usage_at(poll)["rss_bytes"]
        found = {}
        for detail in scan.processes if scan else []:
            process = self.find(detail.pid, poll, slack=0)
            is_alike = (
                process and abs(rss.get(process.id, 0) - detail.rss_bytes) < detail.rss_bytes / 10
            )
            if process and is_alike and detail.pss_bytes is not None:
                found[process.id] = detail.pss_bytes / detail.rss_bytes
        return found
