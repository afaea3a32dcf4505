"""Choosing the bundle's name, and claiming the spool beside it."""

import contextlib
import itertools
import os
import stat
import time
from typing import NamedTuple

from hostforensics.bundle import locks, spool
from hostforensics.collectors.source import Source
from hostforensics.errors import HostforensicsError, reason
from hostforensics.files import sync_folder_of
from hostforensics.parsers import mountinfo
from hostforensics.recorder import console
from hostforensics.recorder.options import Options


class Output(NamedTuple):
    """A bundle that is yet to be sealed, or a flight recorder's folder. `fd` is the spool."""

    bundle: str
    fd: int
    spool: str


class _Taken(HostforensicsError):
    pass


def claim(options: Options) -> Output:
    """Create and lock the spool. Nothing that exists is lost unless `--force` says so."""
    wanted = options.output or "."
    dated = os.path.isdir(wanted) or wanted.endswith("/")
    if dated:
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


def _create(bundle: str, force: bool) -> Output:
    path = bundle + spool.SUFFIX
    if os.path.exists(bundle) and not os.path.isfile(bundle):
        raise HostforensicsError(f"cannot write {bundle}: it is not a regular file")
    if os.path.lexists(bundle) and not force:
        raise _Taken(f"{bundle} already exists; pass --force to replace it")
    if os.path.lexists(path):
        if _is_being_recorded(path):
            raise _Taken(f"another recorder is writing {bundle}; end it with: hostforensics finish")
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
    return Output(bundle, fd, path)


def _is_being_recorded(path: str) -> bool:
    with contextlib.suppress(OSError):
        if stat.S_ISREG(os.lstat(path).st_mode):
            with open(path, "rb") as file:
                return locks.is_owned(file.fileno())
    return False


def warn_if_in_memory(output: Output) -> None:
    """Warn if the spool is on tmpfs."""
    mounts = mountinfo.mounts(Source().read("/proc/self/mountinfo") or b"")
    device = os.fstat(output.fd).st_dev
    if any(m.device == device and m.fstype in ("tmpfs", "ramfs", "devtmpfs") for m in mounts):
        console.warn(
            f"{output.spool} is on tmpfs: it takes RAM, and will not survive a crash of this host"
        )
