"""Page cache that the kernel may not reclaim: locked files, and what a memory.min protects."""

from typing import Any

import numpy as np

from hostforensics.analysis.measures.cgroup_usage import ancestors, innermost
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.kills.memory_at_kill import Pinned
from hostforensics.parsers import cgroup_stat
from hostforensics.parsers.cgroup_path import is_within, owner


@cached
def at(measures: Measures, poll: int, limited: str | None) -> list[Pinned]:
    """Return the pinned cache under a cgroup's limit at a poll, or with None the host's."""
    locked = _locked(measures, poll, limited)
    found = [_with_locker(measures, poll, limited, locked)] if locked else []
    return found + _protected(measures, poll, limited)


def _locked(measures: Measures, poll: int, limited: str | None) -> int:
    if limited:
        state = measures.cgroups.at(poll)
        return int(state["locked_bytes"].fillna(0).get(limited, 0))
    info = measures.recording.counters(measures.recording.meminfo, poll)
    stat = {
        "file": info.get("Cached", 0) + info.get("Buffers", 0),
        "shmem": info.get("Shmem", 0),
        "unevictable": info.get("Unevictable", 0),
        "active_file": info.get("Active(file)", 0),
        "inactive_file": info.get("Inactive(file)", 0),
    }
    return cgroup_stat.locked_cache(stat)


def _with_locker(measures: Measures, poll: int, limited: str | None, count: int) -> Pinned:
    """Locked pages are mapped, so they are in the RSS of the process that locked them."""
    usage = measures.processes.usage_at(poll)
    mapped = (usage["rss_bytes"] - usage["anon_bytes"]).dropna()
    large = [measures.processes.by_id[key] for key in mapped.index[2 * mapped > count]]
    inside = [each for each in large if is_within(each.cgroup or "/", limited or "/")]
    if len({each.name for each in inside}) != 1:
        return Pinned("locked", count)
    return Pinned("locked", count, inside[0].name, inside[0].cgroup, inside[0].pid)


def _protected(measures: Measures, poll: int, limited: str | None) -> list[Pinned]:
    """A floor counts only as far as those above it reach, and not against its own limit."""
    if not measures.cgroups.has_floors:
        return []
    state: Any = measures.cgroups.at(poll)
    floors, found = state["min_bytes"].fillna(0).to_dict(), []
    for path in innermost([each for each, floor in floors.items() if floor]):
        chain = [each for each in ancestors(path) if not is_within(limited or "/", each)]
        if chain and is_within(path, limited or "/"):
            row, floor = state.loc[path], min(floors.get(each, 0) for each in chain)
            if count := int(np.fmax(min(floor, row["usage_bytes"]) - row["held_bytes"], 0)):
                found.append(Pinned("protected-cache", count, owner(path).name, path))
    return found
