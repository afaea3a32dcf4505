"""Follows a cure mechanically, and says whether the incident's next run passed. Sizes are MiB."""

import copy
import math

from tests.kernel.scenarios.lottery import untidy
from tests.kernel.scenarios.lottery.tidy import NEXT_DOOR, OWN, PARENT, SIBLING, STRAINS
from tests.support.run import MIB

UNCHANGED = {
    "is_rerun": False,
    # The limit of each cgroup that was raised or capped, and the RAM that was added.
    "limits": {},
    "more_ram": 0,
    # By process name: how many workers run, and whose leak is turned off.
    "workers": {},
    "mended": [],
    # What is left of the tmpfs (`shmem`), of `kernel` memory, of a process's locked pages or of a
    # cgroup's memory.min; and the cgroups whose programs went to another host.
    "freed": {},
    "moved": [],
    # The recorder runs as root on the host, with the kernel's log.
    "sees_all": False,
}
# What a rerun may fetch back from disk or swap, as any program's start does.
_RETURNED_MIB = 32
_LEFT_MIB = 8


def follow(cure, draw, truth, share=1):
    """Return the changes for the next run: those of this one, and what the cure says."""
    changes = copy.deepcopy(truth["changes"]) | {"is_rerun": True}
    changes |= {key: changes.get(key, truth[key]) for key in ("room", "played") if key in truth}
    # A container calls its own cgroup /.
    target = OWN if cure.target == "/" else cure.target
    mib = cure.bytes and int(share * cure.bytes) // MIB
    if cure.action == "inspect":
        changes["sees_all"] = True
    elif cure.action == "fix-leak":
        changes["mended"].append(target)
    elif cure.action == "fewer-workers" and cure.workers:
        changes["workers"][target] = cure.workers
    elif cure.action == "free":
        _free(changes, draw, target, mib or _LEFT_MIB)
    elif cure.ran_out == "host" and cure.action == "raise" and mib:
        # The kernel keeps a sixtieth of any RAM for its records of pages.
        changes["more_ram"] += math.ceil((mib - truth["ram_mib"]) * 1.017)
    elif cure.action == "raise" and cure.is_guess and target is None and not mib:
        # The words say to double the limit that is out of view.
        if getattr(draw, "limit", None) == "parent":
            changes["limits"][PARENT] = 2 * changes["limits"].get(PARENT, draw.limit_mib)
    elif mib and target in _cgroups(draw):
        changes["limits"][target] = mib
    return changes


def _cgroups(draw):
    return {OWN, SIBLING, PARENT, *(each.cgroup for each in getattr(draw, "programs", ()))}


def _free(changes, draw, target, mib):
    """Only what the cure names is freed."""
    if target == "/scratch":
        changes["freed"]["shmem"] = mib
    elif not isinstance(draw, untidy.Draw):
        if target in ("pipes", "slab", "page-tables", "cgroup_kernel", "unaccounted"):
            changes["freed"]["kernel"] = mib
        elif target == "shmem":
            changes["freed"]["shmem"] = mib
    elif target in _cgroups(draw) and target not in draw.floors:
        changes["moved"].append(target)
    else:
        changes["freed"][target] = mib


def failure(draw, truth):
    """Return why a rerun failed, or None. Only a culprit that was capped may die."""
    kills = {path: count for path, count in truth["oom_kills_in"].items() if count}
    if isinstance(draw, untidy.Draw):
        planned = [] if draw.earlier is None else [draw.programs[draw.earlier]]
        culprit = None if draw.culprit is None else draw.programs[draw.culprit]
        spared = {each.cgroup: each.name for each in planned}
        home, name = (culprit.cgroup, culprit.name) if culprit else (None, None)
        if set(truth["changes"]["moved"]) - {home}:
            return "a bystander was stopped"
        is_cappable = culprit and draw.culprit != draw.job and home not in draw.limits
    else:
        spared = {NEXT_DOOR: draw.names["neighbour"]} if draw.neighbour == "own-kill" else {}
        home, name, is_cappable = SIBLING, draw.names["holder"], not draw.holder_in_job
    is_capped = is_cappable and home in truth["changes"]["limits"] and kills.get(home)
    spared |= {home: name} if is_capped else {}
    if dead := set(truth["victims"]) - set(spared.values()):
        return f"{', '.join(sorted(dead))} died"
    if truth["oom_kills"] > sum(kills.get(path, 0) for path in spared):
        return "the kernel killed again"
    if getattr(draw, "ending", None) in STRAINS:
        is_strained = truth["reached"] or truth["returned_mib"] > _RETURNED_MIB
        return "it was strained again" if is_strained else None
    return None if truth["finished"] or is_capped else "its work did not finish"
