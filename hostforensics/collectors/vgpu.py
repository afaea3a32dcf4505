"""HAMi's regions. Tenants can write the folders and the files, so this runs in a helper.

A region is only ever read: never mapped, locked or written. No link below the top is followed.
"""

import os
import stat
import time
from collections.abc import Iterator

from msgspec.structs import replace

from hostforensics.collectors.source import RUN_AS_ROOT, Source
from hostforensics.errors import reason
from hostforensics.parsers import hami_region
from hostforensics.parsers.decoding import decode
from hostforensics.records.gpu import VgpuPoll, VgpuRegion, VgpuSlot

USUAL_FOLDER = "/usr/local/vgpu/containers"
_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_TRIES = 4
_MOST_FILES = 8
_MOST_ENTRIES = 1000
# Unchanged regions are written again this often, so that losing one record costs little.
_REPEAT_SECONDS = 60


class Regions:
    """Reads every container's region on each request."""

    def __init__(self, source: Source, folder: str, sees_host_pids: bool) -> None:
        self._source, self._folder, self._sees_host_pids = source, folder, sees_host_pids
        self._parsed: dict[tuple[str, str], tuple[hami_region.Snapshot, VgpuRegion]] = {}
        self._last: VgpuPoll | None = None

    def __call__(self, request: str, t: float) -> Iterator[VgpuPoll]:
        known, self._parsed = self._parsed, {}
        # Users also name HAMi's own folder, one above the containers.
        inner = os.path.join(self._folder, "containers")
        top = inner if os.path.isdir(inner) and not os.path.islink(inner) else self._folder
        try:
            names = sorted(os.listdir(top))
        except OSError as error:
            remedy = RUN_AS_ROOT if isinstance(error, PermissionError) else "Check --vgpu-dir."
            self._source.miss("vGPU regions", f"their folder: {reason(error)}", remedy)
            return
        regions = [each for name in names for each in self._container(top, name, known)]
        if not self._last or regions != self._last.regions or t - self._last.t >= _REPEAT_SECONDS:
            self._last = VgpuPoll(t, regions)
            yield self._last

    def _container(
        self,
        top: str,
        name: str,
        known: dict[tuple[str, str], tuple[hami_region.Snapshot, VgpuRegion]],
    ) -> Iterator[VgpuRegion]:
        pod, _, container = decode(os.fsencode(name)).partition("_")
        try:
            folder = os.open(os.path.join(top, name), _FLAGS | os.O_DIRECTORY)
        except OSError as error:
            if container and not isinstance(error, FileNotFoundError):
                yield VgpuRegion(pod, container, error=f"not a readable folder: {reason(error)}")
            return
        try:
            with os.scandir(folder) as entries:
                seen = [entry.name for entry, _ in zip(entries, range(_MOST_ENTRIES), strict=False)]
            for file in sorted(each for each in seen if each.endswith(".cache"))[:_MOST_FILES]:
                try:
                    taken, torn = _settled_snapshot(folder, file)
                except FileNotFoundError:
                    continue
                except (OSError, hami_region.RegionError) as error:
                    yield VgpuRegion(pod, container or None, error=reason(error))
                    continue
                before = known.get((name, file))
                region = before[1] if before and before[0] == taken else hami_region.region(taken)
                self._parsed[name, file] = taken, region
                yield self._checked(
                    replace(region, pod=pod, container=container or None, error=torn)
                )
        finally:
            os.close(folder)

    def _checked(self, region: VgpuRegion) -> VgpuRegion:
        """Find the slots that a killed process left marked as live."""
        slots = [replace(slot, alive=self._is_alive(slot, region.pod)) for slot in region.slots]
        dead = [slot for slot in slots if slot.alive is False]
        devices = [
            replace(
                each, dead_bytes=min(sum(s.used_bytes[each.index] for s in dead), each.used_bytes)
            )
            for each in region.devices
        ]
        return replace(region, slots=slots, devices=devices)

    def _is_alive(self, slot: VgpuSlot, pod: str | None) -> bool | None:
        """HAMi guesses the host pid, so a living process must also be the one that it meant."""
        if not self._sees_host_pids or slot.host_pid <= 0:
            return None
        status = self._source.status(slot.host_pid)
        if status is None or status.has_exited:
            return False
        if status.innermost_pid not in (None, slot.pid):
            return None
        cgroup = decode(self._source.read(f"/proc/{slot.host_pid}/cgroup") or b"")
        in_other_pod = "kubepods" in cgroup and (pod or "") not in cgroup.replace("_", "-")
        return None if in_other_pod else True


def _settled_snapshot(folder: int, name: str) -> tuple[hami_region.Snapshot, str | None]:
    """Return a snapshot that two reads agree on, or the last one with a warning."""
    # A device must not even be opened.
    if not stat.S_ISREG(os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode):
        raise hami_region.RegionError("not a regular file; links are not followed")
    fd = os.open(name, _FLAGS, dir_fd=folder)
    try:
        found = os.fstat(fd)
        if not stat.S_ISREG(found.st_mode):
            raise hami_region.RegionError("not a regular file")

        def take() -> hami_region.Snapshot:
            return hami_region.snapshot(
                found.st_size, lambda length, offset: os.pread(fd, length, offset)
            )

        taken = take()
        for _ in range(_TRIES):
            before, taken = taken, take()
            if taken == before and not hami_region.is_mid_update(taken):
                return taken, None
            time.sleep(0.0005)
        return taken, hami_region.TORN
    finally:
        os.close(fd)
