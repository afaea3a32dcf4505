"""The container, pod, job or unit that a cgroup's path names."""

import fnmatch
import re
from typing import NamedTuple

_ID = r"([0-9a-f]{12})[0-9a-f]{52}"
_UID = r"pod([0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12})"
# The first that matches wins, so the more specific come first.
_OWNERS = [
    (kind, re.compile(pattern, re.DOTALL))
    for kind, pattern in (
        ("container monitor", rf"(?:crio|libpod)-conmon-{_ID}"),
        ("container", rf"^.*[/:-]{_ID}(?:\.scope)?(?:/|$)"),
        ("container", r"/lxc(?:\.payload[./]|/)([^/]+)"),
        ("pod", _UID),
        ("Slurm job", r"slurm[^/]*/(?:.*/)?job_([^/]+)"),
        ("Slurm job", r"slurmstepd\.scope/(?!system)([^/]+)"),
        ("machine", r"/machine-([^/]+)\.scope"),
        ("unit", r"^.*/([^/]+\.(?:service|scope))(?:/|$)"),
        ("slice", r"^.*/([^/]+\.slice)$"),
    )
]
# PATH_MAX. Only a forged bundle has a longer one.
_LONGEST_PATH = 4096
_SYSTEMD_ESCAPE = re.compile(r"\\x([2-7][0-9a-f])")


class Owner(NamedTuple):
    """Who a cgroup belongs to.

    Container ids are cut to the twelve digits that `docker ps` shows.
    """

    kind: str
    name: str
    pod: str | None = None

    def __str__(self) -> str:
        inside = f" of pod {self.pod}" if self.pod and self.kind != "pod" else ""
        return f"{self.kind} {self.name}{inside}"


def owner(path: str) -> Owner:
    """Return the owner that a path names; a path of no known shape names just a cgroup."""
    pod = re.search(_UID, path)
    pod_uid = pod[1].replace("_", "-") if pod else None
    for kind, pattern in _OWNERS:
        if match := pattern.search(path, 0, _LONGEST_PATH):
            name = _SYSTEMD_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), match[1])
            return Owner(kind, pod_uid if kind == "pod" and pod_uid else name, pod_uid)
    return Owner("cgroup", path)


def is_within(path: str, ancestor: str) -> bool:
    """Say whether `path` is `ancestor` or lies below it."""
    return path == ancestor or path.startswith(ancestor.rstrip("/") + "/")


def matches_glob(globs: list[str], path: str) -> bool:
    """Say whether a glob names this cgroup or one above it, by its path or by its last part."""
    while path not in ("", "/"):
        parent, _, name = path.rpartition("/")
        for glob in globs:
            pattern = glob.removeprefix("/sys/fs/cgroup").rstrip("/")
            if any(fnmatch.fnmatchcase(each, pattern) for each in (path, path[1:], name)):
                return True
        path = parent
    return False
