"""A recording with the tables that most measures start from."""

import functools
from collections.abc import Callable, Hashable
from typing import Concatenate, ParamSpec, TypeVar, cast

from hostforensics.analysis.measures import ledger
from hostforensics.analysis.measures.cgroup_usage import Cgroups
from hostforensics.analysis.measures.largest_processes import Processes
from hostforensics.analysis.measures.workloads import Workloads
from hostforensics.inputs.recording import Recording
from hostforensics.parsers import cgroup_path
from hostforensics.records.oom import Log, LogEvent

_P = ParamSpec("_P")
_T = TypeVar("_T")


class Measures:
    """Any other measure is a function of this, and `@cached` if several rules want it."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.ledger = ledger.of(recording)
        self.workloads = Workloads(recording)
        self.processes = Processes(recording, self.workloads)
        self.cgroups = Cgroups(recording, self.workloads)
        self.results: dict[Hashable, object] = {}

    @property
    def sees_host(self) -> bool:
        """Whether every process was in view, under the pid that the kernel's log gives it."""
        host = self.recording.host
        return host is None or host.view in ("host", None)

    @property
    def sees_all_limits(self) -> bool:
        """Whether the cgroups were read from the true root, which has no figures of its own."""
        host, paths = self.recording.host, self.cgroups.paths
        return bool(paths) and "/" not in paths and not (host and host.view == "container")

    @property
    def logs(self) -> list[Log]:
        """The input's own log, and any that was given beside it."""
        return list(filter(None, (self.recording.log, self.recording.other_log)))

    def platform(self, path: str | None) -> str | None:
        """Return what sets a cgroup's limit. From inside, a container's own path is just `/`."""
        named, host = cgroup_path.platform(path), self.recording.host
        return named or (host.platform if host and path == "/" else None)

    def logged(self, kind: str) -> list[LogEvent]:
        """Return the log's lines of one kind, without those from before the recording."""
        events = self.recording.log.events
        return [each for each in events if each.kind == kind and (each.stamp.t or 0) >= 0]


def cached(
    measure: Callable[Concatenate[Measures, _P], _T],
) -> Callable[Concatenate[Measures, _P], _T]:
    """Work a measure out once for each recording, and let the result go with the recording."""

    @functools.wraps(measure)
    def once(measures: Measures, /, *arguments: _P.args, **options: _P.kwargs) -> _T:
        key = measure, arguments, *options.items()
        if key not in measures.results:
            measures.results[key] = measure(measures, *arguments, **options)
        return cast(_T, measures.results[key])

    return once
