"""From a cgroup's path to the names of its pod and its container."""

from hostforensics.parsers import cgroup_path
from hostforensics.records.workload import Workload, WorkloadNames

_WHOLE_ID = 64


class Directory:
    """The names that are known, by a pod's UID or a container's id."""

    def __init__(self) -> None:
        self.by_id: dict[str, WorkloadNames] = {}
        self._lengths = {_WHOLE_ID}

    def add(self, names: WorkloadNames) -> None:
        """Learn the names behind an id, which may have been cut short."""
        self.by_id[names.id] = names
        if names.container:
            self._lengths.add(len(names.id))

    def container(self, container_id: str | None) -> WorkloadNames | None:
        """Return the names behind a container's whole id."""
        cuts = ((container_id or "")[:length] for length in sorted(self._lengths, reverse=True))
        return next(filter(None, map(self.by_id.get, cuts)), None)

    def of(self, path: str | None) -> Workload | None:
        """Return what is known of a pod's or a named container's cgroup, and None for any other."""
        ids = cgroup_path.ids(path or "")
        container = self.container(ids.container)
        if not (ids.pod or container):
            return None
        pod = container or self.by_id.get(ids.pod or "") or WorkloadNames(0, "")
        return Workload(pod.namespace, pod.pod, pod.container, ids.qos)
