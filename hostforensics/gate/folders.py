"""The `--job-dir` globs. They match by whole path components, and never too widely."""

import fnmatch
import functools
import os
import pwd
import re

from hostforensics.errors import HostforensicsError

_SHARED = (
    "/tmp", "/var/tmp", "/dev/shm", "/home", "/root", "/run/user", "/var/lib", "/var/run", "/opt",
    "/mnt", "/media", "/srv", "/etc", "/bin", "/sbin", "/lib", "/snap", "/nix/store", "/usr/bin",
    "/usr/sbin", "/usr/lib", "/usr/libexec", "/usr/share", "/usr/local/bin", "/usr/local/lib",
)  # fmt: skip
# A name that only a wildcard matches.
_ANY = "qzx7probe"
_FIRST_LOGIN_UID = 1000


class Folders:
    """Raises HostforensicsError for a glob that would match other people's processes."""

    def __init__(self, globs: list[str]) -> None:
        self._patterns: list[list[re.Pattern[str]]] = []
        # Most processes share a few paths. Nothing may ask this until every pattern is in.
        self.top_of = functools.cache(self._top_of)
        for glob in globs:
            if not glob.strip():
                raise HostforensicsError("--job-dir is empty; is a variable unset?")
            given = "/" + os.path.abspath(os.path.expanduser(glob)).lstrip("/")
            # The kernel shows a process's folders with their links resolved.
            forms = dict.fromkeys([given, os.path.realpath(given)])
            for form in forms:
                parts = [part for part in form.split("/") if part]
                # A folder such as `job[1]` is also meant as it is spelt.
                self._patterns.append(
                    [
                        re.compile(f"{fnmatch.translate(part)}|{re.escape(part)}\\Z")
                        for part in parts
                    ]
                )
            if wide := self._too_wide(list(forms)):
                raise HostforensicsError(
                    f"--job-dir {glob} is too wide: it covers {wide}. Name a folder that only this"
                    " job uses"
                )

    def _top_of(self, path: str | None) -> str | None:
        """Return the folder that a glob names and that `path` lies in, or None."""
        parts = (
            os.path.normpath(path).lstrip("/").split("/") if path and path.startswith("/") else None
        )
        for patterns in self._patterns:
            if (
                parts
                and len(parts) >= len(patterns)
                and all(map(re.Pattern.match, patterns, parts))
            ):
                return "/" + "/".join(parts[: len(patterns)])
        return None

    def _too_wide(self, forms: list[str]) -> str | None:
        accounts = [
            each
            for each in pwd.getpwall()
            if each.pw_uid in (0, os.geteuid()) or each.pw_uid >= _FIRST_LOGIN_UID
        ]
        homes = [each.pw_dir for each in accounts] + [
            "/".join(form.split("/")[:3]) for form in forms if form.startswith("/home/")
        ]
        for folder in (*_SHARED, f"/run/user/{os.geteuid()}", *homes):
            for form in {folder, os.path.realpath(folder)}:
                if self._top_of(f"{form}/{_ANY}"):
                    return f"all of {folder}"
        # A job may keep its HOME inside its folder, but the folder must not be that HOME.
        home = os.path.realpath(os.environ.get("HOME") or "/")
        return (
            "the home folder"
            if self._top_of(f"{home}/{_ANY}") in (home, f"{home}/{_ANY}")
            else None
        )
