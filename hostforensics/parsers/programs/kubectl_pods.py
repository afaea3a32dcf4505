"""Pods as `kubectl describe pod` and `kubectl get pod -o yaml` or `-o json` print them.

Only names, ids, memory sizes and endings are taken. The environment is passed over.
"""

import contextlib
import email.utils
import json
import re
import typing
from collections.abc import Iterator
from datetime import datetime

from hostforensics.parsers import indented
from hostforensics.parsers.indented import Node
from hostforensics.parsers.printout import QUANTITY, Table, quantity_in
from hostforensics.records.workload import DescribedContainer, DescribedPod, Qos, Termination

_UID = r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
_NAME = re.compile(r"[a-z0-9][a-z0-9.-]{0,252}")
_STATIC_UID = "kubernetes.io/config.hash"
_LOW_ON_MEMORY = re.compile(r"low on resource: \[?(?:memory|MemoryPressure)")
_MOST_DEPTH = 4


def _pods(text: str) -> Iterator[DescribedPod]:
    lines = [each for line in text.splitlines() for each in _spread(line)]
    for fields in _documents(indented.parse(lines), 0):
        pod = _described(fields, text) if fields["Containers"].children else _from_api(fields)
        if pod.containers:
            yield pod


def _spread(line: str) -> list[str]:
    """Return a JSON document that was saved on one line as kubectl would indent it."""
    if line.startswith('{"'):
        with contextlib.suppress(ValueError, RecursionError):
            return json.dumps(json.loads(line), indent=1).splitlines()
    return [line]


def _documents(parent: Node, depth: int) -> Iterator[Node]:
    """Yield each set of keys that may be a pod's. One ends where `Name` or `metadata` recurs."""
    fields = Node()
    for node in parent.children:
        if node.key in ("Name", "metadata"):
            yield fields
            fields = Node()
        fields.children.append(node)
        if node.key not in ("metadata", "spec", "status", "Containers") and depth < _MOST_DEPTH:
            yield from _documents(node, depth + 1)
    yield fields


def _described(fields: Node, text: str) -> DescribedPod:
    name, namespace, notes = fields["Name"].value, fields["Namespace"].value, fields["Annotations"]
    # It prints no UID, but a static pod's annotations have it, and so do some events.
    uids = [notes[_STATIC_UID].value, *re.findall(rf"{_STATIC_UID}: ({_UID})", notes.value)]
    if _NAME.fullmatch(name):
        uids += re.findall(rf" {re.escape(f'{name}_{namespace}')}\(({_UID})\)", text)[:1]
    containers = [
        _described_container(each, is_init=key != "Containers" and not _is_running(each))
        for key in ("Init Containers", "Containers")
        for each in fields[key].children
    ]
    volumes = [e.key for e in fields["Volumes"].children if e["Medium"].value == "Memory"]
    status = fields["QoS Class"].value, fields["Message"].value
    return _pod(namespace, name, fields["Node"].value, uids, containers, volumes, *status)


def _is_running(container: Node) -> bool:
    return container["State"].value == "Running"


def _described_container(node: Node, is_init: bool) -> DescribedContainer:
    container = DescribedContainer(node.key, _ids(node["Container ID"]), is_init=is_init)
    _add_sizes(container, node["Requests"], node["Limits"])
    if states := [node[key] for key in ("State", "Last State") if node[key].value == "Terminated"]:
        end = _termination(states[0]["Reason"], states[0]["Exit Code"], states[0]["Finished"])
        # Once it runs again, the id that is printed is that of the new run.
        end.container_id = None if _is_running(node) else next(iter(container.ids), None)
        container.last_end = end
    return container


def _from_api(fields: Node) -> DescribedPod:
    meta, spec, status = fields["metadata"], fields["spec"], fields["status"]
    states = {
        each["name"].value: each
        for key in ("initContainerStatuses", "containerStatuses")
        for each in status[key].children
    }
    containers = [
        _api_container(each, states.get(each["name"].value, Node()), key != "containers")
        for key in ("initContainers", "containers")
        for each in spec[key].children
    ]
    if not containers:
        # A paste of the status alone.
        containers = [_api_container(Node(), each, False) for each in states.values()]
    volumes = [
        each["name"].value
        for each in spec["volumes"].children
        if each["emptyDir"]["medium"].value == "Memory"
    ]
    uids = [meta["uid"].value, meta["annotations"][_STATIC_UID].value]
    return _pod(
        meta["namespace"].value, meta["name"].value, spec["nodeName"].value, uids, containers,
        volumes, status["qosClass"].value, status["message"].value,
    )  # fmt: skip


def _api_container(spec: Node, status: Node, is_init: bool) -> DescribedContainer:
    ends = [status[key]["terminated"] for key in ("state", "lastState")]
    ids = _ids(status["containerID"], *(each["containerID"] for each in ends))
    is_sidecar = spec["restartPolicy"].value == "Always"
    container = DescribedContainer(
        spec["name"].value or status["name"].value, ids, is_init=is_init and not is_sidecar
    )
    _add_sizes(container, spec["resources"]["requests"], spec["resources"]["limits"])
    if end := next((each for each in ends if each.children), None):
        container.last_end = _termination(end["reason"], end["exitCode"], end["finishedAt"])
        container.last_end.container_id = next(iter(_ids(end["containerID"])), None)
    return container


def _pod(
    namespace: str,
    name: str,
    node: str,
    uids: list[str],
    containers: list[DescribedContainer],
    volumes: list[str],
    qos: str,
    message: str,
) -> DescribedPod:
    # The name comes first and the QoS class last. Between them, a missing request is not set.
    for container in containers if qos and name else ():
        container.request_bytes = container.request_bytes or 0
    # A static pod's name ends in that of its node, which no report shows.
    on_node = "-" + node.partition("/")[0]
    shown = name.removesuffix(on_node) + "-HOST" if node and name.endswith(on_node) else name
    return DescribedPod(
        namespace if _NAME.fullmatch(namespace) else None,
        shown if _NAME.fullmatch(name) else None,
        [each for each in dict.fromkeys(uids) if re.fullmatch(_UID, each)],
        typing.cast(Qos, qos) if qos in typing.get_args(Qos) else None,
        [each for each in containers if _NAME.fullmatch(each.name)],
        list(filter(_NAME.fullmatch, volumes)),
        bool(_LOW_ON_MEMORY.search(message)),
    )


def _ids(*nodes: Node) -> list[str]:
    found = (re.search(r"://([0-9a-f]{12,64})$", each.value) for each in nodes)
    return list(dict.fromkeys(match[1] for match in found if match))


def _add_sizes(container: DescribedContainer, requests: Node, limits: Node) -> None:
    request, limit = (
        quantity_in(text) if re.fullmatch(QUANTITY, text) else None
        for text in (requests["memory"].value, limits["memory"].value)
    )
    # A request that is not given is the limit.
    container.request_bytes, container.limit_bytes = limit if request is None else request, limit


def _termination(reason: Node, status: Node, finished: Node) -> Termination:
    code = int(status.value) if re.fullmatch(r"[0-9]{1,3}", status.value) else None
    end = Termination(reason.value == "OOMKilled", code)
    with contextlib.suppress(ValueError, OverflowError):
        end.unix_seconds = (
            email.utils.parsedate_to_datetime(finished.value)
            if "," in finished.value
            else datetime.fromisoformat(finished.value.replace("Z", "+00:00"))
        ).timestamp()
    return end


TABLES = [
    Table(
        ["Restart Count:", "Containers:", "restartPolicy", "containerStatuses"],
        _pods,
        is_nested=True,
    )
]
