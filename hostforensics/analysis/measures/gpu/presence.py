"""Had the host an NVIDIA GPU at all? NVML's helper is started on every host, to find out."""

import re

from hostforensics.inputs.recording import Recording
from hostforensics.records.base import Missing
from hostforensics.records.gpu import GpuFault, GpuPoll
from hostforensics.records.scan import DescriptorScan

# The recorder allows the helper longer than this only for GPUs in /proc/driver/nvidia/gpus. That
# is the one trace of a driver that hung in its very first call.
USUAL_DEADLINE_SECONDS = 5
_DEADLINE = re.compile(r"no answer within (\d{1,6}) s")


def has_nvidia(recording: Recording) -> bool:
    """Say whether anything in a recording shows an NVIDIA GPU or its driver."""
    return (
        any(each.interface == "nvml" for each in recording.all(GpuPoll))
        or any(map(_shows_driver, recording.all(GpuFault)))
        or any("the loaded module is" in each.why for each in recording.all(Missing))
        or any("NVRM:" in each.text for each in recording.log.events)
        or any(
            each.nvidia_devices for scan in recording.all(DescriptorScan) for each in scan.counts
        )
    )


def faults(recording: Recording) -> list[GpuFault]:
    """Return the driver's faults. Without a GPU, a late or dead helper is not one."""
    found = recording.all(GpuFault)
    return found if found and has_nvidia(recording) else []


def lacks_only_the_library(recording: Recording, missing: Missing) -> bool:
    """Say whether a note asks for NVIDIA's library on a host that shows no sign of its GPUs."""
    return "libnvidia-ml" in (missing.remedy or "") and not has_nvidia(recording)


def _shows_driver(fault: GpuFault) -> bool:
    if deadline := _DEADLINE.match(fault.detail):
        return int(deadline[1]) > USUAL_DEADLINE_SECONDS
    return fault.kind in ("mismatch", "lost")
