"""What is true of a tidy incident. What its recording could show follows from the draw alone."""

from tests.kernel.scenarios.lottery.tidy import KILLS, NEXT_DOOR, OWN, PARENT, SIBLING, STRAINS
from tests.lottery.expected import Expected

_KINDS = {"tmpfs": ("shmem",), "kernel": ("slab", "unaccounted", "page-tables")}


def judge(draw, truth, report):
    """Return the answers on the limit, the victim and the holder, and what the rest is held to."""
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
    return answers, _expected(draw, truth, was_killed)


def _expected(draw, truth, was_killed):
    name, is_strained = (
        draw.names["holder"],
        draw.ending in STRAINS and truth["reached"] is not False,
    )
    is_about_it = not (was_killed and draw.wrapped and not truth["oom_kills_in"][OWN])
    found = Expected(
        is_short=bool(was_killed or is_strained),
        was_killed=was_killed,
        # The planned kill next door, and the limit that its neighbour fills, have cures too.
        elsewhere={NEXT_DOOR},
        has_tmpfs=draw.holder == "tmpfs",
        has_kernel_memory=draw.holder == "kernel",
        was_signalled=draw.ending in ("kill-9", "time-out"),
        recorder_died=truth["recorder_died"],
        limit_mib=None if draw.limit == "host" else draw.limit_mib,
    )
    if not found.is_short:
        return found
    found.can_show_culprit = is_about_it and _can_show_holder(draw, truth, was_killed)
    found.can_show_cure = is_about_it and (_is_in_view(draw, truth) or not was_killed)
    found.kinds = _KINDS.get(draw.holder, ())
    found.name, found.reasons = None if found.kinds else name, ("largest", "grew")
    found.home = OWN if draw.holder_in_job else SIBLING
    # It climbs for a few seconds only, so a report need not see that this is a leak.
    found.leaks = draw.holder == "swapped"
    found.has_workers = draw.holder in ("workers", "forked", "short-lived")
    # What is in swap is no part of the figure, and a short-lived process dies before it reports.
    if truth.get("held") and was_killed and draw.holder not in ("swapped", "short-lived"):
        found.mib = max(sum(each.get(name, [])) for each in truth["held"])
    return found


def _can_show_holder(draw, truth, was_killed):
    """Without the log, polls have to see the holder, and all that shares its limit."""
    is_hidden = draw.container and (
        draw.limit == "parent" or not (draw.holder_in_job or draw.holder in _KINDS)
    )
    is_seen = not (draw.slow_polls or draw.holder == "short-lived" or is_hidden)
    return (_is_in_view(draw, truth) and (draw.log or is_seen)) if was_killed else is_seen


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
    if truth["oom_kills_in"][NEXT_DOOR] > planned:
        dead.add(draw.names["neighbour"])  # It may have died after the planter's last look.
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
    if holder is None:
        if _can_show_holder(draw, truth, True):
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
