"""The names of a host that are read only so that they can be kept out."""

import os
from collections.abc import Callable

from hostforensics.collectors.source import Source
from hostforensics.parsers.decoding import decode
from hostforensics.privacy.identities import Identities, login_names
from hostforensics.privacy.record_filter import Privacy


def privacy_of(source: Source, job_pids: Callable[[], set[int]], private: bool) -> Privacy:
    """Return the rules for the host under a root folder, and for the one that we run on."""
    passwd = b"\n".join(each.read("/etc/passwd") or b"" for each in (source, Source()))
    names = [source.read("/etc/hostname"), source.read("/proc/sys/kernel/hostname")]
    host_names = [*(decode(name).strip() for name in names if name), os.uname().nodename]
    return Privacy(Identities(login_names(passwd), host_names), job_pids, private)
