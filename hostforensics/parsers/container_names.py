"""The names that the kubelet, Docker and Podman leave in their files' names and their lists."""

import re
from collections.abc import Iterator

import msgspec

from hostforensics.records.workload import WorkloadNames

_POD_FOLDER = re.compile(r"([^_]+)_([^_]+)_([0-9a-f-]{32,36})")
# A file's name has at most 255 bytes, so the kubelet may have cut the id short.
_CONTAINER_LINK = re.compile(r"([^_]+)_([^_]+)_([^_]+)-([0-9a-f]{8,64})\.log")
_RESTARTS = re.compile(r"[/_](\d{1,9})\.log$")
# A volume's name has the same key, but no slash.
_DOCKER_NAME = re.compile(rb'"Name": ?"/([\w.-]{1,253})"')


class _PodmanEntry(msgspec.Struct):
    id: str
    names: list[str] = []


def of_pod_folder(name: str) -> WorkloadNames | None:
    """Read an entry of /var/log/pods, which is NAMESPACE_POD_UID."""
    match = _POD_FOLDER.fullmatch(name)
    return match and WorkloadNames(0, match[3], match[1], match[2])


def of_container_link(name: str, target: str) -> WorkloadNames | None:
    """Read an entry of /var/log/containers, which is POD_NAMESPACE_CONTAINER-ID.log."""
    match, restarts = _CONTAINER_LINK.fullmatch(name), _RESTARTS.search(target)
    count = int(restarts[1]) if restarts else None
    return match and WorkloadNames(0, match[4], match[2], match[1], match[3], count)


def of_docker_config(part: bytes) -> str | None:
    """Return the container's name, if this part of its config.v2.json has it."""
    match = _DOCKER_NAME.search(part)
    return match[1].decode() if match else None


def of_podman_list(content: bytes) -> Iterator[WorkloadNames]:
    """Read the containers.json of Podman's storage."""
    try:
        entries = msgspec.json.decode(content, type=list[_PodmanEntry])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return
    yield from (WorkloadNames(0, e.id, container=e.names[0]) for e in entries if e.names)
