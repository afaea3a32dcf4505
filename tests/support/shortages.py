"""Made-up recordings that end in a logged kill, written as each program's size over time."""

from hostforensics.records.session import JobEnd, JobStart, KernelLine
from tests.support import logs
from tests.support.hosts import Story
from tests.support.incidents import OURS, group, process
from tests.support.run import MIB

SECONDS = 20


def steady(mib, start=0):
    return [0] * start + [mib] * (SECONDS + 1 - start)


def climb(first, last, seconds=SECONDS, start=0):
    """Stay at `first` from `start` on, and rise to `last` over the final `seconds`."""
    rise = [first + (last - first) * n / seconds for n in range(seconds + 1)]
    return [0] * start + [first] * (SECONDS - seconds - start) + rise


def shortage(programs, limit=None, victim=0, job=None, after=(), spare=4000):
    """Return the story of a kill at a container's limit, or else on a host that they fill.

    Each program is a name, its MiB at each second, and any fields of its process. Their pids count
    from 500. `job` is the place of the wrapped one, and `after` has the programs of later polls.
    """
    story = Story(cgroup_version="v2")
    if job is not None:
        story.add(JobStart(0, [programs[job][0]], 500 + job))
    whole = round(sum(each[1][-1] for each in programs))

    def poll(sizes, kills):
        tasks = [
            process(500 + n, name, mib, **{"in_job": n == job, "ppid": 2, **(rest or [{}])[0]})
            for n, ((name, _, *rest), mib) in enumerate(zip(programs, sizes, strict=True))
            if mib
        ]
        groups = [group(OURS, sum(sizes), limit, oom=kills, oom_kill=kills)] if limit else []
        total = whole + 150 + (spare if limit else 0)
        story.poll(tasks, groups, kills, total=total * MIB, cache=0, anon=int(sum(sizes) * MIB))

    for second in range(SECONDS + 1):
        poll([each[1][second] for each in programs], 0)
    alive = [(500 + n, e[0], round(e[1][-1])) for n, e in enumerate(programs) if e[1][-1]]
    state = limit and logs.cgroup_block(OURS, limit, anon=min(whole, limit))
    home = (programs[victim][2:] or [{}])[0].get("cgroup", OURS)
    lines = logs.report(alive, victim, "6.8", state=state, limited=limit and OURS)
    lines = [line.replace("task_memcg=/ci.slice,", f"task_memcg={home},") for line in lines]
    story.add(*(KernelLine(SECONDS + 0.6, line) for line in lines))
    for sizes in after or [[e[1][-1] * (n != victim) for n, e in enumerate(programs)]]:
        poll(sizes, 1)
    return story.add(*[JobEnd(SECONDS + 0.7, 137, 9)] * (job is not None))


def blamed(report):
    culprit = report.verdict.culprit
    return culprit and (culprit.name, culprit.reason)


def cures(report):
    """Return each cure's action and target, with its MiB or its workers."""
    return [
        (each.action, each.target, each.workers or (each.bytes and each.bytes // MIB))
        for each in report.cures
    ]
