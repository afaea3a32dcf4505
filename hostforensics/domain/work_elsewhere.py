"""The signs that a job's work ran outside the command's own descendants."""

from collections.abc import Set

from hostforensics.domain.process_kinds import CLIENTS
from hostforensics.parsers.cgroup_path import owner
from hostforensics.util.units import MIB

# A command that stays below this may be no more than the client of a daemon.
LARGEST_CLIENT_BYTES = 256 * MIB
# A container that ends this close to the end of the recording may have been the job's.
SAME_END_SECONDS = 5
# The names that `client` goes by.
TELLING_NAMES = CLIENTS | {"conmon"}


def client(names: Set[str]) -> str | None:
    """Return the one among the names of a job's processes that only asks a daemon to work."""
    # Podman's containers are the job's own descendants, through their monitor.
    return min(names & (CLIENTS - ({"podman"} if "conmon" in names else set())), default=None)


def may_be_its_container(new_cgroup: str, peak_bytes: float, job_bytes: int) -> bool:
    """Judge a process that ended with the job, in a cgroup that began after the job."""
    is_larger = peak_bytes > 2 * job_bytes and job_bytes < LARGEST_CLIENT_BYTES
    return is_larger and owner(new_cgroup).kind == "container"
