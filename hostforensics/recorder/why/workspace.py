"""The folder in which the job's profilers write, and the environment that starts them."""

import contextlib
import fcntl
import glob
import os
import shutil
import tempfile

from hostforensics.collectors.source import Source
from hostforensics.parsers.procfs import mountinfo

AGENTS = os.path.join(os.path.dirname(__file__), "agents")
_PREFIX = "hostforensics-why-"
_PRELOADS = ("sitecustomize.py", "hostforensics_tracker.py", "heap_sampler.cjs")


class Workspace:
    """Raw profiles are private. The preloads are not, since the job may change its user."""

    def __init__(self, bundle: str) -> None:
        place = _place_on_disk(bundle)
        _remove_abandoned(place)
        self._path = tempfile.mkdtemp(prefix=_PREFIX, dir=place)
        fcntl.flock(os.open(self._path, os.O_RDONLY), fcntl.LOCK_EX)
        self.profiles = os.path.join(self._path, "profiles")
        os.mkdir(self.profiles, 0o700)
        for name in _PRELOADS:
            os.chmod(shutil.copyfile(f"{AGENTS}/{name}", f"{self._path}/{name}"), 0o644)
        os.chmod(self._path, 0o755)

    def added_to(self, environment: dict[bytes, bytes], command: list[str]) -> dict[bytes, bytes]:
        """Return the job's environment with the preloads."""
        path, found = os.fsencode(self._path), dict(environment)
        found[b"HOSTFORENSICS_WHY"] = os.fsencode(f"{os.getpid()}:{self.profiles}")
        found[b"PYTHONPATH"] = b":".join(filter(None, [path, found.get(b"PYTHONPATH")]))
        options = found.get(b"NODE_OPTIONS", b"")
        # Under its permission model, Node may refuse to start with a file that is not allowed.
        if not any("-permission" in each for each in (*command, os.fsdecode(options))):
            found[b"NODE_OPTIONS"] = b'--require "%s/heap_sampler.cjs" %s' % (path, options)
        return found

    def remove(self, is_job_over: bool) -> None:
        """Remove the profiles. A job that goes on could start no Node without the preload."""
        shutil.rmtree(self._path if is_job_over else self.profiles, ignore_errors=True)


def _remove_abandoned(place: str) -> None:
    """Remove the profiles of recorders that were killed. One that lives holds a lock."""
    for profiles in glob.glob(f"{glob.escape(place)}/{_PREFIX}*/profiles"):
        with contextlib.suppress(OSError), contextlib.ExitStack() as opened:
            fd = os.open(os.path.dirname(profiles), os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            opened.callback(os.close, fd)
            if os.fstat(fd).st_uid == os.geteuid():
                fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(profiles)


def _place_on_disk(bundle: str) -> str:
    """A profile in a tmpfs would count as the job's memory."""
    mounts = mountinfo.mounts(Source().read("/proc/self/mountinfo") or b"")
    in_ram = {each.device for each in mounts if each.fstype == "tmpfs"}
    places = [os.environ.get("TMPDIR") or "/var/tmp", "/var/tmp", os.path.dirname(bundle) or "."]
    usable = [os.path.abspath(each) for each in places if os.access(each, os.W_OK | os.X_OK)]
    # These cannot stand in PYTHONPATH, or between NODE_OPTIONS' quotes.
    usable = [each for each in usable if not set(each) & set(':"\\\n')] or ["/tmp"]
    return min(usable, key=lambda each: os.stat(each).st_dev in in_ram)
