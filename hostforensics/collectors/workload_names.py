"""The names of pods and containers, from the host's own files. No socket or log is opened.

These files are on a disk, so this runs in a helper.
"""

import functools
import os
import time
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from hostforensics.collectors.source import RUN_AS_ROOT, Source, read_file
from hostforensics.errors import reason
from hostforensics.parsers import container_names
from hostforensics.parsers.decoding import decode
from hostforensics.records.workload import WorkloadNames

_PODMAN = "/var/lib/containers/storage/overlay-containers"
_ROOTLESS_PODMAN = "/home/*/.local/share/containers/storage/overlay-containers"
_PODMAN_SETTINGS = "/etc/containers"
# Podman lists the containers of `run --rm` apart from the others.
_PODMAN_LISTS = ("containers.json", "volatile-containers.json")
_DOCKER = "/var/lib/docker/containers"
# A place that changed this recently is read again: a file's clock is coarse, and Docker writes a
# container's files a moment after their folder.
_SETTLE_SECONDS, _DOCKER_SETTLE_SECONDS = 0.05, 3
# Far less than Docker writes between a container's environment and its name.
_STEP_BYTES = 256
_MOST_STEPS = 256
# An entry's name says it all, so each is read once however often its folder changes.
_MOST_ENTRIES = 4096

_Reader = Callable[[str], Iterator[WorkloadNames | None]]


class NameFiles:
    """Reads the names of pods and containers from the host's files.

    Each request yields the names that have come or gone since the one before.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._places: dict[str, _Reader] = {
            "/var/log/pods": _pod_folders,
            "/var/log/containers": _container_links,
            _DOCKER: _docker_folders,
            **{f"{_PODMAN}/{name}": _podman_list for name in _PODMAN_LISTS},
        }
        self._has_looked_in_homes = False
        self._changed_at: dict[str, int] = {}
        self._known: dict[str, dict[str, WorkloadNames]] = {}

    def is_needed(self) -> bool:
        """Say whether this host has a container runtime whose names we might read."""
        return any(map(self._source.exists, [*self._places, _PODMAN_SETTINGS]))

    def __call__(self, request: str, t: float) -> Iterator[WorkloadNames]:
        for place, read in list(self._places.items()):
            yield from (replace(each, t=t) for each in self._changes(place, read))
        # A home may be on a server that does not answer, so the homes come last.
        if not self._has_looked_in_homes:
            self._has_looked_in_homes = True
            for folder in self._source.glob(_ROOTLESS_PODMAN):
                self._places |= {f"{folder}/{name}": _podman_list for name in _PODMAN_LISTS}
            yield from self(request, t)

    def _changes(self, place: str, read: _Reader) -> Iterator[WorkloadNames]:
        path = self._source.path(place)
        try:
            found = os.stat(path)
            if self._changed_at.get(place) == found.st_mtime_ns:
                return
            age = abs(time.time() - found.st_mtime)
            now = {each.id: each for each in read(path) if each}
        except (FileNotFoundError, NotADirectoryError):
            return
        except OSError as error:
            remedy = RUN_AS_ROOT if isinstance(error, PermissionError) else None
            self._source.miss("names of containers", f"{place}: {reason(error)}", remedy)
            return
        if age > (_DOCKER_SETTLE_SECONDS if place == _DOCKER else _SETTLE_SECONDS):
            self._changed_at[place] = found.st_mtime_ns
        before, self._known[place] = self._known.get(place, {}), now
        yield from (each for key, each in now.items() if before.get(key) != each)
        yield from (WorkloadNames(0, key, is_gone=True) for key in before.keys() - now.keys())


def _pod_folders(folder: str) -> Iterator[WorkloadNames | None]:
    return map(_pod_folder, os.listdir(os.fsencode(folder)))


def _container_links(folder: str) -> Iterator[WorkloadNames | None]:
    return (_container_link(folder, name) for name in os.listdir(os.fsencode(folder)))


@functools.lru_cache(_MOST_ENTRIES)
def _pod_folder(name: bytes) -> WorkloadNames | None:
    return container_names.of_pod_folder(decode(name))


@functools.lru_cache(_MOST_ENTRIES)
def _container_link(folder: str, name: bytes) -> WorkloadNames | None:
    try:
        target = os.readlink(os.path.join(folder, os.fsdecode(name)))
    except OSError:
        target = ""
    return container_names.of_container_link(decode(name), target)


def _podman_list(path: str) -> Iterator[WorkloadNames]:
    return container_names.of_podman_list(read_file(path))


def _docker_folders(folder: str) -> Iterator[WorkloadNames]:
    for container_id in os.listdir(folder):
        if container_id.isalnum() and (
            name := _docker_name(f"{folder}/{container_id}/config.v2.json")
        ):
            yield WorkloadNames(0, container_id, container=name)


def _docker_name(path: str) -> str | None:
    """The name stands after the environment, so read backwards from the end, and stop there."""
    try:
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    except OSError:
        return None
    try:
        end = os.fstat(fd).st_size
        for start in range(end - _STEP_BYTES, -_STEP_BYTES, -_STEP_BYTES)[:_MOST_STEPS]:
            # Each read overlaps the one before, since the name may lie across their edge.
            part = os.pread(fd, 3 * _STEP_BYTES, max(start, 0))
            if name := container_names.of_docker_config(part):
                return name
        return None
    finally:
        os.close(fd)
