"""A made-up Kubernetes node: its recording, its kills, and what is given beside them."""

from pathlib import Path

import yaml

from hostforensics.privacy.identities import Identities
from hostforensics.privacy.record_filter import Privacy
from hostforensics.records.poll import Cgroup
from hostforensics.records.session import KernelLine
from tests.support import logs
from tests.support.hosts import Story
from tests.support.pods import Pod
from tests.support.run import MIB, report_of

NODE_MIB = 4096
WEB = Pod("shop", "web", {"app": (200, 256), "proxy": (10, 64)})
BATCH = Pod("data", "batch", {"job": (500, None)})


def kill(tasks, victim_cgroup, limited=None, limit=256, **stat):
    """Return the kernel's lines. The first task dies."""
    stat = stat or {"anon": sum(each[2] for each in tasks), "file": 0}
    state = limited and logs.cgroup_block(limited, limit, **stat)
    lines = logs.report(tasks, state=state, limited=limited, cache=NODE_MIB // 100)
    return [
        each.replace(f"task_memcg={limited or '/ci.slice'}", f"task_memcg={victim_cgroup}")
        for each in lines
    ]


AT_OWN_LIMIT = kill([(500, "java", 250, 952)], WEB.path("app"), WEB.path("app"))


def node(uses, lines=(), kubelet=(), polls_after=1, cache=None, **memory):
    """Record containers that use so many MiB for 3 s. Then the first is gone, as the lines tell."""
    story = Story()
    for pod in {pod.name: pod for pod, _, _ in uses}.values():
        story.add(*pod.names())

    def poll(uses, **more):
        processes, groups, sums = [], [], {}
        for pod, name, mib in uses:
            fields = {"cgroup": pod.path(name), "oom_score_adj": pod.score(name, NODE_MIB)}
            processes.append(
                (500 + [each[1] for each in every].index(name), name, mib * MIB, fields)
            )
            limit = pod.containers[name][1]
            groups.append(group(pod.path(name), mib, limit, (cache or {}).get(name, 0)))
            sums[pod.path()] = sums.get(pod.path(), 0) + mib
        groups += [group(path, mib) for path, mib in sums.items()]
        return story.poll(processes, groups, **{"total": NODE_MIB * MIB, "cache": 0, **more})

    every = uses
    for _ in range(4):
        poll(uses, **memory)
    story.add(*(KernelLine(3.5, each) for each in lines))
    privacy = Privacy(Identities({}, []), set)
    story.add(*filter(None, (privacy.filter(KernelLine(3.5, each, "kubelet")) for each in kubelet)))
    for _ in range(polls_after):
        poll(uses[1:], oom_kill=int(bool(lines)))
    return story


def group(path, mib, limit=None, active=0):
    stat = {"anon": mib * MIB, "file": active * MIB, "shmem": 0, "inactive_file": 0}
    events = {"oom": 0, "oom_kill": 0}
    return Cgroup(path, (mib + active) * MIB, None, limit and limit * MIB, events=events, stat=stat)


def beside(first, text):
    Path("pod.txt").write_text(text)
    if isinstance(first, Story):
        return report_of(first.bundle(), "pod.txt")
    Path("kernel.log").write_text(first)
    return report_of("kernel.log", "pod.txt")


def pasted(found):
    """Return the request and the limit that the lines to paste give each container."""
    return {
        each["name"]: tuple(each["resources"][key]["memory"] for key in ("requests", "limits"))
        for each in yaml.safe_load(found.snippet)
    }


LISTS = {"Inactive(file)": 0}
