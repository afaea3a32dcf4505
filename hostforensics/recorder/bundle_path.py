"""Choosing the bundle's name, and claiming the spool beside it."""

import contextlib
import itertools
import os
import re
import time

from hostforensics.bundle import locks, spool
from hostforensics.collectors.source import Source
from hostforensics.errors import HostforensicsError, reason
from hostforensics.parsers.procfs import mountinfo
from hostforensics.recorder import console, spool_file
from hostforensics.recorder.options import Options
from hostforensics.recorder.spool_file import SpoolFile
from hostforensics.util.atomic_files import sync_folder_of


class _Taken(HostforensicsError):
    pass


def _is_folder(wanted: str) -> bool:
    return os.path.isdir(wanted) or wanted.endswith("/")


def names(options: Options) -> tuple[str, str]:
    """Return the folder of the bundles that `claim` can make, and a pattern of their names."""
    wanted, number = options.output or ".", r"(?:-[1-9]\d*)?"
    if _is_folder(wanted):
        return wanted, rf"hostforensics-\d{{8}}-\d{{6}}Z{number}\.zip"
    folder, name = os.path.split(wanted)
    return folder, number.join(map(re.escape, os.path.splitext(name)))


def claim(options: Options) -> SpoolFile:
    """Create and lock the spool. Nothing that exists is lost unless `--force` says so."""
    wanted = options.output or "."
    if dated := _is_folder(wanted):
        name = time.strftime("hostforensics-%Y%m%d-%H%M%SZ.zip", time.gmtime())
        wanted = os.path.normpath(os.path.join(wanted, name))
    stem, ending = os.path.splitext(wanted)
    for number in itertools.count(1):
        bundle = wanted if number == 1 else f"{stem}-{number}{ending}"
        try:
            output = _create(bundle, options.force and number == 1 and not dated)
            break
        except _Taken:
            if not (dated or options.command):
                raise
        except OSError as error:
            raise HostforensicsError(f"cannot write {bundle}: {reason(error)}") from error
    if bundle != wanted and not dated:
        console.warn(f"{wanted} exists or is being recorded; writing {bundle} instead")
    warn_if_in_memory(output)
    return output


def _create(bundle: str, force: bool) -> SpoolFile:
    path = bundle + spool.SUFFIX
    if os.path.exists(bundle) and not os.path.isfile(bundle):
        raise HostforensicsError(f"cannot write {bundle}: it is not a regular file")
    if os.path.lexists(bundle) and not force:
        raise _Taken(f"{bundle} already exists; pass --force to replace it")
    if _is_being_recorded(bundle):
        raise _Taken(f"another recorder is writing {bundle}; end it with: hostforensics finish")
    if os.path.lexists(path):
        if not force:
            raise _Taken(
                f"{path} already exists: it is an unsealed recording. Seal it with "
                f"`hostforensics finish {bundle}`, or pass --force to discard it"
            )
        os.unlink(path)
    try:
        fd = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_EXCL, 0o666)
    except FileExistsError:
        raise _Taken(f"another recorder has just begun to write {bundle}") from None
    locks.own_soon(fd)
    sync_folder_of(path)
    return SpoolFile(bundle, fd, path)


def _is_being_recorded(bundle: str) -> bool:
    try:
        found = spool_file.find(bundle)
    except PermissionError:  # It is another user's, and a lock can be tested through reading too.
        with open(bundle + spool.SUFFIX, "rb") as file:
            return locks.is_owned(file.fileno())
    if found is None:
        return False
    with contextlib.closing(found):
        return locks.is_owned(found.fd)


def warn_if_in_memory(output: spool.Storage) -> None:
    """Warn if the spool is on tmpfs."""
    mounts = mountinfo.mounts(Source().read("/proc/self/mountinfo") or b"")
    device = os.fstat(output.fd).st_dev
    if any(m.device == device and m.fstype in ("tmpfs", "ramfs", "devtmpfs") for m in mounts):
        console.warn(
            f"{output.path} is on tmpfs: it takes RAM, and will not survive a crash of this host"
        )
