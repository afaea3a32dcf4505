"""What sets the memory limit of the recorder's own container or batch job.

A container sees its cgroup as `/`, so the path cannot say. Only the presence of a sign is used.
"""

from collections.abc import Container

from hostforensics.collectors.source import Source
from hostforensics.records.session import Platform


def find(source: Source, variables: Container[str]) -> Platform | None:
    """Return the platform. Those that start containers of the other kinds come first."""
    signs: dict[Platform, bool] = {
        "kubernetes": "KUBERNETES_SERVICE_HOST" in variables
        or source.exists("/var/run/secrets/kubernetes.io")
        or source.exists("/dev/termination-log"),
        "slurm": "SLURM_JOB_ID" in variables,
        "nomad": "NOMAD_ALLOC_ID" in variables,
        "podman": source.exists("/run/.containerenv"),
        "docker": source.exists("/.dockerenv"),
    }
    return next((name for name, is_there in signs.items() if is_there), None)
