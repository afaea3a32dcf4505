"""The most that the job held at once, and whether a higher peak may have been missed."""

import os
from typing import NamedTuple

import numpy as np

from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.kills import gather, kernel_figures
from hostforensics.analysis.measures.largest_processes import Known
from hostforensics.domain import process_kinds, work_elsewhere
from hostforensics.records.session import JobEnd, JobStart
from hostforensics.records.watched_job import JobPeak, JobStep
from hostforensics.util.units import MIB

# A step of this size that is no client is work of the job's own, and worth its figure.
_OWN_WORK_BYTES = 64 * MIB
# A peak counts as measured if the truth is within a tenth of it. The few MiB are for tiny jobs,
# where one short-lived shell more or less is a tenth.
_CLOSE_ENOUGH, _CLOSE_ENOUGH_BYTES = 1.1, 4 * MIB


class Peak(NamedTuple):
    """The most that the job held at once.

    If the job's work ran elsewhere, `client` or `container` is the sign of that. With `at_least`,
    `most_bytes` bounds the true peak, where anything does.
    """

    bytes: int | None
    client: str | None = None
    container: Known | None = None
    at_least: bool = False
    most_bytes: int | None = None


@cached
def of(measures: Measures) -> Peak:
    """Return the job's peak."""
    recording = measures.recording
    globs = recording.host.job_cgroups if recording.host else []
    found = _measured(measures)
    if globs:
        return found if measures.processes.job_cgroups else Peak(None)
    elsewhere = _runs_elsewhere(measures, found.bytes)
    has_own_work = (found.bytes or 0) >= work_elsewhere.LARGEST_CLIENT_BYTES or any(
        each.peak_bytes >= _OWN_WORK_BYTES and each.name not in process_kinds.CLIENTS
        for each in recording.all(JobStep)
    )
    if elsewhere.container or (elsewhere.client and not has_own_work):
        return elsewhere
    return found._replace(client=elsewhere.client)


def outlasts_recording(measures: Measures) -> bool:
    """Say whether the recording ends before its command did."""
    start = measures.recording.last(JobStart)
    is_open = start and not start.is_attached and not measures.recording.last(JobEnd)
    return bool(is_open and not measures.recording.stretch)


def is_unfinished(measures: Measures) -> bool:
    """Say whether the command went on after the recording, or the work that it launched did."""
    watched = measures.recording.last(JobPeak)
    return outlasts_recording(measures) or bool(watched and watched.left_running)


def _measured(measures: Measures) -> Peak:
    watched, end = measures.recording.last(JobPeak), measures.recording.last(JobEnd)
    mark, bound = (end and end.max_rss_bytes) or 0, None
    if watched and watched.is_final:
        most, bound = watched.peak_bytes, watched.most_bytes
        at_least = bound is None or bound > _CLOSE_ENOUGH * most + _CLOSE_ENOUGH_BYTES
    else:
        # These are from RSS, so the mapped files that the watcher saw are taken off.
        most = max(_polled_peak(measures) or 0, mark) - (watched.mapped_bytes if watched else 0)
        most = max(most, watched.peak_bytes if watched else 0)
        at_least = bool(watched) or not _polls_suffice(measures, most)
    if victims := [case.victim_bytes or 0 for case in gather.cases(measures) if case.in_job]:
        most = kernel_figures.peak_with(most, max(victims))
        at_least, bound = True, None
    elif is_unfinished(measures):
        at_least, bound = True, None
    if most <= 0:
        return Peak(None, at_least=is_unfinished(measures))
    return Peak(most, None, None, at_least, bound if at_least else None)


def _polls_suffice(measures: Measures, peak: int) -> bool:
    """Without the close watch, trust a peak that was one seen process's, or that two polls saw."""
    processes = measures.processes
    if not (ids := [each.id for each in processes.of_job]):
        return False
    if _CLOSE_ENOUGH * processes.peaks["peak_bytes"].reindex(ids).max() >= peak:
        return True
    near = _CLOSE_ENOUGH * np.asarray(processes.summed(ids, "rss_bytes")) >= peak
    return bool((near[1:] & near[:-1]).any())


def _runs_elsewhere(measures: Measures, job_bytes: int | None) -> Peak:
    """Return the sign that the work ran outside the command's own descendants."""
    recording, processes = measures.recording, measures.processes
    start = recording.last(JobStart)
    names = {each.name for each in processes.of_job} | {e.name for e in recording.all(JobStep)}
    names.update(map(os.path.basename, start.command[:1] if start else []))
    if client := work_elsewhere.client(names):
        return Peak(None, client=client)
    if job_bytes is None or recording.polls.empty:
        return Peak(None)
    old = {each.cgroup for each in processes.alive_at(0)} | {
        each.cgroup for each in processes.of_job
    }
    ending = recording.poll_at(recording.t[-1] - work_elsewhere.SAME_END_SECONDS)
    for each in processes.ended(ending, len(recording.polls)):
        held = processes.peaks["peak_bytes"].get(each.id, 0)
        is_new = each.cgroup and each.cgroup not in old
        if is_new and work_elsewhere.may_be_its_container(each.cgroup or "", held, job_bytes):
            return Peak(None, container=each)
    return Peak(None)


def _polled_peak(measures: Measures) -> int | None:
    """Return the most that the job held at once, counting a shared page once as far as is known."""
    processes = measures.processes
    ids = [each.id for each in processes.of_job]
    if not ids:
        return None
    peak = float(processes.peaks["peak_bytes"].reindex(ids).fillna(0).max())
    for poll in {
        int(processes.summed(ids, column).argmax()) for column in ("anon_bytes", "rss_bytes")
    }:
        usage = processes.usage_at(poll)
        usage = usage[usage.index.isin(ids)]
        if len(usage) < 2:
            continue
        shares = (
            usage.index.map(processes.pss_share(poll)).to_series(index=usage.index).astype(float)
        )
        rest = usage[shares.isna()]
        held = (usage["rss_bytes"] * shares).sum() + rest["anon_bytes"].sum()
        # Without PSS, take the libraries and shared segments to be those of the largest user.
        held += max(rest["rss_bytes"] - rest["anon_bytes"], default=0)
        if not measures.ledger.total.empty and (anon := measures.ledger.at(poll)["anon"]):
            held = min(held, anon + (usage["rss_bytes"] - usage["anon_bytes"]).max())
        peak = max(peak, held)
    return int(peak) or None
