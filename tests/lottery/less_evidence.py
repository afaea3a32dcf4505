"""Takes evidence away from a recording or a log, and says whether that turned a verdict."""

import collections
import random
import zipfile

from msgspec.structs import replace

from hostforensics import api
from hostforensics.bundle import reading
from hostforensics.inputs import dataframes
from hostforensics.records.base import Missing
from hostforensics.records.poll import Poll
from hostforensics.records.scan import DescriptorScan, KernelScan, ProcessScan, TmpfsScan
from hostforensics.records.session import Damage, KernelLine


def without_log(records, chance):
    kept = [each for each in records if not isinstance(each, KernelLine)]
    return [*kept, Missing(0, "kernel log", "it was taken away")]


def without_cgroups(records, chance):
    def stripped(poll):
        processes = [replace(each, cgroup=None) for each in poll.processes]
        return replace(poll, cgroups=[], removed_cgroups=[], processes=processes)

    kept = [stripped(each) if isinstance(each, Poll) else each for each in records]
    return [*kept, Missing(0, "cgroups", "they were taken away")]


def without_a_scan(records, chance):
    kind = chance.choice((TmpfsScan, KernelScan, ProcessScan, DescriptorScan))
    return [each for each in records if not isinstance(each, kind)]


def without_polls(records, chance):
    """Drop a stretch of polls. Their changes go to the next one, as if it had come late."""
    count = sum(isinstance(each, Poll) for each in records)
    first = chance.randrange(1, count)
    last, kept, dropped = chance.randrange(first, count), [], []
    for each in records:
        if not isinstance(each, Poll):
            kept.append(each)
        elif first <= each.n <= last:
            dropped.append(each)
        else:
            kept.append(_merged([*dropped, each]))
            dropped = []
    # Holes in the polls' numbers show a loss, except at the end, where only the reader can tell.
    return kept + [Damage(0, 1)] * bool(dropped)


def _merged(polls):
    gone = {key for poll in polls for key in poll.exited}
    processes = {each.id: each for poll in polls for each in poll.processes if each.id not in gone}
    usage = {each.id: each for poll in polls for each in poll.usage if each.id not in gone}
    cgroups, stats = {}, collections.defaultdict(dict)
    for each in (each for poll in polls for each in poll.cgroups):
        stats[each.path] |= each.stat
        cgroups[each.path] = replace(each, stat=stats[each.path])
    removed = [path for poll in polls for path in poll.removed_cgroups]
    return replace(
        polls[-1],
        processes=list(processes.values()),
        usage=list(usage.values()),
        exited=list(gone),
        cgroups=[each for each in cgroups.values() if each.path not in removed],
        removed_cgroups=removed,
    )


REMOVALS = (without_log, without_cgroups, without_a_scan, without_polls)


def turns_in_bundle(path, trials):
    """Yield each turn that some seeded removals from a bundle bring about."""
    if not zipfile.is_zipfile(path):
        return  # It is the spool of a recorder that died, which shows next to nothing as it is.
    with zipfile.ZipFile(path) as bundle:
        names = bundle.namelist()
        records = list(
            reading.read_bundle(lambda name: bundle.open(name) if name in names else None)
        )
    whole = api.analyse(dataframes.build("bundle", records), brief=True)
    for trial in range(trials):
        chance, less = random.Random(f"{path.stem} {trial}"), records
        removals = chance.sample(REMOVALS, chance.randint(1, 3))
        for remove in removals:
            less = remove(less, chance)
        for turn in turns(whole, api.analyse(dataframes.build("bundle", less), brief=True)):
            yield f"trial {trial}, {', '.join(each.__name__ for each in removals)}: {turn}"


def without_lines(lines, chance):
    """Cut a paste as people do: its head, its tail, a marked stretch, or lines outside the table."""
    start = chance.randrange(len(lines))
    end = chance.randrange(start, len(lines)) + 1
    loose = [line for line in lines if line.startswith("[  ") or chance.random() < 0.8]
    return chance.choice(
        (lines[start:], lines[:end], [*lines[:start], "[...]", *lines[end:]], loose)
    )


def turns(whole, less):
    """Return the answers that became other answers, where they may only become unknown."""
    pairs = {"the limit": [each.verdict.ran_out for each in (whole, less)]}
    blamed = [each.verdict.culprit for each in (whole, less)]
    pairs["the culprit"] = [each and _holder(each) for each in blamed]
    was, now = (_own_kills(each) for each in (whole, less))
    if was and now:
        # A process that exec'd between two polls is known by its earlier name.
        pids = {kill.victim.pid for kill in was} - {None}
        died = {kill.victim.name for kill in was + [k for k in now if k.victim.pid in pids]}
        if None not in died:
            pairs["the victim"] = [
                died,
                next((k.victim.name for k in now if k.victim.name not in died), None),
            ]
        held, holds = ([_holder(k.holder) for k in kills if k.holder] for kills in (was, now))
        if held and holds and holds[0] not in held:
            pairs["the holder"] = [held[0], holds[0]]
    return [
        f"{what} turned from {before} to {after}"
        for what, (before, after) in pairs.items()
        if before != after and not {"unknown", None} & {str(before), after and str(after)}
    ]


def _own_kills(report):
    return [k for k in report.kills if not k.earlier and (not report.command or k.victim.in_job)]


def _holder(holder):
    # The kernel's own memory goes by the name of whichever counter shows it.
    is_kernel = holder.kind in ("slab", "unaccounted", "page-tables", "hugetlb")
    return "the kernel" if is_kernel else holder.name if holder.count else holder.kind
