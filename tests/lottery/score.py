"""Holds a report against what was planted. What a recording could show follows from the draw alone."""

from typing import NamedTuple

from tests.kernel.scenarios.lottery.draw import KILLS, NEXT_DOOR, OWN, PARENT, STRAINS

_KINDS = {"tmpfs": ("shmem",), "kernel": ("slab", "unaccounted", "page-tables")}


class Score(NamedTuple):
    # right, abstained, wrong at likely, or wrong at measured.
    outcome: str
    why: list[str]


def score(draw, truth, report):
    """One wrong answer makes an incident wrong, and one missing answer an abstention."""
    kills = [kill for kill in report.kills if not kill.earlier]
    # The planned kill next door is held to the truth as well, but is no part of the incident.
    is_planned = draw.neighbour == "own-kill" and truth["oom_kills_in"][NEXT_DOOR]
    next_door = [
        kill
        for kill in kills
        if is_planned
        and (kill.victim.cgroup == NEXT_DOOR or kill.victim.name == draw.names["neighbour"])
    ]
    kills = [kill for kill in kills if kill not in next_door]
    was_killed = truth["oom_kills"] > truth["oom_kills_in"][NEXT_DOOR] * bool(is_planned)
    answers = [
        *_limit(draw, truth, report, kills, was_killed),
        *_victim(draw, truth, report, kills, was_killed),
        *_holder(draw, truth, kills if was_killed else []),
    ]
    for outcome in ("wrong at measured", "wrong at likely", "abstained"):
        if why := [text for each, text in answers if each == outcome]:
            return Score(outcome, why)
    return Score("right", [])


def _is_in_view(draw, truth):
    """A recorder that dies with its cgroup sees no kill, and one in a container only those there."""
    return not truth["recorder_died"] and (
        draw.log or not draw.container or truth["oom_kills_in"][OWN]
    )


def _limit(draw, truth, report, kills, was_killed):
    limit = "host" if draw.limit == "host" else "cgroup"
    right, can_show = {limit}, not truth["recorder_died"]
    if was_killed:
        can_show = _is_in_view(draw, truth)
        if draw.wrapped and not truth["oom_kills_in"][OWN]:
            # The verdict is about the command, which was spared, though it ran under that limit.
            right, can_show = {limit, "nothing"}, False
    elif draw.ending not in STRAINS or truth["reached"] is False:
        right = {"nothing"}
        # Only the wrapper saw its child get the signal, and it exits with a status of its own.
        can_show &= not (draw.ending == "kill-9" and draw.wrapper_status in (1, 101))
    verdict = report.verdict
    if verdict.ran_out == "unknown":
        if can_show:
            yield "abstained", f"the limit is {limit if was_killed else right}"
    elif verdict.ran_out not in right:
        yield f"wrong at {verdict.certainty}", f"the limit is {right}, not {verdict.ran_out}"
    # A container calls its own cgroup /.
    paths = {"own": (OWN, "/"), "parent": (PARENT,), "host": ()}[draw.limit]
    for kill in kills if was_killed else []:
        is_wrong = kill.scope not in ("unknown", "global" if limit == "host" else "cgroup")
        if is_wrong or kill.limited_cgroup not in (None, *paths):
            yield f"wrong at {kill.certainty}", f"a kill is at {kill.scope} {kill.limited_cgroup}"


def _victim(draw, truth, report, kills, was_killed):
    if not was_killed:
        # Without a log, the planned kill next door may have neither a name nor a cgroup.
        for kill in kills:
            if kill.victim.name or kill.victim.in_job or not truth["oom_kills"]:
                yield f"wrong at {kill.certainty}", f"{kill.victim.name} was not OOM-killed"
        if report.command and report.command.killed_by == "oom":
            yield "wrong at measured", "the command was not OOM-killed"
        return
    dead = set(truth["victims"])
    planned = truth["oom_kills_in"][NEXT_DOOR] * (draw.neighbour == "own-kill")
    if truth["oom_kills"] > len(truth["victims"]) + planned:
        # The kernel counted more: processes that had not reported to the planter yet, or our own.
        dead |= {draw.names["holder"], "hostforensics", "hf-scan", "hf-log", "cat"}
    for kill in kills:
        if kill.victim.name not in (None, *dead):
            yield f"wrong at {kill.certainty}", f"{kill.victim.name} did not die; {dead} did"
    # Without the log, a victim has a name only if polls can have seen it grow.
    is_seen = not draw.slow_polls and (draw.holder != "short-lived" or draw.ending != "largest")
    can_show = _is_in_view(draw, truth) and (draw.log or is_seen)
    if can_show and not any(kill.victim.name in dead for kill in kills):
        yield "abstained", f"{dead} died"


def _holder(draw, truth, kills):
    if draw.ending not in KILLS or not kills:
        return
    holder = next((kill.holder for kill in kills if kill.holder), None)
    # Without the log, polls have to see the holder, and all that shares its limit.
    is_hidden = draw.container and (
        draw.limit == "parent" or not (draw.holder_in_job or draw.holder in _KINDS)
    )
    is_seen = not (draw.slow_polls or draw.holder == "short-lived" or is_hidden)
    if holder is None:
        if _is_in_view(draw, truth) and (draw.log or is_seen):
            yield "abstained", f"the holder is {draw.holder}"
    elif (
        holder.kind not in _KINDS[draw.holder]
        if draw.holder in _KINDS
        else holder.name != draw.names["holder"] or holder.count is None
    ):
        yield (
            f"wrong at {holder.certainty}",
            f"the holder is {draw.holder}, not {holder.kind} {holder.name}",
        )
