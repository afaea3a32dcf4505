"""Made-up hosts: as a tree of files for the collectors, and as records for the analysis."""

import os
from pathlib import Path

from hostforensics import api
from hostforensics.bundle import archive, spool_format
from hostforensics.collectors.costly_scan import Scanner
from hostforensics.collectors.job.own_pids import OwnPids
from hostforensics.collectors.job.tracker import JobTracker
from hostforensics.collectors.source import Source
from hostforensics.inputs import dataframes
from hostforensics.recorder.poller import Poller
from hostforensics.records.poll import Cgroup, Poll, Process, Usage
from hostforensics.records.session import End, Host
from tests.support.run import GIB, MIB

STARTED = 1_790_000_000


def docker(letter):
    return f"/system.slice/docker-{letter * 64}.scope"


def meminfo(total=8 * GIB, anon=GIB, shmem=0, cache=GIB, hidden=0, slab=100 * MIB, **extra):
    """Return meminfo in bytes, for a host on which exactly `hidden` is in no counter."""
    tables, stacks, vmalloc, reclaimable = (
        extra.pop("PageTables", 20 * MIB),
        8 * MIB,
        30 * MIB,
        50 * MIB,
    )
    apart = sum(extra.get(key, 0) for key in ("Hugetlb", "Zswap", "Percpu", "GPUActive"))
    free = total - anon - shmem - cache - hidden - slab - reclaimable - tables - vmalloc - apart
    return {
        "MemTotal": total, "MemFree": free, "MemAvailable": free + cache + reclaimable, "Buffers": 0,
        "Cached": cache + shmem, "SwapCached": 0, "Active": anon + shmem, "Inactive": cache,
        "Unevictable": 0, "SwapTotal": 0, "SwapFree": 0, "AnonPages": anon, "Shmem": shmem,
        "Slab": slab + reclaimable, "SReclaimable": reclaimable, "SUnreclaim": slab,
        "KernelStack": stacks, "PageTables": tables, "VmallocUsed": vmalloc, "VmallocChunk": 0,
        **extra,
    }  # fmt: skip


def meminfo_text(values):
    return "".join(
        (
            f"{key + ':':<16}{value:>8}\n"
            if key.startswith("HugePages_")
            else f"{key + ':':<16}{value >> 10:>8} kB\n"
        )
        for key, value in values.items()
    )


class Tree:
    """A folder that stands for a host's root."""

    def __init__(self, root="root", **memory):
        self.root = Path(root).absolute()
        self.write("proc/meminfo", meminfo_text(meminfo(**memory)))
        self.write("proc/vmstat", "oom_kill 0\n")
        self.write("proc/zoneinfo", "")
        self.write("proc/loadavg", "0.10 0.10 0.10 1/100 999\n")
        self.write("dev/kmsg", "")
        self.process(1, "systemd", ppid=0)

    def write(self, name, content):
        path = self.root / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else str(content).encode())
        return self

    def link(self, name, target):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        os.symlink(target, self.root / name)

    def process(
        self, pid, name, anon=MIB, ppid=1, uid=0, cgroup="/", exe=None, fds=(), extra="", threads=1
    ):
        self.write(
            f"proc/{pid}/status",
            f"Name:\t{name}\nState:\tS"
            f" (sleeping)\nPPid:\t{ppid}\nUid:\t{uid}\t{uid}\t{uid}\t{uid}\nVmHWM:\t{anon >> 10}"
            f" kB\nVmRSS:\t{anon >> 10} kB\nRssAnon:\t{anon >> 10} kB\nRssFile:\t0 kB\nRssShmem:\t0"
            f" kB\nVmSwap:\t0 kB\nThreads:\t{threads}\n{extra}",
        )
        self.write(f"proc/{pid}/statm", f"{anon >> 12} {anon >> 12} 0 0 0 0 0\n")
        self.write(
            f"proc/{pid}/stat", f"{pid} ({name}) S {ppid} " + "0 " * 17 + f"{pid} " + "0 " * 30
        )
        self.write(f"proc/{pid}/cgroup", f"0::{cgroup}\n")
        self.write(f"proc/{pid}/oom_score_adj", "0\n")
        (self.root / f"proc/{pid}/fd").mkdir(exist_ok=True)
        for number, target in enumerate(fds, 3):
            self.link(f"proc/{pid}/fd/{number}", target)
        if exe:
            self.link(f"proc/{pid}/exe", exe)
        return self

    def report(self, *more):
        """Run the real collectors once, without the recorder around them."""
        from hostforensics.collectors import host as facts

        source = Source(self.root)
        poller, host = Poller(JobTracker(source, OwnPids()), 0), Host(0, STARTED, 1, 4096)
        facts.describe(source, host)
        records = [
            host,
            poller.poll(0, True, True),
            *Scanner(source, poller.tree and poller.tree.folder)("all", 0),
        ]
        records += [record for collector in more for record in collector(source)("poll", 0)]
        return api.analyse(
            dataframes.build("bundle", [*records, *source.take_missing(), End(0, "done")])
        )


class Story:
    """A recording, written poll by poll."""

    def __init__(self, interval=1.0, **host):
        self.host = Host(
            0, STARTED, interval, 4096, **{"monotonic_seconds": 1000, "view": "host", **host}
        )
        self.records, self.t, self._count = [self.host], -interval, 0
        self._ids, self._alive = {}, {}

    def poll(self, processes=(), cgroups=(), oom_kill=0, after=None, **memory):
        """`processes` are (pid, name, anonymous bytes), with a dict of further fields if needed."""
        self.t += after or self.host.interval_seconds
        memory.setdefault("anon", sum(each[2] for each in processes) or GIB)
        poll = Poll(
            self.t, self._count, self._count == 0, meminfo(**memory), {"oom_kill": oom_kill}, 0, 1
        )
        now = {}
        for pid, name, anon, *rest in processes:
            key = self._ids.setdefault((pid, name), len(self._ids))
            now[key] = anon
            if key not in self._alive:
                poll.processes.append(
                    Process(
                        key,
                        pid,
                        name,
                        **{"ppid": 1, "uid": 0, "cgroup": "/", **(rest[0] if rest else {})},
                    )
                )
            if self._alive.get(key) != anon:
                poll.usage.append(Usage(key, anon, 0, 0, 0, anon))
        poll.exited, poll.cgroups, self._alive = (
            list(self._alive.keys() - now.keys()),
            list(cgroups),
            now,
        )
        self._count += 1
        self.records.append(poll)
        return poll

    def add(self, *records):
        self.records += records
        return self

    def recording(self):
        return dataframes.build("bundle", [*self.records, End(self.t, "done")])

    def report(self):
        return api.analyse(self.recording())

    def spool(self, path, ended=True):
        encoder = spool_format.Encoder()
        Path(path).write_bytes(
            b"".join(map(encoder.frame, [*self.records, *([End(self.t, "done")] if ended else [])]))
        )
        return path

    def bundle(self, path="story.zip"):
        with open(self.spool(f"{path}.spool"), "rb") as spool:
            archive.seal(spool, os.fspath(path))
        os.unlink(f"{path}.spool")
        return path


def cgroup(path, anon, limit=None, cache=0, shmem=0, **events):
    stat = {"anon": anon, "file": cache + shmem, "shmem": shmem}
    return Cgroup(
        path,
        anon + cache + shmem,
        None,
        limit,
        events={"oom": 0, "oom_kill": 0, **events},
        stat=stat,
    )
