"""Kubernetes: the kubelet, the container runtime, and what kubectl prints of them."""

from hostforensics.parsers.message import Message

MESSAGES = [
    Message(
        "echo", "OOM", r"System OOM encountered|TaskOOM event|OOMKill(?:ed|ing)",
        anchors=("OOM encountered", "TaskOOM", "OOMKill"), rank=2,
    ),
    Message("eviction", "low on resource", r"The node was low on resource: memory", rank=2),
]  # fmt: skip
