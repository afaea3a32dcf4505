"""Made-up incidents with one or two figures that a test varies. Sizes are in MiB."""

from hostforensics.records.poll import Cgroup, Usage
from hostforensics.records.session import JobEnd, JobStart
from tests.support import logs
from tests.support.hosts import Story, docker
from tests.support.run import MIB, report_of_text

OURS, THEIRS, UNIT = docker("a"), docker("b"), "/system.slice/indexer.service"
PAGES = MIB // 4096


def logged(*arguments, **options):
    """Return the report on one kernel report, made by `logs.report`."""
    return report_of_text(logs.dmesg(logs.report(*arguments, **options)))


def host(available=None, total=10_000, **memory):
    """Return the report on one poll. With `available`, processes hold all the rest."""
    sizes = {key: int(value * MIB) for key, value in {"cache": 0, **memory}.items()}
    story = Story()
    poll = story.poll(total=total * MIB, **sizes)
    if available is not None:
        taken = poll.meminfo["MemAvailable"] - int(available * MIB)
        for key, change in (("AnonPages", 1), ("Active", 1), ("MemFree", -1), ("MemAvailable", -1)):
            poll.meminfo[key] += change * taken
    return story.report()


def group(path, anon, limit=None, cache=0, high=None, swap=None, stalled=None, **counters):
    """`stalled` is in seconds. Counters named `workingset_` go to memory.stat, in MiB."""
    stat = {"anon": int(anon * MIB), "file": int(cache * MIB), "shmem": 0}
    stat |= {key: int(counters.pop(key) * PAGES) for key in list(counters) if "workingset" in key}
    return Cgroup(
        path,
        stat["anon"] + stat["file"],
        limit_bytes=limit and limit * MIB,
        high_bytes=high and high * MIB,
        swap_bytes=swap and int(swap * MIB) if swap is not None else None,
        events={"oom": 0, "oom_kill": 0, **counters},
        pressure={} if stalled is None else {"some": int(stalled * 1e6)},
        stat=stat,
    )


def process(pid, name, size, cgroup=OURS, **fields):
    return pid, name, int(size * MIB), {"cgroup": cgroup, **fields}


def strained(
    stall=0.5,
    seconds=10,
    calm=0,
    refaults=100,
    reclaim=0,
    anon=250,
    cache=50,
    available=600,
    in_view=True,
    view="host",
    **limits,
):
    """A unit stalls for a share of `seconds`, after `calm` more, while `refaults` MiB come back.

    The host has 1,000 MiB, and itself reclaims `reclaim` MiB. With a `stall` of None there is no PSI.
    """
    story, limits = Story(view=view), limits or {"limit": 300}
    for n in range(-calm, seconds + 1):
        done = max(n, 0) / seconds
        waited = None if stall is None else stall * seconds * done
        unit = group(
            UNIT,
            anon,
            cache=cache,
            stalled=waited,
            workingset_refault_file=refaults * done,
            **limits,
        )
        unit.events["high" if "high" in limits else "max"] = max(n, 0)
        poll = story.poll(
            [process(40, "indexer", anon, UNIT)],
            [unit] * in_view,
            total=1000 * MIB,
            anon=(842 - available + 8) * MIB,
            cache=0,
        )
        poll.pressure = {} if stall is None else {"memory_full": int(waited * 1e6)}
        poll.vmstat |= {
            "workingset_refault_file": int(refaults * done * PAGES),
            "pgsteal_kswapd": int(reclaim * done * PAGES),
        }
    return story


def ended(status, signal=None, *records, command=("make",), at=3.5, available=4000, **host):
    """A job of 300 MiB ends at `at` seconds, on a host of 10,000 MiB."""
    story = Story(**host).add(JobStart(0, list(command), 500))
    for _ in range(int(at) + 1):
        tasks = [process(500, command[0], 300, in_job=True)]
        story.poll(tasks, total=10_000 * MIB, cache=0, anon=(9850 - available) * MIB)
    story.poll([], total=10_000 * MIB, cache=0)
    return story.add(*records, JobEnd(at, status, signal))


def counted(before, after, limit=200, interval=1.0, events=None, **host):
    """A cgroup counts one kill. `before` has the processes of each poll up to it, `after` the rest."""
    story = Story(interval, cgroup_version="v2", **host)
    for tasks in before:
        story.poll(tasks, [group(OURS, sum(each[2] for each in tasks) / MIB, limit)])
    counts = {"oom": 1, "oom_kill": 1} if events is None else events
    for _ in range(2):
        used = sum(each[2] for each in after) / MIB
        story.poll(after, [group(OURS, used, limit, **counts)], oom_kill=1)
    return story


def in_swap(poll, key, anon, swap):
    """Give the process with this id pages in swap, from this poll on."""
    poll.usage = [each for each in poll.usage if each.id != key]
    poll.usage.append(Usage(key, anon * MIB, 0, 0, swap * MIB, anon * MIB))


def with_swap(lines, total, free, **swapped):
    """Give a report made by `logs.report` swap, and its processes, by name, a part in it."""
    found = []
    for line in lines:
        name = line.rpartition(" ")[2]
        if name in swapped:
            line = line.replace("65536        0", f"65536 {swapped[name] * PAGES:8}")
        found.append(
            line.replace("Free swap  = 0kB", f"Free swap  = {free << 10}kB").replace(
                "Total swap = 0kB", f"Total swap = {total << 10}kB"
            )
        )
    return report_of_text(logs.dmesg(found))


def ran_out(story):
    return story.report().verdict.ran_out
