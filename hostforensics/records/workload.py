"""Pods and containers by name: from a node's own files, and from what kubectl printed."""

from typing import Literal

from msgspec import Struct

from hostforensics.records.base import Count, Item, Record, Seconds
from hostforensics.records.text_kinds import Namespace, PodName, WorkloadName

Qos = Literal["Guaranteed", "Burstable", "BestEffort"]


class Workload(Struct, frozen=True):
    """The pod or the container that a cgroup belongs to. A name that the input lacks is null.

    A pod's own cgroup has no `container`. A container of Docker or Podman has only that.
    """

    namespace: str | None = None
    pod: str | None = None
    container: str | None = None
    qos: Qos | None = None


class WorkloadNames(Record, tag="workload_names"):
    """The names behind a pod's UID or a container's id, which is all that a cgroup's path has."""

    id: WorkloadName
    namespace: Namespace | None = None
    pod: PodName | None = None
    container: WorkloadName | None = None
    # How often the kubelet had started this container before.
    restarts: Count | None = None
    # The host has forgotten it, so a stretch that is cut later does not need its names.
    is_gone: bool = False


class Termination(Item):
    """How one run of a container ended."""

    is_oom_killed: bool
    exit_status: Count | None = None
    unix_seconds: Seconds | None = None
    container_id: WorkloadName | None = None


class DescribedContainer(Item):
    """A container in kubectl's output. Its request is None only if the output is cut before it."""

    name: WorkloadName
    ids: list[WorkloadName] = []
    request_bytes: Count | None = None
    limit_bytes: Count | None = None
    last_end: Termination | None = None
    # It has run to its end before the others start, so its request does not add to theirs.
    is_init: bool = False


class DescribedPod(Item):
    """A pod in kubectl's output. A static pod has two UIDs: the API's, and the node's."""

    namespace: Namespace | None
    name: PodName | None
    uids: list[WorkloadName] = []
    qos: Qos | None = None
    containers: list[DescribedContainer] = []
    memory_volumes: list[WorkloadName] = []
    was_evicted_for_memory: bool = False
