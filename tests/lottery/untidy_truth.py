"""What is true of an untidy incident. Its recorder sees the whole host, but for hidepid."""

from tests.kernel.scenarios.lottery.untidy import REAL
from tests.lottery.expected import Expected

_WORKERS = ("crash-loop", "postgres", "gunicorn", "xz", "compiler")
_OURS = ("hostforensics", "hf-scan", "hf-log", "hf-watch", "cat")


def judge(draw, truth, report):
    """Return the answers on the limit and the victims, and what the rest is held to."""
    planned = draw.earlier is not None
    was_killed = truth["oom_kills"] > planned
    expected = Expected(was_killed, was_killed, draw.limits.get(draw.limited))
    expected.elsewhere = set(draw.limits) - {draw.limited}
    expected.can_show_culprit = expected.can_show_cure = was_killed
    expected.has_tmpfs = draw.kind == "two-incidents"
    if draw.culprit is not None:
        _describe_culprit(expected, draw, truth)
    return list(_answers(draw, truth, report, was_killed)), expected


def _describe_culprit(expected, draw, truth):
    culprit = draw.programs[draw.culprit]
    expected.kinds = ("shmem",) * expected.has_tmpfs
    expected.name, expected.home = None if expected.kinds else culprit.name, culprit.cgroup
    expected.reasons, expected.leaks = draw.reasons, culprit.leaks
    expected.can_show_leak = culprit.leaks and expected.was_killed
    expected.may_be_its_cgroup = draw.kind in ("hidden", "protected")
    expected.has_workers = draw.kind in _WORKERS
    expected.steady_mib = culprit.mib * (culprit.start is None)
    if truth["held"] and draw.kind not in REAL:
        sizes = truth["held"][-1].get(culprit.name, [0])
        expected.mib = max(sizes) if draw.kind == "namesakes" else sum(sizes)


def _answers(draw, truth, report, was_killed):
    verdict, limit = report.verdict, "cgroup" if draw.limited else "host"
    if verdict.ran_out == "unknown":
        yield "abstained", f"the limit is {limit}"
    elif verdict.ran_out != limit and (was_killed or verdict.ran_out != "nothing"):
        yield f"wrong at {verdict.certainty}", f"the limit is {limit}, not {verdict.ran_out}"
    dead = set(truth["victims"])
    if draw.job is not None and truth["status"] == -9:
        dead.add(draw.programs[draw.job].name)  # A starved planter can miss the socket's end.
    if truth["oom_kills"] > len(truth["victims"]):
        # A real program does not report to the planter, and nor does the recorder.
        dead |= {*(each.name for each in draw.programs if each.does in REAL), *_OURS}
    kills = [each for each in report.kills if not each.earlier]
    for kill in kills:
        if kill.victim.name not in (None, *dead):
            yield f"wrong at {kill.certainty}", f"{kill.victim.name} did not die; {dead} did"
        scopes = ["unknown", *["global"] * (not draw.limited), *["cgroup"] * bool(draw.limits)]
        if kill.scope not in scopes or kill.limited_cgroup not in (None, *draw.limits):
            yield f"wrong at {kill.certainty}", f"a kill is at {kill.scope} {kill.limited_cgroup}"
    if was_killed and not any(kill.victim.name for kill in kills):
        yield "abstained", f"{dead} died"
