"""Holds a whole report against what was planted: its verdict, figures, findings and cures."""

import collections
import re
from typing import NamedTuple

from tests.kernel.scenarios.lottery import untidy
from tests.kernel.scenarios.lottery.tidy import OWN
from tests.lottery import tidy_truth, untidy_truth
from tests.support.run import MIB

OUTCOMES = ("right", "abstained", "wrong at likely", "wrong at measured")
_LIKELY = "wrong at likely"
# A process has its interpreter beside what it took, and polls can miss the last of its growth.
_OVER_SHARE, _OVER_MIB, _UNDER_SHARE, _UNDER_SHARE_BY_POLLS = 1.2, 32, 0.75, 0.5
# Earlier incidents of the same boot are in the log, and are not what is scored.
_PAST = ("earlier-oom-kill", "recurring-victim", "more-incidents")
# These tell of the recording or describe what was seen, and claim no fault.
_NOTES = (
    *_PAST, "gaps", "growth", "grew-inside", "brief-stall", "cgroup-full-of-cache", "cgroup-spike",
    "allocation-failure", "job-failed", "cgroup-near-limit",
)  # fmt: skip
_SETTING = re.compile(r"(?:--memory=|MemoryMax=|MemoryHigh=|size=|MemoryMin=)\d+[MmGg]")


class Score(NamedTuple):
    outcome: str
    why: list[str]


def judge(draw, truth, report):
    return (untidy_truth if isinstance(draw, untidy.Draw) else tidy_truth).judge(
        draw, truth, report
    )


def score(draw, truth, report):
    """One wrong answer makes a report wrong, and one missing answer an abstention."""
    answers, expected = judge(draw, truth, report)
    answers += _culprit(expected, report, draw.log)
    answers += _figures(expected, report)
    answers += _findings(expected, report)
    answers += _cures(expected, report)
    for outcome in reversed(OUTCOMES):
        if why := [text for each, text in answers if each == outcome]:
            return Score(outcome, why)
    return Score("right", [])


def own_cures(expected, report):
    """Return the cures that are about this incident, best first."""
    return [
        e for e in report.cures if e.finding not in _PAST and e.target not in expected.elsewhere
    ]


def _culprit(expected, report, has_log):
    culprit, wanted = report.verdict.culprit, expected.name or expected.kinds
    if culprit is None:
        if expected.reasons and expected.can_show_culprit:
            yield "abstained", f"the culprit is {wanted}"
        return
    wrong = f"wrong at {culprit.certainty}"
    is_it = culprit.kind in expected.kinds or culprit.name == expected.name is not None
    if culprit.kind in ("cgroup", "protected-cache") and expected.may_be_its_cgroup:
        is_it = culprit.cgroup == expected.home
    if not (expected.is_short and expected.reasons and is_it):
        yield wrong, f"the culprit is {wanted or 'nobody'}, not {culprit.kind} {culprit.name}"
    elif culprit.reason not in expected.reasons:
        yield wrong, f"the culprit's reason is {expected.reasons}, not {culprit.reason}"
    elif expected.mib:
        least = expected.mib * (_UNDER_SHARE if has_log else _UNDER_SHARE_BY_POLLS)
        if not least <= culprit.bytes / MIB <= _OVER_SHARE * expected.mib + _OVER_MIB:
            yield wrong, f"the culprit took {expected.mib:.0f} MiB, not {culprit.bytes // MIB}"


def _figures(expected, report):
    for kill in (each for each in report.kills if not each.earlier):
        wrong = f"wrong at {kill.certainty}"
        is_the_limit = kill.scope == "cgroup" and kill.limited_cgroup not in expected.elsewhere
        if is_the_limit and kill.total_bytes not in (None, (expected.limit_mib or 0) * MIB):
            yield wrong, f"the limit was {expected.limit_mib} MiB, not {kill.total_bytes // MIB}"
        for each in kill.tasks.by_name if kill.tasks else ():
            if (each.held_bytes or 0) > each.rss_bytes:
                yield wrong, f"{each.name} holds more than its RSS"


def _findings(expected, report):
    is_killed = expected.was_killed
    true = {
        "oom-kill": is_killed or expected.elsewhere,
        "shmem": expected.has_tmpfs,
        "likely-leak": expected.leaks,
        **dict.fromkeys(("thrashing", "throttled", "swapping", "low-memory"), expected.is_short),
        **dict.fromkeys(("job-killed", "job-timed-out"), expected.was_signalled),
        **dict.fromkeys(("abrupt-end", "container-killed"), expected.recorder_died),
        **dict.fromkeys(
            ("page-tables", "hidden-pipes", "hidden-cgroup-kernel", "unaccounted"),
            expected.has_kernel_memory,
        ),
    }
    for each in report.findings:
        # Where a kill is out of view, the report may say that it cannot tell who sent a signal.
        is_open = each.id == "job-killed" and is_killed and "not by the OOM" not in each.title
        if not (each.id in _NOTES or true.get(each.id) or is_open):
            yield _LIKELY, f"the finding {each.id} is false: {each.title}"


def _cures(expected, report):
    values = collections.defaultdict(set)
    for each in report.cures:
        if each.action in ("raise", "set-limit", "cap", "free", "fewer-workers"):
            values[each.ran_out, each.target, each.workers is None].add(each.workers or each.bytes)
    if any(len(each) > 1 for each in values.values()):
        yield _LIKELY, "one setting has two values"
    said = " ".join(each.advice for each in report.findings) + (report.headline or "")
    of_cures = " ".join(each.setting or "" for each in report.cures)
    if strays := set(_SETTING.findall(said)) - set(_SETTING.findall(of_cures)):
        yield _LIKELY, f"{strays} is advised, and is in no cure"
    cures = own_cures(expected, report)
    for each in cures:
        if fault := _fault(expected, each):
            yield _LIKELY, f"{fault}: {each.action} {each.target} {each.setting or ''}"
    if expected.can_show_cure and not cures:
        yield "abstained", "a shortage has no cure"
    elif expected.can_show_leak and cures[0].action != "fix-leak":
        yield _LIKELY, f"a leak is to be cured by {cures[0].action}"


def _fault(expected, cure):
    """Return why a cure is wrong, whether or not a rerun would pass."""
    if not expected.is_short:
        return None if cure.action in ("set-limit", "inspect") else "nothing was ill"
    is_of_culprit = cure.target == expected.name
    if cure.action == "fix-leak" and not (expected.leaks and is_of_culprit):
        return "it does not leak"
    if cure.action == "fewer-workers" and not (expected.has_workers and is_of_culprit):
        return "those are no workers"
    if cure.action == "cap":
        if (OWN if cure.target == "/" else cure.target) not in (expected.home, expected.name):
            return "a bystander is capped"
        if cure.bytes < expected.steady_mib * MIB:
            return "a cap is below what its target steadily uses"
    return None
