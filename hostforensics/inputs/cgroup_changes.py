"""The changes in each cgroup's memory, gathered into the frame that `Recording.cgroups` is."""

import itertools
import math
import operator
import struct
import sys

import numpy as np
import pandas as pd

from hostforensics.inputs.process_usage import LARGEST_BYTES
from hostforensics.parsers import cgroup_stat
from hostforensics.records.poll import Poll

_FIELDS = (
    "usage_bytes", "peak_bytes", "limit_bytes", "high_bytes", "swap_bytes", "swap_limit_bytes",
    "min_bytes",
)  # fmt: skip
_EVENTS = ("max", "high", "oom", "oom_kill", "oom_group_kill", "failcnt", "memsw_failcnt")
# Pages that were reclaimed and needed again. Before Linux 5.9 one key counts those of files.
_REFAULTS = ("workingset_refault_anon", "workingset_refault_file", "workingset_refault")
# On cgroup v1, these count the whole subtree and take their place.
_TOTAL_REFAULTS = tuple(f"total_{key}" for key in _REFAULTS)
_COLUMNS = (
    "poll", "alive", *_FIELDS, *(f"events_{key}" for key in _EVENTS), *cgroup_stat.KEYS,
    "stalled_microseconds", *_REFAULTS,
)  # fmt: skip
_ROW = struct.Struct(f"{len(_COLUMNS)}d")
_UNKNOWN = itertools.repeat(math.nan)
_fields = operator.attrgetter(*_FIELDS)


class CgroupGatherer:
    """Takes each poll in turn."""

    def __init__(self) -> None:
        self._stats: dict[str, dict[str, int]] = {}
        self._rows = bytearray()
        self._paths: list[str] = []

    def add(self, poll: Poll, index: int) -> None:
        """Add a row for each cgroup that changed, and one that is not `alive` for each removal."""
        stats, gone = self._stats, set(poll.removed_cgroups)
        if poll.full:
            gone = stats.keys() - {cgroup.path for cgroup in poll.cgroups}
        for path in gone & stats.keys():
            del stats[path]
            self._rows += _ROW.pack(index, 0, 0, *[math.nan] * (len(_COLUMNS) - 3))
            self._paths.append(path)
        for cgroup in poll.cgroups:
            stat = stats.setdefault(cgroup.path, {})
            stat.update(cgroup.stat)
            self._rows += _ROW.pack(
                index,
                1,
                *[math.nan if each is None else each for each in _fields(cgroup)],
                *map(cgroup.events.get, _EVENTS, _UNKNOWN),
                *map(cgroup_stat.with_v2_names(stat).get, cgroup_stat.KEYS, _UNKNOWN),
                cgroup.pressure.get("some", math.nan),
                *map(stat.get, _TOTAL_REFAULTS, map(stat.get, _REFAULTS, _UNKNOWN)),
            )
            # Every row of a cgroup then points at one copy of its path.
            self._paths.append(sys.intern(cgroup.path))

    def frame(self) -> pd.DataFrame:
        """Return all rows."""
        table = np.frombuffer(self._rows).reshape(-1, len(_COLUMNS))
        table.clip(0, LARGEST_BYTES, out=table)
        frame = pd.DataFrame(table[:, 2:], columns=list(_COLUMNS[2:]), copy=False)
        frame.insert(0, "poll", table[:, 0].astype("int64"))
        frame.insert(1, "alive", table[:, 1].astype(bool))
        frame["path"] = pd.Series(self._paths, dtype=object)
        return frame
