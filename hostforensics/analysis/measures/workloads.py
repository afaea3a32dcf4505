"""Which pod or container is this? By the node's files, and by kubectl's output beside them."""

import functools
from collections.abc import Iterator

from msgspec.structs import replace

from hostforensics.domain.workload_directory import Directory
from hostforensics.inputs.recording import Recording
from hostforensics.parsers import cgroup_path
from hostforensics.records.oom import LoggedKill
from hostforensics.records.workload import (
    DescribedContainer,
    DescribedPod,
    Workload,
    WorkloadNames,
)

# The runtime notes a container's end within this time of the kernel's line.
_SAME_MOMENT_SECONDS = 3
# Time zones and years differ by multiples of this.
_QUARTER_HOUR_SECONDS = 900
# The kernel rounds a limit down to whole pages, of up to this size.
_PAGE_BYTES = 64 << 10


class Workloads:
    """Finds the pod or the container that a cgroup or a mount belongs to.

    `described` has every pod in kubectl's output, whether or not the rest shows it too.
    """

    def __init__(self, recording: Recording) -> None:
        self._recording, self.directory = recording, Directory()
        for each in recording.all(WorkloadNames):
            if not each.is_gone:
                self.directory.add(each)
        logs = list(filter(None, (recording.log, recording.other_log)))
        self.described = [e for log in logs for e in log.snapshots if isinstance(e, DescribedPod)]
        self._kills = [kill for log in logs for kill in log.kills if kill.cgroup]
        # An old kubelet's folders have only the pod's UID, but its containers' links name the pod.
        for ids in self.paths.values() if self.directory.by_id else ():
            names = self.directory.container(ids.container)
            if names and ids.pod and ids.pod not in self.directory.by_id:
                self.directory.add(WorkloadNames(0, ids.pod, names.namespace, names.pod))
        self._by_uid: dict[str, DescribedPod] = {}
        for pod in self.described:
            self._tie(pod)
        self.of = functools.cache(self.directory.of)

    @functools.cached_property
    def paths(self) -> dict[str, cgroup_path.Ids]:
        """The cgroups of pods and containers that a poll or a kill shows."""
        recording = self._recording
        paths = {*recording.cgroups["path"], *recording.processes["cgroup"].dropna()}
        paths |= {path for kill in self._kills for path in (kill.cgroup, kill.limited_cgroup)}
        found = {path: cgroup_path.ids(path) for path in sorted(filter(None, paths))}
        return {path: ids for path, ids in found.items() if ids.pod or ids.container}

    def described_pod(self, path: str | None) -> DescribedPod | None:
        """Return kubectl's account of the pod that a cgroup lies in."""
        return self._by_uid.get(cgroup_path.ids(path or "").pod or "")

    def described_container(self, path: str | None) -> DescribedContainer | None:
        """Return kubectl's account of the container that a cgroup lies in."""
        pod, workload = self.described_pod(path), self.of(path)
        name = workload and workload.container
        return next((each for each in pod.containers if each.name == name), None) if pod else None

    def in_pod(self, uid: str | None, container: str | None) -> Workload | None:
        """Return a container of the pod that has a UID, if that pod has a name."""
        names = self.directory.by_id.get(uid or "")
        qos = next((each.qos for each in self.paths.values() if each.pod == uid), None)
        return Workload(names.namespace, names.pod, container, qos) if names else None

    def of_mount(self, mount: str) -> Workload | None:
        """Return whose emptyDir or /dev/shm a tmpfs is, by where the host has mounted it."""
        ids = cgroup_path.ids_of_mount(mount)
        for path, each in self.paths.items() if ids else ():
            if ids and (each.pod == ids.pod if ids.pod else each.container == ids.container):
                found = self.of(path)
                # Such a file system is the whole pod's, whichever container wrote to it.
                return replace(found, container=None) if found and each.pod else found
        names = self.directory.by_id.get(ids.pod or ids.container or "") if ids else None
        return Workload(names.namespace, names.pod, names.container) if names else None

    def _tie(self, pod: DescribedPod) -> None:
        """Learn the names of a described pod, for the ids that prove to be its own."""

        def learn(key: str | None, container: str | None = None) -> None:
            if key and key not in self.directory.by_id:
                self.directory.add(WorkloadNames(0, key, pod.namespace, pod.name, container))

        for container in pod.containers:
            for container_id in container.ids:
                learn(container_id, container.name)
        uids = set(self._uids(pod))
        if not (uids or pod.uids):
            uids = self._uid_by_time(pod)
        for uid in {*uids, *pod.uids}:
            self._by_uid[uid] = pod
            learn(uid)
        for kill in self._kills:
            ids = cgroup_path.ids(kill.cgroup or "")
            if self.described_pod(kill.cgroup) is not pod or self.directory.container(
                ids.container
            ):
                continue
            fitting = [each for each in pod.containers if _was_in(kill, each, pod)]
            if len(fitting) == 1:
                learn(ids.container, fitting[0].name)

    def _uids(self, pod: DescribedPod) -> Iterator[str]:
        own = tuple(each for container in pod.containers for each in container.ids)
        yield from (
            e.pod for e in self.paths.values() if e.pod and (e.container or "").startswith(own)
        )
        # A StatefulSet gives a new pod the old one's name, so a name counts only without a UID.
        for names in () if pod.uids or not pod.name else list(self.directory.by_id.values()):
            if (names.namespace, names.pod, names.container) == (pod.namespace, pod.name, None):
                yield names.id

    def _uid_by_time(self, pod: DescribedPod) -> set[str]:
        """After a restart, `describe` has no id of the run that died, but it has its end."""
        found = {
            ids.pod
            for kill in self._kills
            for ids in [cgroup_path.ids(kill.cgroup or "")]
            if ids.pod and ids.pod not in self.directory.by_id and pod.qos in (None, ids.qos)
            if any(_was_in(kill, e, pod) and _ended_then(kill, e) for e in pod.containers)
        }
        return found if len(found) == 1 else set()


def _limit(kill: LoggedKill) -> int | None:
    counter = kill.dump.counters.get("memory") if kill.dump else None
    return counter.limit_bytes if counter else None


def _has_limit(container: DescribedContainer, limit_bytes: int | None) -> bool:
    return bool(limit_bytes and 0 <= (container.limit_bytes or 0) - limit_bytes < _PAGE_BYTES)


def _was_in(kill: LoggedKill, container: DescribedContainer, pod: DescribedPod) -> bool:
    """Say whether a kill was in this container: as the only one that fits, or by its time."""
    own_limit = _limit(kill) if kill.limited_cgroup == kill.cgroup else None
    fitting = [each for each in pod.containers if not own_limit or _has_limit(each, own_limit)]
    if container not in fitting or kill.name == "pause":
        return False
    # An output that is cut before the QoS class may lack some containers.
    return bool(len(fitting) == 1 and pod.qos) or _ended_then(kill, container)


def _ended_then(kill: LoggedKill, container: DescribedContainer) -> bool:
    end, stamp = container.last_end, kill.stamp
    if not (end and end.is_oom_killed and end.unix_seconds and stamp.wall) or end.container_id:
        return False
    apart = end.unix_seconds - stamp.wall + _SAME_MOMENT_SECONDS
    if not (stamp.has_year and stamp.has_zone):
        # So loose a clock needs a second sign.
        if not _has_limit(container, _limit(kill)):
            return False
        apart %= _QUARTER_HOUR_SECONDS
    return 0 <= apart <= 2 * _SAME_MOMENT_SECONDS
