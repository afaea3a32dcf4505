"""Sealing bundles from a flight recorder's folder: for an incident, an ended run, or `finish`."""

import math
import os
import time

from hostforensics.bundle import archive, locks
from hostforensics.bundle.cut import Cut, NothingRecorded
from hostforensics.bundle.segments import Folder
from hostforensics.collectors.source import Source
from hostforensics.collectors.system_log import KEEP_THE_JOURNAL, SystemLog
from hostforensics.errors import HostforensicsError, reason
from hostforensics.recorder import console, sealing
from hostforensics.recorder.children import Children
from hostforensics.recorder.names_to_hide import privacy_of
from hostforensics.recorder.run_tagging import boot_id
from hostforensics.records.base import Missing
from hostforensics.records.session import KernelLine

_STOP_SECONDS = 180


def seal(folder: Folder, cut: Cut, bundle: str) -> None:
    """Seal a cut, after making room for the bundle and for its draft."""
    most, whole = cut.host.max_bundle_bytes or 0, cut.host.keep_bytes
    if whole and os.path.dirname(os.path.abspath(bundle)) == os.path.abspath(folder.path):
        folder.trim_bundles(whole // 2 - 2 * most, spared=bundle)
    archive.seal_records(cut.records, cut.host, bundle)


def seal_run(folder: Folder, run: int, root: str, bundle: str | None = None) -> str | None:
    """Seal all that an ended run left, and remove its segments. Returns the bundle, if any."""
    try:
        with Cut(folder.segments(run), is_live=False) as cut:
            source = Source(root)
            has_rebooted = cut.host.boot_id not in (None, boot_id(source))
            if has_rebooted or not cut.has_end:
                _add_journal(cut, source)
            why = "abrupt-end" if not cut.has_end else "reboot" if has_rebooted else "stopped"
            bundle = bundle or folder.new_bundle(cut.wall_seconds(cut.end or 0), why)
            seal(folder, cut, bundle)
    except NothingRecorded:
        bundle = None
    folder.forget(run)
    return bundle


def _add_journal(cut: Cut, source: Source) -> None:
    """The journal may have gone on for a while after the recorder's last write."""
    privacy = privacy_of(source, set, cut.host.is_private)
    journal = SystemLog(source, cut.host, "the recorder had stopped").of_whole_boot()
    if journal is None:
        why = "the journal does not have that boot"
        cut.added.append(Missing(0, "the kernel log after the last poll", why, KEEP_THE_JOURNAL))
        return
    newest: dict[str, float] = {}
    for line in cut.kernel_lines():
        newest[line.source] = max(newest.get(line.source, 0), line.uptime_seconds or 0)
    for allowed in map(privacy.filter, journal):
        if (
            isinstance(allowed, KernelLine)
            and allowed.t >= cut.start
            and (allowed.uptime_seconds or 0) > newest.get(allowed.source, 0)
        ):
            cut.added.append(allowed)


def finish(path: str, last: float | None, bundle: str | None) -> None:
    """Cut the last stretch, and leave the recorder running; or stop it, and seal everything."""
    folder = Folder(path)
    if bundle and os.path.lexists(bundle):
        raise HostforensicsError(f"{bundle} already exists")
    try:
        lock = os.open(folder.lock, os.O_RDONLY if last else os.O_RDWR)
        sealed = _cut_last(folder, lock, last, bundle) if last else _stop(folder, lock, bundle)
    except FileNotFoundError:
        raise HostforensicsError(
            f"{path} is not the folder of `collect --keep`; name that, or a bundle that is being"
            " recorded"
        ) from None
    except (NothingRecorded, OSError) as error:
        raise HostforensicsError(f"cannot cut a bundle from {path}: {reason(error)}") from error
    for each in sealed:
        sealing.add_reports(each, Children(), verdict_fd=1)


def _cut_last(folder: Folder, lock: int, last: float, bundle: str | None) -> list[str]:
    segments = folder.segments(max(folder.runs(), default=0))
    with Cut(segments, locks.is_owned(lock), last=last) as cut:
        bundle = bundle or folder.new_bundle(cut.wall_seconds(cut.end or 0), "cut")
        seal(folder, cut, bundle)
    return [bundle]


def _stop(folder: Folder, lock: int, bundle: str | None) -> list[str]:
    deadline = time.monotonic() + _STOP_SECONDS
    while not locks.own(lock):
        locks.request_stop(lock)
        if time.monotonic() > deadline:
            console.warn(f"the recorder did not stop within {_STOP_SECONDS} s; it goes on")
            return _cut_last(folder, lock, math.inf, bundle)
        time.sleep(0.05)
    runs = folder.runs()
    sealed = [seal_run(folder, run, "/", bundle if run == runs[-1] else None) for run in runs]
    if not any(sealed):
        raise NothingRecorded("it holds no recording that is not sealed yet")
    return list(filter(None, sealed))
